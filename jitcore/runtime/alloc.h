/*
 * Making objects, for attached threads. All is zeroed, and all these throw when they fail. The collector
 * scans C stacks and registers, but not C statics or malloc's memory: use a handle or a root for those.
 */
#pragma once

#include "jitcore/runtime/object.h"

/* type_lay_out() and vtable_of(), throwing. */
struct type *type_laid_out(struct type *type);
struct vtable *vtable_require(struct type *type);

/* Runs neither a constructor nor the class constructor. For a value type, an empty box. */
struct object *object_new(struct type *type);
struct object *object_clone(struct object *object); /* arrays and strings too */

/* A variable of any type as an object: a reference as it is, a Nullable as null or its boxed value. */
struct object *value_box(struct type *type, const void *variable);
/* The reverse, with no check of the object's class. Null gives zeroes. */
void value_unbox(struct type *type, struct object *object, void *variable);

struct array *vector_new(struct type *element, intptr_t length);
/* `type` is the array's. `lower_bounds` may be NULL. */
struct array *array_new(struct type *type, const int32_t *lengths, const int32_t *lower_bounds);

#define ARRAY_AT(array, ctype, index) (((ctype *)(void *)(array)->data)[index])

static inline uint32_t array_element_size(const struct array *array)
{
	return object_vtable(&array->header)->instance_size;
}

struct string *string_new(intptr_t length);

/* Collected like an object, so a throw leaks nothing. Only the first kind is scanned for pointers. */
void *scratch_new(size_t size);
void *scratch_new_data(size_t size);
