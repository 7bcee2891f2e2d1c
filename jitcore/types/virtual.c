/* Slots and overrides, ECMA-335 II.10.3 and II.12.2, worked out one method at a time. */
#include "jitcore/types/loader.h"

enum { MAX_SLOTS = UINT16_MAX - 1 };

/* A final method that starts a slot is never overridden, so it gets none. */
static bool row_has_slot(const struct image *image, uint32_t row)
{
	enum { STARTS = METHOD_ATTRIBUTE_VIRTUAL | METHOD_ATTRIBUTE_NEW_SLOT };

	if ((image_cell(image, METHOD_DEF_FLAGS, row) & (STARTS | METHOD_ATTRIBUTE_FINAL)) != STARTS)
		return false;
	struct blob signature = image_blob(image, METHOD_DEF_SIGNATURE, row);
	return !(blob_peek(&signature) & SIGNATURE_GENERIC);
}

/* The inherited slots, and those of the type's own methods before row `end`. */
static unsigned slots_before(struct type *type, uint32_t end)
{
	unsigned count = type->parent ? type_slot_count(type->parent) : 0;

	for (uint32_t row = type_method_rows(type).first; !type->is_interface && row < end; row++)
		count += row_has_slot(&type->assembly->image, row);
	return count < MAX_SLOTS ? count : MAX_SLOTS;
}

unsigned type_slot_count(struct type *type)
{
	unsigned known = LOAD_ACQUIRE(type->slots_plus_one);

	if (!known) {
		known = slots_before(type, type_method_rows(type).end) + 1;
		STORE_RELEASE(type->slots_plus_one, (uint16_t)known);
	}
	return known - 1;
}

struct method *type_slot_declaration(struct type *type, unsigned slot, struct error *error)
{
	if (!type_load(type, error))
		return NULL;
	while (type->parent && slot < type_slot_count(type->parent))
		type = type->parent;
	struct row_range rows = type_method_rows(type);
	unsigned next = slots_before(type, rows.first);
	for (uint32_t row = rows.first; row < rows.end; row++)
		if (row_has_slot(&type->assembly->image, row) && next++ == slot)
			return method_from_row(type, row, error);
	error_set(error, ERROR_MISSING_METHOD, "%s has no virtual method %u", type->name, slot);
	return NULL;
}

/* With the method's own generic parameters as placeholders, and the type's too unless `with_arguments`. */
static const struct signature *comparable_signature(struct type *owner, uint32_t row, bool with_arguments)
{
	struct scope scope = {.assembly = owner->assembly};
	struct error ignored;

	if (with_arguments && !scope_of_type(&scope, owner, &ignored))
		return NULL;
	return read_signature(&scope, image_blob(&owner->assembly->image, METHOD_DEF_SIGNATURE, row),
	                      &ignored);
}

/* A search among virtual methods for those with the name and signature of `method`. */
struct likeness {
	struct method *method;
	const struct signature *signature; /* read when a name first matches */
};

/* The first such row of `type` from `row` on, or 0. */
static uint32_t next_alike(struct likeness *like, struct type *type, uint32_t row)
{
	const struct image *image = &type->assembly->image;
	const struct method *method = like->method;
	struct row_range rows = type_method_rows(type);

	for (row = row ? row : rows.first; row < rows.end; row++) {
		if (!(image_cell(image, METHOD_DEF_FLAGS, row) & METHOD_ATTRIBUTE_VIRTUAL) ||
		    strcmp(image_string(image, METHOD_DEF_NAME, row), method->name) != 0)
			continue;
		if (!like->signature)
			like->signature = comparable_signature(method->owner, token_row(method->token), true);
		struct blob blob = image_blob(image, METHOD_DEF_SIGNATURE, row);
		struct signature_head head = read_signature_head(&blob);
		if (like->signature && head.count == like->signature->count &&
		    head.generic_count == method->generic_parameter_count &&
		    comparable_signature(type, row, true) == like->signature)
			return row;
	}
	return 0;
}

