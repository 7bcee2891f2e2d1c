/* Queries about method bodies and calls. */
#include "jitcore/runtime/jit/host.h"
#include "jitcore/runtime/stubs.h"
#include "jitcore/runtime/varargs.h"

#include <string.h>

static bool describe_receiver(struct host *host, struct type *owner, struct type_info *info)
{
	if (!owner->is_value_type)
		return describe_type(host, owner, info);
	*info = (struct type_info){0, sizeof(void *), REPR_POINTER, sizeof(void *), 0};
	return true;
}

static bool describe_initialization(struct host *host, struct method *method, struct body_answer *answer)
{
	struct type *owner = method->owner;

	if (method->dynamic)
		return true;
	if (method->name[0] == '.' && !strcmp(method->name, ".cctor")) {
		answer->initializes = to_low(owner->vtable);
		return true;
	}
	/* Without `beforefieldinit`, the class constructor runs before any method that needs no instance. */
	if (owner->attributes & TYPE_ATTRIBUTE_BEFORE_FIELD_INIT ||
	    (answer->has_this && !owner->is_value_type && method->name[0] != '.'))
		return true;
	return describe_guard(host, owner, &answer->guard);
}

static bool describe_locals(struct host *host, const struct method_body *body, struct type_info *locals)
{
	if (!describe_types(host, body->locals, body->local_count, locals))
		return false;
	for (uint32_t i = 0; body->pinned_locals && i < body->local_count; i++)
		if (body->pinned_locals >> i % 64 & 1)
			locals[i].flags |= TYPE_IS_PINNED;
	return true;
}

bool answer_body(struct host *host, const struct question *question, struct body_answer *answer)
{
	struct method *method = from_handle(question->subject);
	const struct signature *signature = method_code_signature(method, &host->error);
	struct method_body body;

	if (!signature || !method_read_body(method, host->scratch, &body, &host->error))
		return false;
	answer->has_this = signature->has_this;
	answer->argument_count = signature->has_this + signature->count;
	answer->il = (struct span){body.il, body.il_size};
	answer->clauses = (struct span){body.clauses, body.clause_count * sizeof(*body.clauses)};
	answer->variables.size = (answer->argument_count + body.local_count) * sizeof(struct type_info);

	struct type_info *variables = host_take(host, answer->variables.size);
	answer->variables.data = variables;
	return variables && (!signature->has_this || describe_receiver(host, method->owner, variables)) &&
	       describe_types(host, signature->parameters, signature->count,
	                      variables + signature->has_this) &&
	       describe_locals(host, &body, variables + answer->argument_count) &&
	       describe_type(host, signature->result, &answer->result) &&
	       describe_initialization(host, method, answer);
}

static bool describe_signature(struct host *host, const struct signature *signature,
                               struct call_answer *answer)
{
	struct type_info *parameters =
	        signature ? host_take(host, signature->count * sizeof(*parameters)) : NULL;

	if (!parameters)
		return false;
	answer->has_this = signature->has_this;
	answer->parameters = (struct span){parameters, signature->count * sizeof(*parameters)};
	return describe_types(host, signature->parameters, signature->count, parameters) &&
	       describe_type(host, signature->result, &answer->result);
}

static bool describe_method(struct host *host, struct method *method, struct call_answer *answer)
{
	answer->method = to_handle(method);
	return describe_signature(host, method_signature(method, &host->error), answer);
}

/* The initializer runs when a method is first entered, which inlining would skip. */
static bool awaits_module_initializer(const struct method *method)
{
	const struct type *module = assembly_initializer(method->owner->assembly);

	return module && !(module->vtable && module->vtable->is_initialized);
}

static void describe_inlining(struct host *host, struct method *method, struct call_answer *answer)
{
	enum { JMP = 0x27, RET = 0x2a, THROW = 0x7a, REQUIRES_SECURITY_OBJECT = 0x8000 };
	struct implementation implementation;
	struct method_body body;

	if (method->attributes &
	            (METHOD_ATTRIBUTE_ABSTRACT | METHOD_ATTRIBUTE_PINVOKE | REQUIRES_SECURITY_OBJECT) ||
	    !method_implementation(method, &implementation, &host->error) || !implementation.il ||
	    !method_read_body(implementation.il, host->scratch, &body, &host->error) || !body.il_size)
		return;
	answer->never_returns = body.il[body.il_size - 1] == THROW && !memchr(body.il, RET, body.il_size) &&
	                        !memchr(body.il, JMP, body.il_size);
	if (body.clause_count || awaits_module_initializer(method) ||
	    answer->intrinsic == INTRINSIC_NEEDS_CALLER ||
	    method->impl_attributes & METHOD_IMPL_NO_INLINING ||
	    (method->dynamic && method->dynamic->is_collectible))
		return;
	answer->inline_body = to_handle(implementation.il);
	answer->inline_size = body.il_size;
	answer->wants_inlining = method->impl_attributes & METHOD_IMPL_AGGRESSIVE_INLINING ||
	                         method->owner->kind == TYPE_ARRAY;
}

