#include "cli/base.h"

#include <stdio.h>
#include <stdlib.h>

#include "cli/text.h"

void (*die_hook)(void);

__attribute__((format(printf, 1, 0))) static void report(const char *format, va_list arguments)
{
	char line[2048];
	struct builder safe = {0};
	vsnprintf(line, sizeof(line), format, arguments);
	fprintf(stderr, "pitchpipe: %s\n", text_add_disarmed(&safe, line));
	builder_fini(&safe);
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
	if (pointer)
		return pointer;
	if (die_hook)
		die_hook();
	fputs("pitchpipe: out of memory\n", stderr);
	_Exit(EXIT_BROKEN); /* The exit handlers need memory, and belong to the main thread. */
}

char *text_vprintf(const char *format, va_list arguments)
{
	char *text = NULL;
	return allocated(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *text_printf(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	char *text = text_vprintf(format, arguments);
	va_end(arguments);
	return text;
}

const char *environment(const char *name, const char *otherwise)
{
	const char *value = getenv(name);
	return value && *value ? value : otherwise;
}
