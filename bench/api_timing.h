/* What the two embedding benchmarks share. Each prints a line for each case: its name, a tab and nanoseconds.
 */
#ifndef PITCHPIPE_BENCH_API_TIMING_H
#define PITCHPIPE_BENCH_API_TIMING_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { LARGE = 1 << 20, CALLBACKS = 1000, TIMED_NS = 100000000 };

#define SMALL_TEXT "a short line of text"
#define LARGE_ASSEMBLY CLASS_LIBRARY_DIR "/System.dll"

/* Of the whole process, so that a collector's threads count. */
static inline double cpu_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

#define TIME_ONCE(name, ...)                                  \
	do {                                                  \
		double began = cpu_ns();                      \
		__VA_ARGS__;                                  \
		printf("%s\t%.1f\n", name, cpu_ns() - began); \
	} while (0)

/* Doubles the repeats until they take long enough; the earlier rounds warm up. */
#define TIME(name, ...)                                                      \
	for (long repeats = 1;; repeats *= 2) {                              \
		double began = cpu_ns();                                     \
		for (long repeat = 0; repeat < repeats; repeat++)            \
			__VA_ARGS__;                                         \
		double spent = cpu_ns() - began;                             \
		if (repeats > 1 && spent >= TIMED_NS / 2.0) {                \
			printf("%s\t%.1f\n", name, spent / (double)repeats); \
			break;                                               \
		}                                                            \
	}

/* LARGE bytes of `unit` over and over, and a NUL. */
static inline char *repeated(const char *unit)
{
	char *text = calloc(LARGE + 1, 1);
	for (size_t at = 0; at + strlen(unit) <= LARGE; at += strlen(unit))
		strcpy(text + at, unit); /* NOLINT(clang-analyzer-security.insecureAPI.strcpy) */
	return text;
}

static inline int32_t host_twice(int32_t value)
{
	return 2 * value;
}

#endif