/* F(T) and F(int) are alike where T is int. This tells them apart by where they mention parameters. */
static bool is_open_alike(const struct method *method, struct type *type, uint32_t row)
{
	const struct signature *first = comparable_signature(method->owner, token_row(method->token), false);
	const struct signature *second = comparable_signature(type, row, false);

	for (unsigned index = 0; first && second && index < first->count; index++)
		if (first->parameters[index]->is_open != second->parameters[index]->is_open)
			return false;
	return true;
}

static uint32_t find_alike(struct likeness *like, struct type *type)
{
	uint32_t first = next_alike(like, type, 0);

	if (first && type->arguments && next_alike(like, type, first + 1))
		for (uint32_t row = first; row; row = next_alike(like, type, row + 1))
			if (is_open_alike(like->method, type, row))
				return row;
	return first;
}

struct method *method_overridden(struct method *method, struct error *error)
{
	struct likeness like = {.method = method};

	if ((method->attributes & (METHOD_ATTRIBUTE_VIRTUAL | METHOD_ATTRIBUTE_NEW_SLOT)) !=
	    METHOD_ATTRIBUTE_VIRTUAL)
		return method;
	if (!type_load(method->owner, error))
		return NULL;
	for (struct type *type = method->owner->parent; type; type = type->parent) {
		uint32_t row = find_alike(&like, type);
		if (row)
			return method_from_row(type, row, error);
	}
	return method;
}

struct method *method_base_definition(struct method *method, struct error *error)
{
	struct method *base = method_specialize(method->definition, method->owner, NULL, error);

	for (method = NULL; base && base != method;) {
		method = base;
		base = method_overridden(method, error);
	}
	return base;
}

static int find_slot(struct method *method)
{
	struct error ignored;

	if (!(method->attributes & METHOD_ATTRIBUTE_VIRTUAL) || method->owner->is_interface ||
	    method->generic_parameter_count || !type_load(method->owner, &ignored))
		return -1;
	struct method *base = method_overridden(method, &ignored);
	if (base != method)
		return base ? method_slot(base) : -1;
	if (!row_has_slot(&method->owner->assembly->image, token_row(method->token)))
		return -1;
	unsigned slot = slots_before(method->owner, token_row(method->token));
	return slot < MAX_SLOTS ? (int)slot : -1;
}

int method_slot(struct method *method)
{
	int known = LOAD_ACQUIRE(method->slot_plus_two);

	if (!known) {
		known = find_slot(method) + 2;
		STORE_RELEASE(method->slot_plus_two, known);
	}
	return known - 2;
}

/* Sets `*body` to what a MethodImpl of `type` puts in the slot that `base` starts, or to NULL. */
static bool find_explicit(struct type *type, struct method *base, struct method **body, struct error *error)
{
	const struct image *image = &type->assembly->image;
	struct row_range rows = image_find_all(image, METHOD_IMPL_CLASS, type->token);
	struct scope scope;

	*body = NULL;
	if (!scope_of_type(&scope, type, error))
		return false;
	for (uint32_t row = rows.first; row < rows.end; row++) {
		uint32_t token = image_token(image, METHOD_IMPL_DECLARATION, row);
		enum column name = token_table(token) == TABLE_METHOD ? METHOD_DEF_NAME : MEMBER_REF_NAME;
		if (strcmp(image_string(image, name, token_row(token)), base->name) != 0)
			continue;
		struct method *declared = resolve_method(&scope, token, error);
		declared = declared ? method_base_definition(declared, error) : NULL;
		if (!declared)
			return false;
		if (declared != base)
			continue;
		*body = resolve_method(&scope, image_token(image, METHOD_IMPL_BODY, row), error);
		if (*body && (*body)->owner == type->definition)
			*body = method_specialize((*body)->definition, type, NULL, error);
		return *body != NULL;
	}
	return true;
}

