/* Making types: definitions, generic instances and parameters, arrays, pointers and byrefs. */
#include "jitcore/types/loader.h"

#include <stdlib.h>

static const char *const primitive_names[TYPE_OBJECT + 1] = {
        [TYPE_VOID] = "Void", [TYPE_BOOLEAN] = "Boolean", [TYPE_CHAR] = "Char",
        [TYPE_I1] = "SByte",  [TYPE_U1] = "Byte",         [TYPE_I2] = "Int16",
        [TYPE_U2] = "UInt16", [TYPE_I4] = "Int32",        [TYPE_U4] = "UInt32",
        [TYPE_I8] = "Int64",  [TYPE_U8] = "UInt64",       [TYPE_R4] = "Single",
        [TYPE_R8] = "Double", [TYPE_STRING] = "String",   [TYPE_TYPEDBYREF] = "TypedReference",
        [TYPE_I] = "IntPtr",  [TYPE_U] = "UIntPtr",       [TYPE_OBJECT] = "Object",
};

static struct type *primitives[TYPE_OBJECT + 1];
struct type *loader_types[LOADER_TYPE_COUNT];
static struct intern_set constructed;

struct type *type_primitive(enum type_kind kind)
{
	return kind <= TYPE_OBJECT ? primitives[kind] : NULL;
}

bool load_core_types(struct assembly *corlib, struct error *error)
{
#define AS_NAMES(id, space, name) {space, name},
	static const char *const names[][2] = {KNOWN_TYPES(AS_NAMES)};
#undef AS_NAMES

	for (unsigned kind = 0; kind <= TYPE_OBJECT; kind++) {
		if (!primitive_names[kind])
			continue;
		primitives[kind] = assembly_find_type(corlib, "System", primitive_names[kind], error);
		if (!primitives[kind])
			return false;
		primitives[kind]->kind = (uint8_t)kind;
	}
	for (unsigned index = 0; index < LOADER_TYPE_COUNT; index++) {
		loader_types[index] = assembly_find_type(corlib, names[index][0], names[index][1], error);
		if (!loader_types[index])
			return false;
	}
	for (unsigned kind = 0; kind <= TYPE_OBJECT; kind++)
		if (primitives[kind] && !type_lay_out(primitives[kind], error))
			return false;
	return true;
}

static struct type *new_type(enum type_kind kind, struct assembly *assembly, const char *name,
                             struct error *error)
{
	struct type *type = types_alloc(sizeof(*type), error);

	if (!type)
		return NULL;
	type->kind = kind;
	type->assembly = assembly;
	type->space = "";
	type->name = name;
	type->definition = type->underlying = type;
	type->weight = 1;
	return type;
}

/* The parent's name tells the family, so that no other assembly has to be opened yet. */
static struct type *new_definition(struct assembly *assembly, uint32_t token, struct error *error)
{
	const struct image *image = &assembly->image;
	uint32_t row = token_row(token), parent = image_token(image, TYPE_DEF_EXTENDS, row);

	if (!image_list_is_own(image, TYPE_DEF_FIELDS, row) ||
	    !image_list_is_own(image, TYPE_DEF_METHODS, row))
		return bad_metadata(assembly, "member list of type", token, error);
	struct type *type = new_type(TYPE_CLASS, assembly, image_string(image, TYPE_DEF_NAME, row), error);
	if (!type)
		return NULL;
	type->token = token;
	type->space = image_string(image, TYPE_DEF_SPACE, row);
	type->attributes = image_cell(image, TYPE_DEF_FLAGS, row);
	type->is_interface = type->attributes & TYPE_ATTRIBUTE_INTERFACE;
	bool is_core = assembly == assembly_corlib();
	if (!type->is_interface && (is_core || token_table(parent) == TABLE_TYPE_REF)) {
		type->is_enum = image_type_is_named(image, parent, "System", "Enum");
		type->is_delegate = image_type_is_named(image, parent, "System", "MulticastDelegate");
		type->is_value_type =
		        type->is_enum || (image_type_is_named(image, parent, "System", "ValueType") &&
		                          !(is_core && image_type_is_named(image, token, "System", "Enum")));
	}
	if (type->is_value_type)
		type->kind = TYPE_VALUETYPE;
	type->is_nullable = is_core && image_type_is_named(image, token, "System", "Nullable`1");
	struct row_range parameters = image_find_all(image, GENERIC_PARAM_OWNER, token);
	if (parameters.end - parameters.first >= MAX_TYPE_WEIGHT)
		return bad_metadata(assembly, "generic type", token, error);
	type->arity = (uint16_t)(parameters.end - parameters.first);
	type->is_open = type->arity != 0;
	return type;
}

