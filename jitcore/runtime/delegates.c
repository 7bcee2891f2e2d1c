/*
 * A delegate is called as the cell in `invoke_impl`, with `extra_arg` as `this`. For an instance method on
 * an object those are the method and the object. Otherwise they are a stub and the delegate itself, and the
 * stub rearranges the arguments and calls the cell in `method_ptr`.
 */
#include "jitcore/runtime/delegates.h"

#include "jitcore/compiler/helpers.h"
#include "jitcore/runtime/alloc.h"
#include "jitcore/runtime/corlib.h"
#include "jitcore/runtime/icall.h"
#include "jitcore/runtime/invoke.h"
#include "jitcore/runtime/reflection/reflection.h"
#include "jitcore/runtime/stubs.h"
#include "jitcore/runtime/throw.h"

#include <alloca.h>
#include <string.h>

enum shape { SHAPE_STATIC, SHAPE_CLOSED_STATIC, SHAPE_OPEN_INSTANCE, SHAPE_MULTICAST, SHAPE_COUNT };

struct delegate_class {
	struct method *invoke;
	const struct signature *signature;
	struct entry_cell *_Atomic stubs[SHAPE_COUNT];
};

static uint32_t delegate_offset(const char *name)
{
	struct error error;
	const struct field *field = system_field("Delegate", name, &error);

	return sizeof(struct object) + (field ? field->offset : 0);
}

/* Of Delegate's fields. Set by the first delegate_layout(), before any code is compiled. */
static struct {
	uint32_t cell, receiver, method_cell, target, method;
} offsets;

#define MEMBER(delegate, ctype, name) (*(ctype *)((char *)(delegate) + offsets.name))

struct delegate_layout delegate_layout(void)
{
	if (!offsets.cell) {
		offsets.cell = delegate_offset("invoke_impl");
		offsets.receiver = delegate_offset("extra_arg");
		offsets.method_cell = delegate_offset("method_ptr");
		offsets.target = delegate_offset("m_target");
		offsets.method = delegate_offset("method");
	}
	return (struct delegate_layout){offsets.cell, offsets.receiver};
}

static void load_own_field(struct il_builder *builder, const char *name)
{
	il_variable(builder, STUB_LDARG, 0);
	il_field(builder, STUB_LDFLD, system_field("Delegate", name, &builder->error));
}

static struct method *finish(struct il_builder *builder, const struct signature *signature,
                             struct error *error)
{
	il_op(builder, STUB_RET);
	return il_finish(builder, type_primitive(TYPE_OBJECT), "Invoke", signature, error);
}

static struct method *make_invoke(void *key, struct error *error)
{
	const struct signature *signature = key;
	struct il_builder builder = {0};

	load_own_field(&builder, "extra_arg");
	il_arguments(&builder, 1, signature->count + 1);
	load_own_field(&builder, "invoke_impl");
	il_calli(&builder, signature);
	return finish(&builder, signature, error);
}

static struct method *make_static(void *key, struct error *error)
{
	const struct signature *signature = key;
	struct il_builder builder = {0};

	il_arguments(&builder, 1, signature->count + 1);
	load_own_field(&builder, "method_ptr");
	il_calli(&builder, signature_intern(false, signature->result, signature->parameters, signature->count,
	                                    &builder.error));
	return finish(&builder, signature, error);
}

static struct method *make_closed_static(void *key, struct error *error)
{
	const struct signature *signature = key;
	struct type **parameters = alloca((signature->count + 1) * sizeof *parameters);
	struct il_builder builder = {0};

	parameters[0] = type_primitive(TYPE_OBJECT);
	memcpy(parameters + 1, signature->parameters, signature->count * sizeof *parameters);
	load_own_field(&builder, "m_target");
	il_arguments(&builder, 1, signature->count + 1);
	load_own_field(&builder, "method_ptr");
	il_calli(&builder, signature_intern(false, signature->result, parameters, signature->count + 1,
	                                    &builder.error));
	return finish(&builder, signature, error);
}

static void check_receiver(struct object *delegate)
{
	if (MEMBER(delegate, struct entry_cell *, method_cell)->kind == CELL_DISPATCH)
		throw_system("NullReferenceException");
}

static struct method *make_open_instance(void *key, struct error *error)
{
	const struct signature *signature = key;
	struct il_builder builder = {0};

