/* What the files of reflection share. Every function here may throw. */
#pragma once

#include "jitcore/runtime/alloc.h"
#include "jitcore/runtime/corlib.h"
#include "jitcore/runtime/icall.h"
#include "jitcore/runtime/invoke.h"
#include "jitcore/runtime/reflection/reflection.h"
#include "jitcore/runtime/text.h"
#include "jitcore/runtime/throw.h"
#include "jitcore/types/loader.h"

#define REFLECTION_TABLES(X) \
	X(type)              \
	X(members)           \
	X(method)            \
	X(field)             \
	X(property)          \
	X(invoke)            \
	X(enum)              \
	X(type_name)         \
	X(attribute)         \
	X(assembly)          \
	X(assembly_name)     \
	X(module)            \
	X(domain)            \
	X(dynamic)           \
	X(builder)

#define AS_DECLARATION(name) extern const struct icall reflection_##name##_icalls[];
REFLECTION_TABLES(AS_DECLARATION)
#undef AS_DECLARATION

#define EMIT_TYPE(name) CORLIB_TYPE("System.Reflection.Emit", name)
#define REFLECTION_TYPE(name) CORLIB_TYPE("System.Reflection", name)

/* Like a `MUST`, but AssemblyResolve handlers may supply what is missing. */
#define MUST_RESOLVE(call)                                      \
	({                                                      \
		struct error error_;                            \
		__typeof__(call) result_;                       \
		while (!(result_ = (call)))                     \
			if (!assembly_resolve_missing(&error_)) \
				throw_error(&error_);           \
		result_;                                        \
	})

enum { PARAMETER_OPTIONAL = 0x10, PARAMETER_HAS_DEFAULT = 0x1000 };

enum binding_flags {
	BIND_IGNORE_CASE = 0x1,
	BIND_DECLARED_ONLY = 0x2,
	BIND_INSTANCE = 0x4,
	BIND_STATIC = 0x8,
	BIND_PUBLIC = 0x10,
	BIND_NON_PUBLIC = 0x20,
	BIND_FLATTEN = 0x40,
	BIND_WHICH_MEMBERS = 0x7e, /* those from BIND_DECLARED_ONLY on */
};

/* objects.c. Objects kept for good under a pair of keys. The first to be kept wins, and is returned. */
struct object *kept_object(const void *key, const void *second);
struct object *keep_object(const void *key, const void *second, struct object *object);

/* Mono.RuntimeStructs.GPtrArray, in collected memory. */
struct pointer_list {
	void **items;
	int32_t count;
};

struct pointer_list *list_new(void);
void list_add(struct pointer_list *list, const void *item);
struct array *list_to_vector(const struct pointer_list *objects, struct type *element);
struct array *type_objects(struct type *const *types, unsigned count); /* a Type[] */
const struct type_list *types_of_objects(struct array *objects);       /* NULL is empty */

/* From pointers other than NULL to numbers, in collected memory. All zero is empty. */
struct pointer_map {
	struct map_entry *entries;
	uint32_t mask, used;
};

uint32_t map_get(const struct pointer_map *map, const void *key); /* 0 for none */
void map_add(struct pointer_map *map, const void *key, uint32_t value);

/* The ancestor of `type`, itself included, that has the definition of `owner`; NULL if there is none. */
struct type *ancestor_like(struct type *type, const struct type *owner);
bool is_constructor_name(const char *name);
bool object_is(const struct object *object, struct type *type);
struct assembly *calling_assembly(void); /* the innermost on the stack that is not mscorlib */
void do_nothing(void);
intptr_t answer_zero(void); /* also false and null */
int32_t security_level(void);

/* type.c. Throws ArgumentException unless the scope's arguments suit the parameters of `owner`. */
void check_constraints(struct scope *scope, uint32_t owner);

/* type_name.c. Looks in `home`, and then in mscorlib unless `is_confined`. NULL for none. */
struct type_query {
	struct assembly *home;
	bool is_confined, ignores_case, throws;
};
struct type *type_from_name(const char *text, const struct type_query *query);

/* In a custom attribute's blob, beside the element types. */
enum {
	PROLOG = 1,
	TAG_TYPE = 0x50,
	TAG_BOXED = 0x51,
	TAG_FIELD = 0x53,
	TAG_PROPERTY = 0x54,
	TAG_ENUM = 0x55
};
enum { NULL_STRING = 0xff };

/* signature_parts.c */
/* The Constant of a field, parameter or property, boxed as `type` if that is an enum. */
struct object *constant_object(struct assembly *assembly, uint32_t token, struct type *type);
struct object *marshal_attribute(struct assembly *assembly, uint32_t token); /* or NULL */
/* The modifiers before type number `position` of a signature whose head has been read. */
struct array *modifier_objects(struct scope *scope, struct blob types, unsigned position, bool optional);
/* A counted UTF-8 string in a blob. NULL for the null string. */
char *read_counted_text(struct blob *blob, size_t *length);

/* property.c. A property or an event of one type. Interned. */
struct association {
	struct type *owner;
	uintptr_t token; /* as wide as leaves no padding */
};

enum accessor_kind { SETTER = 1, GETTER = 2, OTHER_ACCESSOR = 4, ADDER = 8, REMOVER = 16, RAISER = 32 };

struct association *association_of(struct type *owner, uint32_t token);
struct association *association_of_object(struct object *member);
struct object *association_object(struct association *association, struct type *reflected);
struct name_search search_associations(const struct type *type, enum table table, const char *name);
const char *association_name(const struct type *owner, uint32_t token);
struct method *association_accessor(const struct association *association, unsigned kinds); /* or NULL */

/* method.c. The method that a ParameterInfo belongs to, or NULL. */
struct method *parameter_method(struct object *member);

/* field.c */
void field_store(struct field *field, struct object *target, struct object *value);

/* invoke.c. Calls with boxed arguments of the right types. A constructor with no `self` makes one. */
struct object *invoke_boxed(struct method *method, struct object *self, struct object **arguments);
struct object *box_variable(struct type *type, const void *variable); /* pointers too */
void unbox_variable(struct type *type, struct object *object, void *variable);

/* assembly_name.c. Mono.MonoAssemblyName, which points to collected memory. */
struct native_assembly_name {
	const char *name, *culture, *hash;
	const uint8_t *counted_key;
	char token[17]; /* in hexadecimal; empty for none */
	uint32_t hash_algorithm, hash_size, flags;
	uint16_t version[4], architecture;
};

bool parse_assembly_name(const char *text, struct native_assembly_name *name, bool *has_version,
                         bool *has_token);
bool parse_version(char *text, uint16_t version[4]); /* cuts `text` up */
struct string *assembly_full_name(const struct image *image, uint32_t reference);

/* assembly.c */
struct string *file_url(const char *path, bool escapes);
struct array *assembly_types(struct assembly *assembly, bool only_exported);

/* domain.c. NULL if it is nowhere, and no handler supplies it. */
struct assembly *domain_load(const char *full_name, struct assembly *requester);
struct assembly *domain_resolve_type(const char *name);

/* emit/dynamic.c */
struct method *dynamic_method_of(struct object *maker);
