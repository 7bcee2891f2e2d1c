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
#include "tests/fuzz/mutations.h"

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

#endif
