/* A CustomAttributeBuilder's arguments as a blob, ECMA-335 II.23.3. The class library has checked them. */
#include "jitcore/runtime/reflection/emit/emit.h"

static void put_text(struct buffer *blob, const struct string *text)
{
	size_t size;

	if (!text) {
		put_integer(blob, NULL_STRING, 1);
		return;
	}
	const char *utf8 = utf16_to_utf8(text->chars, (size_t)text->length, &size);
	put_number(blob, (uint32_t)size);
	put_bytes(blob, utf8, size);
}

static void put_type_name(struct buffer *blob, struct object *type)
{
	put_text(blob, type ? ASK(type, "System", "Type", "get_AssemblyQualifiedName") : NULL);
}

static bool is_type_class(struct type *type)
{
	return type_casts_to(type, CORLIB_TYPE("System", "Type"));
}

static void put_tag(struct buffer *blob, struct type *type)
{
	put_number(blob, type->is_enum               ? TAG_ENUM
	                 : type->kind == TYPE_OBJECT ? TAG_BOXED
	                 : is_type_class(type)       ? TAG_TYPE
	                                             : type->kind);
	if (type->is_enum)
		put_type_name(blob, type_object(type));
	if (type->element)
		put_tag(blob, type->element);
}

static void put_value(struct buffer *blob, struct type *type, struct object *value, unsigned nesting)
{
	MUST(type_lay_out(type, &error_));
	struct type *class = value ? object_type(value) : type_primitive(TYPE_STRING);

	if (type->kind == TYPE_STRING) {
		put_text(blob, (struct string *)value);
	} else if (is_type_class(type)) {
		put_type_name(blob, value);
	} else if (type->kind == TYPE_OBJECT && class != type && nesting < MAX_NESTING) {
		put_tag(blob, class);
		put_value(blob, class, value, nesting + 1);
	} else if (type->kind == TYPE_SZARRAY) {
		struct array *vector = (struct array *)value;
		put_integer(blob, vector ? vector->length : UINT32_MAX, 4);
		for (size_t index = 0; index < length_of(vector); index++)
			put_value(
			        blob, type->element,
			        value_box(class->element, vector->data + index * array_element_size(vector)),
			        nesting);
	} else if (type->underlying->kind <= TYPE_R8 && class->underlying == type->underlying) {
		put_bytes(blob, object_data(value), type->size);
	} else {
		throw_argument("value", "The value cannot be an argument of a custom attribute.");
	}
}

static void put_named(struct buffer *blob, unsigned tag, struct array *members, struct array *values)
{
	for (uint32_t index = 0; index < length_of(members); index++) {
		struct object *member = OBJECT_AT(members, index);
		struct type *type = type_of_object(
		        tag == TAG_FIELD
		                ? ASK(member, "System.Reflection", "FieldInfo", "get_FieldType")
		                : ASK(member, "System.Reflection", "PropertyInfo", "get_PropertyType"));
		put_number(blob, tag);
		put_tag(blob, type);
		put_text(blob, ASK(member, "System.Reflection", "MemberInfo", "get_Name"));
		put_value(blob, type, OBJECT_AT(values, index), 0);
	}
}

struct array *make_attribute_blob(struct object *assembly, struct object *constructor,
                                  struct array *arguments, struct array *properties,
                                  struct array *property_values, struct array *fields,
                                  struct array *field_values)
{
	struct type *const *parameters =
	        object_type(constructor) == EMIT_TYPE("ConstructorBuilder")
	                ? types_of_objects(FIELD(constructor, struct array *, "parameters"))->types
	                : MUST_RESOLVE(method_signature(method_of_object(constructor), &error_))->parameters;
	struct buffer blob = {0};

	(void)assembly;
	put_integer(&blob, PROLOG, 2);
	for (uint32_t index = 0; index < length_of(arguments); index++)
		put_value(&blob, parameters[index], OBJECT_AT(arguments, index), 0);
	put_integer(&blob, length_of(properties) + length_of(fields), 2);
	put_named(&blob, TAG_PROPERTY, properties, property_values);
	put_named(&blob, TAG_FIELD, fields, field_values);
	return buffer_to_vector(&blob);
}