static bool describe_direct_call(struct host *host, struct method *method, struct call_answer *answer)
{
	if (!method || !describe_method(host, method, answer))
		return false;
	if (method->attributes & METHOD_ATTRIBUTE_ABSTRACT)
		return error_set(&host->error, ERROR_BAD_IMAGE, "The abstract method %s is called directly.",
		                 method->name);
	if (method->owner->kind == TYPE_ARRAY && !strcmp(method->name, "Position")) {
		answer->intrinsic = INTRINSIC_ARRAY_POSITION;
		return true;
	}
	if (method->owner->is_delegate && !strcmp(method->name, "Invoke")) {
		answer->dispatch = DISPATCH_DELEGATE;
		return true;
	}
	answer->cell = to_low(method_cell(method, &host->error));
	if (method->owner->assembly == assembly_corlib() && !method->dynamic)
		recognize_intrinsic(method, answer);
	if (host->is_optimizing)
		describe_inlining(host, method, answer);
	return answer->cell != 0;
}

static bool can_be_overridden(const struct method *method)
{
	return (method->attributes & (METHOD_ATTRIBUTE_VIRTUAL | METHOD_ATTRIBUTE_FINAL)) ==
	               METHOD_ATTRIBUTE_VIRTUAL &&
	       !(method->owner->attributes & TYPE_ATTRIBUTE_SEALED);
}

static bool describe_virtual_call(struct host *host, struct method *method, struct call_answer *answer)
{
	if (!can_be_overridden(method)) {
		if (method->owner->is_value_type && answer->receiver == RECEIVER_AS_IS &&
		    !(method->attributes & METHOD_ATTRIBUTE_STATIC))
			answer->receiver = RECEIVER_UNBOX;
		return describe_direct_call(host, method, answer);
	}
	if (!describe_method(host, method, answer) || !type_load(method->owner, &host->error))
		return false;
	answer->is_interface_call = method->owner->is_interface;
	int slot = method_slot(method);
	if (slot >= 0) {
		answer->dispatch = DISPATCH_SLOT;
		answer->slot_offset =
		        (uint32_t)(offsetof(struct vtable, slots) + (size_t)slot * sizeof(low_address));
		return true;
	}
	answer->dispatch = DISPATCH_LOOKUP;
	answer->cell = to_low(method_dispatch_cell(method, &host->error));
	return answer->cell != 0;
}

static struct method *override_in(struct host *host, struct type *type, struct method *method)
{
	if (!(method->attributes & METHOD_ATTRIBUTE_VIRTUAL))
		return method;
	return type_load(type, &host->error) ? type_resolve_virtual(type, method, &host->error) : NULL;
}

static bool describe_constrained_call(struct host *host, struct type *type, struct method *method,
                                      struct call_answer *answer)
{
	if (!type->is_value_type) {
		answer->receiver = RECEIVER_LOAD;
		return describe_virtual_call(host, method, answer);
	}
	method = override_in(host, type, method);
	if (method && method->owner != type)
		answer->receiver = RECEIVER_BOX;
	return describe_direct_call(host, method, answer);
}

static bool describe_call_on_class(struct host *host, const struct question *question,
                                   struct call_answer *answer)
{
	struct type *class = question->other ? from_handle(question->other)
	                                     : ((struct vtable *)from_low(question->token))->type;
	struct method *declared = from_handle(question->subject);

	/* The class may come from a profile of another program, or through an unsafe cast. */
	if (!type_load(class, &host->error) || !type_is_assignable(class, declared->owner))
		return error_set(&host->error, ERROR_MISSING_METHOD,
		                 "The receiver's class lacks the method.");
	answer->owner.type = to_handle(class);
	struct method *method = override_in(host, class, declared);

	if (method && method->owner->is_value_type)
		answer->receiver = RECEIVER_UNBOX;
	return describe_direct_call(host, method, answer);
}

