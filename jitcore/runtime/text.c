#include "jitcore/runtime/text.h"

#include "jitcore/runtime/alloc.h"

#include <string.h>
#include <unistr.h>

struct string *string_from_utf16(const void *utf16, intptr_t length)
{
	struct string *string = string_new(length);

	if (length)
		memcpy(string->chars, utf16, (size_t)length * 2);
	return string;
}

/* Returns the length in UTF-16 units. With no `out`, only counts. */
static size_t decode_utf8(const uint8_t *text, size_t size, uint16_t *out)
{
	size_t length = 0;

	for (size_t at = 0; at < size;) {
		uint16_t spare[2];
		ucs4_t character;

		at += u8_mbtouc(&character, text + at, size - at);
		length += u16_uctomb(out ? out + length : spare, character, 2);
	}
	return length;
}

struct string *string_from_utf8_sized(const char *text, size_t size)
{
	struct string *string = string_new((intptr_t)decode_utf8((const uint8_t *)text, size, NULL));

	decode_utf8((const uint8_t *)text, size, string->chars);
	return string;
}

struct string *string_from_utf8(const char *text)
{
	return text ? string_from_utf8_sized(text, strlen(text)) : NULL;
}

/* Returns the size in bytes. With no `out`, only counts. */
static size_t encode_utf8(const uint16_t *utf16, size_t length, uint8_t *out)
{
	size_t size = 0;

	for (size_t at = 0; at < length;) {
		uint8_t spare[4];
		ucs4_t character;

		at += u16_mbtouc(&character, utf16 + at, length - at);
		size += u8_uctomb(out ? out + size : spare, character, 4);
	}
	return size;
}

char *utf16_to_utf8(const uint16_t *utf16, size_t length, size_t *size)
{
	size_t needed = encode_utf8(utf16, length, NULL);
	uint8_t *text = scratch_new_data(needed + 1);

	encode_utf8(utf16, length, text);
	if (size)
		*size = needed;
	return (char *)text;
}

char *string_to_utf8(const struct string *string)
{
	return string ? utf16_to_utf8(string->chars, string->length, NULL) : NULL;
}
