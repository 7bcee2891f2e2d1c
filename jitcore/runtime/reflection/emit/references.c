/* Signatures and tokens for the types and members that a TypeBuilder mentions. */
#include "jitcore/runtime/reflection/emit/emit.h"

#define ASK_MEMBER(member, method) ASK(member, "System.Reflection", "MemberInfo", method)

void *ask_object(struct object *object, struct method *method)
{
	void *answer = NULL;

	invoke_virtual(method, object, NULL, &answer);
	return answer;
}

/* The class library leaves `generic_container` to us. */
type_link *builder_link(struct object *type_builder)
{
	type_link **link = &FIELD(type_builder, type_link *, "generic_container");

	if (!*link)
		*link = MUST(types_alloc(sizeof(**link), &error_));
	return *link;
}

static uint32_t add_type_ref(struct draft *draft, type_link *link, const char *space, const char *name)
{
	uint32_t token = map_get(&draft->tokens, link);

	if (token)
		return token;
	token = draft_add_row(draft, TABLE_TYPE_REF);
	map_add(&draft->tokens, link, token);
	set_string(draft, TYPE_REF_SPACE, space);
	set_string(draft, TYPE_REF_NAME, name);
	list_add(&draft->links, link);
	return token;
}

/* A definition's `definition` is itself, and so serves as a link. */
static uint32_t loaded_type_ref(struct draft *draft, struct type *type)
{
	return add_type_ref(draft, (type_link *)&type->definition->definition, type->space, type->name);
}

static uint32_t builder_type_ref(struct draft *draft, struct object *builder)
{
	return add_type_ref(draft, builder_link(builder),
	                    string_to_utf8(FIELD(builder, struct string *, "nspace")),
	                    string_to_utf8(FIELD(builder, struct string *, "tname")));
}

/* All of a named type but its arguments. */
static void put_named(struct buffer *buffer, uint32_t type_ref, bool is_value_type, unsigned argument_count)
{
	if (argument_count)
		put_number(buffer, ELEMENT_GENERIC_INSTANCE);
	put_number(buffer, is_value_type ? TYPE_VALUETYPE : TYPE_CLASS);
	put_number(buffer, image_encode(TYPE_DEF_EXTENDS, type_ref));
	if (argument_count)
		put_number(buffer, argument_count);
}

static void put_array_shape(struct buffer *buffer, unsigned rank)
{
	put_number(buffer, rank);
	put_integer(buffer, 0, 2);
}

static void put_loaded(struct draft *draft, struct buffer *buffer, struct type *type)
{
	if (type->kind == TYPE_CLASS || type->kind == TYPE_VALUETYPE) {
		const struct type_list *arguments = MUST(type_generic_arguments(type, &error_));
		put_named(buffer, loaded_type_ref(draft, type), type->is_value_type, arguments->count);
		for (unsigned index = 0; index < arguments->count; index++)
			put_loaded(draft, buffer, arguments->types[index]);
		return;
	}
	put_number(buffer, type->kind);
	if (type_is_parameter(type))
		put_number(buffer, type->arity);
	if (type->element)
		put_loaded(draft, buffer, type->element);
	if (type->kind == TYPE_ARRAY)
		put_array_shape(buffer, type->rank);
}

static void put_types(struct draft *draft, struct buffer *buffer, struct array *types)
{
	for (uint32_t index = 0; index < length_of(types); index++)
		put_type(draft, buffer, OBJECT_AT(types, index));
}

static void put_instance(struct draft *draft, struct buffer *buffer, struct object *definition,
                         struct array *arguments)
{
	bool is_builder = object_type(definition) == EMIT_TYPE("TypeBuilder");

	put_named(buffer,
	          is_builder ? builder_type_ref(draft, definition)
	                     : loaded_type_ref(draft, type_of_object(definition)),
	          ASK(definition, "System", "Type", "get_IsValueType"), length_of(arguments));
	put_types(draft, buffer, arguments);
}

static void put_derived(struct draft *draft, struct buffer *buffer, struct object *type)
{
	struct type *class = object_type(type);
	unsigned rank = class == EMIT_TYPE("ArrayType") ? FIELD(type, uint32_t, "rank") : 0;

	put_number(buffer, class == EMIT_TYPE("ByRefType")     ? TYPE_BYREF
	                   : class == EMIT_TYPE("PointerType") ? TYPE_POINTER
	                   : rank                              ? TYPE_ARRAY
	                                                       : TYPE_SZARRAY);
	put_type(draft, buffer, FIELD(type, struct object *, "m_baseType"));
	if (rank)
		put_array_shape(buffer, rank);
}

