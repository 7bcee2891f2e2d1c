/* The constructors of arrays, and their Get, Set and Address methods. */
#include "jitcore/runtime/alloc.h"
#include "jitcore/runtime/stubs.h"
#include "jitcore/runtime/throw.h"

#include <string.h>

enum { MOST_DIMENSIONS = 32 };

/* A method with no body, which the compiler expands: it checks the indices and gives the element's number. */
static struct method *position_method(struct type *array, const struct signature *accessor,
                                      struct error *error)
{
	const struct signature *signature =
	        signature_intern(true, type_primitive(TYPE_I4), accessor->parameters, array->rank, error);

	return signature ? method_new_dynamic(array, "Position", signature, NULL, error) : NULL;
}

/* The elements lie as a vector's do, so the instructions for vectors reach them and check their class. */
static struct method *make_accessor(struct method *method, bool is_read_only, struct error *error)
{
	struct type *array = method->owner;
	const struct signature *signature = method_signature(method, error);
	unsigned rank = array->kind == TYPE_ARRAY ? array->rank : 1;
	bool is_set = !strcmp(method->name, "Set"), is_get = !strcmp(method->name, "Get");
	struct il_builder builder = {0};

	if (!signature)
		return NULL;
	if (method->name[0] == '.') {
		error_set(error, ERROR_INVALID_PROGRAM,
		          "an array's constructor can be called only by newobj");
		return NULL;
	}
	il_variable(&builder, STUB_LDARG, 0);
	il_arguments(&builder, array->kind != TYPE_ARRAY, rank + 1);
	if (array->kind == TYPE_ARRAY)
		il_method(&builder, STUB_CALL, position_method(array, signature, &builder.error));
	if (is_set)
		il_variable(&builder, STUB_LDARG, rank + 1);
	if (is_read_only)
		il_op(&builder, STUB_READONLY);
	il_type(&builder, is_set ? STUB_STELEM : is_get ? STUB_LDELEM : STUB_LDELEMA, array->element);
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
