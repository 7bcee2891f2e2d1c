/* Converting values between their managed and native forms. These throw. */
#pragma once

#include "jitcore/runtime/interop/native_type.h"

/* Who owns the strings that a conversion makes for C. */
enum native_memory {
	NATIVE_BORROWED, /* collected, once no stack or scanned memory points to them */
	NATIVE_MALLOCED, /* the receiver's to free */
};

/* `managed` is a variable of the type or, for a description of fields, the first field. */
void convert_to_native(const struct native_type *type, void *managed, void *native,
                       enum native_memory memory);

/* Objects that the variable already refers to are filled, not replaced, where C would change them in place.
 */
void convert_from_native(const struct native_type *type, const void *native, void *managed);

/* The same for an array, whose length C gives apart. */
void convert_array_from_native(const struct native_type *type, const void *elements, intptr_t length,
                               struct array **managed);

/* After a call: takes what C wrote through a parameter's pointer. */
void convert_back(const struct native_type *type, const void *native, void *managed);

/* After a callback: gives C what managed code wrote through a parameter. */
void convert_back_to_native(const struct native_type *type, void *managed, void *native);

/* Whether the caller frees such a value when C returns it. */
static inline bool convert_is_owned(const struct native_type *type)
{
	return type->kind == NATIVE_STRING || type->kind == NATIVE_CUSTOM;
}

/* Frees the strings of a NATIVE_MALLOCED value. */
void convert_free(const struct native_type *type, void *native);

/* A C function that calls the delegate for as long as the delegate lives, and the reverse. NULL gives NULL.
 */
void *delegate_to_native(struct object *delegate);
struct object *delegate_from_native(void *function, struct type *delegate_type);
