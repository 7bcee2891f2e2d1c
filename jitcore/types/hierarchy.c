/* A type's parent and interfaces, and a generic parameter's constraints. */
#include "jitcore/types/loader.h"

#include <stdlib.h>

enum { MAX_INTERFACES = 4096 };

/* Under the lock. */
static unsigned nesting;

struct type_set {
	struct type **types;
	unsigned count;
};

static bool set_add(struct type_set *set, struct type *type, struct error *error)
{
	if (!type)
		return false;
	for (unsigned index = 0; index < set->count; index++)
		if (set->types[index] == type)
			return true;
	if (set->count == MAX_INTERFACES)
		return error_set(error, ERROR_TYPE_LOAD, "a type has more than %d interfaces",
		                 MAX_INTERFACES);
	if (set->count % 16 == 0) {
		struct type **larger = reallocarray(set->types, set->count + 16, sizeof(*larger));
		if (!larger)
			return error_set(error, ERROR_OUT_OF_MEMORY, "out of memory while loading types");
		set->types = larger;
	}
	set->types[set->count++] = type;
	return true;
}

static const struct type_list *set_finish(struct type_set *set, bool is_complete, struct error *error)
{
	const struct type_list *list = is_complete ? type_list_intern(set->types, set->count, error) : NULL;

	free(set->types);
	return list;
}

static bool scope_of_parameter(struct scope *scope, struct type *parameter, struct error *error)
{
	uint32_t owner =
	        image_token(&parameter->assembly->image, GENERIC_PARAM_OWNER, token_row(parameter->token));
	struct token_target target;

	*scope = (struct scope){.assembly = parameter->assembly};
	if (!resolve_token(scope, owner, &target, error))
		return false;
	return target.kind == TARGET_TYPE ? scope_of_type(scope, target.type, error)
	                                  : scope_of_method(scope, target.method, error);
}

const struct type_list *type_constraints(struct type *parameter, struct error *error)
{
	const struct image *image = &parameter->assembly->image;
	struct row_range rows = image_find_all(image, GENERIC_CONSTRAINT_OWNER, parameter->token);
	struct type_set set = {0};
	struct scope scope;
	bool is_complete = rows.first == rows.end || scope_of_parameter(&scope, parameter, error);

	for (uint32_t row = rows.first; is_complete && row < rows.end; row++)
		is_complete = set_add(
		        &set, resolve_type(&scope, image_token(image, GENERIC_CONSTRAINT_TYPE, row), error),
		        error);
	return set_finish(&set, is_complete, error);
}

/* An enum has one instance field, an integer. */
static bool load_underlying(struct type *type, struct error *error)
{
	const struct image *image = &type->assembly->image;
	struct row_range rows = type_field_rows(type);
	unsigned kind = 0, count = 0;

	for (uint32_t row = rows.first; row < rows.end; row++) {
		if (image_cell(image, FIELD_DEF_FLAGS, row) & FIELD_ATTRIBUTE_STATIC)
			continue;
		struct blob blob = image_blob(image, FIELD_DEF_SIGNATURE, row);
		blob_u8(&blob);
		skip_modifiers(&blob);
		kind = blob_u8(&blob);
		count++;
	}
	if (count != 1 || ((kind < TYPE_BOOLEAN || kind > TYPE_R8) && kind != TYPE_I && kind != TYPE_U))
		return bad_metadata(type->assembly, "enum", type->token, error);
	type->underlying = type_primitive(kind);
	return true;
}

static bool declares_variance(const struct type *type)
{
	const struct image *image = &type->assembly->image;
	struct row_range rows = image_find_all(image, GENERIC_PARAM_OWNER, type->token);

	for (uint32_t row = rows.first; row < rows.end; row++)
		if (image_cell(image, GENERIC_PARAM_FLAGS, row) & (GENERIC_COVARIANT | GENERIC_CONTRAVARIANT))
			return true;
	return false;
}

static bool set_parent(struct type *type, struct type *parent, struct error *error)
{
	if (!parent || !type_load(parent, error))
		return false;
	if (parent->depth >= MAX_NESTING)
		return error_set(error, ERROR_TYPE_LOAD, "%s has more than %d ancestors", type->name,
		                 MAX_NESTING);
	type->parent = parent;
	type->depth = parent->depth + 1;
	return true;
}

static bool load_definition(struct type *type, struct error *error)
{
	uint32_t token = image_token(&type->assembly->image, TYPE_DEF_EXTENDS, token_row(type->token));
	struct scope scope;

	type->has_variance = (type->is_interface || type->is_delegate) && type->definition->arity &&
	                     declares_variance(type);
	if (type->is_interface || type->kind == TYPE_OBJECT)
		return true;
	if (!token_row(token))
		return set_parent(type, type_primitive(TYPE_OBJECT), error);
	struct type *parent = scope_of_type(&scope, type, error) ? resolve_type(&scope, token, error) : NULL;
	if (!parent)
		return false;
	bool is_value_parent =
	        parent == loader_types[LOADER_VALUE_TYPE] || parent == loader_types[LOADER_ENUM];
	if (!type_has_definition(parent) || parent->is_interface || parent->is_value_type ||
	    parent->kind == TYPE_STRING || parent->is_open > type->is_open ||
	    (type->is_value_type && !is_value_parent))
		return error_set(error, ERROR_TYPE_LOAD, "%s cannot derive from %s", type->name,
		                 parent->name);
	return set_parent(type, parent, error) && (!type->is_enum || load_underlying(type, error));
}

