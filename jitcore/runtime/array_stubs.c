/* The constructors of arrays, and their Get, Set and Address methods. */
#include "jitcore/compiler/helpers.h"
#include "jitcore/runtime/alloc.h"
#include "jitcore/runtime/stubs.h"
#include "jitcore/runtime/throw.h"

#include <string.h>

enum { MOST_DIMENSIONS = 32 };

static void load_array_member(struct il_builder *builder, size_t offset)
{
	il_variable(builder, STUB_LDARG, 0);
	il_int32(builder, (int32_t)offset);
	il_op(builder, STUB_ADD);
	il_op(builder, STUB_LDIND_I);
}

static void load_bound(struct il_builder *builder, const struct type *array, unsigned dimension,
                       size_t member)
{
	if (array->kind == TYPE_ARRAY) {
		load_array_member(builder, offsetof(struct array, bounds));
		il_int32(builder, (int32_t)(dimension * sizeof(struct array_bound) + member));
		il_op(builder, STUB_ADD);
		il_op(builder, STUB_LDIND_I4);
	} else if (member == offsetof(struct array_bound, length)) {
		load_array_member(builder, offsetof(struct array, length));
		il_op(builder, STUB_CONV_I4);
	} else {
		il_int32(builder, 0);
	}
}

/* Checks the indices, and returns the local that then holds the element's number. */
static unsigned compute_position(struct il_builder *builder, const struct type *array, unsigned rank)
{
	unsigned position = il_local(builder, type_primitive(TYPE_I4));
	unsigned index = il_local(builder, type_primitive(TYPE_I4));

	for (unsigned i = 0; i < rank; i++) {
		il_variable(builder, STUB_LDARG, i + 1);
		load_bound(builder, array, i, offsetof(struct array_bound, lower));
		il_op(builder, STUB_SUB);
		il_variable(builder, STUB_STLOC, index);
		il_variable(builder, STUB_LDLOC, index);
		load_bound(builder, array, i, offsetof(struct array_bound, length));
		uint32_t in_range = il_branch(builder, STUB_BLT_UN);
		il_call_c(builder, helper_throw_index_out_of_range, 0, false);
		il_land(builder, in_range);
		il_variable(builder, STUB_LDLOC, index);
		if (i) {
			il_variable(builder, STUB_LDLOC, position);
			load_bound(builder, array, i, offsetof(struct array_bound, length));
			il_op(builder, STUB_MUL);
			il_op(builder, STUB_ADD);
		}
		il_variable(builder, STUB_STLOC, position);
	}
	return position;
}

static void check_exact_class(struct object *array, const struct type *type)
{
	if (object_type(array) != type)
		helper_throw_array_type_mismatch();
}

static struct method *make_accessor(struct method *method, bool is_read_only, struct error *error)
{
	struct type *array = method->owner, *element = array->element;
	const struct signature *signature = method_signature(method, error);
	unsigned rank = array->kind == TYPE_ARRAY ? array->rank : 1;
	bool is_set = !strcmp(method->name, "Set"), is_get = !strcmp(method->name, "Get");
	struct il_builder builder = {0};

	if (!signature || !type_lay_out(element, error))
		return NULL;
	if (method->name[0] == '.') {
		error_set(error, ERROR_INVALID_PROGRAM,
		          "an array's constructor can be called only by newobj");
		return NULL;
	}
	bool holds_objects = type_is_reference(element);
	unsigned position = compute_position(&builder, array, rank);

	if (holds_objects && !is_get && !is_set && !is_read_only) {
		il_variable(&builder, STUB_LDARG, 0);
		il_pointer(&builder, array);
		il_call_c(&builder, (void (*)(void))check_exact_class, 2, false);
	}
	il_variable(&builder, STUB_LDARG, 0);
	il_variable(&builder, STUB_LDLOC, position);
	il_op(&builder, STUB_CONV_I);
	if (is_set && holds_objects) {
		il_variable(&builder, STUB_LDARG, rank + 1);
		il_call_c(&builder, (void (*)(void))helper_store_element, 3, false);
	} else {
		il_int32(&builder, (int32_t)element->size);
		il_op(&builder, STUB_MUL);
		il_op(&builder, STUB_ADD);
		il_int32(&builder, offsetof(struct array, data));
		il_op(&builder, STUB_ADD);
		if (is_set)
			il_variable(&builder, STUB_LDARG, rank + 1);
		if (is_set || is_get)
			il_type(&builder, is_set ? STUB_STOBJ : STUB_LDOBJ, element);
	}
	il_op(&builder, STUB_RET);
	return il_finish(&builder, type_primitive(TYPE_OBJECT), method->name, signature, error);
}

struct method *array_accessor_stub(void *key, struct error *error)
{
	return make_accessor(key, false, error);
}

struct method *array_read_only_address_stub(void *key, struct error *error)
{
	return make_accessor(key, true, error);
}

/* A vector's constructor may take more lengths: those of the vectors that it is filled with. */
static struct array *new_jagged(struct type *type, void *const *lengths, unsigned count)
{
	struct array *array = vector_new(type->element, *(const int32_t *)lengths[0]);

	for (size_t i = 0; count > 1 && type->element->kind == TYPE_SZARRAY && i < array->length; i++)
		ARRAY_AT(array, struct array *, i) = new_jagged(type->element, lengths + 1, count - 1);
	return array;
}

static void construct(void *context, void *const *arguments, void *result)
{
	struct method *constructor = context;
	struct type *type = constructor->owner;
	unsigned count = MUST(method_signature(constructor, &error_))->count;
	int32_t lengths[MOST_DIMENSIONS], lower_bounds[MOST_DIMENSIONS];

	if (type->kind == TYPE_SZARRAY) {
		*(struct array **)result = new_jagged(type, arguments, count);
		return;
	}
	bool has_bounds = count > type->rank;
	for (unsigned i = 0; i < type->rank; i++) {
		lower_bounds[i] = has_bounds ? *(const int32_t *)*arguments++ : 0;
		lengths[i] = *(const int32_t *)*arguments++;
	}
	*(struct array **)result = array_new(type, lengths, lower_bounds);
}

struct method *array_factory_stub(void *key, struct error *error)
{
	struct method *constructor = key;
	const struct signature *own = method_signature(constructor, error);

	if (!own)
		return NULL;
	if (constructor->owner->rank > MOST_DIMENSIONS) {
		error_set(error, ERROR_TYPE_LOAD, "an array has more than %d dimensions", MOST_DIMENSIONS);
		return NULL;
	}
	return stub_forward(type_primitive(TYPE_OBJECT), "NewArray",
	                    signature_intern(false, constructor->owner, own->parameters, own->count, error),
	                    construct, constructor, error);
}
