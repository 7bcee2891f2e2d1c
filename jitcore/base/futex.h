/* Sleeping on a word of this process. Async-signal-safe, and errno is left alone. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/*
 * Sleeps if `*word` is `expected`, and may wake early. False once `deadline_ns` (monotonic, or
 * CLOCK_NEVER) has passed.
 */
bool futex_wait(_Atomic uint32_t *word, uint32_t expected, uint64_t deadline_ns);
void futex_wake_all(_Atomic uint32_t *word);
