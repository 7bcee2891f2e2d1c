#include "cli/text.h"

#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#include "cli/base.h"

struct scale {
	double size;
	const char *suffix;
};

struct figure text_exact(double value)
{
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
	char plain[32];
	int length = snprintf(plain, sizeof(plain), "%.3f", fabs(value));
	int whole_digits = length - 4;
	while (plain[length - 1] == '0')
		length--;
	if (plain[length - 1] == '.')
		length--;

	char *out = figure.text;
	if (value < 0)
		*out++ = '-';
	for (int i = 0; i < length; i++) {
		if (i > 0 && i < whole_digits && (whole_digits - i) % 3 == 0)
			*out++ = ',';
		*out++ = plain[i];
	}
	return figure;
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
	struct figure figure;
	snprintf(figure.text, sizeof(figure.text), "%.*f%s", decimals, shown, scales[chosen].suffix);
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
	if (at[0] != 0xE2 || (at[1] & 0xFE) != 0x80 || (at[2] & 0xC0) != 0x80)
		return 0;
	*code = 0x2000 | (at[1] & 0x3F) << 6 | (at[2] & 0x3F);
	return (*code >= 0x2028 && *code <= 0x202E) || (*code >= 0x2066 && *code <= 0x2069) ? 3 : 0;
}

void text_disarm(char *text)
{
	char *out = text;
	while (*text) {
		unsigned code;
		size_t length = text_steering(text, &code);
		*out++ = length ? '?' : *text;
		text += length ? length : 1;
	}
	*out = '\0';
}

/* Steps over characters while they fit in `limit` columns. Returns the bytes, and sets the columns taken. */
static size_t measure(const char *text, size_t limit, size_t *columns)
{
	size_t at = 0;
	*columns = 0;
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