static struct type *new_parameter(struct assembly *assembly, uint32_t token, struct error *error)
{
	const struct image *image = &assembly->image;
	uint32_t row = token_row(token);
	bool is_of_type = token_table(image_token(image, GENERIC_PARAM_OWNER, row)) == TABLE_TYPE_DEF;
	struct type *type = new_type(is_of_type ? TYPE_VAR : TYPE_MVAR, assembly,
	                             image_string(image, GENERIC_PARAM_NAME, row), error);

	if (!type)
		return NULL;
	type->token = token;
	type->attributes = TYPE_ATTRIBUTE_PUBLIC;
	type->arity = (uint16_t)image_cell(image, GENERIC_PARAM_NUMBER, row);
	type->is_open = true;
	return type;
}

static struct type *type_from_row(struct assembly *assembly, uint32_t token, struct error *error)
{
	struct type *type = token_recall(assembly, token);

	if (type)
		return type;
	if (!image_has(&assembly->image, token))
		return bad_metadata(assembly, "type token", token, error);
	types_lock();
	type = token_recall(assembly, token);
	if (!type) {
		type = (token_table(token) == TABLE_TYPE_DEF ? new_definition : new_parameter)(assembly,
		                                                                               token, error);
		type = token_remember(assembly, token, type, error);
	}
	types_unlock();
	return type;
}

struct type *type_from_definition(struct assembly *assembly, uint32_t row, struct error *error)
{
	return type_from_row(assembly, make_token(TABLE_TYPE_DEF, token_row(row)), error);
}

const struct type_list *generic_parameters(struct assembly *assembly, uint32_t owner, struct error *error)
{
	struct row_range rows = image_find_all(&assembly->image, GENERIC_PARAM_OWNER, owner);
	unsigned count = rows.end - rows.first;
	struct type *parameters[MAX_TYPE_WEIGHT];

	if (count >= MAX_TYPE_WEIGHT)
		return bad_metadata(assembly, "generic definition", owner, error);
	for (unsigned index = 0; index < count; index++) {
		parameters[index] =
		        type_from_row(assembly, make_token(TABLE_GENERIC_PARAM, rows.first + index), error);
		if (!parameters[index])
			return NULL;
	}
	return type_list_intern(parameters, count, error);
}

const struct type_list *type_generic_arguments(struct type *type, struct error *error)
{
	if (type->arguments)
		return type->arguments;
	if (!type->is_open || !type_has_definition(type))
		return type_list_intern(NULL, 0, error);
	const struct type_list *parameters = LOAD_ACQUIRE(type->parameters);
	if (!parameters && (parameters = generic_parameters(type->assembly, type->token, error)))
		STORE_RELEASE(type->parameters, parameters);
	return parameters;
}

unsigned type_parameter_flags(const struct type *parameter)
{
	return image_cell(&parameter->assembly->image, GENERIC_PARAM_FLAGS, token_row(parameter->token));
}

/* `number` is an array's rank or a placeholder's position. */
struct shape {
	uint8_t kind;
	uint16_t number;
	struct type *base;
	const struct type_list *arguments;
};

static bool shape_matches(const void *entry, const void *key)
{
	const struct type *type = entry;
	const struct shape *shape = key;

	if (shape->arguments)
		return type->arguments == shape->arguments && type->definition == shape->base;
	return type->kind == shape->kind && type->element == shape->base &&
	       (shape->base ? type->rank : type->arity) == shape->number;
}

static bool is_own_parameters(const struct type *definition, const struct type_list *arguments)
{
	for (unsigned index = 0; index < arguments->count; index++) {
		const struct type *argument = arguments->types[index];
		if (argument->kind != TYPE_VAR || argument->assembly != definition->assembly ||
		    argument->arity != index ||
		    image_token(&argument->assembly->image, GENERIC_PARAM_OWNER,
		                token_row(argument->token)) != definition->token)
			return false;
	}
	return true;
}

static bool can_be_argument(const struct type *type)
{
	return type->kind != TYPE_VOID && type->kind != TYPE_BYREF;
}

