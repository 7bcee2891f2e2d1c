/* What a fuzz harness defines, and what driver.c gives it. */
#ifndef PITCHPIPE_TESTS_FUZZ_H
#define PITCHPIPE_TESTS_FUZZ_H

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

/* Runs once, before any input: sets up, and names the seeds. Returns how many mutations of each seed
 * `make check` tries, which should take about a second in all. */
int fuzz_start(void);

/* Aborts if a property does not hold. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Copies the bytes. */
void fuzz_seed(const void *data, size_t size);
/* `pattern` is a glob, absolute or from the root of the sources. Something must match. */
void fuzz_seed_files(const char *pattern);

#define FUZZ_REQUIRE(property)                                                                 \
	do {                                                                                   \
		if (!(property)) {                                                             \
			fprintf(stderr, "%s:%d: not so: %s\n", __FILE__, __LINE__, #property); \
			abort();                                                               \
		}                                                                              \
	} while (0)

#endif
