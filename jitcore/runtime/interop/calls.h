/* Calls between managed code and C, in both directions, through libffi. */
#pragma once

#include "jitcore/runtime/interop/native_type.h"

/* In native_import.flags. */
enum { IMPORT_CHARSET = 0x6, IMPORT_UNICODE = 0x4, IMPORT_SETS_LAST_ERROR = 0x40 };

/* Collected memory. */
struct native_signature {
	ffi_cif cif;
	unsigned count;
	bool sets_last_error, has_handles;
	const struct native_type *result;
	const struct native_type *parameters[];
};

/* `method`, if there is one, supplies the marshalling attributes. Throws. */
struct native_signature *native_signature_new(const struct signature *signature, const struct method *method);

/* When C has returned: comes back into managed mode, and throws what a callback left. */
void native_call_finish(void);

/* Room for a value, as libffi reads or writes it: small results take a whole register. */
static inline size_t native_room(const struct native_type *type)
{
	return type->size + sizeof(ffi_arg) * 2;
}
