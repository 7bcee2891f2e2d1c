/* RuntimeType and RuntimeTypeHandle: what a type is, and making one type from others. */
#include "jitcore/runtime/reflection/internal.h"

static struct type *loaded(struct object *object)
{
	struct type *type = type_of_object(object);

	MUST_RESOLVE(type_load(type, &error_));
	return type;
}

static struct type *laid_out(struct object *object)
{
	struct type *type = type_of_object(object);

	MUST_RESOLVE(type_lay_out(type, &error_));
	return type;
}

static struct type *innermost_element(struct type *type)
{
	while (type->element)
		type = type->element;
	return type;
}

/* The type or method that declares a generic parameter. */
static struct token_target parameter_owner(struct type *parameter)
{
	uint32_t token =
	        image_token(&parameter->assembly->image, GENERIC_PARAM_OWNER, token_row(parameter->token));
	struct token_target owner;

	MUST(resolve_token(&(struct scope){.assembly = parameter->assembly}, token, &owner, &error_));
	return owner;
}

static struct type *declaring_type(struct type *type)
{
	if (!type_is_parameter(type))
		return SURELY(type_enclosing(type));
	return type->kind == TYPE_VAR ? parameter_owner(type).type : parameter_owner(type).method->owner;
}

static struct object *get_declaring_type(struct object *self)
{
	return type_object(declaring_type(type_of_object(self)));
}

static struct object *get_declaring_method(struct object *self)
{
	struct type *type = type_of_object(self);

	if (!type_is_parameter(type))
		throw_new("System", "InvalidOperationException",
		          "DeclaringMethod can only be used on generic arguments");
	return type->kind == TYPE_MVAR ? method_object(parameter_owner(type).method, NULL) : NULL;
}

static struct string *spell(const struct type *type, enum name_style style)
{
	char room[256], *name = room;
	size_t size = type_format_as(type, style, room, sizeof(room)) + 1;

	if (size > sizeof(room))
		type_format_as(type, style, name = scratch_new_data(size), size);
	return string_from_utf8(name);
}

static struct string *get_name(struct object *self)
{
	static const char name_key;
	struct type *type = type_of_object(self);
	struct object *name = kept_object(type, &name_key);

	return (struct string *)(name ? name
	                              : keep_object(type, &name_key, &spell(type, NAME_SHORT)->header));
}

static struct string *get_full_name(struct object *self, bool is_full, bool is_qualified)
{
	struct type *type = type_of_object(self);

	if (is_full && type_is_parameter(type))
		return NULL;
	return spell(type, !is_full ? NAME_DISPLAY : is_qualified ? NAME_QUALIFIED : NAME_FULL);
}

static struct string *get_namespace(struct object *self)
{
	struct type *type = innermost_element(type_of_object(self));

	for (unsigned nesting = 0; nesting < MAX_NESTING && declaring_type(type); nesting++)
		type = declaring_type(type);
	return *type->space ? string_from_utf8(type->space) : NULL;
}

static uint32_t get_attributes(struct object *self)
{
	return type_of_object(self)->attributes;
}

static uint32_t get_token(struct object *self)
{
	return type_of_object(self)->token;
}

static uint8_t get_element_kind(struct object *self)
{
	struct type *type = type_of_object(self);

	return type->arguments ? ELEMENT_GENERIC_INSTANCE : type->kind;
}

static int32_t get_type_code(struct object *object)
{
	enum { CODE_OBJECT = 1, CODE_DB_NULL = 2, CODE_DECIMAL = 15, CODE_DATE_TIME = 16, CODE_STRING = 18 };
	struct type *type = loaded(object)->underlying;

	/* From Boolean to Double, TypeCode has the order of the element types. */
	if (type->kind >= TYPE_BOOLEAN && type->kind <= TYPE_R8)
		return type->kind + 1;
	return type->kind == TYPE_STRING                   ? CODE_STRING
	       : type == CORLIB_TYPE("System", "Decimal")  ? CODE_DECIMAL
	       : type == CORLIB_TYPE("System", "DateTime") ? CODE_DATE_TIME
	       : type == CORLIB_TYPE("System", "DBNull")   ? CODE_DB_NULL
	                                                   : CODE_OBJECT;
}

