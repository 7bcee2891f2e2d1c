/* The members that arrays have without any metadata, ECMA-335 II.14.2. */
#include "jitcore/types/loader.h"

#include <stdio.h>

/* Constructors come last: one that takes the lengths, then, for some arrays, a second. */
enum accessor { ACCESSOR_GET, ACCESSOR_ADDRESS, ACCESSOR_SET, ACCESSOR_NEW, ACCESSOR_NEW_LONG };

static struct intern_set accessors;

/* The second constructor takes lower bounds too or, for a vector of vectors, the inner length. */
unsigned array_method_count(const struct type *array)
{
	return ACCESSOR_NEW_LONG + (array->kind == TYPE_ARRAY || array->element->kind == TYPE_SZARRAY);
}

static const struct signature *accessor_signature(struct type *array, enum accessor accessor,
                                                  struct error *error)
{
	struct type *parameters[2 * MAX_ARRAY_RANK], *result = type_primitive(TYPE_VOID);
	unsigned count = accessor == ACCESSOR_NEW_LONG ? 2 * array->rank : array->rank;

	for (unsigned index = 0; index < count; index++)
		parameters[index] = type_primitive(TYPE_I4);
	if (accessor == ACCESSOR_GET)
		result = array->element;
	else if (accessor == ACCESSOR_ADDRESS)
		result = type_byref_to(array->element, error);
	else if (accessor == ACCESSOR_SET)
		parameters[count++] = array->element;
	return result ? signature_intern(true, result, parameters, count, error) : NULL;
}

static bool is_owned_by(const void *methods, const void *array)
{
	return ((const struct method *)methods)->owner == array;
}

static struct method *new_accessors(struct type *array, struct error *error)
{
	enum { CONSTRUCTOR_MARKS = 0x800 | METHOD_ATTRIBUTE_RUNTIME_NAME };
	static const char *const names[] = {"Get", "Address", "Set", ".ctor", ".ctor"};
	unsigned count = array_method_count(array);
	struct method *methods = types_alloc(count * sizeof(*methods), error);

	for (unsigned index = 0; methods && index < count; index++) {
		struct method *method = &methods[index];
		method->owner = array;
		method->name = names[index];
		method->attributes = MEMBER_PUBLIC | (index >= ACCESSOR_NEW ? CONSTRUCTOR_MARKS : 0);
		method->impl_attributes = METHOD_IMPL_RUNTIME;
		method->definition = method;
		method->signature = accessor_signature(array, index, error);
		if (!method->signature)
			return NULL;
	}
	return methods;
}

struct method *array_method_at(struct type *array, unsigned index, struct error *error)
{
	uint32_t hash = hash_pointer(0, array);

	types_lock();
	struct method *methods = intern_find(&accessors, hash, is_owned_by, array);
	if (!methods)
		methods = intern_add(&accessors, hash, new_accessors(array, error), error);
	types_unlock();
	return methods ? &methods[index] : NULL;
}

bool type_is_vector_interface(const struct type *type)
{
	for (unsigned index = LOADER_LIST; type->arguments && index < LOADER_TYPE_COUNT; index++)
		if (type->definition == loader_types[index])
			return true;
	return false;
}

struct method *vector_implementation(struct method *declared, struct error *error)
{
	const struct type *interface = declared->owner;
	char name[96];

	if (interface->definition == loader_types[LOADER_LIST])
		snprintf(name, sizeof(name), "InternalArray__%s", declared->name);
	else
		snprintf(name, sizeof(name), "InternalArray__%.*s_%s", (int)strcspn(interface->name, "`"),
		         interface->name, declared->name);
	struct method *method = type_find_method(loader_types[LOADER_ARRAY], name, -1);
	if (!method) {
		error_set(error, ERROR_MISSING_METHOD, "the class library has no Array.%s", name);
		return NULL;
	}
	return method->generic_parameter_count
	               ? method_specialize(method, method->owner, interface->arguments, error)
	               : method;
}
