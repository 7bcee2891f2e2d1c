/* System.Array. A position counts elements from the start of the data, whatever the rank and bounds. */
#include "jitcore/runtime/alloc.h"
#include "jitcore/runtime/corlib.h"
#include "jitcore/runtime/icalls/tables.h"
#include "jitcore/runtime/throw.h"

#include <string.h>

static struct type *element_type(const struct array *array)
{
	return object_type(&array->header)->element;
}

static void *element_at(struct array *array, size_t position)
{
	return array->data + position * array_element_size(array);
}

static int32_t get_rank(struct array *array)
{
	return array->bounds ? object_type(&array->header)->rank : 1;
}

static struct array_bound bound_of(struct array *array, int32_t dimension)
{
	if (dimension < 0 || dimension >= get_rank(array))
		throw_system("IndexOutOfRangeException");
	return array->bounds ? array->bounds[dimension]
	                     : (struct array_bound){.length = (int32_t)array->length};
}

static int32_t get_length(struct array *array, int32_t dimension)
{
	return bound_of(array, dimension).length;
}

static int32_t get_lower_bound(struct array *array, int32_t dimension)
{
	return bound_of(array, dimension).lower;
}

static int32_t position_of(struct array *array, struct array *indices)
{
	uint32_t position = 0;

	if (!indices)
		throw_argument_null("indices");
	if (indices->length != (uintptr_t)get_rank(array))
		throw_argument(NULL, "Indices length does not match the array rank.");
	for (int32_t i = 0; i < get_rank(array); i++) {
		struct array_bound bound = bound_of(array, i);
		int64_t index = (int64_t)ARRAY_AT(indices, int32_t, i) - bound.lower;

		if (index < 0 || index >= bound.length)
			throw_system("IndexOutOfRangeException");
		position = position * (uint32_t)bound.length + (uint32_t)index;
	}
	return (int32_t)position;
}

static struct type *boxable_element_type(const struct array *array)
{
	struct type *element = element_type(array);

	if (element->kind == TYPE_POINTER || element->kind == TYPE_FNPTR)
		throw_new("System", "NotSupportedException", "Type is not supported.");
	return element;
}

static struct object *get_at(struct array *array, int32_t position)
{
	return value_box(boxable_element_type(array), element_at(array, position));
}

static bool is_number(enum type_kind kind)
{
	return kind >= TYPE_BOOLEAN && kind <= TYPE_R8;
}

static bool widens_to(enum type_kind from, enum type_kind to)
{
	enum {
		FROM_LONG = 1 << TYPE_R4 | 1 << TYPE_R8,
		FROM_INT = FROM_LONG | 1 << TYPE_I8,
		FROM_UINT = FROM_INT | 1 << TYPE_U8,
		FROM_SHORT = FROM_INT | 1 << TYPE_I4,
		FROM_USHORT = FROM_SHORT | FROM_UINT | 1 << TYPE_U4 | 1 << TYPE_U2 | 1 << TYPE_CHAR,
	};
	static const uint16_t targets[TYPE_R8 + 1] = {
	        [TYPE_CHAR] = FROM_USHORT,
	        [TYPE_I1] = FROM_SHORT | 1 << TYPE_I2,
	        [TYPE_U1] = FROM_USHORT | 1 << TYPE_I2,
	        [TYPE_I2] = FROM_SHORT,
	        [TYPE_U2] = FROM_USHORT,
	        [TYPE_I4] = FROM_INT,
	        [TYPE_U4] = FROM_UINT,
	        [TYPE_I8] = FROM_LONG,
	        [TYPE_U8] = FROM_LONG,
	        [TYPE_R4] = 1 << TYPE_R8,
	};

	return from == to || targets[from] >> to & 1;
}

static void widen(const struct type *from, const void *source, const struct type *to, void *target)
{
	bool is_signed = from->kind == TYPE_I1 || from->kind == TYPE_I2 || from->kind == TYPE_I4 ||
	                 from->kind == TYPE_I8;
	unsigned spare_bits = 64 - 8 * from->size;
	uint64_t bits = 0;

	memcpy(&bits, source, from->size);
	if (is_signed)
		bits = (uint64_t)((int64_t)(bits << spare_bits) >> spare_bits);
	if (from == to || to->kind < TYPE_R4)
		memcpy(target, &bits, to->size);
	else if (from->kind == TYPE_R4)
		*(double *)target = *(const float *)source;
	else if (to->kind == TYPE_R4)
		*(float *)target = is_signed ? (float)(int64_t)bits : (float)bits;
	else
		*(double *)target = is_signed ? (double)(int64_t)bits : (double)bits;
}