static bool is_generic_definition(struct object *self)
{
	struct type *type = type_of_object(self);

	return type_has_definition(type) && type->arity;
}

static bool has_instantiation(struct object *self)
{
	return type_of_object(self)->arguments || is_generic_definition(self);
}

static struct object *get_generic_definition(struct object *self)
{
	return has_instantiation(self) ? type_object(type_of_object(self)->definition) : NULL;
}

static struct array *get_generic_arguments(struct object *self, bool as_runtime_types)
{
	const struct type_list *list = MUST(type_generic_arguments(type_of_object(self), &error_));
	struct array *vector = type_objects(list->types, list->count);

	if (as_runtime_types) {
		struct array *exact = vector_new(object_type(self), list->count);
		memcpy(exact->data, vector->data, list->count * sizeof(void *));
		vector = exact;
	}
	return list->count ? vector : NULL;
}

static bool is_generic_variable(struct object *self)
{
	return type_is_parameter(type_of_object(self));
}

static int32_t get_parameter_position(struct object *self)
{
	return is_generic_variable(self) ? type_of_object(self)->arity : -1;
}

/* Mono.RuntimeStructs.GenericParamInfo */
struct parameter_info {
	struct type *type;
	const char *name;
	uint16_t flags;
	uint32_t token;
	struct type **constraints; /* ended by NULL */
};

static struct parameter_info *get_parameter_info(struct object *self)
{
	struct type *type = type_of_object(self);
	const struct type_list *constraints = MUST_RESOLVE(type_constraints(type, &error_));
	struct parameter_info *info = scratch_new(sizeof(*info) + (constraints->count + 1) * sizeof(void *));

	*info = (struct parameter_info){
	        type, type->name, (uint16_t)type_parameter_flags(type), type->token,
	        memcpy(info + 1, constraints->types, constraints->count * sizeof(void *))};
	return info;
}

static struct type *same_handle(struct type *type)
{
	return type;
}

static struct object *get_base_type(struct object *self)
{
	return type_object(loaded(self)->parent);
}

static struct object *get_element_type(struct object *self)
{
	return type_object(type_of_object(self)->element);
}

static int32_t get_rank(struct object *self)
{
	struct type *type = type_of_object(self);

	if (!type_is_array(type))
		throw_argument("type", "Type must be an array type");
	return type->rank;
}

static struct object *get_assembly(struct object *self)
{
	return assembly_object(type_of_object(self)->assembly);
}

static struct object *get_module(struct object *self)
{
	return module_object(type_of_object(self)->assembly);
}

static bool has_references(struct object *self)
{
	return laid_out(self)->has_references;
}

static bool is_byref_like(struct object *self)
{
	return laid_out(self)->is_byref_like;
}

static bool accepts(struct type *to, struct type *from)
{
	if (to->kind == TYPE_BYREF && from->kind == TYPE_BYREF)
		return to == from ||
		       (type_is_reference(from->element) && type_casts_to(from->element, to->element));
	return type_casts_to(from, to) ||
	       (to->is_nullable && to->arguments && to->arguments->types[0] == from);
}

static bool is_assignable_from(struct object *to, struct object *from)
{
	return accepts(loaded(to), loaded(from));
}

static bool is_instance(struct object *self, struct object *object)
{
	return object && accepts(type_of_object(self), object_type(object));
}

static bool is_subclass(struct type *child, struct type *base)
{
	MUST_RESOLVE(type_load(child, &error_));
	for (const struct type *ancestor = child->parent; ancestor; ancestor = ancestor->parent)
		if (ancestor == base)
			return true;
	return base->kind == TYPE_OBJECT && child != base;
}

