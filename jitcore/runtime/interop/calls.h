/* Calls between managed code and C, in both directions, through libffi. */
#pragma once

#include "jitcore/runtime/interop/native_type.h"

/* Collected memory. */
struct native_signature {
	ffi_cif cif;
	unsigned count;
	bool sets_last_error;
	const struct native_type *result;
	const struct native_type *parameters[];
};

/* `method`, if there is one, supplies the marshalling attributes. Throws. */
struct native_signature *native_signature_new(const struct signature *signature, const struct method *method);

/* Room for a value, as libffi reads or writes it: small results take a whole register. */
static inline size_t native_room(const struct native_type *type)
{
	return type->size + sizeof(ffi_arg) * 2;
}
