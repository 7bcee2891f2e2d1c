/* A type's parent and interfaces, and a generic parameter's constraints. */
#include "jitcore/types/loader.h"

#include <stdlib.h>

enum {
	MAX_INTERFACES = 4096,
	MAX_DEPENDENCE = 2 * MAX_NESTING, /* structs in structs, or interfaces that extend interfaces */
	MAX_NEEDED_INSTANCES = 65536,     /* ends generic structs that multiply at each level */
};

/* Under the lock: the types that wait for others, and the generic instances that the outermost has needed. */
static unsigned nesting, needed_instances;

struct growing_list {
	struct type **types;
	unsigned count;
};

/* False for a NULL type too. */
static bool append(struct growing_list *list, struct type *type, struct error *error)
{
	enum { FIRST_CAPACITY = 16 };

	if (!type)
		return false;
	if (list->count == MAX_INTERFACES)
		return error_set(error, ERROR_TYPE_LOAD, "a type has more than %d interfaces or constraints",
		                 MAX_INTERFACES);
	if (!list->count || (list->count >= FIRST_CAPACITY && !(list->count & (list->count - 1)))) {
		struct type **larger = reallocarray(
		        list->types, list->count ? 2 * list->count : FIRST_CAPACITY, sizeof(*larger));
		if (!larger)
			return error_set(error, ERROR_OUT_OF_MEMORY, "out of memory while loading types");
		list->types = larger;
	}
	list->types[list->count++] = type;
	return true;
}

static const struct type_list *finish(struct growing_list *list, bool is_complete, struct error *error)
{
	const struct type_list *interned =
	        is_complete ? type_list_intern(list->types, list->count, error) : NULL;

	free(list->types);
	return interned;
}

static bool append_rows(struct growing_list *list, struct scope *scope, enum column column,
                        struct row_range rows, struct error *error)
{
	for (uint32_t row = rows.first; row < rows.end; row++)
		if (!append(list,
		            resolve_type(scope, image_token(&scope->assembly->image, column, row), error),
		            error))
			return false;
	return true;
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
	struct growing_list list = {0};
	struct scope scope;
	bool is_complete =
	        rows.first == rows.end || (scope_of_parameter(&scope, parameter, error) &&
	                                   append_rows(&list, &scope, GENERIC_CONSTRAINT_TYPE, rows, error));

