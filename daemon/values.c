#include "daemon/values.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SPACES " \t\r\n"
#define DIGITS "0123456789"

struct unit {
	const char *spellings;
	double factor;
};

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

/* `words` are separated by single spaces. */
static bool is_among(const char *word, size_t length, const char *words)
{
	for (size_t size; *words; words += size + (words[size] == ' ')) {
		size = strcspn(words, " ");
		if (size == length && strncasecmp(word, words, size) == 0)
			return true;
	}
	return false;
}

bool value_boolean(const char *text, bool *result)
{
	bool yes = is_among(text, strlen(text), "yes y true t on 1 enable enabled");
	if (!yes && !is_among(text, strlen(text), "no n false f off 0 disable disabled"))
		return false;
	*result = yes;
	return true;
}

bool value_is_off(const char *text)
{
	bool on = true;
	return strcasecmp(text, "none") == 0 || (value_boolean(text, &on) && !on);
}

/* Steps over a number and its unit, if any. Gives NaN unless both are understood. */
static double take_quantity(const char **text, const struct unit *units, double bare_factor)
{
	char *end;
	double number = strtod(*text, &end);
	if (end == *text || (size_t)(end - *text) > strspn(*text, DIGITS ".+eE"))
		return NAN;
	end += strspn(end, SPACES);
	size_t length = 0;
	while (isalpha((unsigned char)end[length]))
		length++;
	*text = end + length + strspn(end + length, SPACES);
	if (!length)
		return **text ? NAN : number * bare_factor;
	for (; units->spellings; units++)
		if (is_among(end, length, units->spellings))
			return number * units->factor;
	return NAN;
}

/* .NET's TimeSpan. With two fields it could mean minutes or hours, so that is refused. */
static double clock_time_ms(const char *text)
{
	double total = 0;
	for (int field = 0; field < 3; field++) {
		char *end;
		total = total * 60 + strtod(text, &end);
		if (!isdigit((unsigned char)*text) || *end != (field < 2 ? ':' : '\0'))
			return NAN;
		text = end + 1;
	}
	return total * 1000;
}

bool value_duration(const char *text, unsigned bare_ms, unsigned *milliseconds)
{
	static const struct unit units[] = {{"ms msec msecs millisecond milliseconds", 1},
	                                    {"s sec secs second seconds", 1e3},
	                                    {"m min mins minute minutes", 60e3},
	                                    {"h hr hrs hour hours", 3600e3},
	                                    {"d day days", 86400e3},
	                                    {0}};
	double total = strchr(text, ':') ? clock_time_ms(text) : take_quantity(&text, units, bare_ms);
	while (*text && !strchr(text, ':') && !isnan(total))
		total += take_quantity(&text, units, NAN);
	if (!(total >= 10 && total <= 86400e3))
		return false;
	*milliseconds = (unsigned)lround(total);
	return true;
}

bool value_size(const char *text, size_t *bytes)
{
	static const struct unit units[] = {{"b byte bytes", 1},
	                                    {"k kb ki kib", 0x1p10},
	                                    {"m mb mi mib", 0x1p20},
	                                    {"g gb gi gib", 0x1p30},
	                                    {0}};
	double size = take_quantity(&text, units, 1);
	if (*text || !(size >= 0x1p10 && size <= 0x1p30))
		return false;
	*bytes = (size_t)size;
	return true;
}

static bool whole_number(const char *text, unsigned long most, unsigned *result)
{
	unsigned long number = strtoul(text, NULL, 10);
	if (text[strspn(text, DIGITS)] || number < 1 || number > most)
		return false;
	*result = (unsigned)number;
	return true;
}

bool value_number(const char *text, unsigned *result)
{
	return whole_number(text, 1000000, result);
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
	return whole_number(colon + 1, 65535, port);
}
