#include "proto/bytes.h"

#include <stdlib.h>

enum {
	FIRST_CAPACITY = 256,
	REPLACEMENT = 0xFFFD,
	HIGH_SURROGATE = 0xD800,
	LOW_SURROGATE = 0xDC00,
	SURROGATE_END = 0xE000,
	FIRST_PAIRED = 0x10000,
	LAST_CODE_POINT = 0x10FFFF,
};

/* By the number of continuation bytes: the least code point, and the bits that mark the first byte. */
static const uint32_t utf8_least[] = {0, 0x80, 0x800, FIRST_PAIRED};
static const uint8_t utf8_lead[] = {0, 0xC0, 0xE0, 0xF0};

uint8_t *builder_extend(struct builder *builder, size_t size)
{
	if (builder->failed || size > SIZE_MAX / 2 - builder->size) {
		builder->failed = true;
		return NULL;
	}
	size_t needed = builder->size + size;
	if (!builder->data || needed > builder->capacity) {
		size_t capacity = builder->capacity ? builder->capacity * 2 : FIRST_CAPACITY;
		if (capacity < needed)
			capacity = needed;
		uint8_t *data = realloc(builder->data, capacity);
		if (!data) {
			builder->failed = true;
			return NULL;
		}
		builder->data = data;
		builder->capacity = capacity;
	}
	builder->size = needed;
	return builder->data + needed - size;
}

void builder_bytes(struct builder *builder, const void *data, size_t size)
{
	uint8_t *start = size ? builder_extend(builder, size) : NULL;
	if (start)
		memcpy(start, data, size);
}

void builder_patch(struct builder *builder, size_t offset, const void *data, size_t size)
{
	if (offset > builder->size || size > builder->size - offset)
		builder->failed = true;
	else if (size)
		memcpy(builder->data + offset, data, size);
}

void builder_consume(struct builder *builder, size_t size)
{
	builder->size = size < builder->size ? builder->size - size : 0;
	if (builder->size && size)
		memmove(builder->data, builder->data + size, builder->size);
}

void builder_fini(struct builder *builder)
{
	free(builder->data);
	*builder = (struct builder){0};
}

void builder_varint(struct builder *builder, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		builder_u8(builder, (uint8_t)(value | 0x80));
	builder_u8(builder, (uint8_t)value);
}

/* Not iconv: it would load a conversion module into the agent's host, and stops at a lone surrogate. */

static bool is_surrogate(uint32_t point)
{
	return point >= HIGH_SURROGATE && point < SURROGATE_END;
}

static uint32_t next_utf16(struct cursor *units)
{
	uint32_t first = cursor_u16(units);
	if (!is_surrogate(first))
		return first;
	struct cursor ahead = *units;
	uint32_t second = cursor_u16(&ahead);
	if (first >= LOW_SURROGATE || second < LOW_SURROGATE || second >= SURROGATE_END)
		return REPLACEMENT;
	*units = ahead;
	return FIRST_PAIRED + ((first - HIGH_SURROGATE) << 10) + (second - LOW_SURROGATE);
}

static uint32_t next_utf8(const char **text)
{
	uint32_t point = (uint8_t) * *text;
	++*text;
	if (point < 0x80)
		return point;
	if (point < utf8_lead[1] || point >= 0xF8)
		return REPLACEMENT;
	unsigned extra = 1U + (point >= utf8_lead[2]) + (point >= utf8_lead[3]);
	point -= utf8_lead[extra];
	for (unsigned i = 0; i < extra; i++, ++*text) {
		if (((uint8_t) * *text & 0xC0) != 0x80)
			return REPLACEMENT;
		point = point << 6 | ((uint8_t) * *text & 0x3FU);
	}
	return point < utf8_least[extra] || point > LAST_CODE_POINT || is_surrogate(point) ? REPLACEMENT
	                                                                                   : point;
}

void utf8_mend(char *text)
{
	while (*text) {
		const char *next = text;
		if (next_utf8(&next) == REPLACEMENT && strncmp(text, u8"\uFFFD", strlen(u8"\uFFFD")) != 0)
			memset(text, '?', (size_t)(next - text));
		text += next - text;
	}
}

void builder_utf8_from_utf16(struct builder *builder, const void *units, size_t count)
{
	/* A unit takes three bytes at most. */
	uint8_t *out = builder_extend(builder, count > SIZE_MAX / 3 ? SIZE_MAX : count * 3);
	if (!out)
		return;
	for (struct cursor in = cursor_over(units, count * 2); in.left;) {
		uint32_t point = next_utf16(&in);
		unsigned extra = 0;
		while (extra < 3 && point >= utf8_least[extra + 1])
			extra++;
		*out++ = (uint8_t)(utf8_lead[extra] | point >> (6 * extra));
		while (extra--)
			*out++ = (uint8_t)(0x80 | (point >> (6 * extra) & 0x3F));
	}
	builder->size = (size_t)(out - builder->data);
}

void builder_utf16z(struct builder *builder, const char *text)
{
	while (*text) {
		uint32_t point = next_utf8(&text);
		if (point >= FIRST_PAIRED) {
			builder_u16(builder, (uint16_t)(HIGH_SURROGATE + ((point - FIRST_PAIRED) >> 10)));
			point = LOW_SURROGATE + (point & 0x3FF);
		}
		builder_u16(builder, (uint16_t)point);
	}
	builder_u16(builder, 0);
}

char *cursor_utf16(struct cursor *cursor, size_t count)
{
	const uint8_t *units = cursor_take(cursor, count > SIZE_MAX / 2 ? SIZE_MAX : count * 2);
	if (cursor->failed)
		return NULL;
	struct builder text = {0};
	builder_utf8_from_utf16(&text, units, count);
	builder_u8(&text, 0);
	if (text.failed) {
		builder_fini(&text);
		cursor_fail(cursor);
	}
	return (char *)text.data;
}

char *cursor_utf16z(struct cursor *cursor)
{
	size_t count = 1;
	for (struct cursor ahead = *cursor; cursor_u16(&ahead);)
		count++;
	return cursor_utf16(cursor, count);
}