/* `limit` is the nearest ancestor that need not be searched. */
static struct method *find_override(struct type *receiver, struct method *method, const struct type *limit,
                                    struct error *error)
{
	if (!(method->attributes & METHOD_ATTRIBUTE_VIRTUAL) || receiver == limit)
		return method;
	struct method *base = method_base_definition(method, error), *body;
	struct likeness like = {.method = base};
	if (!base)
		return NULL;
	for (struct type *type = receiver; type && type->depth > limit->depth; type = type->parent) {
		if (!find_explicit(type, base, &body, error))
			return NULL;
		if (body)
			return find_override(receiver, body, type, error);
		for (uint32_t row = next_alike(&like, type, 0); row; row = next_alike(&like, type, row + 1)) {
			body = method_from_row(type, row, error);
			if (!body || method_base_definition(body, error) == base)
				return body;
		}
	}
	return method;
}

/* The most specific body that an interface gives: `declared` itself if no other overrides it. */
static struct method *find_default(const struct type_list *interfaces, struct method *declared,
                                   struct error *error)
{
	struct method *best = declared, *body;

	for (unsigned index = 0; index < interfaces->count; index++) {
		if (!find_explicit(interfaces->types[index], declared, &body, error))
			return NULL;
		if (body && type_is_assignable(body->owner, best->owner))
			best = body;
	}
	return best;
}

/* The interface that serves for `wanted`: itself, or else the first that converts to it. */
static struct type *choose_interface(const struct type_list *interfaces, struct type *wanted)
{
	for (unsigned index = 0; index < interfaces->count; index++)
		if (interfaces->types[index] == wanted)
			return wanted;
	for (unsigned index = 0; index < interfaces->count; index++)
		if (type_is_variant_of(interfaces->types[index], wanted))
			return interfaces->types[index];
	return NULL;
}

static struct method *no_implementation(struct type *receiver, struct method *declared, struct error *error)
{
	char type[120], method[200];

	type_format(receiver, type, sizeof(type));
	method_format(declared, method, sizeof(method));
	error_set(error, ERROR_TYPE_LOAD, "%s has no implementation of %s", type, method);
	return NULL;
}

static struct method *find_implementation(struct type *receiver, struct method *declared, struct error *error)
{
	if (receiver->kind == TYPE_SZARRAY && type_is_vector_interface(declared->owner))
		return vector_implementation(declared, error);
	const struct type_list *interfaces = type_interfaces(receiver, error);
	if (!interfaces)
		return NULL;
	struct type *interface = choose_interface(interfaces, declared->owner);
	if (!interface)
		return no_implementation(receiver, declared, error);
	declared = method_specialize(declared->definition, interface, NULL, error);
	if (!declared)
		return NULL;

	/* Names count only from the nearest class that lists the interface. */
	struct likeness like = {.method = declared};
	bool is_listed = false;
	for (struct type *type = receiver; type; type = type->parent) {
		struct method *body;
		if (!find_explicit(type, declared, &body, error))
			return NULL;
		if (body)
			return find_override(receiver, body, type, error);
		is_listed = is_listed || type->depth <= 1 || type->is_value_type ||
		            type_lists_interface(type, interface);
		uint32_t row = is_listed ? find_alike(&like, type) : 0;
		if ((image_cell(&type->assembly->image, METHOD_DEF_FLAGS, row) & MEMBER_ACCESS) ==
		    MEMBER_PUBLIC) {
			body = method_from_row(type, row, error);
			return body ? find_override(receiver, body, type, error) : NULL;
		}
	}
	return find_default(interfaces, declared, error);
}

struct method *type_find_override(struct type *receiver, struct method *declared, struct error *error)
{
	if (!(declared->attributes & METHOD_ATTRIBUTE_VIRTUAL))
		return declared;
	if (!type_load(receiver, error) || !type_load(declared->owner, error))
		return NULL;
	struct method *method = declared->owner->is_interface
	                                ? find_implementation(receiver, declared, error)
	                                : find_override(receiver, declared, declared->owner, error);
	if (!method || !declared->arguments)
		return method;
	return method_specialize(method->definition, method->owner, declared->arguments, error);
}

struct method *type_resolve_virtual(struct type *receiver, struct method *declared, struct error *error)
{
	struct method *method = type_find_override(receiver, declared, error);

	return method && method->attributes & METHOD_ATTRIBUTE_ABSTRACT
	               ? no_implementation(receiver, declared, error)
	               : method;
}
