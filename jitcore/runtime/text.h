/* Managed strings to and from C's. What is not valid Unicode becomes U+FFFD. These throw. */
#pragma once

#include "jitcore/runtime/object.h"

struct string *string_from_utf16(const void *utf16, intptr_t length);
struct string *string_from_utf8(const char *text); /* NULL gives NULL */
struct string *string_from_utf8_sized(const char *text, size_t size);

/* Ends in a zero, and is collected once nothing points to it. NULL gives NULL. */
char *string_to_utf8(const struct string *string);
char *utf16_to_utf8(const uint16_t *utf16, size_t length, size_t *size); /* `size` may be NULL */

/* The interned string that equals `string`. If there is none: adds this one, or gives NULL. */
struct string *string_intern(struct string *string);
struct string *string_find_interned(const struct string *string);
