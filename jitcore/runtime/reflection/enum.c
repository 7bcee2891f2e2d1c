/* System.Enum. */
#include "jitcore/runtime/reflection/internal.h"

static bool is_signed(const struct type *integer)
{
	return integer->kind == TYPE_I1 || integer->kind == TYPE_I2 || integer->kind == TYPE_I4 ||
	       integer->kind == TYPE_I8 || integer->kind == TYPE_I;
}

/* Of a boxed enum or integer, extended by its sign if it has one. */
static uint64_t value_of(struct object *box)
{
	const struct type *integer = object_type(box)->underlying;
	unsigned spare = 64 - 8 * integer->size;
	uint64_t bits = 0;

	memcpy(&bits, object_data(box), integer->size);
	return is_signed(integer) ? (uint64_t)((int64_t)(bits << spare) >> spare) : bits;
}

static int32_t compare(struct object *first, struct object *second)
{
	enum { DIFFERENT_TYPES = 2 };

	if (!first || !second)
		return !!first - !!second;
	if (first->vtable != second->vtable)
		return DIFFERENT_TYPES;
	uint64_t bias = is_signed(object_type(first)->underlying) ? UINT64_C(1) << 63 : 0;
	uint64_t left = value_of(first) ^ bias, right = value_of(second) ^ bias;
	return (left > right) - (left < right);
}

static struct type *enum_of(struct object *object)
{
	struct type *type = type_of_object(object);

	if (!type->is_enum)
		throw_argument("enumType", "Type provided must be an Enum.");
	MUST(type_lay_out(type, &error_));
	return type;
}

static struct object *get_underlying_type(struct object *type)
{
	return type_object(enum_of(type)->underlying);
}

/* Returns whether the values are in order already. */
static bool get_values_and_names(struct object *object, struct array **values, struct array **names)
{
	struct type *type = enum_of(object);
	const struct image *image = &type->assembly->image;
	struct row_range rows = type_field_rows(type);
	unsigned count = 0;
	bool is_sorted = true;

	for (uint32_t row = rows.first; row < rows.end; row++)
		count += !!(image_cell(image, FIELD_DEF_FLAGS, row) & FIELD_ATTRIBUTE_LITERAL);
	*values = vector_new(type_primitive(TYPE_U8), count);
	*names = vector_new(type_primitive(TYPE_STRING), count);
	uint64_t *numbers = &ARRAY_AT(*values, uint64_t, 0);
	for (uint32_t row = rows.first, index = 0; index < count; row++) {
		if (!(image_cell(image, FIELD_DEF_FLAGS, row) & FIELD_ATTRIBUTE_LITERAL))
			continue;
		struct object *constant = constant_object(type->assembly, make_token(TABLE_FIELD, row), type);
		numbers[index] = constant && object_type(constant)->is_value_type ? value_of(constant) : 0;
		is_sorted &= !index || numbers[index - 1] <= numbers[index];
		ARRAY_AT(*names, struct string *, index++) =
		        string_from_utf8(image_string(image, FIELD_DEF_NAME, row));
	}
	return is_sorted;
}

static struct object *box(struct object *type, int64_t value)
{
	return value_box(enum_of(type), &value);
}

static struct object *get_value(struct object *self)
{
	return value_box(object_type(self)->underlying, object_data(self));
}

static bool has_flag(struct object *self, struct object *flags)
{
	return (value_of(self) & value_of(flags)) == value_of(flags);
}

/* That of the underlying integer, so that a dictionary's order is the same as on other runtimes. */
static uint32_t get_hash(struct object *self)
{
	const struct type *integer = object_type(self)->underlying;
	uint64_t value = value_of(self);
	uint32_t low = (uint32_t)value;

	if (integer->kind == TYPE_I1)
		return low ^ low << 8;
	if (integer->kind == TYPE_I2)
		return (low & 0xffff) | low << 16;
	return integer->size == 8 ? low ^ (uint32_t)(value >> 32) : low;
}

const struct icall reflection_enum_icalls[] = {
        ICALL_TYPE("System.Enum"),
        ICALL("GetEnumValuesAndNames", get_values_and_names),
        ICALL("InternalBoxEnum", box),
        ICALL("InternalCompareTo", compare),
        ICALL("InternalGetUnderlyingType", get_underlying_type),
        ICALL("InternalHasFlag", has_flag),
        ICALL("get_hashcode", get_hash),
        ICALL("get_value", get_value),
        ICALL_END,
};
