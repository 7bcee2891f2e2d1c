/* What fields, parameters and properties have in common: constants, modifiers and MarshalAs. */
#include "jitcore/runtime/reflection/internal.h"

static _Noreturn void throw_bad(struct assembly *assembly, const char *what, uint32_t token)
{
	struct error error;

	bad_metadata(assembly, what, token, &error);
	throw_error(&error);
}

struct object *constant_object(struct assembly *assembly, uint32_t token, struct type *type)
{
	const struct image *image = &assembly->image;
	uint32_t row = image_find(image, CONSTANT_PARENT, token);
	unsigned kind = image_cell(image, CONSTANT_KIND, row) & 0xff;
	struct blob value = image_blob(image, CONSTANT_VALUE, row);

	if (!row)
		throw_system("InvalidOperationException");
	if (kind == TYPE_CLASS)
		return NULL;
	if (kind == TYPE_STRING)
		return &string_from_utf16(value.next, (intptr_t)blob_left(&value) / 2)->header;
	if (kind < TYPE_BOOLEAN || kind > TYPE_R8 || blob_left(&value) < type_primitive(kind)->size)
		throw_bad(assembly, "constant of", token);
	uint64_t bits = blob_integer(&value, type_primitive(kind)->size);
	return value_box(type && type->is_enum && !type->is_open ? type : type_primitive(kind), &bits);
}

char *read_counted_text(struct blob *blob, size_t *length)
{
	if (blob_peek(blob) == NULL_STRING) {
		blob_u8(blob);
		return NULL;
	}
	struct blob text = blob_slice(blob, blob_number(blob));
	if (length)
		*length = blob_left(&text);
	return memcpy(scratch_new_data(blob_left(&text) + 1), text.next, blob_left(&text));
}

static void read_custom_marshaler(struct object *attribute, struct assembly *assembly, struct blob *blob)
{
	read_counted_text(blob, NULL);
	read_counted_text(blob, NULL);
	const char *name = read_counted_text(blob, NULL);
	FIELD(attribute, struct string *, "MarshalType") = string_from_utf8(name);
	FIELD(attribute, struct string *, "MarshalCookie") = string_from_utf8(read_counted_text(blob, NULL));
	if (name)
		FIELD(attribute, struct object *, "MarshalTypeRef") =
		        type_object(type_from_name(name, &(struct type_query){.home = assembly}));
}

struct object *marshal_attribute(struct assembly *assembly, uint32_t token)
{
	enum {
		BY_VALUE_STRING = 0x17,
		SAFE_ARRAY = 0x1d,
		BY_VALUE_ARRAY = 0x1e,
		POINTER_TO_ARRAY = 0x2a,
		CUSTOM = 0x2c
	};
	uint32_t row = image_find(&assembly->image, FIELD_MARSHAL_PARENT, token);

	if (!row)
		return NULL;
	struct blob blob = image_blob(&assembly->image, FIELD_MARSHAL_TYPE, row);
	struct object *attribute =
	        object_new(CORLIB_TYPE("System.Runtime.InteropServices", "MarshalAsAttribute"));
	uint32_t *size = &FIELD(attribute, uint32_t, "SizeConst"),
	         *element = &FIELD(attribute, uint32_t, "ArraySubType");
	unsigned kind = blob_u8(&blob);
	FIELD(attribute, uint32_t, "utype") = kind;
	if (kind == BY_VALUE_STRING || kind == BY_VALUE_ARRAY) {
		*size = blob_number(&blob);
		*element = blob_number(&blob);
	} else if (kind == POINTER_TO_ARRAY) {
		*element = blob_number(&blob);
		FIELD(attribute, int16_t, "SizeParamIndex") = (int16_t)blob_number(&blob);
		*size = blob_number(&blob);
	} else if (kind == SAFE_ARRAY) {
		FIELD(attribute, uint32_t, "SafeArraySubType") = blob_number(&blob);
	} else if (kind == CUSTOM) {
		read_custom_marshaler(attribute, assembly, &blob);
	}
	return attribute;
}

struct array *modifier_objects(struct scope *scope, struct blob types, unsigned position, bool optional)
{
	struct pointer_list found = {0};

	while (position--)
		MUST(read_type(scope, &types, &error_));
	while (blob_peek(&types) == ELEMENT_OPTIONAL_MODIFIER ||
	       blob_peek(&types) == ELEMENT_REQUIRED_MODIFIER) {
		bool is_optional = blob_u8(&types) == ELEMENT_OPTIONAL_MODIFIER;
		uint32_t token = read_type_token(&types);
		if (is_optional == optional)
			list_add(&found, MUST_RESOLVE(resolve_type(scope, token, &error_)));
	}
	return type_objects((struct type **)found.items, (unsigned)found.count);
}
