/*
 * Throwing from C. The C frames since managed code (or invoke_protected) are abandoned, so hold no lock and
 * own no malloc'd memory.
 */
#pragma once

#include "jitcore/runtime/object.h"

_Noreturn void throw_exception(struct object *exception);
_Noreturn void rethrow_exception(struct object *exception); /* adds to its stack trace */
_Noreturn void throw_error(const struct error *error);

/* A class library exception with that message: throw_new("System.IO", "IOException", "no %s", name). */
_Noreturn void throw_new(const char *space, const char *name, const char *format, ...)
        __attribute__((format(printf, 3, 4)));
/* One in System, with its usual message: throw_system("NullReferenceException"). */
_Noreturn void throw_system(const char *name);

_Noreturn void throw_argument(const char *parameter, const char *message);
_Noreturn void throw_argument_null(const char *parameter);
_Noreturn void throw_argument_out_of_range(const char *parameter);
_Noreturn void throw_out_of_memory(void);

/* The same exceptions, not thrown. `message` may be NULL for the usual one. */
struct object *exception_new(const char *space, const char *name, const char *message);
struct object *exception_from_error(const struct error *error);

/* Gives the result of a call that takes `&error_` and fails with NULL or false: MUST(type_load(t, &error_)).
 */
#define MUST(call)                                 \
	({                                         \
		struct error error_;               \
		__auto_type result_ = (call);      \
		if (__builtin_expect(!result_, 0)) \
			throw_error(&error_);      \
		result_;                           \
	})

/* Loads what throwing an OutOfMemoryException needs, since then nothing can be loaded. */
bool exceptions_init(struct error *error);
/* Whether it says that the runtime itself, on this thread, lacked the memory to load or compile something. */
bool exception_is_shortage(struct object *exception);
_Noreturn void throw_shortage(void);

/* The result of a lookup that runs no managed code. Throws if a shortage may have misled it. */
#define SURELY(lookup)                                 \
	({                                             \
		unsigned shortages_ = error_shortages; \
		__auto_type answer_ = (lookup);        \
		if (error_shortages != shortages_)     \
			throw_shortage();              \
		answer_;                               \
	})
