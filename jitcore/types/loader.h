/* What the files of jitcore/types share with each other and with reflection. */
#pragma once

#include "jitcore/metadata/image.h"
#include "jitcore/types/row_search.h"
#include "jitcore/types/types.h"

#include <stdatomic.h>

#define LOAD_ACQUIRE(place) atomic_load_explicit(&(place), memory_order_acquire)
#define STORE_RELEASE(place, value) atomic_store_explicit(&(place), value, memory_order_release)

enum {
	MAX_NESTING = 128, /* of signatures, ancestors, structs in structs, nested types and forwarders */
	MAX_TYPE_WEIGHT = 1024, /* types mentioned in one type's name; ends generics that expand for ever */
	MAX_ARRAY_RANK = 32,
	TOKEN_CHUNK = 16,
};

enum type_stage { STAGE_NAMED, STAGE_LOADED, STAGE_LAID_OUT };

enum {
	SIGNATURE_CONVENTION = 0x0f,
	SIGNATURE_C = 0x01,
	SIGNATURE_VARARG = 0x05,
	SIGNATURE_FIELD = 0x06,
	SIGNATURE_LOCALS = 0x07,
	SIGNATURE_GENERIC = 0x10,
	SIGNATURE_HAS_THIS = 0x20,
	SIGNATURE_EXPLICIT_THIS = 0x40,
	ELEMENT_GENERIC_INSTANCE = 0x15,
	ELEMENT_REQUIRED_MODIFIER = 0x1f,
	ELEMENT_OPTIONAL_MODIFIER = 0x20,
	ELEMENT_SENTINEL = 0x41,
	ELEMENT_PINNED = 0x45,
	GENERIC_COVARIANT = 1,
	GENERIC_CONTRAVARIANT = 2,
	GENERIC_REFERENCE_CONSTRAINT = 4,
	GENERIC_VALUE_CONSTRAINT = 8,
	GENERIC_CONSTRUCTOR_CONSTRAINT = 16,
};

/* In method bodies. */
enum {
	HEADER_FORMAT = 0x3,
	HEADER_TINY = 0x2,
	HEADER_FAT = 0x3,
	HEADER_MORE_SECTIONS = 0x8,
	HEADER_INIT_LOCALS = 0x10,
	FAT_HEADER_SIZE = 12,
	FAT_CLAUSE_SIZE = 24,
	SMALL_CLAUSE_SIZE = 12,
	TINY_MAX_STACK = 8,
	SECTION_CLAUSES = 0x1,
	SECTION_FAT = 0x40,
	SECTION_MORE = 0x80,
};

typedef struct type *_Atomic type_link;

struct token_chunk {
	void *_Atomic entries[TOKEN_CHUNK];
};

struct assembly {
	struct image image;
	const char *name, *path;
	struct assembly *_Atomic next;
	_Atomic bool has_no_initializer; /* false until it is known */
	struct token_chunk *_Atomic *_Atomic resolved[TABLE_COUNT];

	/*
	 * An assembly built at run time is a `whole` without types, and a part for each type that holds just
	 * that, in row 1. Links lead to types that may not exist yet.
	 */
	struct assembly *whole;
	struct assembly *_Atomic parts; /* of a whole, chained by `next`, newest first */
	type_link *enclosing;
	type_link *const *links; /* for each TypeRef */
};

/* intern.c. Permanent zeroed memory. */
void *types_alloc(size_t size, struct error *error);
char *types_copy_string(const char *text, struct error *error);

void types_free_all(void); /* and empties every set */

/* A set of permanent objects, in static storage and used under the lock. All zero is empty. */
struct intern_set {
	uint32_t mask, used;
	void **entries;
	uint32_t *hashes;
	struct intern_set *older;
};

void *intern_find(const struct intern_set *set, uint32_t hash,
                  bool (*matches)(const void *entry, const void *key), const void *key);
/* Returns the entry, or NULL. */
void *intern_add(struct intern_set *set, uint32_t hash, void *entry, struct error *error);
/* The one permanent copy of those bytes. */
void *intern_bytes(const void *bytes, size_t size, struct error *error);
const struct type_list *type_list_intern(struct type *const *types, unsigned count, struct error *error);

static inline uint32_t hash_pointer(uint32_t hash, const void *pointer)
{
	hash = (hash ^ (uint32_t)((uintptr_t)pointer >> 3)) * 0x9e3779b1U;
	return hash ^ hash >> 15;
}

