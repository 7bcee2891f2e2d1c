/*
 * Reflection.Emit, for code that is run and not saved. A TypeBuilder is written out as a small metadata
 * image of its own, which the loader then reads like a file's. Every function here may throw.
 */
#pragma once

#include "jitcore/runtime/reflection/internal.h"

#define OBJECT_AT(array, index) ARRAY_AT(array, struct object *, index)

static inline uint32_t length_of(const struct array *array_or_null)
{
	return array_or_null ? (uint32_t)array_or_null->length : 0;
}

/* Calls a virtual method without parameters that returns a reference or a small integer. */
#define ASK(object, space, type, method) ask_object(object, CORLIB_METHOD(space, type, method))
void *ask_object(struct object *object, struct method *method);

/* generator.c. What an ILGenerator holds. The body's locals and class tokens are left to the caller. */
struct generated {
	struct method_body body;
	struct il_clause *clauses;
	struct pointer_list caught; /* a Type for each clause */
	struct array *locals;       /* a Type[] */
};

struct generated read_generator(struct object *generator);

/* draft.c. Growing bytes in collected memory. All zero is empty. */
struct buffer {
	uint8_t *bytes;
	size_t size, capacity;
};

void *put_bytes(struct buffer *buffer, const void *bytes, size_t size); /* zeros for NULL; returns the copy */
void put_integer(struct buffer *buffer, uint64_t value, size_t size);
void put_number(struct buffer *buffer, uint32_t value); /* compressed */
struct array *buffer_to_vector(const struct buffer *buffer);

/* An image being written. It lives on the stack, and starts as zeros. */
struct draft {
	struct buffer tables[TABLE_COUNT];
	struct buffer strings, user_strings, blobs, data;
	struct pointer_list links; /* for each TypeRef */
	struct pointer_map tokens; /* of the objects and links that have one already */
	struct object *module;     /* the ModuleBuilder, or NULL */
};

uint32_t draft_add_row(struct draft *draft, enum table table); /* returns its token */
uint32_t draft_next_row(const struct draft *draft, enum table table);
/* Each sets a cell in the row that was added last to the column's table. */
void set_cell(struct draft *draft, enum column column, uint32_t value);
void set_token(struct draft *draft, enum column column, uint32_t token);
void set_string(struct draft *draft, enum column column, const char *text);
void set_blob(struct draft *draft, enum column column, const void *bytes, size_t size);
uint32_t draft_user_string(struct draft *draft, const struct string *text);
uint32_t draft_add_data(struct draft *draft, const void *bytes, size_t size); /* returns its RVA */
/* Makes a permanent assembly, named like the AssemblyBuilder. */
struct assembly *draft_finish(struct draft *draft, struct object *assembly_builder);

/* references.c. The objects may be loaded or builders. */
type_link *builder_link(struct object *type_builder);
void put_type(struct draft *draft, struct buffer *buffer, struct object *type); /* NULL is void */
void put_signature(struct draft *draft, struct buffer *buffer, unsigned flags, unsigned generic_count,
                   struct object *result, struct array *parameters);
struct buffer method_signature_of(struct draft *draft, struct object *method);
struct buffer field_signature_of(struct draft *draft, struct object *object);
/* A generic type's definition stands for its instance over its own parameters, unless `is_exact`. */
uint32_t token_of(struct draft *draft, struct object *object, bool is_exact);

/* attribute_blob.c */
struct array *make_attribute_blob(struct object *assembly, struct object *constructor,
                                  struct array *arguments, struct array *properties,
                                  struct array *property_values, struct array *fields,
                                  struct array *field_values);

/* definitions.c. Writes the type and its members. Returns their builders, in the order of their rows. */
struct members {
	struct pointer_list fields, methods;
};

struct members define_type(struct draft *draft, struct object *type_builder);
