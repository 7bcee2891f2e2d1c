#include "daemon/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { TEXT_MAX = 2048 };

static int least_priority = LOG_INFO;

void log_set_verbose(bool verbose)
{
	least_priority = verbose ? LOG_DEBUG : LOG_INFO;
}

void log_line(int priority, const char *format, ...)
{
	if (priority > least_priority)
		return;
	char text[TEXT_MAX], line[4 * TEXT_MAX];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);

	char *end = line;
	for (const unsigned char *at = (unsigned char *)text; *at; at++) {
		bool c1_control = at[0] == 0xC2 && at[1] >= 0x80 && at[1] < 0xA0;
		at += c1_control;
		if (c1_control || *at < ' ' || *at == 0x7F)
			end += sprintf(end, "\\x%02x", *at);
		else
			*end++ = (char)*at;
	}
	*end = '\0';
	if (getenv("JOURNAL_STREAM"))
		fprintf(stderr, "<%d>%s\n", priority, line);
	else
		fprintf(stderr, "pitchpiped: %s\n", line);
}

void *must(void *allocated)
{
	if (!allocated) {
		log_line(LOG_ERR, "out of memory");
		abort();
	}
	return allocated;
}
