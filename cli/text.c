#include "cli/text.h"

#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#include "cli/base.h"
#include "daemon/collect/support.h"

struct scale {
	double size;
	const char *suffix;
};

char *text_digits(char *end, uint64_t value)
{
	/* Two at a time, since each division has to wait for the one before it. */
	for (; value >= 100; value /= 100) {
		unsigned pair = (unsigned)(value % 100);
		*--end = (char)('0' + pair % 10);
		*--end = (char)('0' + pair / 10);
	}
	*--end = (char)('0' + value % 10);
	if (value >= 10)
		*--end = (char)('0' + value / 10);
	return end;
}

/* Spells a count of 10^-decimals, under 10^19. printf() takes several times as long. */
static struct figure fixed_point(double count, int decimals, bool grouped, const char *suffix)
{
	char digits[] = "00000000000000000000";
	char *end = digits + strlen(digits), *point = end - decimals;
	const char *at = text_digits(end, (uint64_t)rint(fabs(count)));
	struct figure figure;
	char *out = figure.text;
	if (count < 0)
		*out++ = '-';
	for (at = at < point ? at : point - 1; at < end;) {
		*out++ = *at++;
		if (at == point && decimals)
			*out++ = '.';
		else if (grouped && at < point && (point - at) % 3 == 0)
			*out++ = ',';
	}
	memcpy(out, suffix, strlen(suffix) + 1);
	return figure;
}

struct figure text_exact(double value)
{
	if (fabs(value) < 1e15 && value == rint(value))
		return fixed_point(value, 0, false, "");
	struct figure figure;
	for (int digits = 15; digits <= 17; digits++) {
		snprintf(figure.text, sizeof(figure.text), "%.*g", digits, value);
		if (strtod(figure.text, NULL) == value)
			break;
	}
	return figure;
}

struct figure text_number(double value)
{
	struct figure figure = {""};
	if (!(fabs(value) < 1e18) || (value != 0 && fabs(value) < 0.001)) {
		snprintf(figure.text, sizeof(figure.text), "%.3g", value);
		return figure;
	}
	if (fabs(value) >= 1e12) /* A double holds no thousandths there. */
		return fixed_point(value, 0, true, "");
	double count = rint(value * 1000);
	int decimals = 3;
	for (; decimals && (int64_t)count % 10 == 0; decimals--)
		count /= 10;
	return fixed_point(count, decimals, true, "");
}

/* Three significant digits in the largest of the ascending scales that keeps the figure at 1 or more. */
static struct figure scaled(double value, const struct scale *scales, size_t count)
{
	size_t chosen = 0;
	while (chosen + 1 < count && fabs(value) >= scales[chosen + 1].size * 0.9995)
		chosen++;
	double shown = value / scales[chosen].size;
	bool whole = fabs(shown) >= 99.95 || (chosen == 0 && shown == rint(shown));
	int decimals = whole ? 0 : fabs(shown) >= 9.995 ? 1 : 2;
	if (fabs(shown) < 1e15)
		return fixed_point(shown * (decimals == 2 ? 100
		                            : decimals    ? 10
		                                          : 1),
		                   decimals, false, scales[chosen].suffix);
	struct figure figure;
	snprintf(figure.text, sizeof(figure.text), "%.3g%s", shown, scales[chosen].suffix);
	return figure;
}

struct figure text_abbreviated(double value)
{
	static const struct scale scales[] = {{1e6, "M"}, {1e9, "G"}, {1e12, "T"}, {1e15, "P"}};
	if (!(fabs(value) >= 1e7 && fabs(value) < 1e18))
		return text_number(value);
	return scaled(value, scales, ARRAY_LENGTH(scales));
}

struct figure text_bytes(double bytes)
{
	static const struct scale scales[] = {
	        {1, " B"}, {0x1p10, " KiB"}, {0x1p20, " MiB"}, {0x1p30, " GiB"}, {0x1p40, " TiB"}};
	return scaled(bytes, scales, ARRAY_LENGTH(scales));
}

struct figure text_seconds(double seconds)
{
	static const struct scale scales[] = {{1e-6, " us"}, {1e-3, " ms"}, {1, " s"}};
	return scaled(seconds, scales, ARRAY_LENGTH(scales));
}

