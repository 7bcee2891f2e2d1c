#include "daemon/values.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "daemon/service/parse.h"

#define SPACES " \t\r\n"

char *value_trim(char *text)
{
	text += strspn(text, SPACES);
	size_t length = strlen(text);
	while (length && strchr(SPACES, text[length - 1]))
		length--;
	bool quoted = length >= 2 && strchr("\"'", *text) &&
	              memchr(text + 1, *text, length - 1) == text + length - 1;
	text[length - quoted] = '\0';
	return text + quoted;
}

void value_plain_spaces(char *text)
{
	while ((text = strstr(text, "\xC2\xA0"))) {
		*text++ = ' ';
		memmove(text, text + 1, strlen(text));
	}
}

bool value_is_off(const char *text)
{
	bool on = true;
	return strcasecmp(text, "none") == 0 || (!parse_boolean(text, &on) && !on);
}

bool value_duration(const char *text, bool bare_is_ms, unsigned *milliseconds)
{
	double seconds;
	if (parse_duration(text, &seconds))
		return false;
	double total = round(bare_is_ms && !text[strspn(text, "0123456789")] ? seconds : seconds * 1e3);
	*milliseconds = (unsigned)fmin(total, UINT_MAX);
	return total >= 10 && total <= 86400e3;
}

bool value_size(const char *text, size_t *bytes)
{
	uint64_t size = 0;
	bool understood = !parse_size(text, &size);
	*bytes = (size_t)size;
	return understood && size >= 1 << 10 && size <= 1 << 30;
}

bool value_host_port(const char *text, char *host, size_t host_size, unsigned *port)
{
	const char *colon = strrchr(text, ':');
	if (!colon)
		return false;
	size_t length = (size_t)(colon - text);
	bool bracketed = length >= 2 && *text == '[' && colon[-1] == ']';
	if (length >= host_size || (!bracketed && strcspn(text, ":/[] ") < length))
		return false;
	snprintf(host, host_size, "%.*s", (int)length - 2 * bracketed, text + bracketed);
	return !parse_count(colon + 1, port) && *port <= UINT16_MAX;
}
