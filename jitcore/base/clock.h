/* The monotonic clock. */
#pragma once

#include <stdint.h>
#include <time.h>

enum { NS_PER_SECOND = 1000000000, NS_PER_MS = 1000000, NS_PER_TICK = 100, TICKS_PER_SECOND = 10000000 };

/* A deadline that never comes. */
#define CLOCK_NEVER UINT64_MAX

static inline uint64_t clock_read_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

/* Async-signal-safe. */
static inline uint64_t clock_ns(void)
{
	return clock_read_ns(CLOCK_MONOTONIC);
}

/* The cheapest counter that the CPU has. Its rate is unknown, so only ratios of it mean anything. */
static inline uint64_t clock_cycles(void)
{
#ifdef __x86_64__
	return __builtin_ia32_rdtsc();
#else
	return clock_ns();
#endif
}

/* 100 ns ticks, rounded down. Exact for any count at up to 1.8 THz. */
static inline uint64_t clock_to_ticks(uint64_t count, uint64_t frequency)
{
	return count / frequency * TICKS_PER_SECOND + count % frequency * TICKS_PER_SECOND / frequency;
}

/* The deadline for a managed timeout, which is negative for none. */
static inline uint64_t clock_deadline(int64_t milliseconds)
{
	return milliseconds < 0 ? CLOCK_NEVER : clock_ns() + (uint64_t)milliseconds * NS_PER_MS;
}