static struct array *get_interfaces(struct object *self)
{
	struct type *type = type_of_object(self);
	const struct type_list *list = MUST_RESOLVE(type_interfaces(type, &error_));

	return type_objects(list->types, list->count);
}

static void get_interface_map(struct object *class, struct object *interface_object, struct array **targets,
                              struct array **methods)
{
	struct type *type = loaded(class), *interface = loaded(interface_object);
	struct pointer_list declared = {0}, found = {0};

	if (!type_casts_to(type, interface))
		return;
	for (unsigned index = 0; index < type_method_count(interface); index++) {
		struct method *method = MUST(type_method_at(interface, index, &error_));
		if (!(method->attributes & METHOD_ATTRIBUTE_VIRTUAL))
			continue;
		list_add(&declared, method_object(method, NULL));
		method = MUST_RESOLVE(type_find_override(type, method, &error_));
		list_add(&found, method_object(method, method->owner->is_interface ? NULL : type));
	}
	*methods = list_to_vector(&declared, REFLECTION_TYPE("MethodInfo"));
	*targets = list_to_vector(&found, REFLECTION_TYPE("MethodInfo"));
}

static void get_packing(struct object *self, uint32_t *packing, uint32_t *size)
{
	struct type *type = type_of_object(self);
	const struct image *image = &type->assembly->image;
	uint32_t row = image_find(image, CLASS_LAYOUT_PARENT, type->token);

	*packing = image_cell(image, CLASS_LAYOUT_PACKING, row);
	*size = image_cell(image, CLASS_LAYOUT_SIZE, row);
}

static struct object *make_array(struct object *self, int32_t rank)
{
	struct type *element = type_of_object(self);

	return type_object(MUST(rank ? type_array_of(element, (unsigned)rank, &error_)
	                             : type_vector_of(element, &error_)));
}

static struct object *make_byref(struct object *self)
{
	return type_object(MUST(type_byref_to(type_of_object(self), &error_)));
}

static struct object *make_pointer(struct object *self)
{
	return type_object(MUST(type_pointer_to(type_of_object(self), &error_)));
}

static bool has_default_constructor(struct type *type)
{
	const struct method *constructor = SURELY(type_find_method(type, ".ctor", 0));

	return type->is_value_type ||
	       (constructor && (constructor->attributes & MEMBER_ACCESS) == MEMBER_PUBLIC &&
	        !(type->attributes & TYPE_ATTRIBUTE_ABSTRACT));
}

static bool meets_constraints(struct scope *scope, uint32_t parameter, struct type *argument)
{
	const struct image *image = &scope->assembly->image;
	unsigned flags = image_cell(image, GENERIC_PARAM_FLAGS, parameter);
	struct row_range rows =
	        image_find_all(image, GENERIC_CONSTRAINT_OWNER, make_token(TABLE_GENERIC_PARAM, parameter));

	if (argument->kind == TYPE_BYREF || argument->kind == TYPE_POINTER || argument->kind == TYPE_VOID)
		return false;
	if (argument->is_open)
		return true;
	if ((flags & GENERIC_REFERENCE_CONSTRAINT && argument->is_value_type) ||
	    (flags & GENERIC_VALUE_CONSTRAINT && (!argument->is_value_type || argument->is_nullable)) ||
	    (flags & GENERIC_CONSTRUCTOR_CONSTRAINT && !has_default_constructor(argument)))
		return false;
	for (uint32_t row = rows.first; row < rows.end; row++) {
		uint32_t token = image_token(image, GENERIC_CONSTRAINT_TYPE, row);
		if (!type_casts_to(argument, MUST_RESOLVE(resolve_type(scope, token, &error_))))
			return false;
	}
	return true;
}

void check_constraints(struct scope *scope, uint32_t owner)
{
	const struct type_list *arguments =
	        token_table(owner) == TABLE_TYPE_DEF ? scope->type_arguments : scope->method_arguments;
	uint32_t first = image_find(&scope->assembly->image, GENERIC_PARAM_OWNER, owner);

	for (unsigned index = 0; index < arguments->count; index++)
		if (!meets_constraints(scope, first + index, arguments->types[index]))
			throw_argument("typeArguments", "Invalid generic arguments");
}

