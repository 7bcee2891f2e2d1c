#include "jitcore/runtime/methods.h"

#include "jitcore/runtime/corlib.h"
#include "jitcore/runtime/icall.h"
#include "jitcore/runtime/interop/symbols.h"
#include "jitcore/runtime/stubs.h"
#include "jitcore/runtime/threading/threading.h"

#include <string.h>

/* Publishes a new cell, unless another thread was first. */
static struct entry_cell *publish(struct entry_cell *_Atomic *place, struct entry_cell *cell)
{
	struct entry_cell *first = NULL;

	if (!cell || atomic_compare_exchange_strong(place, &first, cell))
		return cell;
	cell_free(cell, NULL);
	return first;
}

static struct entry_cell *native_cell(struct method *method, void (*function)(void), struct error *error)
{
	struct entry_cell *cell = cell_new(CELL_NATIVE, method, arch_exit_thunk, error);

	if (cell)
		cell->function = function;
	return publish(&method->cell, cell);
}

static bool is_runtime_member(const struct method *method)
{
	return (method->impl_attributes & METHOD_IMPL_RUNTIME) == METHOD_IMPL_RUNTIME;
}

/* The C function that is the method's body, or NULL. */
static void (*find_function(struct method *method))(void)
{
	if (!method->token)
		return NULL;
	if (method->owner->is_delegate && is_runtime_member(method) && !strcmp(method->name, ".ctor"))
		return delegate_constructor();
	if (method->impl_attributes & METHOD_IMPL_INTERNAL_CALL)
		return icall_find(method);
	return icall_find_replacement(method);
}

struct entry_cell *method_cell(struct method *method, struct error *error)
{
	struct entry_cell *cell = atomic_load_explicit(&method->cell, memory_order_acquire);

	if (cell)
		return cell;
	unsigned shortages = error_shortages;
	void (*function)(void) = find_function(method);
	if (error_shortages != shortages) {
		error_blame_shortage(error, false);
		return NULL;
	}
	if (function)
		return native_cell(method, function, error);
	return publish(&method->cell, cell_new(CELL_METHOD, method, arch_resolve_thunk, error));
}

struct entry_cell *method_object_cell(struct method *method, struct error *error)
{
	if (!method->owner->is_value_type || method->attributes & METHOD_ATTRIBUTE_STATIC)
		return method_cell(method, error);
	if (!method->unboxing_cell) {
		struct method *stub = method_unboxing_stub(method, error);
		struct entry_cell *cell = stub ? method_cell(stub, error) : NULL;

		if (!cell)
			return NULL;
		method->unboxing_cell = cell;
	}
	return method->unboxing_cell;
}

struct entry_cell *method_dispatch_cell(struct method *declared, struct error *error)
{
	struct entry_cell *cell = atomic_load_explicit(&declared->dispatch_cell, memory_order_acquire);

	return cell ? cell
	            : publish(&declared->dispatch_cell,
	                      cell_new(CELL_DISPATCH, declared, arch_dispatch_thunk, error));
}

struct method *method_from_function(const char *name, const struct signature *signature,
                                    void (*function)(void), struct error *error)
{
	struct method *method = method_new_dynamic(type_primitive(TYPE_OBJECT), name, signature, NULL, error);

	return method && native_cell(method, function, error) ? method : NULL;
}

static struct method *make_unboxing_stub(void *key, struct error *error)
{
	struct method *method = key;
	const struct signature *signature = method_signature(method, error);
	struct il_builder builder = {0};

	if (!signature)
		return NULL;
	il_variable(&builder, STUB_LDARG, 0);
	il_int32(&builder, sizeof(struct object));
	il_op(&builder, STUB_ADD);
	il_arguments(&builder, 1, signature->count + 1);
	il_method(&builder, STUB_CALL, method);
	il_op(&builder, STUB_RET);
	return il_finish(&builder, type_primitive(TYPE_OBJECT), method->name, signature, error);
}

struct method *method_unboxing_stub(struct method *method, struct error *error)
{
	return stub_for(make_unboxing_stub, method, error);
}

struct method *stub_unwrap(struct method *method)
{
	const struct dynamic_body *body = method->dynamic;

	if (body && body->is_stub && body->target_count == 1 && body->targets[0].kind == TARGET_METHOD &&
	    body->targets[0].method->unboxing_cell == method->cell)
		return body->targets[0].method;
	return method;
}

/* A method that runs another's IL as it stands: a stub with no IL, whose one target is that method. */
static struct method *make_alias(struct method *method, const struct signature *signature,
                                 struct error *error)
{
	struct dynamic_body body = {.target_count = 1,
	                            .targets =
	                                    &(struct token_target){.kind = TARGET_METHOD, .method = method},
	                            .is_stub = true};

