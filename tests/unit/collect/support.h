/* What the collector's unit tests share. */
#ifndef PITCHPIPE_TESTS_COLLECT_SUPPORT_H
#define PITCHPIPE_TESTS_COLLECT_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

#include "daemon/collect/support.h"
#include "proto/bytes.h"

#define assert_contains(text, part)                                                      \
	do {                                                                             \
		const char *text_ = (text);                                              \
		if (!text_ || !strstr(text_, (part)))                                    \
			fail_msg("\"%s\" lacks \"%s\"", text_ ? text_ : "NULL", (part)); \
	} while (0)

static inline struct builder read_file(const char *path)
{
	struct builder bytes = {0};
	FILE *file = fopen(path, "rb");
	assert_non_null(file);
	for (int byte; (byte = getc(file)) != EOF;)
		builder_u8(&bytes, (uint8_t)byte);
	fclose(file);
	return bytes;
}

/* Passes `check` copies of the bytes, a few of them changed and some cut short. The same ones in every run.
 */
static inline void for_mutations(const void *bytes, size_t size, int count,
                                 int (*check)(const uint8_t *, size_t))
{
	unsigned seed = (unsigned)size;
	while (count--) {
		size_t kept = rand_r(&seed) % 8 ? size : 1 + (size_t)rand_r(&seed) % size;
		uint8_t *copy = memcpy(collect_zeroed(kept), bytes, kept);
		for (int changes = 1 + rand_r(&seed) % 4; changes; changes--)
			copy[(size_t)rand_r(&seed) % kept] =
			        rand_r(&seed) % 2 ? 0xFF : (uint8_t)rand_r(&seed);
		check(copy, kept);
		free(copy);
	}
}

#endif
