/* Little-endian reading and writing of byte strings. A failure is sticky, so callers check once, at the end.
 */
#ifndef PROTO_BYTES_H
#define PROTO_BYTES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "The wire formats are copied as they are, which needs a little-endian CPU"
#endif

/* Borrows its bytes. After a read past the end, `failed` is set and every read gives 0 or NULL. */
struct cursor {
	const uint8_t *at;
	size_t left;
	bool failed;
};

/* Owns `data`; starts zeroed. After an allocation failure, `failed` is set and writes do nothing. */
struct builder {
	uint8_t *data;
	size_t size;
	size_t capacity;
	bool failed;
};

static inline struct cursor cursor_over(const void *data, size_t size)
{
	return (struct cursor){.at = data, .left = size};
}

static inline void cursor_fail(struct cursor *cursor)
{
	cursor->failed = true;
	cursor->left = 0;
}

/* Steps over `size` bytes and returns their start, which may be unaligned. */
static inline const uint8_t *cursor_take(struct cursor *cursor, size_t size)
{
	if (cursor->failed || size > cursor->left) {
		cursor_fail(cursor);
		return NULL;
	}
	const uint8_t *start = cursor->at;
	if (size) /* An empty cursor may be over NULL. */
		cursor->at += size;
	cursor->left -= size;
	return start;
}

/* Steps over `size` bytes and returns a cursor limited to them. */
static inline struct cursor cursor_slice(struct cursor *cursor, size_t size)
{
	const uint8_t *start = cursor_take(cursor, size);
	return (struct cursor){.at = start, .left = cursor->failed ? 0 : size, .failed = cursor->failed};
}

/* Adds `size` unset bytes and returns their start, valid until the next write; NULL on failure. */
uint8_t *builder_extend(struct builder *builder, size_t size);
void builder_bytes(struct builder *builder, const void *data, size_t size);
/* Overwrites bytes already written, such as a length that was not known at the time. */
void builder_patch(struct builder *builder, size_t offset, const void *data, size_t size);
/* Drops the first `size` bytes. */
void builder_consume(struct builder *builder, size_t size);
/* Frees the bytes and leaves an empty, usable builder. */
void builder_fini(struct builder *builder);

/* Defines cursor_u8() and builder_u8(), and so on for each row below. */
#define BYTES_SCALAR(name, type)                                               \
	static inline type cursor_##name(struct cursor *cursor)                \
	{                                                                      \
		type value = 0;                                                \
		const uint8_t *start = cursor_take(cursor, sizeof(value));     \
		if (start)                                                     \
			memcpy(&value, start, sizeof(value));                  \
		return value;                                                  \
	}                                                                      \
	static inline void builder_##name(struct builder *builder, type value) \
	{                                                                      \
		builder_bytes(builder, &value, sizeof(value));                 \
	}
BYTES_SCALAR(u8, uint8_t)
BYTES_SCALAR(u16, uint16_t)
BYTES_SCALAR(u32, uint32_t)
BYTES_SCALAR(u64, uint64_t)
BYTES_SCALAR(f32, float)
BYTES_SCALAR(f64, double)
#undef BYTES_SCALAR

/* Unsigned LEB128, ten bytes at most. */
static inline uint64_t cursor_varint(struct cursor *cursor)
{
	uint64_t value = 0;
	for (unsigned shift = 0; shift < 64; shift += 7) {
		uint8_t byte = cursor_u8(cursor);
		value |= (uint64_t)(byte & 0x7F) << shift;
		if (!(byte & 0x80))
			return cursor->failed ? 0 : value;
	}
	cursor_fail(cursor);
	return 0;
}

void builder_varint(struct builder *builder, uint64_t value);

/* Text is UTF-16 on the wire and UTF-8 in memory. What is invalid in either becomes U+FFFD. */

/* Replaces each byte that is not valid UTF-8 with "?", since protobuf readers reject such a string. */
void utf8_mend(char *text);
/* Appends `count` UTF-16 units as UTF-8, with no terminator. */
void builder_utf8_from_utf16(struct builder *builder, const void *units, size_t count);
/* Appends `text` as UTF-16 with a terminating NUL unit. */
void builder_utf16z(struct builder *builder, const char *text);
/* Reads `count` UTF-16 units. The caller frees the result, which is NULL when the cursor has failed. */
char *cursor_utf16(struct cursor *cursor, size_t count);
/* The same for units that end with a NUL unit. */
char *cursor_utf16z(struct cursor *cursor);

#endif