	il_variable(&builder, STUB_LDARG, 1);
	uint32_t has_receiver = il_branch(&builder, STUB_BRTRUE);
	il_variable(&builder, STUB_LDARG, 0);
	il_call_c(&builder, (void (*)(void))check_receiver, 1, false);
	il_land(&builder, has_receiver);
	il_arguments(&builder, 1, signature->count + 1);
	load_own_field(&builder, "method_ptr");
	il_calli(&builder, signature_intern(true, signature->result, signature->parameters + 1,
	                                    signature->count - 1, &builder.error));
	return finish(&builder, signature, error);
}

static struct method *make_multicast(void *key, struct error *error)
{
	const struct signature *signature = key;
	struct il_builder builder = {0};
	unsigned list = il_local(&builder, type_vector_of(type_primitive(TYPE_OBJECT), &builder.error));
	unsigned index = il_local(&builder, type_primitive(TYPE_I4));
	bool has_result = signature->result->kind != TYPE_VOID;
	unsigned result = has_result ? il_local(&builder, signature->result) : 0;

	il_variable(&builder, STUB_LDARG, 0);
	il_field(&builder, STUB_LDFLD, system_field("MulticastDelegate", "delegates", &builder.error));
	il_variable(&builder, STUB_STLOC, list);
	uint32_t next = il_offset(&builder);
	il_variable(&builder, STUB_LDLOC, list);
	il_variable(&builder, STUB_LDLOC, index);
	il_op(&builder, STUB_LDELEM_REF);
	il_arguments(&builder, 1, signature->count + 1);
	il_method(&builder, STUB_CALL, stub_for(make_invoke, key, &builder.error));
	if (has_result)
		il_variable(&builder, STUB_STLOC, result);
	il_variable(&builder, STUB_LDLOC, index);
	il_int32(&builder, 1);
	il_op(&builder, STUB_ADD);
	il_variable(&builder, STUB_STLOC, index);
	il_variable(&builder, STUB_LDLOC, index);
	il_variable(&builder, STUB_LDLOC, list);
	il_op(&builder, STUB_LDLEN);
	il_op(&builder, STUB_CONV_I4);
	il_branch_back(&builder, STUB_BLT, next);
	if (has_result)
		il_variable(&builder, STUB_LDLOC, result);
	return finish(&builder, signature, error);
}

struct method *delegate_member_stub(void *key, struct error *error)
{
	struct method *method = key;

	if (!strcmp(method->name, "BeginInvoke"))
		return delegate_begin_invoke_stub(method, error);
	if (!strcmp(method->name, "EndInvoke"))
		return delegate_end_invoke_stub(method, error);
	const struct signature *signature = method_signature(method, error);
	return signature ? stub_for(make_invoke, (void *)signature, error) : NULL;
}

static __attribute__((cold)) struct delegate_class *make_class(struct vtable *vtable)
{
	struct method *invoke = SURELY(type_find_method(vtable->type, "Invoke", -1));
	if (!invoke)
		throw_new("System", "TypeLoadException", "The delegate %s has no Invoke method.",
		          vtable->type->name);
	const struct signature *signature = MUST(method_signature(invoke, &error_));
	struct delegate_class *class = low_alloc(LOW_PLAIN, sizeof *class);
	if (!class)
		throw_out_of_memory();
	class->invoke = invoke;
	class->signature = signature;
	vtable->delegate_class = to_low(class);
	return class;
}

static struct delegate_class *class_of(struct vtable *vtable)
{
	low_address known = vtable->delegate_class;

	return known ? from_low(known) : make_class(vtable);
}

struct method *delegate_invoke_method(struct type *delegate_type)
{
	return class_of(vtable_require(delegate_type))->invoke;
}

static void aim(struct object *delegate, struct entry_cell *cell, struct object *receiver)
{
	MEMBER(delegate, struct entry_cell *, cell) = cell;
	MEMBER(delegate, struct object *, receiver) = receiver;
}

static __attribute__((cold)) struct entry_cell *make_stub(struct delegate_class *class, enum shape shape)
{
	static stub_maker *const makers[] = {make_static, make_closed_static, make_open_instance,
	                                     make_multicast};
	struct method *stub = MUST(stub_for(makers[shape], (void *)class->signature, &error_));
	struct entry_cell *cell = MUST(method_cell(stub, &error_));

	class->stubs[shape] = cell;
	return cell;
}

static void aim_at_stub(struct object *delegate, enum shape shape)
{
	struct delegate_class *class = class_of(object_vtable(delegate));
	struct entry_cell *stub = class->stubs[shape];

	aim(delegate, stub ? stub : make_stub(class, shape), delegate);
}

