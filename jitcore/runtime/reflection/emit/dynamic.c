/*
 * DynamicMethod. Its struct method, body and code are freed once the object is unreachable and no stack
 * holds the code. Until then a strong handle keeps the strings and other dynamic methods that its IL names.
 */
#include "jitcore/code/cell.h"
#include "jitcore/runtime/finalizer.h"
#include "jitcore/runtime/handles.h"
#include "jitcore/runtime/reflection/emit/emit.h"

struct object *dynamic_method_owner(struct method *method)
{
	return method->dynamic && method->dynamic->maker ? handle_target(method->dynamic->maker) : NULL;
}

static void free_method(struct method *method)
{
	if (method->dynamic) {
		handle_free(method->dynamic->maker);
		handle_free(method->dynamic->kept);
	}
	method_free_dynamic(method);
}

static void free_with_cell(struct entry_cell *cell)
{
	free_method(cell->method);
}

static void release(void *context)
{
	struct method *method = context;

	if (method->cell)
		cell_free(method->cell, free_with_cell);
	else
		free_method(method);
}

static const struct signature *make_signature(bool has_this, struct object *result, struct array *parameters)
{
	const struct type_list *list = types_of_objects(parameters);
	struct type *result_type = result ? type_of_object(result) : type_primitive(TYPE_VOID);

	for (unsigned index = 0; index < list->count; index++)
		if (list->types[index]->kind == TYPE_VOID)
			throw_argument("parameterTypes", "A parameter cannot be of type void.");
	return MUST(signature_intern(has_this, result_type, list->types, list->count, &error_));
}

/* Made before its body, since methods may name each other. The class library leaves `referenced_by` to us. */
struct method *dynamic_method_of(struct object *maker)
{
	struct method *_Atomic *slot = &FIELD(maker, struct method * _Atomic, "referenced_by");
	struct method *first = *slot;

	if (first)
		return first;
	struct object *owner = FIELD(maker, struct object *, "owner"),
	              *module = FIELD(maker, struct object *, "module");
	struct type *owner_type = owner ? type_of_object(owner) : NULL;
	if (!owner_type) {
		bool is_hosted = object_is(module, REFLECTION_TYPE("RuntimeModule"));
		owner_type = MUST(type_from_definition(is_hosted ? FIELD(module, struct assembly *, "_impl")
		                                                 : assembly_corlib(),
		                                       1, &error_));
	}
	const struct signature *signature = make_signature(false, FIELD(maker, struct object *, "returnType"),
	                                                   FIELD(maker, struct array *, "parameters"));
	const char *name = string_to_utf8(FIELD(maker, struct string *, "name"));
	struct method *method = MUST(method_new_dynamic(owner_type, name, signature, NULL, &error_));
	if (!atomic_compare_exchange_strong(slot, &first, method)) {
		method_free_dynamic(method);
		return first;
	}
	finalizer_on_collected(maker, release, method);
	return method;
}

static const struct signature *signature_of_helper(struct object *helper)
{
	unsigned managed = FIELD(helper, uint32_t, "callConv"),
	         unmanaged = FIELD(helper, uint32_t, "unmanagedCallConv");
	const struct signature *signature =
	        make_signature(managed & SIGNATURE_HAS_THIS, FIELD(helper, struct object *, "returnType"),
	                       FIELD(helper, struct array *, "arguments"));

	return unmanaged ? MUST(signature_unmanaged(signature, &error_)) : signature;
}

static struct token_target target_of(struct object *reference)
{
	if (!reference || object_type(reference)->kind == TYPE_STRING)
		return (struct token_target){.kind = TARGET_OBJECT, .object = reference};
	if (object_is(reference, CORLIB_TYPE("System", "Type")))
		return (struct token_target){.kind = TARGET_TYPE, .type = type_of_object(reference)};
	if (object_is(reference, REFLECTION_TYPE("FieldInfo")))
		return (struct token_target){.kind = TARGET_FIELD, .field = field_of_object(reference)};
	if (object_type(reference) == EMIT_TYPE("SignatureHelper"))
		return (struct token_target){.kind = TARGET_SIGNATURE,
		                             .signature = signature_of_helper(reference)};
	return (struct token_target){.kind = TARGET_METHOD, .method = method_of_object(reference)};
}

static void create(struct object *maker)
{
	struct method *method = dynamic_method_of(maker);
	struct generated generated = read_generator(FIELD(maker, struct object *, "ilgen"));
	struct array *references = FIELD(maker, struct array *, "refs");
	struct dynamic_body body = {.body = generated.body,
	                            .target_count = FIELD(maker, uint32_t, "nrefs"),
	                            .is_collectible = true};
	struct token_target *targets =
	        scratch_new((body.target_count + body.body.clause_count + 1) * sizeof(*targets));
	struct pointer_list kept = {0};

	for (uint32_t index = 0; index < body.target_count; index++) {
		struct object *reference = ARRAY_AT(references, struct object *, index);
		targets[index] = target_of(reference);
		if (reference && reference != maker &&
		    (targets[index].kind == TARGET_OBJECT || reference->vtable == maker->vtable))
			list_add(&kept, reference);
	}
	for (uint32_t index = 0; index < body.body.clause_count; index++) {
		if (generated.clauses[index].kind != CLAUSE_CATCH)
			continue;
		targets[body.target_count++] = target_of(generated.caught.items[index]);
		generated.clauses[index].class_token = body.target_count;
	}
	body.targets = targets;
	body.body.locals = types_of_objects(generated.locals)->types;
	body.body.init_locals = FIELD(maker, bool, "init_locals");
	body.kept = handle_new(&list_to_vector(&kept, type_primitive(TYPE_OBJECT))->header, HANDLE_STRONG);
	body.maker = handle_new(maker, HANDLE_WEAK_TRACKING);
	MUST(method_give_body(method, &body, &error_));
	FIELD(maker, struct method *, "mhandle") = method;
}

const struct icall reflection_dynamic_icalls[] = {
        ICALL_TYPE("System.Reflection.Emit.DynamicMethod"),
        ICALL("create_dynamic_method", create),
        ICALL_END,
};
