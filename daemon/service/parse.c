#include "daemon/service/parse.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/collect/support.h"

struct unit {
	const char *spellings; /* separated by '|' */
	double size;
};

static const char *skip_spaces(const char *text)
{
	while (isspace((unsigned char)*text))
		text++;
	return text;
}

/* Whether `text`, without the spaces around it, is one of the spellings. */
static bool is_one_of(const char *text, const char *spellings)
{
	text = skip_spaces(text);
	for (const char *word = spellings;; word++) {
		size_t length = strcspn(word, "|");
		if (!strncasecmp(text, word, length) && !*skip_spaces(text + length))
			return true;
		word += length;
		if (!*word)
			return false;
	}
}

/* A plain decimal number and one of the units. */
static bool read_quantity(const char *text, const struct unit *units, size_t count, double *quantity)
{
	text = skip_spaces(text);
	char *end;
	double number = strtod(text, &end);
	if (end == text || end != text + strspn(text, "0123456789."))
		return false;
	for (size_t i = 0; i < count; i++) {
		if (is_one_of(end, units[i].spellings)) {
			*quantity = number * units[i].size;
			return true;
		}
	}
	return false;
}

const char *parse_count(const char *text, uint32_t *count)
{
	double number;
	if (!read_quantity(text, &(struct unit){"", 1}, 1, &number) || strchr(text, '.') || number < 1 ||
	    number > INT32_MAX)
		return "expected a whole number from 1 to 2147483647";
	*count = (uint32_t)number;
	return NULL;
}

const char *parse_size(const char *text, uint64_t *bytes)
{
	static const struct unit units[] = {{"|b|byte|bytes", 1},
	                                    {"k|kb|ki|kib", 0x1p10},
	                                    {"m|mb|mi|mib", 0x1p20},
	                                    {"g|gb|gi|gib", 0x1p30}};
	double size = 0;
	if (!is_one_of(text, "none|off|unlimited") && !read_quantity(text, units, LENGTH_OF(units), &size))
		return "expected a size such as 256K or 1.5M, or none";
	if (size > 0x1p50)
		return "that size is too large";
	*bytes = (uint64_t)ceil(size);
	return NULL;
}

static const char *read_time_span(const char *text, double *seconds)
{
	static const char *const expected = "expected hh:mm:ss or dd:hh:mm:ss, or a time such as 90s or 5m";
	static const double part_seconds[] = {1, 60, 3600, 86400};
	double parts[LENGTH_OF(part_seconds)];
	size_t count = 0;
	for (text = skip_spaces(text);; text++) {
		if (!isdigit((unsigned char)*text) || count == LENGTH_OF(parts))
			return expected;
		char *end;
		parts[count++] = (double)strtoull(text, &end, 10);
		text = end;
		if (*text != ':' && !(*text == '.' && count == 1 && strchr(text, ':') != strrchr(text, ':')))
			break;
	}
	if (*skip_spaces(text))
		return expected;
	if (count == 2)
		return "that could be hh:mm or mm:ss; write hh:mm:ss, or a time such as 90s or 5m";
	*seconds = 0;
	for (size_t i = 0; i < count; i++)
		*seconds += parts[count - 1 - i] * part_seconds[i];
	return NULL;
}

/* One quantity, or several in a row that each have a unit: 1m30s. */
static bool read_time_parts(const char *text, double *seconds)
{
	static const struct unit units[] = {{"ms|msec|millisecond|milliseconds", 1e-3},
	                                    {"|s|sec|secs|second|seconds", 1},
	                                    {"m|min|mins|minute|minutes", 60},
	                                    {"h|hr|hrs|hour|hours", 3600},
	                                    {"d|day|days", 86400}};
	if (read_quantity(text, units, LENGTH_OF(units), seconds))
		return true;
	*seconds = 0;
	do {
		text = skip_spaces(text);
		size_t digits = strspn(text, "0123456789."),
		       length = digits + strcspn(text + digits, "0123456789.");
		char part[64];
		double part_seconds;
		if (length >= sizeof(part) || !isalpha((unsigned char)*skip_spaces(text + digits)))
			return false;
		*(char *)mempcpy(part, text, length) = '\0';
		if (!read_quantity(part, units, LENGTH_OF(units), &part_seconds))
			return false;
		*seconds += part_seconds;
		text += length;
	} while (*text);
	return true;
}

const char *parse_duration(const char *text, double *seconds)
{
	if (!read_time_parts(text, seconds)) {
		const char *problem = read_time_span(text, seconds);
		if (problem)
			return problem;
	}
	return *seconds > 0 && *seconds <= INT32_MAX ? NULL
	                                             : "the time must be above zero and below 68 years";
}

const char *parse_boolean(const char *text, bool *value)
{
	bool is_true = is_one_of(text, "true|yes|y|on|1|enable|enabled");
	if (!is_true && !is_one_of(text, "false|no|n|off|0|disable|disabled"))
		return "expected true or false";
	*value = is_true;
	return NULL;
}