static struct object *unwrap_enum(struct object *type)
{
	return object_type(type) == EMIT_TYPE("EnumBuilder") ? FIELD(type, struct object *, "_tb") : type;
}

void put_type(struct draft *draft, struct buffer *buffer, struct object *type)
{
	type = type ? unwrap_enum(type) : type_object(type_primitive(TYPE_VOID));
	struct type *class = object_type(type);

	if (class == EMIT_TYPE("TypeBuilder")) {
		put_instance(draft, buffer, type, FIELD(type, struct array *, "generic_params"));
	} else if (class == EMIT_TYPE("TypeBuilderInstantiation")) {
		put_instance(draft, buffer, FIELD(type, struct object *, "generic_type"),
		             FIELD(type, struct array *, "type_arguments"));
	} else if (class == EMIT_TYPE("GenericTypeParameterBuilder")) {
		put_number(buffer, FIELD(type, struct object *, "mbuilder") ? TYPE_MVAR : TYPE_VAR);
		put_number(buffer, FIELD(type, uint32_t, "index"));
	} else if (class->parent == EMIT_TYPE("SymbolType")) {
		put_derived(draft, buffer, type);
	} else {
		put_loaded(draft, buffer, type_of_object(type));
	}
}

static void put_head(struct buffer *buffer, unsigned flags, unsigned generic_count, unsigned count)
{
	put_integer(buffer, flags | (generic_count ? SIGNATURE_GENERIC : 0), 1);
	if (generic_count)
		put_number(buffer, generic_count);
	put_number(buffer, count);
}

void put_signature(struct draft *draft, struct buffer *buffer, unsigned flags, unsigned generic_count,
                   struct object *result, struct array *parameters)
{
	put_head(buffer, flags, generic_count, length_of(parameters));
	put_type(draft, buffer, result);
	put_types(draft, buffer, parameters);
}

static unsigned this_flag(uint32_t attributes)
{
	return attributes & METHOD_ATTRIBUTE_STATIC ? 0 : SIGNATURE_HAS_THIS;
}

static void put_loaded_signature(struct draft *draft, struct buffer *buffer, struct method *method)
{
	const struct signature *signature = MUST_RESOLVE(method_signature(method, &error_));

	put_head(buffer, this_flag(method->attributes) | signature->convention,
	         method->generic_parameter_count, signature->count);
	put_loaded(draft, buffer, signature->result);
	for (unsigned index = 0; index < signature->count; index++)
		put_loaded(draft, buffer, signature->parameters[index]);
}

/* As its definition has it. */
struct buffer method_signature_of(struct draft *draft, struct object *method)
{
	struct type *class = object_type(method);
	struct buffer buffer = {0};

	if (class == EMIT_TYPE("MethodOnTypeBuilderInst"))
		return method_signature_of(draft, FIELD(method, struct object *, "base_method"));
	if (class == EMIT_TYPE("ConstructorOnTypeBuilderInst"))
		return method_signature_of(draft, FIELD(method, struct object *, "cb"));
	if (class == EMIT_TYPE("MethodBuilder"))
		put_signature(draft, &buffer, this_flag(FIELD(method, uint32_t, "attrs")),
		              length_of(FIELD(method, struct array *, "generic_params")),
		              FIELD(method, struct object *, "rtype"),
		              FIELD(method, struct array *, "parameters"));
	else if (class == EMIT_TYPE("ConstructorBuilder"))
		put_signature(draft, &buffer, this_flag(FIELD(method, uint32_t, "attrs")), 0, NULL,
		              FIELD(method, struct array *, "parameters"));
	else if (class == CORLIB_TYPE("System.Reflection", "MonoArrayMethod"))
		put_signature(draft, &buffer, SIGNATURE_HAS_THIS, 0, FIELD(method, struct object *, "ret"),
		              FIELD(method, struct array *, "parameters"));
	else
		put_loaded_signature(draft, &buffer, method_of_object(method)->definition);
	return buffer;
}

struct buffer field_signature_of(struct draft *draft, struct object *object)
{
	struct buffer buffer = {0};