static void set_at(struct array *array, struct object *value, int32_t position)
{
	struct type *element = boxable_element_type(array);
	void *target = element_at(array, position);

	if (!value || type_casts_to(object_type(value),
	                            element->is_nullable ? element->arguments->types[0] : element)) {
		value_unbox(element, value, target);
		return;
	}

	struct type *from = object_type(value)->underlying;

	if (!is_number(from->kind) || !is_number(element->kind))
		throw_new("System", "InvalidCastException",
		          "Object cannot be stored in an array of this type.");
	if (!widens_to(from->kind, element->kind))
		throw_argument("value", "The value cannot be widened to the array's element type.");
	widen(from, object_data(value), element, target);
}

static struct object *get_value(struct array *array, struct array *indices)
{
	return get_at(array, position_of(array, indices));
}

static void set_value(struct array *array, struct object *value, struct array *indices)
{
	set_at(array, value, position_of(array, indices));
}

static void get_generic_value(struct array *array, int32_t position, void *value)
{
	memcpy(value, element_at(array, position), array_element_size(array));
}

static void set_generic_value(struct array *array, int32_t position, const void *value)
{
	memcpy(element_at(array, position), value, array_element_size(array));
}

/* Whether every value of `from` is, bit for bit, a value of `to`. */
static bool needs_no_conversion(struct type *from, struct type *to)
{
	if (from->is_value_type || to->is_value_type)
		return from->underlying == to->underlying;
	return from == to || (from->kind != TYPE_POINTER && type_casts_to(from, to));
}

/* NULL unless the array holds `count` elements from that index. */
static void *range_at(struct array *array, int32_t index, int32_t count)
{
	int64_t position = (int64_t)index - (array->bounds ? array->bounds[0].lower : 0);

	return position >= 0 && position + count <= (int64_t)array->length ? element_at(array, position)
	                                                                   : NULL;
}

/* False leaves the copy, or the choice of an exception, to the class library. */
static bool fast_copy(struct array *source, int32_t source_index, struct array *target, int32_t target_index,
                      int32_t count)
{
	const void *from = range_at(source, source_index, count);
	void *to = range_at(target, target_index, count);

	if (!from || !to)
		return false;
	if (source->header.vtable != target->header.vtable &&
	    !needs_no_conversion(element_type(source), element_type(target)))
		return false;
	memmove(to, from, (size_t)count * array_element_size(source));
	return true;
}

static void clear(struct array *array, int32_t position, int32_t count)
{
	memset(element_at(array, position), 0, (size_t)count * array_element_size(array));
}

static struct array *create_instance(struct object *type_object, struct array *lengths,
                                     struct array *lower_bounds)
{
	struct type *element = FIELD(type_object, struct type *, "_impl");
	const int32_t *length = &ARRAY_AT(lengths, int32_t, 0);
	const int32_t *lower = lower_bounds ? &ARRAY_AT(lower_bounds, int32_t, 0) : NULL;

	if (lengths->length == 0)
		throw_argument("lengths", "Must provide at least one rank.");
	if (element->kind == TYPE_BYREF)
		throw_new("System", "NotSupportedException", "An array cannot hold references to variables.");
	for (size_t i = 0; i < lengths->length; i++) {
		if (length[i] < 0)
			throw_argument_out_of_range("lengths");
	}
	if (lengths->length == 1 && (!lower || lower[0] == 0))
		return vector_new(element, length[0]);
	return array_new(MUST(type_array_of(element, lengths->length, &error_)), length, lower);
}

const struct icall array_icalls[] = {
        ICALL_TYPE("System.Array"),
        ICALL("GetRank", get_rank),
        ICALL("GetLength", get_length),
        ICALL("GetLowerBound", get_lower_bound),
        ICALL("FastCopy", fast_copy),
        ICALL("ClearInternal", clear),
        ICALL("GetValue(Int32[])", get_value),
        ICALL("SetValue(Object,Int32[])", set_value),
        ICALL("GetValueImpl", get_at),
        ICALL("SetValueImpl", set_at),
        ICALL("GetGenericValueImpl", get_generic_value),
        ICALL("SetGenericValueImpl", set_generic_value),
        ICALL("CreateInstanceImpl", create_instance),
        ICALL_END,
};
