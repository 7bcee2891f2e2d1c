/* How a managed type looks to C. Descriptions are collected memory, and everything here throws. */
#pragma once

#include "jitcore/runtime/object.h"

#include <ffi.h>

enum native_kind {
	NATIVE_SAME, /* the same bytes on both sides */
	NATIVE_BOOL,
	NATIVE_ANSI_CHAR,
	NATIVE_STRING,
	NATIVE_INLINE_STRING,
	NATIVE_STRING_BUILDER,
	NATIVE_ARRAY,
	NATIVE_INLINE_ARRAY,
	NATIVE_STRUCT,
	NATIVE_INLINE_CLASS, /* `element` describes its fields */
	NATIVE_CLASS,        /* a pointer to the same */
	NATIVE_BYREF,
	NATIVE_DELEGATE,
	NATIVE_HANDLE, /* a SafeHandle or a CriticalHandle */
	NATIVE_HANDLE_REF,
	NATIVE_CUSTOM,
};

struct native_field {
	const struct field *field;
	const struct native_type *type;
	uint32_t offset;
};

struct native_type {
	enum native_kind kind;
	struct type *managed;
	uint32_t size, align;
	bool is_wide;                /* text is UTF-16, not UTF-8 */
	bool copies_in, copies_back; /* for what a parameter points to */
	const struct native_type *element;
	uint32_t count;          /* of fields, or of an array's or an inline string's elements */
	int32_t count_parameter; /* the parameter that gives an array's further elements, or -1 */
	struct native_field *fields;
	struct object *marshaler; /* the ICustomMarshaler */
};

/* A parameter (from 1) or the result (0) of `method`, which is NULL for a bare signature. */
struct native_type *native_type_of_parameter(struct type *type, const struct method *method,
                                             unsigned sequence, bool is_wide);

/* The fields of a struct, or of a class with sequential or explicit layout. */
struct native_type *native_type_of_fields(struct type *type);

ffi_type *native_ffi_type(const struct native_type *type);