static bool describe_construction(struct host *host, struct method *constructor, struct call_answer *answer)
{
	struct type *owner = constructor->owner;

	if (owner->kind == TYPE_STRING || owner->kind == TYPE_ARRAY || owner->kind == TYPE_SZARRAY)
		return describe_direct_call(host, method_factory(constructor, &host->error), answer);
	if (owner->attributes & TYPE_ATTRIBUTE_ABSTRACT || constructor->attributes & METHOD_ATTRIBUTE_STATIC)
		return error_set(&host->error, ERROR_INVALID_PROGRAM, "%s.%s cannot make an instance.",
		                 owner->name, constructor->name);
	return describe_type(host, owner, &answer->owner) && describe_direct_call(host, constructor, answer);
}

static bool describe_indirect_call(struct host *host, const struct question *question,
                                   struct call_answer *answer)
{
	enum { CONVENTION_DEFAULT = 0 };
	struct token_target target;

	if (!host_resolve_token(host, question, TARGET_SIGNATURE, &target))
		return false;
	if (target.signature->convention != CONVENTION_DEFAULT)
		return describe_direct_call(host, method_native_caller(target.signature, &host->error),
		                            answer);
	answer->dispatch = DISPATCH_OPERAND;
	return describe_signature(host, target.signature, answer);
}

static bool describe_pointer(struct host *host, struct method *method, struct call_answer *answer)
{
	answer->method = to_handle(method);
	answer->dispatch = can_be_overridden(method) ? DISPATCH_LOOKUP : DISPATCH_DIRECT;
	answer->cell = to_low(method_object_cell(method, &host->error));
	return answer->cell != 0;
}

static bool describe_nullable_call(struct host *host, const struct question *question,
                                   struct call_answer *answer)
{
	struct type *type = from_handle(question->subject);
	/* An integer unboxes as an enum, but not as a nullable enum. */
	const char *unbox = type->arguments && type->arguments->types[0]->is_enum ? "UnboxExact" : "Unbox";
	const char *name = question->variant == CALL_BOX_NULLABLE ? "Box" : unbox;
	struct method *method = type_find_method(type, name, 1);

	return method ? describe_direct_call(host, method, answer)
	              : error_set(&host->error, ERROR_MISSING_METHOD, "Nullable<T> has no method %s.", name);
}

static bool describe_read_only_call(struct host *host, struct method *method, struct call_answer *answer)
{
	if (!method->owner->element || strcmp(method->name, "Address") != 0)
		return error_set(&host->error, ERROR_INVALID_PROGRAM, "`readonly.` precedes a call of %s.",
		                 method->name);
	struct method *stub = stub_for(array_read_only_address_stub, method, &host->error);

	return stub && describe_direct_call(host, stub, answer);
}

static bool describe_vararg_call(struct host *host, const struct question *question, struct method *method,
                                 struct call_answer *answer)
{
	if (question->variant == CALL_POINTER || question->other)
		return error_set(&host->error, ERROR_NOT_SUPPORTED,
		                 "%s takes __arglist, so it can only be called plainly.", method->name);
	struct method *stub =
	        vararg_stub(method, from_handle(question->subject), question->token,
	                    question->variant == CALL_VIRTUAL && can_be_overridden(method), &host->error);
	return stub && (question->variant == CALL_NEW ? describe_construction
	                                              : describe_direct_call)(host, stub, answer);
}

bool answer_call(struct host *host, const struct question *question, struct call_answer *answer)
{
	struct token_target target;

	if (question->variant == CALL_INDIRECT)
		return describe_indirect_call(host, question, answer);
	if (question->variant == CALL_ON_CLASS)
		return describe_call_on_class(host, question, answer);
	if (question->variant >= CALL_BOX_NULLABLE)
		return describe_nullable_call(host, question, answer);
	if (!host_resolve_token(host, question, TARGET_METHOD, &target))
		return false;
	if (target.method->owner->is_open ||
	    (target.method->generic_parameter_count && !target.method->arguments))
		return error_set(&host->error, ERROR_INVALID_PROGRAM,
		                 "The generic method %s is used without arguments.", target.method->name);
	if (target.method->is_vararg)
		return describe_vararg_call(host, question, target.method, answer);
	switch (question->variant) {
	case CALL_NEW:
		return describe_construction(host, target.method, answer);
	case CALL_READ_ONLY:
		return describe_read_only_call(host, target.method, answer);
	case CALL_POINTER:
		return describe_pointer(host, target.method, answer);
	case CALL_VIRTUAL:
		return question->other ? describe_constrained_call(host, from_handle(question->other),
		                                                   target.method, answer)
		                       : describe_virtual_call(host, target.method, answer);
	default:
		return describe_direct_call(host, target.method, answer);
	}
}
