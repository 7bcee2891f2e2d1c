#include "daemon/collect/support.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "proto/bytes.h"

void collect_close_scoped(const int *fd)
{
	int error = errno;
	if (*fd >= 0)
		close(*fd);
	errno = error;
}

void collect_free_scoped(char *const *text)
{
	free(*text);
}

void *collect_allocated(void *memory)
{
	if (!memory) {
		fputs("pitchpipe: out of memory\n", stderr);
		abort();
	}
	return memory;
}

void *collect_zeroed(size_t size)
{
	return collect_allocated(calloc(1, size));
}

char *collect_format(const char *format, ...)
{
	char *text;
	va_list arguments;
	va_start(arguments, format);
	int length = vasprintf(&text, format, arguments);
	va_end(arguments);
	return collect_allocated(length < 0 ? NULL : text);
}

bool collect_is_shortage(int error)
{
	return error == EMFILE || error == ENFILE || error == ENOMEM || error == ENOBUFS;
}

uint64_t collect_now_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

char *collect_keep_text(const char *text, size_t size)
{
	size_t plain = 0;
	while (plain < size - 1 && text[plain] && !(text[plain] & 0x80))
		plain++;
	if (plain == size - 1 || !text[plain])
		return collect_allocated(strndup(text, plain));

	/* The way through UTF-16 replaces what is invalid. */
	struct builder units = {0};
	builder_utf16z(&units, text);
	struct cursor in = cursor_over(units.data, units.size);
	SCOPED_TEXT valid = collect_allocated(cursor_utf16z(&in));
	builder_fini(&units);

	size_t length = strnlen(valid, size - 1);
	while (length && (valid[length] & 0xC0) == 0x80)
		length--;
	return collect_allocated(strndup(valid, length));
}

void collect_copy_text(char *to, size_t size, const char *from)
{
	SCOPED_TEXT kept = collect_keep_text(from, size);
	memcpy(to, kept, strlen(kept) + 1);
}

bool collect_has_prefix(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool collect_has_suffix(const char *text, const char *suffix)
{
	size_t length = strlen(text), suffix_length = strlen(suffix);
	return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}
