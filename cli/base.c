#include "cli/base.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/text.h"

void (*die_hook)(void);

__attribute__((format(printf, 1, 0))) static void report(const char *format, va_list arguments)
{
	char line[2048];
	vsnprintf(line, sizeof(line), format, arguments);
	text_disarm(line);
	fprintf(stderr, "pitchpipe: %s\n", line);
}

void die(enum exit_status status, const char *format, ...)
{
	if (die_hook)
		die_hook();
	va_list arguments;
	va_start(arguments, format);
	report(format, arguments);
	va_end(arguments);
	exit(status);
}

void notice(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	report(format, arguments);
	va_end(arguments);
}

void *allocated(void *pointer)
{
	if (!pointer)
		die(EXIT_BROKEN, "out of memory");
	return pointer;
}

char *text_printf(const char *format, ...)
{
	char *text = NULL;
	va_list arguments;
	va_start(arguments, format);
	int length = vasprintf(&text, format, arguments);
	va_end(arguments);
	return allocated(length < 0 ? NULL : text);
}

const char *environment(const char *name, const char *otherwise)
{
	const char *value = getenv(name);
	return value && *value ? value : otherwise;
}
