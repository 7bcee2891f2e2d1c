/* Signature blobs, ECMA-335 II.23.2, read straight into types with the scope's arguments put in. */
#include "jitcore/types/loader.h"

#include <stdlib.h>

enum { SHORT_LIST = 16 };

static struct intern_set signatures;

bool scope_of_type(struct scope *scope, struct type *type, struct error *error)
{
	*scope = (struct scope){.assembly = type->assembly,
	                        .type_arguments = type_generic_arguments(type, error)};
	return scope->type_arguments != NULL;
}

bool scope_of_method(struct scope *scope, struct method *method, struct error *error)
{
	if (!scope_of_type(scope, method->owner, error))
		return false;
	scope->method_arguments = method_generic_arguments(method, error);
	return scope->method_arguments != NULL;
}

bool scope_can_nest(const struct scope *scope, struct error *error)
{
	return scope->nesting < MAX_NESTING ||
	       error_set(error, ERROR_BAD_IMAGE,
	                 "a signature or type reference in %s nests more than %d deep", scope->assembly->name,
	                 MAX_NESTING);
}

uint32_t read_type_token(struct blob *blob)
{
	static const uint8_t tables[] = {TABLE_TYPE_DEF, TABLE_TYPE_REF, TABLE_TYPE_SPEC, TABLE_MODULE};
	uint32_t coded = blob_number(blob);

	return make_token(tables[coded & 3], token_row(coded >> 2));
}

void skip_modifiers(struct blob *blob)
{
	for (;;) {
		unsigned next = blob_peek(blob);
		if (next != ELEMENT_REQUIRED_MODIFIER && next != ELEMENT_OPTIONAL_MODIFIER &&
		    next != ELEMENT_PINNED && next != ELEMENT_SENTINEL)
			return;
		blob_u8(blob);
		if (next <= ELEMENT_OPTIONAL_MODIFIER)
			blob_number(blob);
	}
}

/* Returns `room` or, for a long list, memory to free. */
static struct type **read_types(struct scope *scope, struct blob *blob, unsigned count,
                                struct type *room[SHORT_LIST], struct error *error)
{
	if (count > blob_left(blob) || count > UINT16_MAX)
		return bad_metadata(scope->assembly, "signature", 0, error);
	struct type **types = count <= SHORT_LIST ? room : calloc(count, sizeof(*types));
	if (!types)
		error_set(error, ERROR_OUT_OF_MEMORY, "out of memory while loading types");
	for (unsigned index = 0; types && index < count; index++) {
		types[index] = read_type(scope, blob, error);
		if (types[index])
			continue;
		if (types != room)
			free(types);
		return NULL;
	}
	return types;
}

const struct type_list *read_type_list(struct scope *scope, struct blob *blob, struct error *error)
{
	unsigned count = blob_number(blob);
	struct type *room[SHORT_LIST], **types = read_types(scope, blob, count, room, error);
	const struct type_list *list = types ? type_list_intern(types, count, error) : NULL;

	if (types != room)
		free(types);
	return list;
}

struct signature_key {
	bool has_this;
	uint8_t convention;
	unsigned count;
	struct type *result;
	struct type *const *parameters;
};

static bool signature_matches(const void *entry, const void *opaque)
{
	const struct signature *signature = entry;
	const struct signature_key *key = opaque;

	return signature->has_this == key->has_this && signature->convention == key->convention &&
	       signature->count == key->count && signature->result == key->result &&
	       (!key->count ||
	        memcmp(signature->parameters, key->parameters, key->count * sizeof(void *)) == 0);
}

static struct signature *new_signature(const struct signature_key *key, struct error *error)
{
	struct signature *signature = types_alloc(sizeof(*signature) + key->count * sizeof(void *), error);

	if (!signature)
		return NULL;
	*signature = (struct signature){key->has_this, key->convention, (uint16_t)key->count, key->result};
	for (unsigned index = 0; index < key->count; index++)
		signature->parameters[index] = key->parameters[index];
	return signature;
}

static const struct signature *intern(const struct signature_key *key, struct error *error)
{
	uint32_t hash = hash_pointer(key->has_this, key->result);

	for (unsigned index = 0; index < key->count; index++)
		hash = hash_pointer(hash, key->parameters[index]);
	types_lock();
	const struct signature *signature = intern_find(&signatures, hash, signature_matches, key);
	if (!signature)
		signature = intern_add(&signatures, hash, new_signature(key, error), error);
	types_unlock();
	return signature;
}

const struct signature *signature_intern(bool has_this, struct type *result, struct type *const *parameters,
                                         unsigned count, struct error *error)
{
	if (count <= UINT16_MAX)
		return intern(&(struct signature_key){has_this, 0, count, result, parameters}, error);
	error_set(error, ERROR_ARGUMENT, "a method takes at most %d parameters", UINT16_MAX);
	return NULL;
}

const struct signature *signature_extend(const struct signature *signature, struct type *last,
                                         struct error *error)
{
	struct type **parameters = calloc(signature->count + 1U, sizeof(*parameters));

	if (!parameters) {
		error_set(error, ERROR_OUT_OF_MEMORY, "out of memory while loading types");
		return NULL;
	}
	memcpy(parameters, signature->parameters, signature->count * sizeof(*parameters));
	parameters[signature->count] = last;
	signature = signature_intern(signature->has_this, signature->result, parameters,
	                             signature->count + 1U, error);
	free(parameters);
	return signature;
}