size_t text_steering(const char *text, unsigned *code)
{
	const uint8_t *at = (const uint8_t *)text;
	if (at[0] < 0x20 || at[0] == 0x7F) {
		*code = at[0];
		return 1;
	}
	if (at[0] == 0xC2 && at[1] >= 0x80 && at[1] <= 0x9F) {
		*code = at[1];
		return 2;
	}
	if (at[0] == 0xD8 && at[1] == 0x9C) {
		*code = 0x061C;
		return 2;
	}
	if (at[0] != 0xE2 || (at[1] & 0xFE) != 0x80 || (at[2] & 0xC0) != 0x80)
		return 0;
	*code = 0x2000 | (at[1] & 0x3F) << 6 | (at[2] & 0x3F);
	bool is_mark = *code == 0x200E || *code == 0x200F;
	return is_mark || (*code >= 0x2028 && *code <= 0x202E) || (*code >= 0x2066 && *code <= 0x2069) ? 3
	                                                                                               : 0;
}

/* Of the printable ASCII that the text starts with, which is nearly always all of it. */
static size_t plain_length(const char *text)
{
	size_t length = 0;
	while ((uint8_t)(text[length] - ' ') <= '~' - ' ')
		length++;
	return length;
}

char *text_add_disarmed(struct builder *out, const char *text)
{
	size_t length = plain_length(text);
	if (!text[length])
		return memcpy(allocated(builder_extend(out, length + 1)), text, length + 1);
	char *valid = collect_keep_text(text, SIZE_MAX);
	char *copy = allocated(builder_extend(out, strlen(valid) + 1)), *end = copy;
	for (const char *at = valid; *at; at += length ? length : 1) {
		unsigned code;
		length = text_steering(at, &code);
		*end++ = length ? '?' : *at;
	}
	*end++ = '\0';
	out->size = (size_t)(end - (char *)out->data);
	free(valid);
	return copy;
}

void text_add_disarmed_then(struct builder *out, const char *text, char after)
{
	text_add_disarmed(out, text);
	out->data[out->size - 1] = (uint8_t)after;
}

/* Steps over characters while they fit in `limit` columns. Returns the bytes, and sets the columns taken. */
static size_t measure(const char *text, size_t limit, size_t *columns)
{
	size_t at = plain_length(text);
	*columns = at = at < limit ? at : limit;
	while (text[at]) {
		wchar_t character = 0;
		mbstate_t state = {0};
		size_t length = mbrtowc(&character, text + at, MB_CUR_MAX, &state);
		bool valid = length <= MB_CUR_MAX;
		size_t width = valid && wcwidth(character) >= 0 ? (size_t)wcwidth(character) : 1;
		if (*columns + width > limit)
			break;
		*columns += width;
		at += valid ? length : 1;
	}
	return at;
}

size_t text_width(const char *text)
{
	size_t columns;
	measure(text, SIZE_MAX, &columns);
	return columns;
}

size_t text_fit(const char *text, size_t columns)
{
	size_t taken;
	return measure(text, columns, &taken);
}

void text_elide(char *text, size_t columns)
{
	size_t width = text_width(text);
	if (width <= columns)
		return;
	size_t head_columns;
	char *gap = text + measure(text, columns / 2, &head_columns);
	size_t tail_columns = columns - head_columns - 1;
	const char *tail = text + text_fit(text, width - tail_columns);
	if (text_width(tail) > tail_columns) /* a wide character straddles the cut */
		tail += text_fit(tail, 2);
	*gap = '~';
	memmove(gap + 1, tail, strlen(tail) + 1);
}

enum { LEVELS = 8 };

static const char *glyph(unsigned level)
{
	static const char *const blocks[LEVELS] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
	static const char *const ascii[LEVELS] = {"_", ".", ",", "-", "=", "+", "*", "#"};
	return MB_CUR_MAX > 1 ? blocks[level] : ascii[level];
}

void text_sparkline(char *out, const double *values, size_t count, bool from_zero)
{
	double least = from_zero ? 0 : INFINITY;
	double greatest = -INFINITY;
	for (size_t i = 0; i < count; i++) {
		least = fmin(least, values[i]);
		greatest = fmax(greatest, values[i]);
	}
	*out = '\0';
	for (size_t i = 0; i < count; i++) {
		double share = (values[i] - least) / (greatest - least);
		out = stpcpy(out, glyph(isfinite(share) ? (unsigned)lround(share * (LEVELS - 1)) : 0));
	}
}

void text_bar(char *out, double columns)
{
	*out = '\0';
	for (int i = 0; i < columns; i++)
		out = stpcpy(out, glyph(LEVELS - 1));
}
