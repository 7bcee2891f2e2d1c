/* The runtime's own counters on a 32-bit CPU. The source is included so that the control can reach them. */
#include "jitcore/runtime/jit_stats.c" // NOLINT(bugprone-suspicious-include)

#include "tests/unit/jitcore/unit.h"

#include <pthread.h>

enum { WRITERS = 2, READS = 50000000, FIGURES_CHECKED = 3 };

static _Atomic bool must_stop;
static pthread_t writers[WRITERS];

static uint64_t stopped_clock(void)
{
	return 0;
}

/* Every step carries into the upper half and takes 1 off the lower one. */
static void *compile_large_methods(void *unused)
{
	while (!atomic_load_explicit(&must_stop, memory_order_relaxed)) {
		struct jit_timing timing;

		jit_stats_begin(&timing);
		timing.queries = UINT32_MAX;
		jit_stats_end(&timing, TIER_BASELINE, UINT32_MAX, UINT32_MAX);
	}
	return unused;
}

/* Whether it is a multiple of the step. */
static bool is_whole(uint64_t total)
{
	return !total || (uint32_t)(total >> 32) + (uint32_t)total == UINT32_MAX;
}

static int start_writers(void **state UNUSED)
{
	int failure = 0;

	jit_stats_use_clock((struct jit_clock){stopped_clock, TICKS_PER_SECOND});
	for (unsigned i = 0; i < WRITERS; i++)
		failure |= pthread_create(&writers[i], NULL, compile_large_methods, NULL);
	return failure;
}

static int stop_writers(void **state UNUSED)
{
	must_stop = true;
	for (unsigned i = 0; i < WRITERS; i++)
		pthread_join(writers[i], NULL);
	return 0;
}

static bool tears_when_read_by_halves(void)
{
	const volatile uint32_t *halves = (const volatile uint32_t *)&tier_sums[TIER_BASELINE][IL_BYTES];
	uint32_t low = halves[0];
	/* Widens the gap in which a writer can come between the two. */
	atomic_thread_fence(memory_order_seq_cst);
	return !is_whole((uint64_t)halves[1] << 32 | low);
}

static void counters_neither_tear_nor_fall_where_two_loads_do(void **state UNUSED)
{
	uint64_t last[FIGURES_CHECKED] = {0};
	unsigned faults = 0, changes = 0, control_tears = 0;

	for (unsigned reads = 0; reads < READS; reads += FIGURES_CHECKED) {
		struct jit_totals totals = jit_stats_tier(TIER_BASELINE);
		uint64_t now[FIGURES_CHECKED] = {totals.il_bytes, totals.native_bytes, totals.queries};

		for (unsigned i = 0; i < FIGURES_CHECKED; i++) {
			faults += now[i] < last[i] || !is_whole(now[i]);
			changes += now[i] != last[i];
			last[i] = now[i];
		}
		control_tears += tears_when_read_by_halves();
	}
	print_message("%d reads saw %u carries and %u faults; the control tore %u times\n", READS, changes,
	              faults, control_tears);
	assert_int_equal(faults, 0);
	if (!control_tears)
		skip();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
	        cmocka_unit_test(counters_neither_tear_nor_fall_where_two_loads_do)};

	return cmocka_run_group_tests(tests, start_writers, stop_writers);
}