static bool check_shape(const struct shape *shape, unsigned *weight, struct error *error)
{
	bool is_valid = true;

	*weight = 1;
	if (shape->arguments) {
		for (unsigned index = 0; index < shape->arguments->count; index++) {
			*weight += shape->arguments->types[index]->weight;
			is_valid &= can_be_argument(shape->arguments->types[index]);
		}
	} else if (shape->base) {
		*weight += shape->base->weight;
		is_valid = shape->number ? can_be_argument(shape->base) : shape->base->kind != TYPE_BYREF;
	}
	if (!is_valid)
		return error_set(error, ERROR_TYPE_LOAD,
		                 "void and byref types cannot be part of another type");
	if (*weight > MAX_TYPE_WEIGHT)
		return error_set(error, ERROR_TYPE_LOAD, "a type made from %s nests more than %d types",
		                 shape->base->name, MAX_TYPE_WEIGHT);
	return true;
}

static struct type *new_constructed(const struct shape *shape, struct error *error)
{
	struct type *base = shape->base;
	unsigned weight;

	if (!check_shape(shape, &weight, error))
		return NULL;
	struct type *type = new_type(shape->kind, base ? base->assembly : assembly_corlib(), "", error);
	if (!type)
		return NULL;
	type->weight = (uint16_t)weight;
	if (shape->arguments) {
		type->is_value_type = base->is_value_type;
		type->is_enum = base->is_enum;
		type->is_interface = base->is_interface;
		type->is_delegate = base->is_delegate;
		type->is_nullable = base->is_nullable;
		type->attributes = base->attributes;
		type->token = base->token;
		type->space = base->space;
		type->name = base->name;
		type->definition = base;
		type->arguments = shape->arguments;
		for (unsigned index = 0; index < shape->arguments->count; index++)
			type->is_open |= shape->arguments->types[index]->is_open;
	} else if (base) {
		type->element = base;
		type->rank = (uint8_t)shape->number;
		type->is_open = base->is_open;
		type->attributes = TYPE_ATTRIBUTE_PUBLIC |
		                   (type->rank ? TYPE_ATTRIBUTE_SEALED | TYPE_ATTRIBUTE_SERIALIZABLE : 0);
	} else {
		type->arity = shape->number;
		type->is_open = true;
	}
	return type;
}

static struct type *construct(struct shape shape, struct error *error)
{
	uint32_t hash = hash_pointer(hash_pointer(shape.kind | (uint32_t)shape.number << 8, shape.base),
	                             shape.arguments);

	types_lock();
	struct type *type = intern_find(&constructed, hash, shape_matches, &shape);
	if (!type)
		type = intern_add(&constructed, hash, new_constructed(&shape, error), error);
	types_unlock();
	return type;
}

struct type *type_placeholder(enum type_kind kind, unsigned position, struct error *error)
{
	return construct((struct shape){.kind = kind, .number = (uint16_t)position}, error);
}

struct type *type_vector_of(struct type *element, struct error *error)
{
	struct type *vector = LOAD_ACQUIRE(element->vector);

	if (!vector &&
	    (vector = construct((struct shape){.kind = TYPE_SZARRAY, .number = 1, .base = element}, error)))
		STORE_RELEASE(element->vector, vector);
	return vector;
}

struct type *type_array_of(struct type *element, unsigned rank, struct error *error)
{
	if (rank >= 1 && rank <= MAX_ARRAY_RANK)
		return construct(
		        (struct shape){.kind = TYPE_ARRAY, .number = (uint16_t)rank, .base = element}, error);
	error_set(error, ERROR_TYPE_LOAD, "an array has from 1 to %d dimensions, not %u", MAX_ARRAY_RANK,
	          rank);
	return NULL;
}

struct type *type_byref_to(struct type *element, struct error *error)
{
	return construct((struct shape){.kind = TYPE_BYREF, .base = element}, error);
}

struct type *type_pointer_to(struct type *element, struct error *error)
{
	return construct((struct shape){.kind = TYPE_POINTER, .base = element}, error);
}

struct type *type_instantiate_list(struct type *definition, const struct type_list *arguments,
                                   struct error *error)
{
	if (!arguments)
		return NULL;
	if (!type_has_definition(definition) || !definition->arity || definition->arity != arguments->count) {
		error_set(error, ERROR_TYPE_LOAD, "%s does not take %u type arguments", definition->name,
		          arguments->count);
		return NULL;
	}
	if (is_own_parameters(definition, arguments))
		return definition;
	return construct((struct shape){.kind = definition->kind, .base = definition, .arguments = arguments},
	                 error);
}

struct type *type_instantiate(struct type *definition, struct type *const *arguments, unsigned count,
                              struct error *error)
{
	return type_instantiate_list(definition, type_list_intern(arguments, count, error), error);
}