/* What a token was resolved to, or NULL. Takes no lock. */
static inline void *token_recall(const struct assembly *assembly, uint32_t token)
{
	if (!image_has(&assembly->image, token))
		return NULL;
	struct token_chunk *_Atomic *chunks = LOAD_ACQUIRE(assembly->resolved[token_table(token)]);
	struct token_chunk *chunk = chunks ? LOAD_ACQUIRE(chunks[token_row(token) / TOKEN_CHUNK]) : NULL;
	return chunk ? LOAD_ACQUIRE(chunk->entries[token % TOKEN_CHUNK]) : NULL;
}

/* For a token that the image has. Returns the value, or NULL if that is NULL or memory runs out. */
void *token_remember(struct assembly *assembly, uint32_t token, void *value, struct error *error);
/* Sets a BadImageFormatException that names the assembly and the token. Returns NULL. */
void *bad_metadata(const struct assembly *assembly, const char *what, uint32_t token, struct error *error)
        __attribute__((cold));

/* assembly.c. By simple name. `referrer` may be NULL, and so may `version`, which only chooses among those in
 * the global cache. */
struct assembly *assembly_load_version(const char *name, const uint16_t version[4], struct assembly *referrer,
                                       struct error *error);
void assembly_register(struct assembly *assembly);
struct assembly *assembly_reference(struct assembly *assembly, uint32_t row, struct error *error);
struct assembly *assembly_find_loaded(const char *name); /* passes over satellites and built ones */
/* The AssemblyRef that this thread last failed to find, once; false if none. */
bool assembly_take_missing_reference(struct assembly **referrer, uint32_t *row);

/* names.c. Follows forwarders. With `enclosing`, looks among the types nested in it. */
struct type_wanted {
	const struct type *enclosing;
	const char *space, *name;
	bool ignores_case;
};
struct type *type_find_by_name(struct assembly *assembly, const struct type_wanted *wanted,
                               struct error *error);

/* Steps through the types nested in a definition that have the name, or through all for NULL. */
struct nested_search {
	struct type_wanted wanted;
	struct row_search rows;
	struct assembly *part;
};
struct nested_search search_nested(const struct type_wanted *wanted);
struct type *next_nested(struct nested_search *search); /* NULL at the end */

/* type.c */
#define KNOWN_TYPES(X)                                                     \
	X(VALUE_TYPE, "System", "ValueType")                               \
	X(ENUM, "System", "Enum")                                          \
	X(ARRAY, "System", "Array")                                        \
	X(LIST, "System.Collections.Generic", "IList`1")                   \
	X(COLLECTION, "System.Collections.Generic", "ICollection`1")       \
	X(ENUMERABLE, "System.Collections.Generic", "IEnumerable`1")       \
	X(READ_ONLY_LIST, "System.Collections.Generic", "IReadOnlyList`1") \
	X(READ_ONLY_COLLECTION, "System.Collections.Generic", "IReadOnlyCollection`1")

/* From LOADER_LIST on, they are the generic interfaces of vectors. */
#define AS_ENUM(id, space, name) LOADER_##id,
enum loader_type { KNOWN_TYPES(AS_ENUM) LOADER_TYPE_COUNT };
#undef AS_ENUM

extern struct type *loader_types[LOADER_TYPE_COUNT];
bool load_core_types(struct assembly *corlib, struct error *error);
struct type *type_from_definition(struct assembly *assembly, uint32_t row, struct error *error);
struct type *type_instantiate_list(struct type *definition, const struct type_list *arguments,
                                   struct error *error);

/* A parameter that stands for a position alone, as in a signature read without a context. */
struct type *type_placeholder(enum type_kind kind, unsigned position, struct error *error);
/* The parameters that a TypeDef or MethodDef declares. Their tokens are GenericParam rows. */
const struct type_list *generic_parameters(struct assembly *assembly, uint32_t owner, struct error *error);
/* An instance's arguments, a generic definition's parameters, or an empty list. */
const struct type_list *type_generic_arguments(struct type *type, struct error *error);
const struct type_list *method_generic_arguments(struct method *method, struct error *error);
const struct type_list *type_constraints(struct type *parameter, struct error *error);
unsigned type_parameter_flags(const struct type *parameter);

static inline bool type_is_parameter(const struct type *type)
{
	return type->kind == TYPE_VAR || type->kind == TYPE_MVAR;
}

static inline bool type_is_array(const struct type *type)
{
	return type->kind == TYPE_SZARRAY || type->kind == TYPE_ARRAY;
}

static inline bool type_has_definition(const struct type *type)
{
	return token_table(type->token) == TABLE_TYPE_DEF;
}

/* hierarchy.c. Runs `step` once, under the lock, and refuses a type that needs itself to get there. */
bool type_advance(struct type *type, enum type_stage stage,
                  bool (*step)(struct type *type, struct error *error), struct error *error);
