#include "daemon/export/spelling.h"

#include <ctype.h>
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <uthash.h>

#define TAG_PREFIX "tag_"

enum { BILLION = 1000000000 };

void spell_name(char *name)
{
	for (char *at = name; *at; at++)
		if (!isalpha((unsigned char)*at) && (at == name || !isdigit((unsigned char)*at)))
			*at = '_';
}

static char *write_digits(char *out, uint64_t number)
{
	char *end = out + 1;
	for (uint64_t rest = number; rest >= 10; rest /= 10)
		end++;
	for (char *digit = end; digit > out; number /= 10)
		*--digit = (char)('0' + number % 10);
	return end;
}

/* Nearly all values are counts or nanoseconds, and printf is slow. */
char *spell_number(char *out, double value)
{
	if (!isfinite(value))
		return stpcpy(out, isnan(value) ? "NaN" : value > 0 ? "+Inf" : "-Inf");
	if (value >= 0 && value < 0x1p63 && (double)(uint64_t)value == value)
		return write_digits(out, (uint64_t)value);
	uint64_t billionths = value > 0 && value < 1e6 ? (uint64_t)(value * BILLION + 0.5) : 0;
	if (fabs((double)billionths / BILLION - value) > 2 * DBL_EPSILON * value || !(billionths % BILLION))
		return out + snprintf(out, SPELLED_NUMBER_SIZE, "%.15g", value);
	/* The added 1 keeps the fraction's leading zeros, and gives way to the point. */
	char *point = write_digits(out, billionths / BILLION);
	char *end = write_digits(point, BILLION + billionths % BILLION);
	*point = '.';
	while (end[-1] == '0')
		end--;
	return end;
}

/* A bound is part of a series' identity, so it takes OpenMetrics' canonical form: 1e-06, 0.25, 1.0. */
char *spell_bound(char *out, double value)
{
	if (!isfinite(value))
		return spell_number(out, value);
	char *end = out + snprintf(out, SPELLED_NUMBER_SIZE, "%.15g", value);
	return strpbrk(out, ".e") ? end : stpcpy(end, ".0");
}

void spell_text(struct builder *out, const char *text, bool escapes_quotes)
{
	for (;; text++) {
		size_t plain = strcspn(text, escapes_quotes ? "\\\n\r\"" : "\\\n\r");
		builder_bytes(out, text, plain);
		text += plain;
		if (!*text)
			return;
		builder_bytes(out, *text == '\\' ? "\\\\" : *text == '"' ? "\\\"" : "\\n", 2);
	}
}

void spell_label(struct builder *out, const char *name, const char *value)
{
	if (!*value)
		return;
	builder_bytes(out, name, strlen(name));
	builder_bytes(out, "=\"", 2);
	spell_text(out, value, true);
	builder_bytes(out, "\",", 2);
}

/* A tag cannot pose as one of the labels that say whose sample it is. */
static bool needs_prefix(const char *name)
{
	static const char *const reserved[] = {"pid",  "process", "runtime",  "container",
	                                       "unit", "le",      "quantile", VARIANT_LABEL};
	for (size_t i = 0; i < sizeof(reserved) / sizeof(*reserved); i++)
		if (*name == *reserved[i] && strcmp(name, reserved[i]) == 0)
			return true;
	return !isalpha((unsigned char)*name);
}

/* Values have their quotes escaped, so `name="` at the start or after `",` can only be a label's. */
static bool has_label(const struct builder *out, size_t start, const char *name)
{
	if (out->size == start)
		return false;
	char wanted[SPELLED_NAME_SIZE + 8];
	size_t size = (size_t)(stpcpy(stpcpy(stpcpy(wanted, "\","), name), "=\"") - wanted);
	const uint8_t *labels = out->data + start;
	size_t length = out->size - start;
	return (length > size && memcmp(labels, wanted + 2, size - 2) == 0) ||
	       memmem(labels, length, wanted, size);
}

void spell_tags(struct builder *out, const struct tag *tags, size_t count, uint64_t *digest)
{
	size_t start = out->size;
	for (size_t i = 0; i < count; i++) {
		char prefixed[SPELLED_NAME_SIZE];
		char *name = stpcpy(prefixed, TAG_PREFIX);
		char *end = mempcpy(name, tags[i].key, strnlen(tags[i].key, SPELLED_NAME_SIZE / 2));
		*end = '\0';
		spell_name(prefixed);
		name = needs_prefix(name) ? prefixed : name;
		for (unsigned number = 2; has_label(out, start, name); number++)
			snprintf(end, SPELLED_NUMBER_SIZE, "_%u", number);

		size_t before = out->size;
		spell_label(out, name, tags[i].value);
		if (digest && out->size > before) {
			unsigned hash;
			HASH_VALUE(out->data + before, out->size - before, hash);
			*digest += hash;
		}
	}
}
