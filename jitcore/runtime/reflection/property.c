/* Properties and events: names that are associated with accessor methods. */
#include "jitcore/runtime/reflection/internal.h"

struct association *association_of(struct type *owner, uint32_t token)
{
	struct association wanted = {owner, token};

	return MUST(intern_bytes(&wanted, sizeof(wanted), &error_));
}

/* The two maps need not be sorted. */
struct name_search search_associations(const struct type *type, enum table table, const char *name)
{
	bool is_event = table == TABLE_EVENT;
	struct cell_search map = search_cells(
	        type->assembly, is_event ? EVENT_MAP_PARENT : PROPERTY_MAP_PARENT, token_row(type->token));
	struct row_range rows = image_list(map.image, is_event ? EVENT_MAP_EVENTS : PROPERTY_MAP_PROPERTIES,
	                                   type_has_definition(type) ? next_with_cell(&map) : 0);

	return search_names(type->assembly, is_event ? EVENT_DEF_NAME : PROPERTY_DEF_NAME, rows, name);
}

static bool is_property(uint32_t token)
{
	return token_table(token) == TABLE_PROPERTY;
}

const char *association_name(const struct type *owner, uint32_t token)
{
	return image_string(&owner->assembly->image, is_property(token) ? PROPERTY_DEF_NAME : EVENT_DEF_NAME,
	                    token_row(token));
}

/* Accessor number `skip` among those of the given kinds. */
static struct method *find_accessor(const struct association *association, unsigned kinds, unsigned skip)
{
	const struct image *image = &association->owner->assembly->image;
	struct row_range rows = image_find_all(image, SEMANTICS_ASSOCIATION, association->token);

	for (uint32_t row = rows.first; row < rows.end; row++) {
		if (!(image_cell(image, SEMANTICS_KIND, row) & kinds) || skip--)
			continue;
		unsigned index =
		        image_cell(image, SEMANTICS_METHOD, row) - type_method_rows(association->owner).first;
		return MUST(type_method_at(association->owner, index, &error_));
	}
	return NULL;
}

struct method *association_accessor(const struct association *association, unsigned kinds)
{
	return find_accessor(association, kinds, 0);
}

struct object *association_object(struct association *association, struct type *reflected)
{
	reflected = reflected ? reflected : association->owner;
	struct object *object = kept_object(association, reflected);

	if (object || !ancestor_like(reflected, association->owner))
		return object;
	if (is_property(association->token)) {
		object = object_new(REFLECTION_TYPE("RuntimePropertyInfo"));
		FIELD(object, struct type *, "klass") = reflected;
		FIELD(object, struct association *, "prop") = association;
	} else {
		object = object_new(REFLECTION_TYPE("RuntimeEventInfo"));
		FIELD(object, struct type *, "klass") = reflected;
		FIELD(object, struct association *, "handle") = association;
	}
	return keep_object(association, reflected, object);
}

struct association *association_of_object(struct object *member)
{
	return object_type(member) == REFLECTION_TYPE("RuntimePropertyInfo")
	               ? FIELD(member, struct association *, "prop")
	               : FIELD(member, struct association *, "handle");
}

/* An ancestor's private accessor cannot be seen. */
static struct object *accessor_object(const struct association *association, unsigned kind,
                                      struct type *reflected)
{
	struct method *method = association_accessor(association, kind);

	if (method && reflected != association->owner &&
	    (method->attributes & MEMBER_ACCESS) == MEMBER_PRIVATE)
		return NULL;
	return method_object(method, reflected);
}

static void get_property_info(struct object *self, void *info, unsigned wanted)
{
	enum { WANTS_GETTER = 0x2, WANTS_SETTER = 0x4, WANTS_NAME = 0x20 };
	struct type *layout = REFLECTION_TYPE("MonoPropertyInfo"),
	            *reflected = FIELD(self, struct type *, "klass");
	const struct association *property = association_of_object(self);

	STRUCT_FIELD(info, layout, struct object *, "parent") = type_object(reflected);
	STRUCT_FIELD(info, layout, struct object *, "declaring_type") = type_object(property->owner);
	STRUCT_FIELD(info, layout, uint32_t, "attrs") =
	        image_cell(&property->owner->assembly->image, PROPERTY_DEF_FLAGS, token_row(property->token));
	if (wanted & WANTS_NAME)
		STRUCT_FIELD(info, layout, struct string *, "name") =
		        string_from_utf8(association_name(property->owner, property->token));
	if (wanted & WANTS_GETTER)
		STRUCT_FIELD(info, layout, struct object *, "get_method") =
		        accessor_object(property, GETTER, reflected);
	if (wanted & WANTS_SETTER)
		STRUCT_FIELD(info, layout, struct object *, "set_method") =
		        accessor_object(property, SETTER, reflected);
}

static void get_event_info(struct object *self, void *info)
{
	struct type *layout = REFLECTION_TYPE("MonoEventInfo"),
	            *reflected = FIELD(self, struct type *, "klass");
	const struct association *event = association_of_object(self);
	struct pointer_list others = {0};

	STRUCT_FIELD(info, layout, struct object *, "reflected_type") = type_object(reflected);
	STRUCT_FIELD(info, layout, struct object *, "declaring_type") = type_object(event->owner);
	STRUCT_FIELD(info, layout, struct string *, "name") =
	        string_from_utf8(association_name(event->owner, event->token));
	STRUCT_FIELD(info, layout, uint32_t, "attrs") =
	        image_cell(&event->owner->assembly->image, EVENT_DEF_FLAGS, token_row(event->token));
	STRUCT_FIELD(info, layout, struct object *, "add_method") = accessor_object(event, ADDER, reflected);
	STRUCT_FIELD(info, layout, struct object *, "remove_method") =
	        accessor_object(event, REMOVER, reflected);
	STRUCT_FIELD(info, layout, struct object *, "raise_method") =
	        accessor_object(event, RAISER, reflected);
	for (struct method *other; (other = find_accessor(event, OTHER_ACCESSOR, (unsigned)others.count));)
		list_add(&others, method_object(other, reflected));
	STRUCT_FIELD(info, layout, struct array *, "other_methods") =
	        list_to_vector(&others, REFLECTION_TYPE("MethodInfo"));
}

static uint32_t get_token(struct object *self)
{
	return association_of_object(self)->token;
}

static struct object *get_constant(struct object *self)
{
	const struct association *property = association_of_object(self);

	return constant_object(property->owner->assembly, property->token, NULL);
}

static struct array *get_modifiers(struct object *self, bool optional)
{
	const struct association *property = association_of_object(self);
	struct scope scope;

	MUST(scope_of_type(&scope, property->owner, &error_));
	struct blob blob =
	        image_blob(&scope.assembly->image, PROPERTY_DEF_SIGNATURE, token_row(property->token));
	read_signature_head(&blob);
	return modifier_objects(&scope, blob, 0, optional);
}

const struct icall reflection_property_icalls[] = {
        ICALL_TYPE("System.Reflection.RuntimePropertyInfo"),
        ICALL("GetTypeModifiers", get_modifiers),
        ICALL("get_default_value", get_constant),
        ICALL("get_metadata_token", get_token),
        ICALL("get_property_info", get_property_info),
        ICALL("internal_from_handle_type", association_object),
        ICALL_TYPE("System.Reflection.EventInfo"),
        ICALL("internal_from_handle_type", association_object),
        ICALL_TYPE("System.Reflection.RuntimeEventInfo"),
        ICALL("get_event_info", get_event_info),
        ICALL("get_metadata_token", get_token),
        ICALL_END,
};
