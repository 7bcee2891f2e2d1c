/* Figures and untrusted text, made fit for a terminal. Nothing here depends on the numeric locale. */
#ifndef CLI_TEXT_H
#define CLI_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "proto/bytes.h"

/* Returned by value, so that `text_bytes(n).text` can be an argument. */
struct figure {
	char text[48];
};

/* As it is, and with no terminator. */
static inline void text_add(struct builder *out, const char *text)
{
	builder_bytes(out, text, strlen(text));
}

/* Writes the digits, with no terminator, so that they end just before `end`. Returns their start. */
char *text_digits(char *end, uint64_t value);
/* The shortest spelling that reads back as the same double. */
struct figure text_exact(double value);
/* With thousands separators and up to three decimals: 1,234.5 */
struct figure text_number(double value);
/* From ten million up, as 12.3M; otherwise like text_number(). */
struct figure text_abbreviated(double value);
struct figure text_bytes(double bytes);
struct figure text_seconds(double seconds);

/*
 * If the UTF-8 text starts with what could steer a terminal (a C0 or C1 control, a line separator or a change
 * of writing direction), gives that character's code and length. Otherwise returns 0.
 */
size_t text_steering(const char *text, unsigned *code);
/*
 * Adds the text and a terminator, with '?' for each such character and U+FFFD for bytes that are not UTF-8.
 * Returns the copy, which lasts until the builder's next change.
 */
char *text_add_disarmed(struct builder *out, const char *text);
/* The same, with another character in place of the terminator. */
void text_add_disarmed_then(struct builder *out, const char *text, char after);

/* In terminal columns. */
size_t text_width(const char *text);
/* The length in bytes of the longest start of `text` that fits in `columns`. */
size_t text_fit(const char *text, size_t columns);
/* Makes text that is too wide fit in `columns`, at least 1, by putting '~' for its middle. */
void text_elide(char *text, size_t columns);

enum { TEXT_GLYPH_SIZE = 3 }; /* the most bytes that a column of a graph takes */

/*
 * One column for each value, scaled from zero or the least to the greatest.
 * `out` needs TEXT_GLYPH_SIZE * count + 1 bytes.
 */
void text_sparkline(char *out, const double *values, size_t count, bool from_zero);
/* A bar of `columns`, rounded up to a whole one. `out` needs TEXT_GLYPH_SIZE * ceil(columns) + 1. */
void text_bar(char *out, double columns);

#endif
