/* Slots and overrides, ECMA-335 II.10.3 and II.12.2, worked out one method at a time. */
#include "jitcore/types/loader.h"

#include <stdlib.h>

enum { MAX_SLOTS = UINT16_MAX - 1 }; /* further methods are dispatched by lookup */

/* The methods of a definition that start slots, in order. */
struct slot_rows {
	uint32_t count;
	uint32_t rows[];
};

/* A final method that starts a slot is never overridden, so it gets none. */
static bool row_has_slot(const struct image *image, uint32_t row)
{
	enum { STARTS = METHOD_ATTRIBUTE_VIRTUAL | METHOD_ATTRIBUTE_NEW_SLOT };

	if ((image_cell(image, METHOD_DEF_FLAGS, row) & (STARTS | METHOD_ATTRIBUTE_FINAL)) != STARTS)
		return false;
	struct blob signature = image_blob(image, METHOD_DEF_SIGNATURE, row);
	return !(blob_peek(&signature) & SIGNATURE_GENERIC);
}

static unsigned list_slot_rows(const struct type *type, uint32_t *rows)
{
	struct row_range range = type_method_rows(type);
	unsigned count = 0;

	for (uint32_t row = range.first; !type->is_interface && row < range.end; row++) {
		if (!row_has_slot(&type->assembly->image, row))
			continue;
		if (rows)
			rows[count] = row;
		count++;
	}
	return count;
}

/* Threads that race make equal lists. */
static const struct slot_rows *own_slots(struct type *type, struct error *error)
{
	struct type *definition = type->definition;
	const struct slot_rows *known = LOAD_ACQUIRE(definition->slot_rows);

	if (known)
		return known;
	struct slot_rows *list =
	        types_alloc(sizeof(*list) + list_slot_rows(definition, NULL) * sizeof(uint32_t), error);
	if (!list)
		return NULL;
	list->count = list_slot_rows(definition, list->rows);
	STORE_RELEASE(definition->slot_rows, list);
	return list;
}

static unsigned inherited_slot_count(struct type *type)
{
	return type->parent ? type_slot_count(type->parent) : 0;
}

unsigned type_slot_count(struct type *type)
{
	unsigned known = LOAD_ACQUIRE(type->slots_plus_one);

	if (!known) {
		const struct slot_rows *own = LOAD_ACQUIRE(type->definition->slot_rows);
		unsigned count = inherited_slot_count(type) + (own ? own->count : list_slot_rows(type, NULL));
		known = (count < MAX_SLOTS ? count : MAX_SLOTS) + 1;
		STORE_RELEASE(type->slots_plus_one, (uint16_t)known);
	}
	return known - 1;
}

struct method *type_slot_declaration(struct type *type, unsigned slot, struct error *error)
{
	if (!type_load(type, error))
		return NULL;
	if (slot >= type_slot_count(type)) {
		error_set(error, ERROR_MISSING_METHOD, "%s has no virtual method %u", type->name, slot);
		return NULL;
	}
	while (slot < inherited_slot_count(type))
		type = type->parent;
	const struct slot_rows *own = own_slots(type, error);
	return own ? method_from_row(type, own->rows[slot - inherited_slot_count(type)], error) : NULL;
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

/* The next such row of `type`, or 0. `search` is for the method's name in that type. */
static uint32_t next_alike(struct likeness *like, struct type *type, struct name_search *search)
{
	const struct image *image = &type->assembly->image;
	const struct method *method = like->method;

	for (uint32_t row; (row = next_with_name(search));) {
		if (!(image_cell(image, METHOD_DEF_FLAGS, row) & METHOD_ATTRIBUTE_VIRTUAL))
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
	struct name_search search = search_methods(type, like->method->name);
	uint32_t first = next_alike(like, type, &search);
	uint32_t row = first && type->arguments ? next_alike(like, type, &search) : 0;

	if (row && !is_open_alike(like->method, type, first))
		for (; row; row = next_alike(like, type, &search))
			if (is_open_alike(like->method, type, row))
				return row;
	return first;
}

static struct method *find_overridden(struct method *method, struct error *error)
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

struct method *method_overridden(struct method *method, struct error *error)
{
	return UNLESS_SHORT(find_overridden(method, error), error);
}

struct method *method_base_definition(struct method *method, struct error *error)
{
	int slot = method_slot(method);

	if (slot >= 0)
		return type_slot_declaration(method->owner, (unsigned)slot, error);
	struct method *base = method_specialize(method->definition, method->owner, NULL, error);
	for (method = NULL; base && base != method;) {
		method = base;
		base = method_overridden(method, error);
	}
	return base;
}

static int compare_rows(const void *first, const void *second)
{
	return (int)*(const uint32_t *)first - (int)*(const uint32_t *)second;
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
	const struct slot_rows *own = own_slots(method->owner, &ignored);
	const uint32_t *found = own ? bsearch(&(uint32_t){token_row(method->token)}, own->rows, own->count,
	                                      sizeof(*found), compare_rows)
	                            : NULL;
	size_t slot = found ? inherited_slot_count(method->owner) + (size_t)(found - own->rows) : MAX_SLOTS;
	return slot < MAX_SLOTS ? (int)slot : -1;
}

int method_slot(struct method *method)
{
	int known = LOAD_ACQUIRE(method->slot_plus_two);

	if (!known) {
		unsigned shortages = error_shortages;
		known = find_slot(method) + 2;
		if (error_shortages != shortages)
			return -1;
		STORE_RELEASE(method->slot_plus_two, known);
	}
	return known - 2;
}

static const char *declaration_name(const struct image *image, enum column column, uint32_t row)
{
	uint32_t token = image_token(image, column, row);

	return image_string(image, token_table(token) == TABLE_METHOD ? METHOD_DEF_NAME : MEMBER_REF_NAME,
	                    token_row(token));
}

static uint32_t hash_declaration(const struct image *image, enum column column, uint32_t row)
{
	return hash_name(0, declaration_name(image, column, row));
}

/* Sets `*body` to what a MethodImpl of `type` puts in the slot that `base` starts, or to NULL. */
static bool find_explicit(struct type *type, struct method *base, struct method **body, struct error *error)
{
	const struct image *image = &type->assembly->image;
	struct row_range rows = image_find_all(image, METHOD_IMPL_CLASS, type->token);
	struct scope scope;

	*body = NULL;
	if (rows.first == rows.end)
		return true;
	if (!scope_of_type(&scope, type, error))
		return false;
	struct row_search search = search_rows(type->assembly, METHOD_IMPL_DECLARATION, rows,
	                                       hash_declaration, hash_name(0, base->name));
	for (uint32_t row; (row = next_row(&search));) {
		if (strcmp(declaration_name(image, METHOD_IMPL_DECLARATION, row), base->name) != 0)
			continue;
		struct method *declared =
		        resolve_method(&scope, image_token(image, METHOD_IMPL_DECLARATION, row), error);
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
		struct name_search search = search_methods(type, base->name);
		for (uint32_t row; (row = next_alike(&like, type, &search));) {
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
	struct method *method = UNLESS_SHORT(
	        declared->owner->is_interface ? find_implementation(receiver, declared, error)
	                                      : find_override(receiver, declared, declared->owner, error),
	        error);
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
