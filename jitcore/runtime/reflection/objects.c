/* The objects that stand for types and members, and small tools for handing lists to managed code. */
#include "jitcore/runtime/handles.h"
#include "jitcore/runtime/reflection/internal.h"
#include "jitcore/runtime/stack.h"

#define AS_ENTRY(name) reflection_##name##_icalls,
const struct icall *const reflection_icall_tables[] = {REFLECTION_TABLES(AS_ENTRY) NULL};
#undef AS_ENTRY

/* A handle that is never freed keeps the object, and objects do not move. */
struct kept {
	const void *key, *second;
	struct object *object;
};

static struct intern_set kept_set;

void do_nothing(void)
{
}

intptr_t answer_zero(void)
{
	return 0;
}

static bool kept_matches(const void *entry, const void *key)
{
	const struct kept *first = entry, *second = key;

	return first->key == second->key && first->second == second->second;
}

/* Returns the object kept under the keys. If there is none and `wanted` has one, keeps that. */
static struct object *find_or_keep(struct kept wanted, struct error *error)
{
	uint32_t hash = hash_pointer(hash_pointer(0, wanted.key), wanted.second);

	types_lock();
	struct kept *kept = intern_find(&kept_set, hash, kept_matches, &wanted);
	if (!kept && wanted.object) {
		kept = types_alloc(sizeof(*kept), error);
		kept = kept ? intern_add(&kept_set, hash, memcpy(kept, &wanted, sizeof(wanted)), error)
		            : NULL;
	}
	types_unlock();
	return kept ? kept->object : NULL;
}

struct object *kept_object(const void *key, const void *second)
{
	return find_or_keep((struct kept){key, second, NULL}, NULL);
}

struct object *keep_object(const void *key, const void *second, struct object *object)
{
	if (!object)
		return kept_object(key, second);
	uint32_t handle = handle_new(object, HANDLE_STRONG);
	struct object *winner = MUST(find_or_keep((struct kept){key, second, object}, &error_));
	if (winner != object)
		handle_free(handle);
	return winner;
}

struct pointer_list *list_new(void)
{
	return scratch_new(sizeof(struct pointer_list));
}

void list_add(struct pointer_list *list, const void *item)
{
	enum { FIRST_CAPACITY = 4 };
	size_t count = (size_t)list->count;

	if (!count)
		list->items = scratch_new(FIRST_CAPACITY * sizeof(void *));
	else if (count >= FIRST_CAPACITY && !(count & (count - 1)))
		list->items =
		        memcpy(scratch_new(2 * count * sizeof(void *)), list->items, count * sizeof(void *));
	list->items[list->count++] = (void *)item;
}

struct map_entry {
	const void *key;
	uint32_t value;
};

/* The key's, or the empty one where it belongs. */
static struct map_entry *map_find(const struct pointer_map *map, const void *key)
{
	for (uint32_t index = hash_pointer(0, key);; index++) {
		struct map_entry *entry = &map->entries[index & map->mask];
		if (!entry->key || entry->key == key)
			return entry;
	}
}

uint32_t map_get(const struct pointer_map *map, const void *key)
{
	return map->entries ? map_find(map, key)->value : 0;
}

void map_add(struct pointer_map *map, const void *key, uint32_t value)
{
	if (map->used >= map->mask / 2) {
		struct pointer_map old = *map;
		map->mask = old.mask ? old.mask * 2 + 1 : 15;
		map->entries = scratch_new((map->mask + (size_t)1) * sizeof(*map->entries));
		for (uint32_t index = 0; old.entries && index <= old.mask; index++)
			if (old.entries[index].key)
				*map_find(map, old.entries[index].key) = old.entries[index];
	}
	*map_find(map, key) = (struct map_entry){key, value};
	map->used++;
}

struct array *list_to_vector(const struct pointer_list *objects, struct type *element)
{
	struct array *vector = vector_new(element, objects->count);

	for (int32_t index = 0; index < objects->count; index++)
		ARRAY_AT(vector, void *, index) = objects->items[index];
	return vector;
}

bool is_constructor_name(const char *name)
{
	return *name == '.' && (strcmp(name, ".ctor") == 0 || strcmp(name, ".cctor") == 0);
}

bool object_is(const struct object *object, struct type *type)
{
	return object && type_casts_to(object_type(object), type);
}

struct type *ancestor_like(struct type *type, const struct type *owner)
{
	MUST_RESOLVE(type_load(type, &error_));
	while (type && type->definition != owner->definition)
		type = type->parent;
	return type;
}

static bool note_foreign_frame(const struct stack_frame *frame, void *found)
{
	*(struct assembly **)found = frame->method->owner->assembly;
	return frame->method->owner->assembly == assembly_corlib();
}

struct assembly *calling_assembly(void)
{
	struct assembly *assembly = assembly_corlib();

	stack_walk(note_foreign_frame, &assembly);
	return assembly;
}

struct object *type_object(struct type *type)
{
	return type ? MUST(type_reflection_object(type, &error_)) : NULL;
}

static _Noreturn void throw_not_loaded(struct object *object)
{
	throw_new("System", "NotSupportedException",
	          "A %s cannot be used here: the runtime did not load what it describes.",
	          object_type(object)->name);
}

