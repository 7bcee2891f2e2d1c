/* Listing a type's members by name and binding flags, the most derived first. */
#include "jitcore/runtime/reflection/internal.h"

#include <strings.h>

enum list_kind { LIST_ALL, LIST_CASE_SENSITIVE, LIST_IGNORING_CASE };

struct query {
	struct type *start, *type; /* where the search began, and the ancestor that it has reached */
	const char *name;
	enum list_kind kind;
	unsigned flags;
	struct pointer_list *found;
	struct pointer_list overridden;
};

static bool name_matches(const struct query *query, const char *name)
{
	if (!query->name || query->kind == LIST_ALL)
		return true;
	return (query->kind == LIST_IGNORING_CASE ? strcasecmp : strcmp)(query->name, name) == 0;
}

/* Fields and methods have their access and their static bit in the same places. */
static bool flags_match(const struct query *query, unsigned attributes)
{
	unsigned access = attributes & MEMBER_ACCESS;
	bool is_inherited = query->type != query->start;

	if (!(query->flags & (access == MEMBER_PUBLIC ? BIND_PUBLIC : BIND_NON_PUBLIC)) ||
	    (is_inherited && access == MEMBER_PRIVATE))
		return false;
	if (!(attributes & METHOD_ATTRIBUTE_STATIC))
		return query->flags & BIND_INSTANCE;
	return query->flags & BIND_STATIC && (!is_inherited || query->flags & BIND_FLATTEN);
}

static struct pointer_list *run(struct object *self, const char *name, unsigned flags, enum list_kind kind,
                                void (*add_members)(struct query *query))
{
	struct type *start = type_of_object(self);
	struct query query = {start, start, name, kind, flags, list_new(), {0}};

	MUST_RESOLVE(type_load(start, &error_));
	for (; query.type; query.type = flags & BIND_DECLARED_ONLY ? NULL : query.type->parent)
		add_members(&query);
	return query.found;
}

static bool is_constructor(const char *name)
{
	return strcmp(name, ".ctor") == 0 || strcmp(name, ".cctor") == 0;
}

/* Without making the method, since a search by name passes over most. */
static const char *method_name_at(struct type *type, unsigned index)
{
	if (type_is_array(type))
		return MUST(type_method_at(type, index, &error_))->name;
	return image_string(&type->assembly->image, METHOD_DEF_NAME, type_method_rows(type).first + index);
}

static void add_methods(struct query *query)
{
	for (unsigned index = 0, count = type_method_count(query->type); index < count; index++) {
		const char *name = method_name_at(query->type, index);
		if (is_constructor(name) || !name_matches(query, name))
			continue;
		struct method *method = MUST(type_method_at(query->type, index, &error_));
		if (method->attributes & METHOD_ATTRIBUTE_VIRTUAL) {
			struct method *base = MUST(method_base_definition(method, &error_));
			if (list_has(&query->overridden, base))
				continue;
			if (base != method)
				list_add(&query->overridden, base);
		}
		if (flags_match(query, method->attributes))
			list_add(query->found, method);
	}
}

static void add_constructors(struct query *query)
{
	for (unsigned index = 0, count = type_method_count(query->type); index < count; index++) {
		if (!is_constructor(method_name_at(query->type, index)))
			continue;
		struct method *method = MUST(type_method_at(query->type, index, &error_));
		if (flags_match(query, method->attributes))
			list_add(query->found, method);
	}
}

static void add_fields(struct query *query)
{
	const struct image *image = &query->type->assembly->image;
	struct row_range rows = type_field_rows(query->type);

	for (uint32_t row = rows.first; row < rows.end; row++)
		if (flags_match(query, image_cell(image, FIELD_DEF_FLAGS, row)) &&
		    name_matches(query, image_string(image, FIELD_DEF_NAME, row)))
			list_add(query->found,
			         MUST_RESOLVE(type_field_at(query->type, row - rows.first, &error_)));
}

static bool accessors_differ(const struct association *derived, const struct association *base, unsigned kind)
{
	struct method *first = association_accessor(derived, kind),
	              *second = association_accessor(base, kind);

	return first && second &&
	       MUST_RESOLVE(method_signature(first, &error_)) !=
	               MUST_RESOLVE(method_signature(second, &error_));
}

