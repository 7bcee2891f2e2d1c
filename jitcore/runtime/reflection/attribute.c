/* Custom attributes and their arguments, ECMA-335 II.23.3. */
#include "jitcore/runtime/reflection/internal.h"

struct provider {
	struct assembly *assembly;
	uint32_t token; /* 0 for what has no attributes in a file */
};

static struct provider method_provider(const struct method *method, uint32_t token)
{
	return (struct provider){method->owner->assembly, token};
}

static struct provider provider_of(struct object *object)
{
	struct type *class = object_type(object);

	if (class == CORLIB_TYPE("System", "RuntimeType"))
		return (struct provider){type_of_object(object)->assembly, type_of_object(object)->token};
	if (class == REFLECTION_TYPE("RuntimeFieldInfo"))
		return (struct provider){field_of_object(object)->owner->assembly,
		                         field_of_object(object)->token};
	if (class == REFLECTION_TYPE("RuntimePropertyInfo") || class == REFLECTION_TYPE("RuntimeEventInfo"))
		return (struct provider){association_of_object(object)->owner->assembly,
		                         association_of_object(object)->token};
	if (class == REFLECTION_TYPE("RuntimeAssembly"))
		return (struct provider){assembly_of_object(object), make_token(TABLE_ASSEMBLY, 1)};
	if (class == REFLECTION_TYPE("RuntimeModule"))
		return (struct provider){FIELD(object, struct assembly *, "_impl"),
		                         make_token(TABLE_MODULE, 1)};
	bool is_parameter = class == REFLECTION_TYPE("RuntimeParameterInfo");
	const struct method *method =
	        parameter_method(is_parameter ? FIELD(object, struct object *, "MemberImpl") : object);
	if (!method)
		return (struct provider){assembly_corlib(), 0};
	return method_provider(
	        method, is_parameter
	                        ? method_parameter_token(method, FIELD(object, uint32_t, "PositionImpl") + 1)
	                        : method->token);
}

struct attribute {
	struct assembly *assembly;
	struct method *constructor;
	struct blob arguments;
	unsigned nesting;
};

/* With a `class` to look for, an attribute whose own class is missing is passed over. */
static struct pointer_list find_attributes(struct object *object, struct object *class)
{
	struct provider provider = provider_of(object);
	const struct image *image = &provider.assembly->image;
	struct row_range rows = image_find_all(image, CUSTOM_ATTRIBUTE_PARENT, provider.token);
	struct type *wanted = class ? type_of_object(class) : NULL;
	struct scope scope = {.assembly = provider.assembly};
	struct pointer_list found = {0};
	struct error ignored;

	for (uint32_t row = rows.first; provider.token && row < rows.end; row++) {
		uint32_t token = image_token(image, CUSTOM_ATTRIBUTE_CONSTRUCTOR, row);
		struct method *constructor = wanted ? SURELY(resolve_method(&scope, token, &ignored))
		                                    : MUST_RESOLVE(resolve_method(&scope, token, &error_));
		if (!constructor || (wanted && !type_casts_to(constructor->owner, wanted)))
			continue;
		struct attribute *attribute = scratch_new_data(sizeof(*attribute));
		*attribute = (struct attribute){provider.assembly, constructor,
		                                image_blob(image, CUSTOM_ATTRIBUTE_VALUE, row), 0};
		list_add(&found, attribute);
	}
	return found;
}

static _Noreturn void throw_malformed(void)
{
	throw_new("System.Reflection", "CustomAttributeFormatException",
	          "Binary format of the specified custom attribute was invalid.");
}

static struct type *read_type_name(struct attribute *attribute)
{
	const char *name = read_counted_text(&attribute->arguments, NULL);

	return name ? type_from_name(name, &(struct type_query){.home = attribute->assembly, .throws = true})
	            : NULL;
}

static struct type *read_element_tag(struct attribute *attribute)
{
	unsigned tag = blob_u8(&attribute->arguments);
	struct type *type = tag >= TYPE_BOOLEAN && tag <= TYPE_STRING ? type_primitive(tag)
	                    : tag == TAG_TYPE                         ? CORLIB_TYPE("System", "Type")
	                    : tag == TAG_BOXED                        ? type_primitive(TYPE_OBJECT)
	                    : tag == TAG_ENUM                         ? read_type_name(attribute)
	                                                              : NULL;

