#include "jitcore/base/error.h"

#include <stdarg.h>
#include <stdio.h>

__thread unsigned error_shortages;

bool error_set(struct error *error, enum error_kind kind, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	error_shortages += kind == ERROR_OUT_OF_MEMORY;
	error->kind = kind;
	vsnprintf(error->message, sizeof(error->message), format, arguments);
	va_end(arguments);
	return false;
}

void error_blame_shortage(struct error *error, bool has_failed)
{
	/* A lack of descriptors shows as a file that cannot be loaded. */
	if (!has_failed || (error->kind != ERROR_OUT_OF_MEMORY && error->kind != ERROR_FILE_LOAD))
		error_set(error, ERROR_OUT_OF_MEMORY, "no memory to load a class or a member");
}