static bool load_parameter(struct type *type, struct error *error)
{
	const struct type_list *constraints = type_constraints(type, error);
	struct type *parent = type_parameter_flags(type) & GENERIC_VALUE_CONSTRAINT
	                              ? loader_types[LOADER_VALUE_TYPE]
	                              : type_primitive(TYPE_OBJECT);

	if (!constraints)
		return false;
	for (unsigned index = 0; index < constraints->count; index++)
		if (!constraints->types[index]->is_interface)
			parent = constraints->types[index];
	return set_parent(type, parent, error);
}

static bool load(struct type *type, struct error *error)
{
	if (type_has_definition(type))
		return load_definition(type, error);
	if (type_is_parameter(type))
		return load_parameter(type, error);
	return !type_is_array(type) || set_parent(type, loader_types[LOADER_ARRAY], error);
}

bool type_advance(struct type *type, enum type_stage stage,
                  bool (*step)(struct type *type, struct error *error), struct error *error)
{
	bool is_done = true;

	types_lock();
	if (type->stage < stage) {
		if (type->is_busy || nesting >= 2 * MAX_NESTING) {
			is_done = error_set(error, ERROR_TYPE_LOAD,
			                    "%s contains or derives from itself, or nests too deeply",
			                    type->name);
		} else {
			type->is_busy = true;
			nesting++;
			is_done = step(type, error);
			nesting--;
			type->is_busy = false;
		}
		if (is_done)
			STORE_RELEASE(type->stage, stage);
	}
	types_unlock();
	return is_done;
}

bool type_load(struct type *type, struct error *error)
{
	return LOAD_ACQUIRE(type->stage) >= STAGE_LOADED || type_advance(type, STAGE_LOADED, load, error);
}

static bool add_interfaces_of(struct type_set *set, struct type *type, struct error *error)
{
	const struct type_list *list = type_interfaces(type, error);

	for (unsigned index = 0; list && index < list->count; index++)
		if (!set_add(set, list->types[index], error))
			return false;
	return list != NULL;
}

static bool add_with_bases(struct type_set *set, struct type *type, struct error *error)
{
	return type && (!type->is_interface || set_add(set, type, error)) &&
	       add_interfaces_of(set, type, error);
}

static bool add_declared_interfaces(struct type_set *set, struct type *type, struct error *error)
{
	const struct image *image = &type->assembly->image;
	struct row_range rows = image_find_all(image, INTERFACE_IMPL_CLASS, type->token);
	struct scope scope;

	if (!scope_of_type(&scope, type, error))
		return false;
	for (uint32_t row = rows.first; row < rows.end; row++) {
		struct type *interface =
		        resolve_type(&scope, image_token(image, INTERFACE_IMPL_INTERFACE, row), error);
		if (interface && !interface->is_interface)
			return error_set(error, ERROR_TYPE_LOAD,
			                 "%s implements %s, which is not an interface", type->name,
			                 interface->name);
		if (!add_with_bases(set, interface, error))
			return false;
	}
	return true;
}

static bool add_own_interfaces(struct type_set *set, struct type *type, struct error *error)
{
	if (type_has_definition(type))
		return add_declared_interfaces(set, type, error);
	if (type_is_parameter(type)) {
		const struct type_list *constraints = type_constraints(type, error);
		for (unsigned index = 0; constraints && index < constraints->count; index++)
			if (!add_with_bases(set, constraints->types[index], error))
				return false;
		return constraints != NULL;
	}
	if (type->kind == TYPE_SZARRAY && type->element->kind != TYPE_POINTER)
		for (unsigned index = LOADER_LIST; index < LOADER_TYPE_COUNT; index++)
			if (!set_add(set, type_instantiate(loader_types[index], &type->element, 1, error),
			             error))
				return false;
	return true;
}

const struct type_list *type_interfaces(struct type *type, struct error *error)
{
	const struct type_list *list = LOAD_ACQUIRE(type->interfaces);
	struct type_set set = {0};

	if (list || !type_load(type, error))
		return list;
	types_lock();
	bool is_complete = nesting++ < 2 * MAX_NESTING ||
	                   error_set(error, ERROR_TYPE_LOAD, "the interface %s extends itself", type->name);
	is_complete = is_complete && add_own_interfaces(&set, type, error) &&
	              (!type->parent || add_interfaces_of(&set, type->parent, error));
	nesting--;
	list = set_finish(&set, is_complete, error);
	if (list)
		STORE_RELEASE(type->interfaces, list);
	types_unlock();
	return list;
}

bool type_lists_interface(struct type *type, const struct type *interface)
{
	struct type_set set = {0};
	struct error ignored;
	bool is_listed = false;

	add_own_interfaces(&set, type, &ignored);
	for (unsigned index = 0; index < set.count; index++)
		is_listed |= set.types[index] == interface;
	free(set.types);
	return is_listed;
}
