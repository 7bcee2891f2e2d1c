/* Seeded damage, for the harnesses' driver and for unit tests. */
#ifndef PITCHPIPE_TESTS_FUZZ_MUTATIONS_H
#define PITCHPIPE_TESTS_FUZZ_MUTATIONS_H

#include <string.h>

#include "tests/fuzz/fuzz.h"

/* Passes `check` copies of the bytes, a few of them changed and some cut short. The same in every run. */
static inline void for_mutations(const void *bytes, size_t size, int count, unsigned seed,
                                 int (*check)(const uint8_t *, size_t))
{
	while (count--) {
		size_t kept = rand_r(&seed) % 8 ? size : 1 + (size_t)rand_r(&seed) % size;
		uint8_t *copy = malloc(kept);
		FUZZ_REQUIRE(copy);
		memcpy(copy, bytes, kept);
		for (int changes = 1 + rand_r(&seed) % 4; changes; changes--) {
			size_t at = (size_t)rand_r(&seed) % kept;
			copy[at] = rand_r(&seed) % 2 ? 0xFF : (uint8_t)rand_r(&seed);
		}
		check(copy, kept);
		free(copy);
	}
}

#endif