static struct object *make_generic(struct object *definition_object, struct array *arguments)
{
	struct type *definition = type_of_object(definition_object);
	struct scope scope = {.assembly = definition->assembly,
	                      .type_arguments = types_of_objects(arguments)};

	check_constraints(&scope, definition->token);
	return type_object(MUST(type_instantiate_list(definition, scope.type_arguments, &error_)));
}

static struct object *new_default_value(struct object *object)
{
	struct type *type = laid_out(object);

	if (type->is_byref_like)
		throw_new("System", "NotSupportedException", "Cannot create boxed ByRef-like values.");
	return type->is_nullable ? NULL : object_new(type);
}

static struct object *get_corresponding_method(struct object *self, struct object *generic)
{
	struct type *type = type_of_object(self);
	struct method *method = method_of_object(generic);

	if (type->definition != method->owner->definition)
		return NULL;
	return method_object(MUST(method_specialize(method->definition, type, NULL, &error_)), NULL);
}

/* In CoreCLR's terms, all code is critical. */
int32_t security_level(void)
{
	return 2;
}

const struct icall reflection_type_icalls[] = {
        ICALL_TYPE("System.Type"),
        ICALL("internal_from_handle", type_object),
        ICALL_TYPE("System.RuntimeType"),
        ICALL("CreateInstanceInternal", new_default_value),
        ICALL("GetCorrespondingInflatedConstructor", get_corresponding_method),
        ICALL("GetCorrespondingInflatedMethod", get_corresponding_method),
        ICALL("GetGenericArgumentsInternal", get_generic_arguments),
        ICALL("GetGenericParameterPosition", get_parameter_position),
        ICALL("GetInterfaceMapData", get_interface_map),
        ICALL("GetInterfaces", get_interfaces),
        ICALL("GetPacking", get_packing),
        ICALL("GetTypeCodeImplInternal", get_type_code),
        ICALL("IsTypeExportedToWindowsRuntime", answer_zero),
        ICALL("IsWindowsRuntimeObjectType", answer_zero),
        ICALL("MakeGenericType", make_generic),
        ICALL("MakePointerType", make_pointer),
        ICALL("getFullName", get_full_name),
        ICALL("get_DeclaringMethod", get_declaring_method),
        ICALL("get_DeclaringType", get_declaring_type),
        ICALL("get_Name", get_name),
        ICALL("get_Namespace", get_namespace),
        ICALL("get_core_clr_security_level", security_level),
        ICALL("make_array_type", make_array),
        ICALL("make_byref_type", make_byref),
        ICALL_TYPE("System.RuntimeTypeHandle"),
        ICALL("GetArrayRank", get_rank),
        ICALL("GetAssembly", get_assembly),
        ICALL("GetAttributes", get_attributes),
        ICALL("GetBaseType", get_base_type),
        ICALL("GetCorElementType", get_element_kind),
        ICALL("GetElementType", get_element_type),
        ICALL("GetGenericParameterInfo", get_parameter_info),
        ICALL("GetGenericTypeDefinition_impl", get_generic_definition),
        ICALL("GetMetadataToken", get_token),
        ICALL("GetModule", get_module),
        ICALL("HasInstantiation", has_instantiation),
        ICALL("HasReferences", has_references),
        ICALL("IsByRefLike", is_byref_like),
        ICALL("IsComObject", answer_zero),
        ICALL("IsGenericTypeDefinition", is_generic_definition),
        ICALL("IsGenericVariable", is_generic_variable),
        ICALL("IsInstanceOfType", is_instance),
        ICALL("is_subclass_of", is_subclass),
        ICALL("type_is_assignable_from", is_assignable_from),
        ICALL_TYPE("Mono.RuntimeClassHandle"),
        ICALL("GetTypeFromClass", same_handle),
        ICALL_END,
};