	return finish(&list, is_complete, error);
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

static bool check_nesting(const struct type *type, struct error *error)
{
	unsigned depth = 0;

	for (const struct type *outer = type_enclosing(type); outer; outer = type_enclosing(outer))
		if (++depth > MAX_NESTING)
			return error_set(error, ERROR_TYPE_LOAD,
			                 "%s is nested in itself, or in more than %d types", type->name,
			                 MAX_NESTING);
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
		return check_nesting(type, error) && load_definition(type, error);
	if (type_is_parameter(type))
		return load_parameter(type, error);
	return !type_is_array(type) || set_parent(type, loader_types[LOADER_ARRAY], error);
}

/* Under the lock. If it succeeds, `nesting` is the caller's to lower again. */
static bool begin_work(const struct type *type, struct error *error)
{
	needed_instances = nesting ? needed_instances + !!type->arguments : 0;
	if (nesting >= MAX_DEPENDENCE)
		return error_set(error, ERROR_TYPE_LOAD,
		                 "%s extends or contains itself, or other types more than %d deep",
		                 type->name, MAX_DEPENDENCE);
	if (needed_instances > MAX_NEEDED_INSTANCES)
		return error_set(error, ERROR_TYPE_LOAD,
		                 "a type that contains %s needs more than %d new generic instances",
		                 type->name, MAX_NEEDED_INSTANCES);
	nesting++;
	return true;
}

static bool take_step(struct type *type, bool (*step)(struct type *type, struct error *error),
                      struct error *error)
{
	if (type->is_busy)
		return error_set(error, ERROR_TYPE_LOAD, "%s contains or derives from itself", type->name);
	if (!begin_work(type, error))
		return false;
	type->is_busy = true;
	bool is_done = step(type, error);
	type->is_busy = false;
	nesting--;
	return is_done;
}

bool type_advance(struct type *type, enum type_stage stage,
                  bool (*step)(struct type *type, struct error *error), struct error *error)
{
	types_lock();
	if (type->stage < stage && take_step(type, step, error))
		STORE_RELEASE(type->stage, stage);
	bool is_done = type->stage >= stage;
	types_unlock();
	return is_done;
}

bool type_load(struct type *type, struct error *error)
{
	return LOAD_ACQUIRE(type->stage) >= STAGE_LOADED || type_advance(type, STAGE_LOADED, load, error);
}

static bool append_declared(struct growing_list *list, struct type *type, struct error *error)
{
	struct row_range rows = image_find_all(&type->assembly->image, INTERFACE_IMPL_CLASS, type->token);
	struct scope scope;

	if (!scope_of_type(&scope, type, error) ||
	    !append_rows(list, &scope, INTERFACE_IMPL_INTERFACE, rows, error))
		return false;
	for (unsigned index = 0; index < list->count; index++)
		if (!list->types[index]->is_interface)
			return error_set(error, ERROR_TYPE_LOAD,
			                 "%s implements %s, which is not an interface", type->name,
			                 list->types[index]->name);
	return true;
}

static bool append_vector_interfaces(struct growing_list *list, struct type *element, struct error *error)
{
	for (unsigned index = LOADER_LIST; index < LOADER_TYPE_COUNT; index++)
		if (!append(list, type_instantiate(loader_types[index], &element, 1, error), error))
			return false;
	return true;
}

/* The types that bring it interfaces, but for its parent. */
static const struct type_list *direct_sources(struct type *type, struct error *error)
{
	struct growing_list list = {0};
	bool is_complete = true;

	if (type_is_parameter(type))
		return type_constraints(type, error);
	if (type_has_definition(type))
		is_complete = append_declared(&list, type, error);
	else if (type->kind == TYPE_SZARRAY && type->element->kind != TYPE_POINTER)
		is_complete = append_vector_interfaces(&list, type->element, error);
	return finish(&list, is_complete, error);
}

static bool append_new(struct growing_list *list, struct type *const *types, unsigned count,
                       struct error *error)
{
	for (unsigned index = 0; index < count; index++) {
		if (!types[index]->is_in_list && !append(list, types[index], error))
			return false;
		types[index]->is_in_list = true;
	}
	return true;
}

/* All the lists to be merged are known, so nothing else uses `is_in_list` meanwhile. */
static const struct type_list *merge_interfaces(struct type *type, const struct type_list *sources,
                                                struct error *error)
{
	struct growing_list list = {0};
	bool is_complete = true;

	for (unsigned index = 0; is_complete && index < sources->count; index++) {
		struct type *source = sources->types[index];
		const struct type_list *bases = source->interfaces;
		is_complete =
		        source->is_in_list || (append_new(&list, &source, source->is_interface, error) &&
		                               append_new(&list, bases->types, bases->count, error));
	}
	type->own_interface_count = (uint16_t)list.count;
	if (is_complete && type->parent) {
		const struct type_list *inherited = type->parent->interfaces;
		is_complete = append_new(&list, inherited->types, inherited->count, error);
	}
	for (unsigned index = 0; index < list.count; index++)
		list.types[index]->is_in_list = false;
	return finish(&list, is_complete, error);
}

static const struct type_list *find_interfaces(struct type *type, struct error *error)
{
	const struct type_list *sources = direct_sources(type, error);

	if (!sources || (type->parent && !type_interfaces(type->parent, error)))
		return NULL;
	for (unsigned index = 0; index < sources->count; index++)
		if (!type_interfaces(sources->types[index], error))
			return NULL;
	return sources->count || !type->parent ? merge_interfaces(type, sources, error)
	                                       : type->parent->interfaces;
}

const struct type_list *type_interfaces(struct type *type, struct error *error)
{
	const struct type_list *list = LOAD_ACQUIRE(type->interfaces);

	if (list || !type_load(type, error))
		return list;
	types_lock();
	if (!type->interfaces && begin_work(type, error)) {
		STORE_RELEASE(type->interfaces, find_interfaces(type, error));
		nesting--;
	}
	list = type->interfaces;
	types_unlock();
	return list;
}

bool type_lists_interface(struct type *type, const struct type *interface)
{
	struct error ignored;
	const struct type_list *list = type_interfaces(type, &ignored);

	for (unsigned index = 0; list && index < type->own_interface_count; index++)
		if (list->types[index] == interface)
			return true;
	return false;
}
