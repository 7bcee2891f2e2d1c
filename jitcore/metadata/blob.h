/* A bounds-checked cursor over little-endian bytes. Reading past the end gives zeros and sets `failed`. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct blob {
	const uint8_t *next, *end;
	bool failed;
};

static inline size_t blob_left(const struct blob *blob)
{
	return (size_t)(blob->end - blob->next);
}

/* Returns the bytes stepped over, or NULL. */
static inline const uint8_t *blob_take(struct blob *blob, size_t size)
{
	const uint8_t *start = blob->next;

	if (size > blob_left(blob)) {
		blob->next = blob->end;
		blob->failed = true;
		return NULL;
	}
	blob->next += size;
	return start;
}

/* The next `size` bytes, as a cursor of their own. */
static inline struct blob blob_slice(struct blob *blob, size_t size)
{
	const uint8_t *start = blob_take(blob, size);

	return (struct blob){start ? start : blob->end, blob->next, blob->failed};
}

/* An integer of at most 8 bytes. */
static inline uint64_t blob_integer(struct blob *blob, size_t size)
{
	const uint8_t *bytes = blob_take(blob, size);
	uint64_t value = 0;

	if (bytes)
		memcpy(&value, bytes, size);
	return value;
}

static inline uint8_t blob_u8(struct blob *blob)
{
	return (uint8_t)blob_integer(blob, 1);
}

static inline uint16_t blob_u16(struct blob *blob)
{
	return (uint16_t)blob_integer(blob, 2);
}

static inline uint32_t blob_u32(struct blob *blob)
{
	return (uint32_t)blob_integer(blob, 4);
}

static inline uint8_t blob_peek(const struct blob *blob)
{
	return blob->next < blob->end ? *blob->next : 0;
}

static inline uint32_t blob_long_number(struct blob *blob, uint32_t first)
{
	if (first < 0xc0)
		return (first & 0x3f) << 8 | blob_u8(blob);
	first = (first & 0x1f) << 8 | blob_u8(blob);
	return first << 16 | __builtin_bswap16(blob_u16(blob));
}

/* A compressed unsigned integer, ECMA-335 II.23.2. */
static inline __attribute__((always_inline)) uint32_t blob_number(struct blob *blob)
{
	uint32_t first = blob_u8(blob);

	return first < 0x80 ? first : blob_long_number(blob, first);
}