	return method_new_dynamic(method->owner, method->name, signature, &body, error);
}

static bool is_alias(const struct method *method)
{
	return method->dynamic && method->dynamic->is_stub && !method->dynamic->body.il_size;
}

static void load_lock_object(struct il_builder *builder, struct method *method)
{
	if (!(method->attributes & METHOD_ATTRIBUTE_STATIC)) {
		il_variable(builder, STUB_LDARG, 0);
		return;
	}
	struct object *type = type_reflection_object(method->owner, &builder->error);
	builder->has_failed |= !type;
	il_pointer(builder, type);
}

static struct method *make_synchronized_stub(void *key, struct error *error)
{
	struct method *method = key;
	const struct signature *signature = method_signature(method, error);
	struct il_builder builder = {0};

	if (!signature)
		return NULL;
	bool has_result = signature->result->kind != TYPE_VOID;
	unsigned result = has_result ? il_local(&builder, signature->result) : 0;

	load_lock_object(&builder, method);
	il_call_c(&builder, (void (*)(void))monitor_enter, 1, false);
	uint32_t try_start = il_offset(&builder);
	il_arguments(&builder, 0, signature->has_this + signature->count);
	il_method(&builder, STUB_CALL, make_alias(method, signature, &builder.error));
	if (has_result)
		il_variable(&builder, STUB_STLOC, result);
	uint32_t try_end = il_branch(&builder, STUB_LEAVE);
	load_lock_object(&builder, method);
	il_call_c(&builder, (void (*)(void))monitor_exit, 1, false);
	il_op(&builder, STUB_ENDFINALLY);
	il_finally(&builder, try_start, try_end);
	il_land(&builder, try_end);
	if (has_result)
		il_variable(&builder, STUB_LDLOC, result);
	il_op(&builder, STUB_RET);
	return il_finish(&builder, method->owner, method->name, signature, error);
}

static bool report_missing(struct method *method, struct error *error)
{
	char name[300];

	method_format(method, name, sizeof name);
	return error_set(error, ERROR_MISSING_METHOD, "The runtime has no internal call %s.", name);
}

bool method_implementation(struct method *method, struct implementation *implementation, struct error *error)
{
	struct entry_cell *cell = method_cell(method, error);
	stub_maker *make = NULL;

	if (!cell)
		return false;
	if (cell->kind == CELL_NATIVE) {
		*implementation = (struct implementation){.function = cell->function};
		return true;
	}
	if (is_alias(method))
		method = method->dynamic->targets[0].method;
	else if (method->dynamic)
		make = NULL;
	else if (method->owner->kind == TYPE_ARRAY || method->owner->kind == TYPE_SZARRAY)
		make = array_accessor_stub;
	else if (method->owner->is_delegate && is_runtime_member(method))
		make = delegate_member_stub;
	else if (method->attributes & METHOD_ATTRIBUTE_PINVOKE)
		make = pinvoke_stub;
	else if (method->impl_attributes & METHOD_IMPL_INTERNAL_CALL && !symbols_find_internal_call(method))
		return report_missing(method, error);
	else if (method->impl_attributes & METHOD_IMPL_INTERNAL_CALL)
		make = pinvoke_stub;
	else if (method->impl_attributes & METHOD_IMPL_SYNCHRONIZED && !method->owner->is_value_type)
		make = make_synchronized_stub;
	*implementation = (struct implementation){.il = make ? stub_for(make, method, error) : method};
	return implementation->il != NULL;
}

/* The class library has a static Ctor with the parameters of each of String's constructors. */
static struct method *find_string_factory(void *key, struct error *error)
{
	struct method *constructor = key;
	const struct signature *wanted = method_signature(constructor, error);

	if (!wanted ||
	    !(wanted = signature_intern(false, constructor->owner, wanted->parameters, wanted->count, error)))
		return NULL;
	for (unsigned i = 0, count = type_method_count(constructor->owner); i < count; i++) {
		struct method *method = type_method_at(constructor->owner, i, error);

		if (method && !strcmp(method->name, "Ctor") && method_signature(method, error) == wanted)
			return method;
	}
	report_missing(constructor, error);
	return NULL;
}

struct method *method_factory(struct method *constructor, struct error *error)
{
	return stub_for(constructor->owner->kind == TYPE_STRING ? find_string_factory : array_factory_stub,
	                constructor, error);
}

struct method *method_native_caller(const struct signature *signature, struct error *error)
{
	return stub_for(native_caller_stub, (void *)signature, error);
}
