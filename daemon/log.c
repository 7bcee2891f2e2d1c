#include "daemon/log.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/collect/support.h"
#include "daemon/log_queue.h"

enum { TEXT_MAX = 2048, PREFIX_MAX = 16 };

static int least_priority = LOG_INFO;

void log_set_verbose(bool verbose)
{
	least_priority = verbose ? LOG_DEBUG : LOG_INFO;
}

/* The variable is inherited by programs whose output has since been redirected, so it names the stream. */
static bool goes_to_journal(void)
{
	const char *journal = getenv("JOURNAL_STREAM");
	struct stat status;
	if (!journal || fstat(STDERR_FILENO, &status) != 0)
		return false;
	char ours[48];
	snprintf(ours, sizeof(ours), "%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
	return strcmp(journal, ours) == 0;
}

/* Controls, and the characters that end a line or turn its direction. `text` is valid UTF-8. */
static char *escape(char *end, const char *text)
{
	for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
		bool c1_control = at[0] == 0xC2 && at[1] < 0xA0;
		unsigned code = at[0] == 0xE2 ? 0x2000U | (at[1] & 0x3FU) << 6 | (at[2] & 0x3FU) : 0;
		at += c1_control;
		if (c1_control || *at < ' ' || *at == 0x7F) {
			end += sprintf(end, "\\x%02x", *at);
		} else if ((code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069)) {
			end += sprintf(end, "\\u%04x", code);
			at += 2;
		} else {
			*end++ = (char)*at;
		}
	}
	return end;
}

void log_line(int priority, const char *format, ...)
{
	if (priority > least_priority)
		return;
	char text[TEXT_MAX], line[PREFIX_MAX + 4 * TEXT_MAX];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	collect_copy_text(text, sizeof(text), text);

	int prefix = goes_to_journal() ? sprintf(line, "<%d>", priority) : sprintf(line, "pitchpiped: ");
	char *end = escape(line + prefix, text);
	*end++ = '\n';
	log_queue_add(line, (size_t)(end - line));
}

void *must(void *allocated)
{
	if (!allocated) {
		fputs("pitchpiped: out of memory\n", stderr);
		abort();
	}
	return allocated;
}