struct type *type_of_object(struct object *type)
{
	if (!type)
		throw_argument_null("type");
	struct type *loaded = FIELD(type, struct type *, "_impl");
	if (!loaded) {
		struct object *underlying;
		invoke_virtual(CORLIB_METHOD("System", "Type", "get_UnderlyingSystemType"), type, NULL,
		               &underlying);
		loaded = underlying ? FIELD(underlying, struct type *, "_impl") : NULL;
	}
	if (!loaded)
		throw_not_loaded(type);
	return loaded;
}

struct array *type_objects(struct type *const *types, unsigned count)
{
	struct array *vector = vector_new(CORLIB_TYPE("System", "Type"), count);

	for (unsigned index = 0; index < count; index++)
		ARRAY_AT(vector, struct object *, index) = type_object(types[index]);
	return vector;
}

const struct type_list *types_of_objects(struct array *objects)
{
	unsigned count = objects ? (unsigned)objects->length : 0;
	struct type **types = scratch_new_data((count + 1) * sizeof(*types));

	for (unsigned index = 0; index < count; index++)
		types[index] = type_of_object(ARRAY_AT(objects, struct object *, index));
	return MUST(type_list_intern(types, count, &error_));
}

struct object *method_object(struct method *method, struct type *reflected)
{
	if (!method)
		return NULL;
	if (method->dynamic && method->dynamic->maker)
		return dynamic_method_owner(method);
	reflected = reflected ? reflected : method->owner;
	struct object *object = kept_object(method, reflected);
	if (object)
		return object;
	if (is_constructor_name(method->name)) {
		object = object_new(REFLECTION_TYPE("RuntimeConstructorInfo"));
		FIELD(object, struct method *, "mhandle") = method;
		FIELD(object, struct object *, "reftype") = type_object(reflected);
	} else {
		object = object_new(REFLECTION_TYPE("RuntimeMethodInfo"));
		FIELD(object, struct method *, "mhandle") = method;
		FIELD(object, struct object *, "reftype") = type_object(reflected);
		FIELD(object, struct string *, "name") = string_from_utf8(method->name);
	}
	return keep_object(method, reflected, object);
}

/* What a builder's member became when its type was created. */
static void *built_member(struct object *builder)
{
	struct type *class = object_type(builder);
	void *member = class == EMIT_TYPE("MethodBuilder")        ? FIELD(builder, void *, "mhandle")
	               : class == EMIT_TYPE("ConstructorBuilder") ? FIELD(builder, void *, "mhandle")
	               : class == EMIT_TYPE("FieldBuilder")       ? FIELD(builder, void *, "handle")
	                                                          : NULL;

	if (!member)
		throw_not_loaded(builder);
	return member;
}

struct method *method_of_object(struct object *method)
{
	if (object_type(method) == REFLECTION_TYPE("RuntimeConstructorInfo"))
		return FIELD(method, struct method *, "mhandle");
	if (object_type(method) == REFLECTION_TYPE("RuntimeMethodInfo"))
		return FIELD(method, struct method *, "mhandle");
	if (object_type(method) == EMIT_TYPE("DynamicMethod"))
		return dynamic_method_of(method);
	return built_member(method);
}

struct object *field_object(struct field *field, struct type *reflected)
{
	if (!field)
		return NULL;
	reflected = reflected ? reflected : field->owner;
	struct object *object = kept_object(field, reflected);
	if (object)
		return object;
	object = object_new(REFLECTION_TYPE("RuntimeFieldInfo"));
	FIELD(object, struct type *, "klass") = reflected;
	FIELD(object, struct field *, "fhandle") = field;
	FIELD(object, struct string *, "name") = string_from_utf8(field->name);
	FIELD(object, int32_t, "attrs") = field->attributes;
	return keep_object(field, reflected, object);
}

struct field *field_of_object(struct object *field)
{
	if (object_type(field) != REFLECTION_TYPE("RuntimeFieldInfo"))
		return built_member(field);
	return FIELD(field, struct field *, "fhandle");
}

struct object *assembly_object(struct assembly *assembly)
{
	struct object *object = kept_object(assembly && assembly->whole ? assembly->whole : assembly, NULL);

	if (object || !assembly)
		return object;
	object = object_new(REFLECTION_TYPE("RuntimeAssembly"));
	FIELD(object, struct assembly *, "_mono_assembly") = assembly;
	return keep_object(assembly, NULL, object);
}

struct assembly *assembly_of_object(struct object *assembly)
{
	if (object_type(assembly) == EMIT_TYPE("AssemblyBuilder"))
		return FIELD(assembly, struct assembly *, "_mono_assembly");
	if (object_type(assembly) != REFLECTION_TYPE("RuntimeAssembly"))
		throw_not_loaded(assembly);
	return FIELD(assembly, struct assembly *, "_mono_assembly");
}

struct object *module_object(struct assembly *assembly)
{
	struct object *object = kept_object(assembly, assembly);

	if (object)
		return object;
	const char *scope = image_string(&assembly->image, MODULE_NAME, 1),
	           *slash = strrchr(assembly->path, '/');
	object = object_new(REFLECTION_TYPE("RuntimeModule"));
	FIELD(object, struct assembly *, "_impl") = assembly;
	FIELD(object, struct object *, "assembly") = assembly_object(assembly);
	FIELD(object, struct string *, "fqname") = string_from_utf8(slash ? assembly->path : scope);
	FIELD(object, struct string *, "name") = string_from_utf8(slash ? slash + 1 : scope);
	FIELD(object, struct string *, "scopename") = string_from_utf8(scope);
	FIELD(object, uint32_t, "token") = make_token(TABLE_MODULE, 1);
	return keep_object(assembly, assembly, object);
}
