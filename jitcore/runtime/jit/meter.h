/* Where compile time goes, by phase and by query: a wrapper round a compilation's host. */
#pragma once

#include "jitcore/compiler/queries.h"
#include "jitcore/runtime/jit_stats.h"

struct meter_sum {
	uint64_t count, cycles;
};

/* For one compilation. Its members are private. */
struct meter {
	struct compiler_host outer, *inner;
	const struct jit_timing *timing;
	enum compiler_phase phase;
	uint64_t phase_start;
	struct meter_sum phases[PHASE_COUNT], queries[QUERY_COUNT];
};

/* Returns the host to give the compiler. */
struct compiler_host *meter_begin(struct meter *meter, struct compiler_host *inner,
                                  const struct jit_timing *timing);
void meter_end(struct meter *meter, enum tier tier);

struct meter_row {
	const char *name;
	uint64_t count; /* times entered, or asked */
	uint64_t ticks;
};

/* Any thread. The rows share out jit_stats' times: a tier's time outside queries, and all time inside them.
 */
void meter_read_phases(enum tier tier, struct meter_row rows[PHASE_COUNT]);
void meter_read_queries(struct meter_row rows[QUERY_COUNT]);