	if (!type)
		throw_malformed();
	return type;
}

static struct type *read_tag(struct attribute *attribute)
{
	if (blob_peek(&attribute->arguments) != TYPE_SZARRAY)
		return read_element_tag(attribute);
	blob_u8(&attribute->arguments);
	return MUST(type_vector_of(read_element_tag(attribute), &error_));
}

static struct object *read_value(struct attribute *attribute, struct type *type);

static struct object *read_vector(struct attribute *attribute, struct type *element)
{
	uint32_t length = blob_u32(&attribute->arguments);

	if (length == UINT32_MAX)
		return NULL;
	/* Before any room is taken for them: no element is smaller than a byte, or a struct. */
	if (length > blob_left(&attribute->arguments) ||
	    (element->kind == TYPE_VALUETYPE && !element->is_enum))
		throw_malformed();
	struct array *vector = vector_new(element, (intptr_t)length);
	for (size_t index = 0; index < length; index++)
		value_unbox(element, read_value(attribute, element),
		            vector->data + index * array_element_size(vector));
	return &vector->header;
}

static struct object *read_unchecked(struct attribute *attribute, struct type *type)
{
	MUST_RESOLVE(type_lay_out(type, &error_));
	if (type->underlying->kind >= TYPE_BOOLEAN && type->underlying->kind <= TYPE_R8)
		return value_box(type, &(uint64_t){blob_integer(&attribute->arguments, type->size)});
	if (type->kind == TYPE_STRING) {
		size_t length;
		const char *text = read_counted_text(&attribute->arguments, &length);
		return text ? &string_from_utf8_sized(text, length)->header : NULL;
	}
	if (type->kind == TYPE_OBJECT)
		return read_value(attribute, read_tag(attribute));
	if (type->kind == TYPE_SZARRAY)
		return read_vector(attribute, type->element);
	if (type != CORLIB_TYPE("System", "Type"))
		throw_malformed();
	return type_object(read_type_name(attribute));
}

static struct object *read_value(struct attribute *attribute, struct type *type)
{
	if (attribute->nesting++ > MAX_NESTING)
		throw_malformed();
	struct object *value = read_unchecked(attribute, type);
	if (attribute->arguments.failed)
		throw_malformed();
	attribute->nesting--;
	return value;
}

static struct array *read_fixed_arguments(struct attribute *attribute)
{
	const struct signature *signature = MUST_RESOLVE(method_signature(attribute->constructor, &error_));
	struct array *values = vector_new(type_primitive(TYPE_OBJECT), signature->count);

	if (strcmp(attribute->constructor->name, ".ctor") != 0 || !signature->has_this ||
	    (blob_left(&attribute->arguments) && blob_u16(&attribute->arguments) != PROLOG))
		throw_malformed();
	for (unsigned index = 0; index < signature->count; index++)
		ARRAY_AT(values, struct object *, index) =
		        read_value(attribute, signature->parameters[index]);
	return values;
}

/* Either a field or a property is set. */
struct named_argument {
	struct field *field;
	struct association *property;
	struct method *setter;
	struct type *type;
	struct object *value;
};

static void find_property(struct type *type, const char *name, struct named_argument *argument)
{
	struct name_search names = search_associations(type, TABLE_PROPERTY, name);

	for (uint32_t row; !argument->type && (row = next_with_name(&names));) {
		argument->property = association_of(type, make_token(TABLE_PROPERTY, row));
		argument->setter = association_accessor(argument->property, SETTER);
		const struct signature *signature =
		        argument->setter ? MUST_RESOLVE(method_signature(argument->setter, &error_)) : NULL;
		argument->type = signature && signature->count == 1 ? signature->parameters[0] : NULL;
	}
}

static struct named_argument read_named_argument(struct attribute *attribute)
{
	unsigned kind = blob_u8(&attribute->arguments);
	struct type *stored = read_tag(attribute), *type = attribute->constructor->owner;
	const char *name = read_counted_text(&attribute->arguments, NULL);
	struct named_argument argument = {.value = read_value(attribute, stored)};

