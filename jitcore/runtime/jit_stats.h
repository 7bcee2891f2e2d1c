/* What the compiler has done, for the process and for each thread. */
#pragma once

#include "jitcore/base/clock.h"
#include "jitcore/code/cell.h"

#include <stddef.h>

/* Times are in 100 ns ticks. A figure never tears and never goes back. */
struct jit_totals {
	uint64_t methods, il_bytes, native_bytes;
	uint64_t ticks;       /* failed compilations included */
	uint64_t query_ticks; /* the part of `ticks` in which the runtime answered the compiler */
	uint64_t queries;
};

/* Any thread. */
struct jit_totals jit_stats_process(void);
struct jit_totals jit_stats_tier(enum tier tier);
struct jit_totals jit_stats_this_thread(void);

/* One compilation, on the stack of the thread that runs it. Its members are private. */
struct jit_timing {
	struct jit_timing *outer;
	uint64_t start, nested;                             /* in the clock's own units */
	uint64_t start_cycles, nested_cycles, query_cycles; /* these only give the queries' share */
	uint64_t query_start;                               /* 0 outside a query */
	uint32_t queries;
};

/* Compilations may nest. The time of the inner one is then left out of the outer one's. */
void jit_stats_begin(struct jit_timing *timing);

/*
 * `native_bytes` is 0 for a compilation that failed, which counts only as time. Returns the ticks that
 * this compilation took, for code_image.compile_ticks.
 */
uint64_t jit_stats_end(struct jit_timing *timing, enum tier tier, uint32_t il_bytes, uint32_t native_bytes);

/* A replacement for the monotonic clock. */
struct jit_clock {
	uint64_t (*read)(void);
	uint64_t frequency; /* in Hz */
};

/* For tests: changes the clock, and clears the process's totals and the caller's. */
void jit_stats_use_clock(struct jit_clock clock);

extern struct jit_clock jit_stats_clock; /* `read` is NULL for the real clock */

static inline uint64_t jit_stats_cycles(void)
{
	return __builtin_expect(jit_stats_clock.read != NULL, 0) ? jit_stats_clock.read() : clock_cycles();
}

/* Around each query. One compilation's queries do not nest. */
static inline void jit_stats_query_begin(struct jit_timing *timing)
{
	timing->query_start = jit_stats_cycles();
}

static inline void jit_stats_query_end(struct jit_timing *timing)
{
	timing->query_cycles += jit_stats_cycles() - timing->query_start;
	timing->query_start = 0;
	timing->queries++;
}