	if (object_type(object) == EMIT_TYPE("FieldOnTypeBuilderInst"))
		return field_signature_of(draft, FIELD(object, struct object *, "fb"));
	put_number(&buffer, SIGNATURE_FIELD);
	if (object_type(object) == EMIT_TYPE("FieldBuilder")) {
		put_type(draft, &buffer, FIELD(object, struct object *, "type"));
	} else {
		struct field *field = field_of_object(object);
		unsigned index = token_row(field->token) - type_field_rows(field->owner).first;
		put_loaded(draft, &buffer,
		           MUST(type_field_at(field->owner->definition, index, &error_))->type);
	}
	return buffer;
}

static uint32_t add_blob_row(struct draft *draft, enum column column, struct buffer blob)
{
	uint32_t token = draft_add_row(draft, column >> 4);

	set_blob(draft, column, blob.bytes, blob.size);
	return token;
}

static uint32_t type_token(struct draft *draft, struct object *object, bool is_exact)
{
	struct buffer blob = {0};

	object = unwrap_enum(object);
	if (object_type(object) == EMIT_TYPE("TypeBuilder") &&
	    (is_exact || !FIELD(object, struct array *, "generic_params")))
		return builder_type_ref(draft, object);
	struct type *type = FIELD(object, struct type *, "_impl");
	if (type && type_has_definition(type) && !type->arguments && (is_exact || !type->is_open))
		return loaded_type_ref(draft, type);
	put_type(draft, &blob, object);
	return add_blob_row(draft, TYPE_SPEC_SIGNATURE, blob);
}

static uint32_t add_member_ref(struct draft *draft, struct object *member, struct buffer signature)
{
	uint32_t parent = token_of(draft, ASK_MEMBER(member, "get_DeclaringType"), false);
	uint32_t token = add_blob_row(draft, MEMBER_REF_SIGNATURE, signature);

	set_token(draft, MEMBER_REF_PARENT, parent);
	set_string(draft, MEMBER_REF_NAME, string_to_utf8(ASK_MEMBER(member, "get_Name")));
	return token;
}

static uint32_t method_token(struct draft *draft, struct object *method, bool is_exact)
{
	enum { SIGNATURE_INSTANTIATION = 0x0a };
	uint32_t generic = add_member_ref(draft, method, method_signature_of(draft, method));
	struct buffer blob = {0};

	if (!ASK(method, "System.Reflection", "MethodBase", "get_IsGenericMethod") ||
	    (is_exact && ASK(method, "System.Reflection", "MethodBase", "get_IsGenericMethodDefinition")))
		return generic;
	struct array *arguments = ASK(method, "System.Reflection", "MethodBase", "GetGenericArguments");
	put_head(&blob, SIGNATURE_INSTANTIATION, 0, length_of(arguments));
	put_types(draft, &blob, arguments);
	uint32_t token = add_blob_row(draft, METHOD_SPEC_ARGUMENTS, blob);
	set_token(draft, METHOD_SPEC_METHOD, generic);
	return token;
}

static uint32_t call_site_token(struct draft *draft, struct object *helper)
{
	unsigned flags = FIELD(helper, uint32_t, "unmanagedCallConv")
	                         ? SIGNATURE_C
	                         : FIELD(helper, uint32_t, "callConv") & SIGNATURE_HAS_THIS;
	struct buffer blob = {0};

	put_signature(draft, &blob, flags, 0, FIELD(helper, struct object *, "returnType"),
	              FIELD(helper, struct array *, "arguments"));
	return add_blob_row(draft, SIGNATURE_BLOB, blob);
}

static uint32_t new_token(struct draft *draft, struct object *object, bool is_exact)
{
	if (object_type(object)->kind == TYPE_STRING)
		return draft_user_string(draft, (struct string *)object);
	if (object_is(object, CORLIB_TYPE("System", "Type")))
		return type_token(draft, object, is_exact);
	if (object_is(object, REFLECTION_TYPE("FieldInfo")))
		return add_member_ref(draft, object, field_signature_of(draft, object));
	if (object_is(object, REFLECTION_TYPE("MethodBase")))
		return method_token(draft, object, is_exact);
	if (object_type(object) != EMIT_TYPE("SignatureHelper"))
		throw_new("System", "InvalidProgramException", "IL cannot refer to a %s.",
		          object_type(object)->name);
	return call_site_token(draft, object);
}

uint32_t token_of(struct draft *draft, struct object *object, bool is_exact)
{
	if (is_exact || object_type(object)->kind == TYPE_STRING)
		return new_token(draft, object, is_exact);
	uint32_t token = map_get(&draft->tokens, object);
	if (!token) {
		token = new_token(draft, object, false);
		map_add(&draft->tokens, object, token);
	}
	return token;
}
