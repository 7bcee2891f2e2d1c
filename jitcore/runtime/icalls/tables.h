/* The class library's internal calls, one table for each family. */
#pragma once

#include "jitcore/runtime/icall.h"

/* Searched in this order, so what every program needs comes first. */
#define LIBRARY_ICALL_FAMILIES(X) \
	X(object)                 \
	X(array)                  \
	X(buffer)                 \
	X(strings)                \
	X(environment)            \
	X(file)                   \
	X(culture)                \
	X(terminal)               \
	X(math)                   \
	X(marshal)                \
	X(system_native)          \
	X(random)                 \
	X(process)                \
	X(drive)                  \
	X(file_version)           \
	X(mapped_file)            \
	X(compression)

#define AS_DECLARATION(family) extern const struct icall family##_icalls[];
LIBRARY_ICALL_FAMILIES(AS_DECLARATION)
#undef AS_DECLARATION

/* Bodies for the calls whose answer is fixed here: no debugger, no code access security, and so on. */
bool icall_false(void);
void *icall_null(void);
void icall_ignore(void);
