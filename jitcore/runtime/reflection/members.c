/* Listing a type's members by name and binding flags, the most derived first. */
#include "jitcore/runtime/reflection/members.h"

#include "jitcore/runtime/handles.h"
#include "jitcore/runtime/reflection/internal.h"

#include <unistr.h>

struct query {
	struct type *start, *type; /* where the search began, and the ancestor that it has reached */
	const char *name;          /* NULL for all */
	bool ignores_case;
	unsigned flags;
	struct pointer_list found;
	struct pointer_map slots_seen; /* by an odd number, or for want of a slot by the base definition */
};

static struct name_search search(const struct query *query, enum column column, struct row_range rows)
{
	struct name_search names = search_names(query->type->assembly, column, rows, query->name);

	names.ignores_case = query->ignores_case;
	return names;
}

/* Fields and methods have their access and their static bit in the same places. */
static bool flags_match(const struct query *query, const struct type *owner, unsigned attributes)
{
	unsigned access = attributes & MEMBER_ACCESS;
	bool is_inherited = owner != query->start;

	if (!(query->flags & (access == MEMBER_PUBLIC ? BIND_PUBLIC : BIND_NON_PUBLIC)) ||
	    (is_inherited && access == MEMBER_PRIVATE))
		return false;
	if (!(attributes & METHOD_ATTRIBUTE_STATIC))
		return query->flags & BIND_INSTANCE;
	return query->flags & BIND_STATIC && (!is_inherited || query->flags & BIND_FLATTEN);
}

/* Whether a method met earlier overrides this one. */
static bool is_overridden(struct query *query, struct method *method)
{
	if (!(method->attributes & METHOD_ATTRIBUTE_VIRTUAL))
		return false;
	int slot = SURELY(method_slot(method));
	const void *key =
	        slot >= 0 ? (void *)((uintptr_t)slot * 8 + 1) : MUST(method_base_definition(method, &error_));
	if (map_get(&query->slots_seen, key))
		return true;
	map_add(&query->slots_seen, key, true);
	return false;
}

static void add_method(struct query *query, struct method *method)
{
	if (!is_overridden(query, method) && flags_match(query, query->type, method->attributes))
		list_add(&query->found, method_object(method, query->start));
}

static void add_methods_or_constructors(struct query *query, bool wants_constructors)
{
	struct type *type = query->type;
	struct name_search names = search(query, METHOD_DEF_NAME, type_method_rows(type));

	for (unsigned index = 0; type_is_array(type) && index < array_method_count(type); index++) {
		struct method *method = MUST(array_method_at(type, index, &error_));
		if (is_constructor_name(method->name) == wants_constructors &&
		    (!query->name || names_match(method->name, query->name, query->ignores_case)))
			add_method(query, method);
	}
	for (uint32_t row; (row = next_with_name(&names));)
		if (is_constructor_name(image_string(names.image, METHOD_DEF_NAME, row)) ==
		    wants_constructors)
			add_method(query, MUST(method_from_row(type, row, &error_)));
}

static void add_methods(struct query *query)
{
	add_methods_or_constructors(query, false);
}

static void add_constructors(struct query *query)
{
	add_methods_or_constructors(query, true);
}

static void add_fields(struct query *query)
{
	struct type *type = query->type;
	struct row_range rows = type_field_rows(type);
	struct name_search names = search(query, FIELD_DEF_NAME, rows);

	for (uint32_t row; (row = next_with_name(&names));)
		if (flags_match(query, type, image_cell(names.image, FIELD_DEF_FLAGS, row)))
			list_add(&query->found,
			         field_object(MUST_RESOLVE(type_field_at(type, row - rows.first, &error_)),
			                      query->start));
}

