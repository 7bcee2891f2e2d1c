/* Failures as values. Each kind names the managed exception that reports it. */
#pragma once

#include <stdbool.h>

#define ERROR_KINDS(X)                                                    \
	X(BAD_IMAGE, "System", "BadImageFormatException")                 \
	X(FILE_NOT_FOUND, "System.IO", "FileNotFoundException")           \
	X(FILE_LOAD, "System.IO", "FileLoadException")                    \
	X(TYPE_LOAD, "System", "TypeLoadException")                       \
	X(MISSING_METHOD, "System", "MissingMethodException")             \
	X(MISSING_FIELD, "System", "MissingFieldException")               \
	X(ENTRY_POINT_NOT_FOUND, "System", "EntryPointNotFoundException") \
	X(INVALID_PROGRAM, "System", "InvalidProgramException")           \
	X(NOT_SUPPORTED, "System", "NotSupportedException")               \
	X(ARGUMENT, "System", "ArgumentException")                        \
	X(OUT_OF_MEMORY, "System", "OutOfMemoryException")                \
	X(SYSTEM, "System", "SystemException")

#define AS_ENUM(name, space, exception) ERROR_##name,
enum error_kind { ERROR_NONE, ERROR_KINDS(AS_ENUM) ERROR_KIND_COUNT };
#undef AS_ENUM

struct error {
	enum error_kind kind;
	char message[380]; /* one line, cut to fit */
};

/* Returns false, so that a caller can return its result. */
bool error_set(struct error *error, enum error_kind kind, const char *format, ...)
        __attribute__((format(printf, 3, 4), cold));

/*
 * How many errors on this thread came from a lack of memory or descriptors. A lookup may report that as
 * "not found", so whatever keeps an answer for good checks that this has not changed meanwhile.
 */
extern __thread unsigned error_shortages __attribute__((tls_model("initial-exec")));

/* Makes `error` name a shortage, unless a call that `has_failed` has named one there. */
void error_blame_shortage(struct error *error, bool has_failed) __attribute__((cold));

/* The result of a call that fails with 0 and `error`. It fails too if a shortage may have misled it. */
#define UNLESS_SHORT(call, error)                              \
	({                                                     \
		unsigned shortages_ = error_shortages;         \
		__auto_type answer_ = (call);                  \
		if (error_shortages != shortages_) {           \
			error_blame_shortage(error, !answer_); \
			answer_ = 0;                           \
		}                                              \
		answer_;                                       \
	})
