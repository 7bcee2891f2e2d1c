/* A harness has libFuzzer's entry point, and the seeded property tests call it too. */
#ifndef PITCHPIPE_TESTS_FUZZ_H
#define PITCHPIPE_TESTS_FUZZ_H

#include <stddef.h>
#include <stdint.h>

/* Aborts if a property does not hold. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#endif
