/* How the machine holds a value of a managed type. */
#pragma once

#include <stdint.h>

/*
 * An enum, or a struct that is exactly one field, has that field's representation. The collector is
 * conservative, so references and pointers are plain integers of the pointer's size.
 */
enum repr {
	REPR_VOID,
	REPR_I8,
	REPR_U8,
	REPR_I16,
	REPR_U16,
	REPR_I32,
	REPR_I64,
	REPR_F32,
	REPR_F64,
	REPR_STRUCT,
};

#define REPR_POINTER (sizeof(void *) == 8 ? REPR_I64 : REPR_I32)

/* Bytes, for every representation but REPR_STRUCT. */
static inline unsigned repr_size(enum repr repr)
{
	static const uint8_t sizes[] = {0, 1, 1, 2, 2, 4, 8, 4, 8, 0};

	return sizes[repr];
}