	MUST_RESOLVE(type_load(type, &error_));
	for (; name && type && !argument.type; type = type->parent) {
		if (kind == TAG_PROPERTY)
			find_property(type, name, &argument);
		else if (kind == TAG_FIELD && (argument.field = SURELY(type_find_field(type, name))))
			argument.type = argument.field->type;
	}
	if (!argument.type || (argument.value && !object_is(argument.value, argument.type)))
		throw_new("System.Reflection", "CustomAttributeFormatException",
		          "%s has no field or property '%s' of that type.",
		          attribute->constructor->owner->name, name ? name : "");
	return argument;
}

static struct object *instantiate(struct attribute *attribute)
{
	struct array *fixed = read_fixed_arguments(attribute);
	struct object *object =
	        invoke_boxed(attribute->constructor, NULL, &ARRAY_AT(fixed, struct object *, 0));

	for (unsigned count = blob_u16(&attribute->arguments); count; count--) {
		struct named_argument argument = read_named_argument(attribute);
		if (argument.field)
			field_store(argument.field, object, argument.value);
		else
			invoke_boxed(argument.setter, object, &argument.value);
	}
	return object;
}

static struct array *get_attributes(struct object *provider, struct object *class)
{
	struct pointer_list found = find_attributes(provider, class);
	struct type *base = CORLIB_TYPE("System", "Attribute");

	for (int32_t index = 0; index < found.count; index++) {
		found.items[index] = instantiate(found.items[index]);
		if (!object_is(found.items[index], base))
			throw_malformed();
	}
	return list_to_vector(&found, base);
}

static bool is_defined(struct object *provider, struct object *class)
{
	return find_attributes(provider, class).count;
}

static struct array *get_data(struct object *provider)
{
	struct method *constructor = CORLIB_METHOD("System.Reflection", "CustomAttributeData",
	                                           ".ctor(ConstructorInfo,Assembly,IntPtr,UInt32)");
	struct pointer_list found = find_attributes(provider, NULL);

	for (int32_t index = 0; index < found.count; index++) {
		struct attribute *attribute = found.items[index];
		struct object *data = object_new(constructor->owner);
		INVOKE(constructor, data, method_object(attribute->constructor, NULL),
		       assembly_object(attribute->assembly), (void *)attribute->arguments.next,
		       (void *)blob_left(&attribute->arguments));
		found.items[index] = data;
	}
	return list_to_vector(&found, constructor->owner);
}

static struct object *typed_argument(struct type *type, struct object *value)
{
	return invoke_boxed(
	        CORLIB_METHOD("System.Reflection", "CustomAttributeTypedArgument", ".ctor(Type,Object)"),
	        NULL, (struct object *[]){type_object(type), value});
}

static void get_arguments(struct object *constructor, struct object *assembly, const uint8_t *bytes,
                          uint32_t size, struct array **fixed, struct array **named)
{
	struct attribute attribute = {
	        assembly_of_object(assembly), method_of_object(constructor), {bytes, bytes + size, false}, 0};
	struct pointer_list names = {0};

	*fixed = read_fixed_arguments(&attribute);
	for (uintptr_t index = 0; index < (*fixed)->length; index++) {
		struct object **value = &ARRAY_AT(*fixed, struct object *, index);
		*value = typed_argument(attribute.constructor->signature->parameters[index], *value);
	}
	for (unsigned count = blob_u16(&attribute.arguments); count; count--) {
		struct named_argument argument = read_named_argument(&attribute);
		struct object *pair[] = {
		        argument.field ? field_object(argument.field, NULL)
		                       : association_object(argument.property, NULL),
		        typed_argument(argument.type, argument.value),
		};
		list_add(&names,
		         invoke_boxed(CORLIB_METHOD("System.Reflection", "CustomAttributeNamedArgument",
		                                    ".ctor(MemberInfo,Object)"),
		                      NULL, pair));
	}
	*named = list_to_vector(&names, type_primitive(TYPE_OBJECT));
}

const struct icall reflection_attribute_icalls[] = {
        ICALL_TYPE("System.MonoCustomAttrs"),
        ICALL("GetCustomAttributesDataInternal", get_data),
        ICALL("GetCustomAttributesInternal", get_attributes),
        ICALL("IsDefinedInternal", is_defined),
        ICALL_TYPE("System.Reflection.CustomAttributeData"),
        ICALL("ResolveArgumentsInternal", get_arguments),
        ICALL_END,
};
