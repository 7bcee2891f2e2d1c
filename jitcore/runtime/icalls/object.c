/* Object, ValueType, TypedReference and RuntimeHelpers. */
#include "jitcore/compiler/helpers.h"
#include "jitcore/runtime/alloc.h"
#include "jitcore/runtime/corlib.h"
#include "jitcore/runtime/icalls/tables.h"
#include "jitcore/runtime/invoke.h"
#include "jitcore/runtime/throw.h"

#include <math.h>
#include <string.h>

struct object *helper_type_object(struct object *object)
{
	struct type *type = object_type(object);
	struct object *known = atomic_load_explicit(&type->reflection_object, memory_order_acquire);

	return known ? known : MUST(type_reflection_object(type, &error_));
}

static int32_t scramble(uint64_t bits)
{
	return (int32_t)(bits * 0x9e3779b97f4a7c15u >> 33);
}

/* Objects never move, so the address will do. */
static int32_t identity_hash(struct object *object)
{
	return scramble((uintptr_t)object);
}

/* Whether values of the type are compared here. The class library calls Equals on the others. */
static bool is_scalar(const struct type *type)
{
	return type->is_enum || type->kind == TYPE_POINTER || type->kind == TYPE_FNPTR ||
	       (type->is_value_type && type->kind != TYPE_VALUETYPE && type->kind != TYPE_TYPEDBYREF);
}

/* Equal scalars have equal keys. As for Double.Equals, both zeroes are one value, and so are all NaNs. */
static uint64_t scalar_key(const struct type *type, const void *variable)
{
	uint64_t key = 0;
	float single;
	double real;

	memcpy(&key, variable, type->size);
	if (type->kind == TYPE_R4) {
		memcpy(&single, &key, sizeof(single));
		return isnan(single) ? UINT64_MAX : single == 0 ? 0 : key;
	}
	if (type->kind == TYPE_R8) {
		memcpy(&real, &key, sizeof(real));
		return isnan(real) ? UINT64_MAX : real == 0 ? 0 : key;
	}
	return key;
}

/* NULL for a static field. */
static struct field *instance_field_at(struct type *type, unsigned index)
{
	struct field *field = MUST(type_field_at(type, index, &error_));

	if (field->attributes & FIELD_ATTRIBUTE_STATIC)
		return NULL;
	MUST(type_lay_out(field->type, &error_));
	return field;
}

static void *field_in(struct object *box, const struct field *field)
{
	return (char *)object_data(box) + field->offset;
}

/* Puts the field's value in an array that is made when first needed. Its readers pass over nulls. */
static void defer_field(struct array **deferred, unsigned length, unsigned index, struct object *box,
                        const struct field *field)
{
	if (!*deferred)
		*deferred = vector_new(type_primitive(TYPE_OBJECT), length);
	ARRAY_AT(*deferred, struct object *, index) = value_box(field->type, field_in(box, field));
}

static bool value_equals(struct object *left, struct object *right, struct array **pairs)
{
	struct type *type = object_type(left);
	unsigned count = type_field_count(type);

	*pairs = NULL;
	if (object_type(right) != type)
		return false;
	for (unsigned i = 0; i < count; i++) {
		struct field *field = instance_field_at(type, i);

		if (!field)
			continue;
		if (!is_scalar(field->type)) {
			defer_field(pairs, 2 * count, 2 * i, left, field);
			defer_field(pairs, 2 * count, 2 * i + 1, right, field);
		} else if (scalar_key(field->type, field_in(left, field)) !=
		           scalar_key(field->type, field_in(right, field))) {
			*pairs = NULL;
			return false;
		}
	}
	return true;
}

static int32_t value_hash(struct object *box, struct array **others)
{
	struct type *type = object_type(box);
	unsigned count = type_field_count(type);
	int32_t hash = 0;

	*others = NULL;
	for (unsigned i = 0; i < count; i++) {
		struct field *field = instance_field_at(type, i);

		if (field && is_scalar(field->type))
			hash = scramble((uint64_t)scramble(hash) +
			                scalar_key(field->type, field_in(box, field)));
		else if (field)
			defer_field(others, count, i, box, field);
	}
	return hash;
}

static struct object *typed_reference_to_object(void *reference)
{
	struct type *layout = type_primitive(TYPE_TYPEDBYREF);
	struct type *type = STRUCT_FIELD(reference, layout, struct type *, "type");

	if (!type)
		return NULL;
	MUST(type_lay_out(type, &error_));
	return value_box(type, STRUCT_FIELD(reference, layout, void *, "Value"));
}

/* A box that can be changed is copied, so that assigning it behaves as assigning its value would. */
static struct object *get_object_value(struct object *object)
{
	if (!object || !object_type(object)->is_value_type || is_scalar(object_type(object)))
		return object;
	return object_clone(object);
}

/* FormatterServices.GetUninitializedObject. */
static struct object *new_unconstructed(struct object *type_object)
{
	struct type *type = FIELD(type_object, struct type *, "_impl");

	if (type->is_open || type->attributes & TYPE_ATTRIBUTE_ABSTRACT)
		throw_new("System", "MemberAccessException", "Cannot create an instance of %s.", type->name);
	MUST(type_lay_out(type, &error_));
	if (type->element || type->kind == TYPE_STRING || type->kind == TYPE_VOID ||
	    type->kind == TYPE_FNPTR || type->is_byref_like)
		throw_argument("type", "An object of this type cannot be made without a constructor.");
	if (type->is_nullable)
		type = type->arguments->types[0];
	class_initialize(type);
	return object_new(type);
}

static void initialize_array(struct array *array, struct field *field)
{
	struct type *element = object_type(&array->header)->element;
	size_t size = array->length * array_element_size(array);

	if (!is_scalar(element))
		throw_argument("array", "Only an array of a primitive type can be initialized.");
	if (!(field->attributes & FIELD_ATTRIBUTE_HAS_RVA))
		throw_argument("fldHandle", "The field has no initial data.");
	MUST(type_lay_out(field->type, &error_));
	if (size > field->type->size)
		throw_argument("fldHandle", "The field is not large enough to fill the array.");
	memcpy(array->data, MUST(field_initial_data(field, &error_)), size);
}

const struct icall object_icalls[] = {
        ICALL_TYPE("System.Object"),
        ICALL("GetType", helper_type_object),
        ICALL("MemberwiseClone", object_clone),
        ICALL("InternalGetHashCode", identity_hash),
        ICALL_TYPE("System.ValueType"),
        ICALL("InternalEquals", value_equals),
        ICALL("InternalGetHashCode", value_hash),
        ICALL_TYPE("System.TypedReference"),
        ICALL("InternalToObject", typed_reference_to_object),
        ICALL_TYPE("System.Runtime.CompilerServices.RuntimeHelpers"),
        ICALL("GetObjectValue", get_object_value),
        ICALL("InitializeArray", initialize_array),
        ICALL_TYPE("System.Runtime.Remoting.Activation.ActivationServices"),
        ICALL("AllocateUninitializedClassInstance", new_unconstructed),
        ICALL_END,
};