static bool accessors_differ(const struct association *derived, const struct association *base, unsigned kind)
{
	struct method *first = association_accessor(derived, kind),
	              *second = association_accessor(base, kind);

	return first && second &&
	       MUST_RESOLVE(method_signature(first, &error_)) !=
	               MUST_RESOLVE(method_signature(second, &error_));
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

static bool is_visible(const struct query *query, const struct association *member)
{
	return flags_match(query, member->owner, association_attributes(member));
}

static bool is_hidden(const struct query *query, const struct association *member)
{
	enum table table = token_table((uint32_t)member->token);
	const char *name = association_name(member->owner, member->token);

	for (struct type *type = query->start; type != member->owner; type = type->parent) {
		struct name_search names = search_associations(type, table, name);
		for (uint32_t row; (row = next_with_name(&names));) {
			const struct association *derived = association_of(type, make_token(table, row));
			if (is_visible(query, derived) && !accessors_differ(derived, member, GETTER) &&
			    !accessors_differ(derived, member, SETTER))
				return true;
		}
	}
	return false;
}

static void add_associations(struct query *query, enum table table)
{
	struct name_search names = search_associations(query->type, table, query->name);

	names.ignores_case = query->ignores_case;
	for (uint32_t row; (row = next_with_name(&names));) {
		struct association *member = association_of(query->type, make_token(table, row));
		if (is_visible(query, member) && !is_hidden(query, member))
			list_add(&query->found, association_object(member, query->start));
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

/* What is asked, as it is remembered. */
struct request {
	struct type *type;
	void (*add_members)(struct query *query);
	unsigned flags;
	const struct string *name;
};

/* Handles keep the name and the members for good. */
struct answer {
	struct request request;
	struct array *members;
};

static struct intern_set answers;

static bool answer_matches(const void *entry, const void *key)
{
	const struct request *old = &((const struct answer *)entry)->request, *asked = key;

	if (old->type != asked->type || old->add_members != asked->add_members || old->flags != asked->flags)
		return false;
	return old->name == asked->name ||
	       (old->name && asked->name &&
	        u16_cmp2(old->name->chars, old->name->length, asked->name->chars, asked->name->length) == 0);
}

static uint32_t hash_request(const struct request *request)
{
	uint32_t hash = request->flags;

	for (int32_t index = 0; request->name && index < request->name->length; index++)
		hash = hash * 31 + request->name->chars[index];
	return hash_pointer(hash + (uint32_t)(uintptr_t)request->add_members, request->type);
}

static struct array *answer_anew(const struct request *request, struct type *class)
{
	struct query query = {.start = request->type,
	                      .name = string_to_utf8(request->name),
	                      .ignores_case = request->flags & BIND_IGNORE_CASE,
	                      .flags = request->flags};

	MUST_RESOLVE(type_load(query.start, &error_));
	/* C would end the name at a zero. */
	if (request->name && u16_chr(request->name->chars, (size_t)request->name->length, 0))
		return vector_new(class, 0);
	for (query.type = query.start; query.type;
	     query.type = query.flags & BIND_DECLARED_ONLY ? NULL : query.type->parent)
		request->add_members(&query);
	return list_to_vector(&query.found, class);
}

/* Threads that race add equal answers. Without memory, nothing is remembered. */
static void remember(const struct request *request, uint32_t hash, struct array *members)
{
	struct error ignored;
	struct answer *answer = types_alloc(sizeof(*answer), &ignored);

	if (!answer)
		return;
	*answer = (struct answer){*request, members};
	handle_new(&members->header, HANDLE_STRONG);
	if (request->name)
		handle_new((struct object *)request->name, HANDLE_STRONG);
	types_lock();
	intern_add(&answers, hash, answer, &ignored);
	types_unlock();
}

/*
 * The class library only reads the vector, so all who ask share one. A name that finds nothing is not
 * remembered, since a program may try any number of those.
 */
static struct array *list_members(struct object *self, const struct string *name, unsigned flags,
                                  enum list_kind kind, void (*add_members)(struct query *query),
                                  struct type *class)
{
	struct request request = {type_of_object(self), add_members,
	                          (flags & BIND_WHICH_MEMBERS) |
	                                  (kind == LIST_IGNORING_CASE ? BIND_IGNORE_CASE : 0),
	                          kind == LIST_ALL ? NULL : name};
	uint32_t hash = hash_request(&request);

	types_lock();
	const struct answer *known = intern_find(&answers, hash, answer_matches, &request);
	types_unlock();
	if (known)
		return known->members;
	struct array *members = answer_anew(&request, class);
	if (!request.name || members->length)
		remember(&request, hash, members);
	return members;
}

struct array *members_methods(struct object *self, struct string *name, unsigned flags, enum list_kind kind)
{
	return list_members(self, name, flags, kind, add_methods, REFLECTION_TYPE("RuntimeMethodInfo"));
}

struct array *members_constructors(struct object *self, unsigned flags)
{
	return list_members(self, NULL, flags | BIND_DECLARED_ONLY, LIST_ALL, add_constructors,
	                    REFLECTION_TYPE("RuntimeConstructorInfo"));
}

struct array *members_fields(struct object *self, struct string *name, unsigned flags, enum list_kind kind)
{
	return list_members(self, name, flags, kind, add_fields, REFLECTION_TYPE("RuntimeFieldInfo"));
}

struct array *members_properties(struct object *self, struct string *name, unsigned flags,
                                 enum list_kind kind)
{
	return list_members(self, name, flags, kind, add_properties, REFLECTION_TYPE("RuntimePropertyInfo"));
}

/* The class library applies the caller's flags. */
struct array *members_events(struct object *self, struct string *name, unsigned flags, enum list_kind kind)
{
	(void)flags;
	return list_members(self, name, BIND_WHICH_MEMBERS & ~BIND_DECLARED_ONLY, kind, add_events,
	                    REFLECTION_TYPE("RuntimeEventInfo"));
}

/* Not remembered: a TypeBuilder's nested types may be created after it. */
static struct pointer_list *get_nested_types(struct object *self, const char *name, unsigned flags,
                                             enum list_kind kind)
{
	struct nested_search nested_types =
	        search_nested(&(struct type_wanted){.enclosing = type_of_object(self),
	                                            .name = kind == LIST_ALL ? NULL : name,
	                                            .ignores_case = kind == LIST_IGNORING_CASE});
	struct pointer_list *found = list_new();

	for (struct type *nested; (nested = SURELY(next_nested(&nested_types)));) {
		bool is_public =
		        (nested->attributes & TYPE_ATTRIBUTE_VISIBILITY) == TYPE_ATTRIBUTE_NESTED_PUBLIC;
		if (flags & (is_public ? BIND_PUBLIC : BIND_NON_PUBLIC))
			list_add(found, nested);
	}
	return found;
}

const struct icall reflection_members_icalls[] = {
        ICALL_TYPE("System.RuntimeType"),
        ICALL("GetNestedTypes_native", get_nested_types),
        ICALL_TYPE("Mono.RuntimeGPtrArrayHandle"),
        ICALL("GPtrArrayFree", do_nothing), /* the collector frees it */
        ICALL_END,
};
