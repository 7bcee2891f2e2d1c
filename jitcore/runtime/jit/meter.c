#include "jitcore/runtime/jit/meter.h"

#include <stdatomic.h>

struct shared_sum {
	_Atomic uint64_t count, cycles;
};

static struct shared_sum phase_sums[TIER_COUNT][PHASE_COUNT], query_sums[QUERY_COUNT];

/* A clock that stands still during queries and nested compilations. */
static uint64_t own_cycles(const struct meter *meter)
{
	return jit_stats_cycles() - meter->timing->query_cycles - meter->timing->nested_cycles;
}

static void close_phase(struct meter *meter)
{
	uint64_t now = own_cycles(meter);

	meter->phases[meter->phase].cycles += now - meter->phase_start;
	meter->phase_start = now;
}

static void enter_phase(struct compiler_host *host, enum compiler_phase phase)
{
	struct meter *meter = (struct meter *)host;

	close_phase(meter);
	meter->phase = phase;
	meter->phases[phase].count++;
}

/* The runtime's host times each query already, so this reads no clock. */
static handle ask(struct compiler_host *host, enum query query, const struct question *question, void *answer)
{
	struct meter *meter = (struct meter *)host;
	uint64_t before = meter->timing->query_cycles;
	handle failure = meter->inner->ask(meter->inner, query, question, answer);

	meter->queries[query].count++;
	meter->queries[query].cycles += meter->timing->query_cycles - before;
	return failure;
}

struct compiler_host *meter_begin(struct meter *meter, struct compiler_host *inner,
                                  const struct jit_timing *timing)
{
	*meter = (struct meter){.outer = {ask, enter_phase},
	                        .inner = inner,
	                        .timing = timing,
	                        .phase_start = timing->start_cycles};
	return &meter->outer;
}

static void publish(struct shared_sum *shared, const struct meter_sum *sums, unsigned count)
{
	for (unsigned i = 0; i < count; i++) {
		if (!sums[i].count)
			continue;
		atomic_fetch_add_explicit(&shared[i].count, sums[i].count, memory_order_relaxed);
		atomic_fetch_add_explicit(&shared[i].cycles, sums[i].cycles, memory_order_relaxed);
	}
}

void meter_end(struct meter *meter, enum tier tier)
{
	close_phase(meter);
	publish(phase_sums[tier], meter->phases, PHASE_COUNT);
	publish(query_sums, meter->queries, QUERY_COUNT);
}

/* Cycles have no known rate, so they only give each row's share of `ticks`. */
static void share_out(const struct shared_sum *sums, const char *const *names, unsigned count, uint64_t ticks,
                      struct meter_row *rows)
{
	double all_cycles = 0;

	for (unsigned i = 0; i < count; i++) {
		rows[i] = (struct meter_row){names[i], sums[i].count, sums[i].cycles};
		all_cycles += (double)rows[i].ticks;
	}
	for (unsigned i = 0; i < count && all_cycles > 0; i++)
		rows[i].ticks = (uint64_t)((double)rows[i].ticks / all_cycles * (double)ticks);
}

#define AS_NAME(name, ...) #name,

void meter_read_phases(enum tier tier, struct meter_row rows[PHASE_COUNT])
{
	static const char *const names[] = {COMPILER_PHASES(AS_NAME)};
	struct jit_totals totals = jit_stats_tier(tier);

	share_out(phase_sums[tier], names, PHASE_COUNT, totals.ticks - totals.query_ticks, rows);
}

void meter_read_queries(struct meter_row rows[QUERY_COUNT])
{
	static const char *const names[] = {QUERIES(AS_NAME)};

	share_out(query_sums, names, QUERY_COUNT, jit_stats_process().query_ticks, rows);
}