static bool is_hidden(const struct query *query, const struct association *member)
{
	const char *name = association_name(member->owner, member->token);

	for (int32_t index = 0; index < query->found->count; index++) {
		const struct association *earlier = query->found->items[index];
		if (earlier->owner == member->owner)
			break;
		if (strcmp(association_name(earlier->owner, earlier->token), name) == 0 &&
		    !accessors_differ(earlier, member, GETTER) && !accessors_differ(earlier, member, SETTER))
			return true;
	}
	return false;
}

/* Those of the accessor that is easiest to reach. */
static unsigned association_attributes(const struct association *member)
{
	unsigned attributes = MEMBER_PRIVATE;

	for (unsigned kind = SETTER; kind <= RAISER; kind *= 2) {
		const struct method *accessor = association_accessor(member, kind);
		if (accessor && (accessor->attributes & MEMBER_ACCESS) >= (attributes & MEMBER_ACCESS))
			attributes = accessor->attributes;
	}
	return attributes;
}

static void add_associations(struct query *query, enum table table)
{
	struct row_range rows = association_rows(query->type, table);

	for (uint32_t row = rows.first; row < rows.end; row++) {
		if (!name_matches(query, association_name(query->type, make_token(table, row))))
			continue;
		struct association *member = association_of(query->type, make_token(table, row));
		if (flags_match(query, association_attributes(member)) && !is_hidden(query, member))
			list_add(query->found, member);
	}
}

static void add_properties(struct query *query)
{
	add_associations(query, TABLE_PROPERTY);
}

static void add_events(struct query *query)
{
	add_associations(query, TABLE_EVENT);
}

static void add_nested_types(struct query *query)
{
	struct nested_cursor cursor = {0};

	for (struct type *nested; (nested = type_next_nested(query->type, &cursor));) {
		bool is_public =
		        (nested->attributes & TYPE_ATTRIBUTE_VISIBILITY) == TYPE_ATTRIBUTE_NESTED_PUBLIC;
		if (query->flags & (is_public ? BIND_PUBLIC : BIND_NON_PUBLIC) &&
		    name_matches(query, nested->name))
			list_add(query->found, nested);
	}
}

static struct pointer_list *get_methods(struct object *self, const char *name, unsigned flags,
                                        enum list_kind kind)
{
	return run(self, name, flags, kind, add_methods);
}

static struct pointer_list *get_constructors(struct object *self, unsigned flags)
{
	return run(self, NULL, flags | BIND_DECLARED_ONLY, LIST_ALL, add_constructors);
}

static struct pointer_list *get_fields(struct object *self, const char *name, unsigned flags,
                                       enum list_kind kind)
{
	return run(self, name, flags, kind, add_fields);
}

static struct pointer_list *get_properties(struct object *self, const char *name, unsigned flags,
                                           enum list_kind kind)
{
	return run(self, name, flags, kind, add_properties);
}

/* The class library applies the caller's flags. */
static struct pointer_list *get_events(struct object *self, const char *name, enum list_kind kind)
{
	return run(self, name, BIND_INSTANCE | BIND_STATIC | BIND_PUBLIC | BIND_NON_PUBLIC | BIND_FLATTEN,
	           kind, add_events);
}

static struct pointer_list *get_nested_types(struct object *self, const char *name, unsigned flags,
                                             enum list_kind kind)
{
	return run(self, name, flags | BIND_DECLARED_ONLY, kind, add_nested_types);
}

const struct icall reflection_members_icalls[] = {
        ICALL_TYPE("System.RuntimeType"),
        ICALL("GetConstructors_native", get_constructors),
        ICALL("GetEvents_native", get_events),
        ICALL("GetFields_native", get_fields),
        ICALL("GetMethodsByName_native", get_methods),
        ICALL("GetNestedTypes_native", get_nested_types),
        ICALL("GetPropertiesByName_native", get_properties),
        ICALL_TYPE("Mono.RuntimeGPtrArrayHandle"),
        ICALL("GPtrArrayFree", do_nothing), /* the collector frees it */
        ICALL_END,
};