/* Whether the type itself names the interface or one that extends it, whatever its ancestors do. */
bool type_lists_interface(struct type *type, const struct type *interface);

/* signature.c. Where tokens and generic parameters get their meaning. A NULL list gives placeholders. */
struct scope {
	struct assembly *assembly;
	const struct type_list *type_arguments, *method_arguments;
	bool used_arguments; /* set when a result depends on the lists */
	unsigned nesting;
};

bool scope_of_type(struct scope *scope, struct type *type, struct error *error);
bool scope_of_method(struct scope *scope, struct method *method, struct error *error);
bool scope_can_nest(const struct scope *scope, struct error *error);
void skip_modifiers(struct blob *blob);
uint32_t read_type_token(struct blob *blob);
struct type *read_type(struct scope *scope, struct blob *blob, struct error *error);
const struct type_list *read_type_list(struct scope *scope, struct blob *blob, struct error *error);
/* A method's or a property's. */
const struct signature *read_signature(struct scope *scope, struct blob blob, struct error *error);
struct type *read_field_type(struct scope *scope, struct blob blob, struct error *error);

/* The same signature with one more parameter, and the default convention. */
const struct signature *signature_extend(const struct signature *signature, struct type *last,
                                         struct error *error);
/* The same signature with the C calling convention. */
const struct signature *signature_unmanaged(const struct signature *signature, struct error *error);

struct signature_head {
	uint8_t flags;
	uint32_t generic_count, count;
};

static inline struct signature_head read_signature_head(struct blob *blob)
{
	struct signature_head head = {.flags = blob_u8(blob)};

	head.generic_count = head.flags & SIGNATURE_GENERIC ? blob_number(blob) : 0;
	head.count = blob_number(blob);
	return head;
}

/* token.c */
struct type *resolve_type(struct scope *scope, uint32_t token, struct error *error);
struct method *resolve_method(struct scope *scope, uint32_t token, struct error *error);
bool resolve_token(struct scope *scope, uint32_t token, struct token_target *target, struct error *error);

/* The parameters of a vararg method, then the extra ones that the token adds in the body of `caller`. */
const struct signature *call_site_signature(struct method *method, struct method *caller, uint32_t token,
                                            struct error *error);

/* member.c */
struct row_range type_field_rows(const struct type *type);
struct row_range type_method_rows(const struct type *type);
struct name_search search_fields(const struct type *type, const char *name);
struct name_search search_methods(const struct type *type, const char *name); /* not an array's accessors */
struct method *method_from_row(struct type *owner, uint32_t row, struct error *error);
/* The method `definition` as a member of `owner`, with `arguments` if they are not NULL. */
struct method *method_specialize(struct method *definition, struct type *owner,
                                 const struct type_list *arguments, struct error *error);

/* body.c. Gives a method that method_new_dynamic() made without a body its one body, copied. */
bool method_give_body(struct method *method, const struct dynamic_body *body, struct error *error);

/* array.c */
unsigned array_method_count(const struct type *array);
struct method *array_method_at(struct type *array, unsigned index, struct error *error);
/* The method of System.Array that implements a generic interface's method for vectors. */
struct method *vector_implementation(struct method *declared, struct error *error);
bool type_is_vector_interface(const struct type *type);

/* virtual.c. The method that introduced the slot that `method` fills, without method arguments. */
struct method *method_base_definition(struct method *method, struct error *error);
/* As type_resolve_virtual(), but the answer may be abstract. */
struct method *type_find_override(struct type *receiver, struct method *declared, struct error *error);
/* What `method` overrides by name in the nearest ancestor; itself if nothing. */
struct method *method_overridden(struct method *method, struct error *error);

/* assign.c. Whether two instances of one interface or delegate convert by variance. */
bool type_is_variant_of(struct type *from, struct type *to);

/* format.c */
enum name_style { NAME_DISPLAY, NAME_FULL, NAME_QUALIFIED, NAME_SHORT };
size_t type_format_as(const struct type *type, enum name_style style, char *buffer, size_t size);

struct assembly_identity {
	const char *name, *culture;
	uint16_t version[4];
	uint32_t flags;
	struct blob key; /* the whole public key; empty if only its token is known */
	bool has_token;
	uint8_t token[8];
};

/* identity.c. Of the image itself if `reference` is 0, or else of that AssemblyRef. */
struct assembly_identity assembly_identity(const struct image *image, uint32_t reference);
void public_key_token(const uint8_t *key, size_t size, uint8_t token[8]);
size_t identity_format(const struct assembly_identity *identity, char *buffer, size_t size);
