#include "jitcore/runtime/jit_stats.h"

#include <stdatomic.h>
#include <string.h>

/* Times are summed in the clock's own units and converted when read, so no remainder is ever lost. */
enum figure { METHODS, IL_BYTES, NATIVE_BYTES, TIME, QUERY_TIME, QUERIES, FIGURE_COUNT };

struct jit_clock jit_stats_clock = {.frequency = NS_PER_SECOND};

static _Atomic uint64_t tier_sums[TIER_COUNT][FIGURE_COUNT];
static __thread struct {
	uint64_t sums[FIGURE_COUNT];
	struct jit_timing *innermost;
} this_thread;

static uint64_t read_clock(void)
{
	return jit_stats_clock.read ? jit_stats_clock.read() : clock_ns();
}

void jit_stats_use_clock(struct jit_clock clock)
{
	jit_stats_clock = clock;
	memset(tier_sums, 0, sizeof(tier_sums));
	memset(&this_thread, 0, sizeof(this_thread));
}

void jit_stats_begin(struct jit_timing *timing)
{
	*timing = (struct jit_timing){.outer = this_thread.innermost, .start = read_clock()};
	timing->start_cycles = jit_stats_cycles();
	this_thread.innermost = timing;
}

/* `time` * `part` / `whole`, at most `time`. */
static uint64_t share_of(uint64_t time, uint64_t part, uint64_t whole)
{
	uint64_t product;

	if (part >= whole)
		return part ? time : 0;
	while (__builtin_mul_overflow(time, part, &product)) {
		part /= 2;
		whole /= 2;
	}
	return product / whole;
}

uint64_t jit_stats_end(struct jit_timing *timing, enum tier tier, uint32_t il_bytes, uint32_t native_bytes)
{
	uint64_t cycles = jit_stats_cycles() - timing->start_cycles;
	uint64_t elapsed = read_clock() - timing->start;
	uint64_t own_time = elapsed - timing->nested;
	struct jit_timing *outer = timing->outer;

	this_thread.innermost = outer;
	if (outer) {
		outer->nested += elapsed;
		outer->nested_cycles += cycles;
		if (outer->query_start)
			outer->query_start += cycles;
	}
	const uint64_t figures[FIGURE_COUNT] = {
	        [METHODS] = native_bytes != 0,
	        [IL_BYTES] = native_bytes ? il_bytes : 0,
	        [NATIVE_BYTES] = native_bytes,
	        [TIME] = own_time,
	        [QUERY_TIME] = share_of(own_time, timing->query_cycles, cycles - timing->nested_cycles),
	        [QUERIES] = timing->queries,
	};
	for (unsigned i = 0; i < FIGURE_COUNT; i++) {
		this_thread.sums[i] += figures[i];
		atomic_fetch_add_explicit(&tier_sums[tier][i], figures[i], memory_order_release);
	}
	return clock_to_ticks(own_time, jit_stats_clock.frequency);
}

static struct jit_totals to_totals(const uint64_t sums[FIGURE_COUNT])
{
	return (struct jit_totals){
	        .methods = sums[METHODS],
	        .il_bytes = sums[IL_BYTES],
	        .native_bytes = sums[NATIVE_BYTES],
	        .ticks = clock_to_ticks(sums[TIME], jit_stats_clock.frequency),
	        .query_ticks = clock_to_ticks(sums[QUERY_TIME], jit_stats_clock.frequency),
	        .queries = sums[QUERIES],
	};
}

/* Reads in the opposite order to the writer, so that the queries' time never exceeds the whole. */
static struct jit_totals sum_tiers(unsigned first, unsigned end)
{
	uint64_t sums[FIGURE_COUNT] = {0};

	for (unsigned tier = first; tier < end; tier++) {
		for (unsigned i = FIGURE_COUNT; i-- > 0;)
			sums[i] += atomic_load_explicit(&tier_sums[tier][i], memory_order_acquire);
	}
	return to_totals(sums);
}

struct jit_totals jit_stats_process(void)
{
	return sum_tiers(0, TIER_COUNT);
}

struct jit_totals jit_stats_tier(enum tier tier)
{
	return sum_tiers(tier, tier + 1);
}

struct jit_totals jit_stats_this_thread(void)
{
	return to_totals(this_thread.sums);
}