/* A cell does not know how many parameters its method has, and asking each time would be slow. */
static bool takes_all_arguments(struct object *delegate, struct method *method, bool is_static)
{
	const struct signature *own = class_of(object_vtable(delegate))->signature;

	return MUST(method_signature(method, &error_))->count + (unsigned)!is_static == own->count;
}

static void construct(struct object *delegate, struct object *target, struct entry_cell *cell)
{
	if (!cell)
		throw_argument_null("method");
	struct method *method = cell->method->dynamic ? stub_unwrap(cell->method) : cell->method;
	bool is_static = method->attributes & METHOD_ATTRIBUTE_STATIC;

	if (method->is_vararg)
		throw_new("System", "NotSupportedException",
		          "%s.%s takes __arglist, which no delegate can pass.", method->owner->name,
		          method->name);
	MEMBER(delegate, struct entry_cell *, method_cell) = cell;
	MEMBER(delegate, struct object *, target) = target;
	MEMBER(delegate, struct method *, method) = method;
	if (target && !is_static)
		aim(delegate, cell, target);
	else if (takes_all_arguments(delegate, method, is_static))
		aim_at_stub(delegate, is_static ? SHAPE_STATIC : SHAPE_OPEN_INSTANCE);
	else if (is_static)
		aim_at_stub(delegate, SHAPE_CLOSED_STATIC);
	else
		aim(delegate, cell, NULL);
}

/* The constructor that IL calls. Only reflection may close an instance method over null. */
static void construct_checked(struct object *delegate, struct object *target, struct entry_cell *cell)
{
	if (cell && !target && !(cell->method->attributes & METHOD_ATTRIBUTE_STATIC) &&
	    !takes_all_arguments(delegate, cell->method, false))
		throw_argument(NULL, "Delegate to an instance method cannot have null 'this'.");
	/* RuntimeMethodHandle.GetFunctionPointer() gives this for a virtual method. */
	if (cell && target && cell->kind == CELL_DISPATCH)
		cell = helper_virtual_function(target, cell->method);
	construct(delegate, target, cell);
}

void (*delegate_constructor(void))(void)
{
	return (void (*)(void))construct_checked;
}

struct object *delegate_new(struct type *delegate_type, struct object *target, struct method *method)
{
	struct object *delegate = object_new(delegate_type);
	bool is_virtual = method->attributes & METHOD_ATTRIBUTE_VIRTUAL && !method->owner->is_value_type;
	struct entry_cell *cell;

	if (is_virtual && target)
		cell = helper_virtual_function(target, method);
	else if (is_virtual && takes_all_arguments(delegate, method, false))
		cell = MUST(method_dispatch_cell(method, &error_));
	else
		cell = MUST(target ? method_object_cell(method, &error_) : method_cell(method, &error_));
	construct(delegate, target, cell);
	return delegate;
}

struct call {
	struct object *delegate;
	void *const *arguments;
	void *result;
};

static void run_call(void *argument)
{
	const struct call *call = argument;

	invoke(class_of(object_vtable(call->delegate))->invoke, call->delegate, call->arguments,
	       call->result);
}

struct object *delegate_invoke_catching(struct object *delegate, void *const *arguments, void *result)
{
	return invoke_protected(run_call, &(struct call){delegate, arguments, result});
}

static struct object *create_delegate(struct object *type, struct object *target, struct object *info,
                                      bool throws_on_mismatch)
{
	struct type *delegate_type = type_of_object(type);
	struct method *method = method_of_object(info);

	if (method->owner->is_open || (method->generic_parameter_count && !method->arguments)) {
		if (throws_on_mismatch)
			throw_argument("method", "Cannot bind to a method that has open generic parameters.");
		return NULL;
	}
	struct object *delegate = delegate_new(delegate_type, target, method);
	/* A DynamicMethod has no other MethodInfo, and must live as long as its delegates. */
	if (method->dynamic)
		FIELD(delegate, struct object *, "method_info") = info;
	return delegate;
}

static struct object *allocate_multicast(struct object *model)
{
	struct object *delegate = helper_new_object(object_vtable(model));

	aim_at_stub(delegate, SHAPE_MULTICAST);
	return delegate;
}

const struct icall delegate_icalls[] = {
        ICALL_TYPE("System.Delegate"),
        ICALL("CreateDelegate_internal", create_delegate),
        ICALL("AllocDelegateLike_internal", allocate_multicast),
        ICALL_END,
};