const struct signature *signature_unmanaged(const struct signature *signature, struct error *error)
{
	return intern(&(struct signature_key){false, SIGNATURE_C, signature->count, signature->result,
	                                      signature->parameters},
	              error);
}

static const struct signature *read_next_signature(struct scope *scope, struct blob *blob,
                                                   struct error *error)
{
	struct signature_head head = read_signature_head(blob);
	struct type *room[SHORT_LIST], **types = read_types(scope, blob, head.count + 1, room, error);
	const struct signature *signature = NULL;
	bool has_this = (head.flags & (SIGNATURE_HAS_THIS | SIGNATURE_EXPLICIT_THIS)) == SIGNATURE_HAS_THIS;
	bool is_valid = types != NULL;

	for (unsigned index = 1; is_valid && index <= head.count; index++)
		if (types[index]->kind == TYPE_VOID)
			is_valid = bad_metadata(scope->assembly, "parameter of type void", 0, error);
	if (is_valid)
		signature = intern(&(struct signature_key){has_this, head.flags & SIGNATURE_CONVENTION,
		                                           head.count, types[0], types + 1},
		                   error);
	if (types != room)
		free(types);
	return signature;
}

const struct signature *read_signature(struct scope *scope, struct blob blob, struct error *error)
{
	return read_next_signature(scope, &blob, error);
}

struct type *read_field_type(struct scope *scope, struct blob blob, struct error *error)
{
	if (blob_u8(&blob) != SIGNATURE_FIELD)
		return bad_metadata(scope->assembly, "field signature", 0, error);
	struct type *type = read_type(scope, &blob, error);
	return type && type->kind == TYPE_VOID ? bad_metadata(scope->assembly, "field of type void", 0, error)
	                                       : type;
}

static struct type *read_parameter(struct scope *scope, enum type_kind kind, struct blob *blob,
                                   struct error *error)
{
	const struct type_list *arguments =
	        kind == TYPE_VAR ? scope->type_arguments : scope->method_arguments;
	uint32_t position = blob_number(blob);

	scope->used_arguments = true;
	if (position >= (arguments ? arguments->count : MAX_TYPE_WEIGHT))
		return bad_metadata(scope->assembly, "generic parameter number", 0, error);
	return arguments ? arguments->types[position] : type_placeholder(kind, position, error);
}

/* Declared sizes and lower bounds are no part of an array type's identity. */
static struct type *read_array_shape(struct type *element, struct blob *blob, struct error *error)
{
	unsigned rank = blob_number(blob);

	for (unsigned list = 0; list < 2; list++)
		for (uint32_t count = blob_number(blob); count && !blob->failed; count--)
			blob_number(blob);
	return type_array_of(element, rank, error);
}

/* Layout trusts `kind` without looking the type up, so the two must agree. */
static struct type *read_named(struct scope *scope, unsigned kind, struct blob *blob, struct error *error)
{
	uint32_t token = read_type_token(blob);

	/* Signatures that named each other could take exponential time to read. */
	if (token_table(token) == TABLE_TYPE_SPEC)
		return bad_metadata(scope->assembly, "use within a signature of", token, error);
	struct type *type = resolve_type(scope, token, error);
	if (type && type->is_value_type && kind != TYPE_VALUETYPE)
		return bad_metadata(scope->assembly, "use as a class of the value type", token, error);
	return type;
}

static struct type *read_compound(struct scope *scope, unsigned kind, struct blob *blob, struct error *error)
{
	struct type *inner;

	switch (kind) {
	case TYPE_CLASS:
	case TYPE_VALUETYPE:
		return read_named(scope, kind, blob, error);
	case TYPE_VAR:
	case TYPE_MVAR:
		return read_parameter(scope, kind, blob, error);
	case ELEMENT_GENERIC_INSTANCE:
		inner = read_named(scope, blob_u8(blob), blob, error);
		return inner ? type_instantiate_list(inner, read_type_list(scope, blob, error), error) : NULL;
	case TYPE_FNPTR:
		return read_next_signature(scope, blob, error) ? type_primitive(TYPE_I) : NULL;
	case TYPE_SZARRAY:
		inner = read_type(scope, blob, error);
		return inner ? type_vector_of(inner, error) : NULL;
	case TYPE_ARRAY:
		inner = read_type(scope, blob, error);
		return inner ? read_array_shape(inner, blob, error) : NULL;
	case TYPE_POINTER:
		inner = read_type(scope, blob, error);
		return inner ? type_pointer_to(inner, error) : NULL;
	case TYPE_BYREF:
		inner = read_type(scope, blob, error);
		return inner ? type_byref_to(inner, error) : NULL;
	default:
		return bad_metadata(scope->assembly, "signature", 0, error);
	}
}

struct type *read_type(struct scope *scope, struct blob *blob, struct error *error)
{
	skip_modifiers(blob);
	unsigned kind = blob_u8(blob);
	struct type *type = type_primitive(kind);

	if (type)
		return type;
	if (!scope_can_nest(scope, error))
		return NULL;
	scope->nesting++;
	type = read_compound(scope, kind, blob, error);
	scope->nesting--;
	return type && blob->failed ? bad_metadata(scope->assembly, "signature", 0, error) : type;
}
