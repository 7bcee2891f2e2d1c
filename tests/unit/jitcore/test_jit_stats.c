#include "jitcore/runtime/jit_stats.h"

#include "tests/unit/jitcore/unit.h"

#include <pthread.h>

static uint64_t now;

static uint64_t read_fake(void)
{
	return now;
}

static void use_frequency(uint64_t frequency)
{
	now = 12345;
	jit_stats_use_clock((struct jit_clock){read_fake, frequency});
}

static void compile(uint64_t duration, uint32_t il_bytes, uint32_t native_bytes)
{
	struct jit_timing timing;

	jit_stats_begin(&timing);
	now += duration;
	jit_stats_end(&timing, TIER_BASELINE, il_bytes, native_bytes);
}

static void ticks_are_exact_and_remainders_carry(void **state UNUSED)
{
	/* Rounding each compilation down would give 0, 0 and 305 ticks apiece. */
	static const struct {
		uint64_t frequency, step, count, ticks;
	} cases[] = {{1000000000, 99, 1000, 990}, {19200000, 1, 1920, 1000}, {32768, 1, 32768, 10000000}};

	for (unsigned i = 0; i < 3; i++) {
		use_frequency(cases[i].frequency);
		for (uint64_t n = 0; n < cases[i].count; n++)
			compile(cases[i].step, 5, 9);
		assert_int_equal(jit_stats_process().ticks, cases[i].ticks);
		assert_int_equal(jit_stats_this_thread().ticks, cases[i].ticks);
		assert_int_equal(jit_stats_process().il_bytes, 5 * cases[i].count);
	}
}

static void a_century_does_not_overflow(void **state UNUSED)
{
	const uint64_t seconds = UINT64_C(100) * 365 * 86400, frequencies[] = {1000000000, 19200000, 32768};

	for (unsigned i = 0; i < 3; i++) {
		use_frequency(frequencies[i]);
		compile(seconds * frequencies[i] + frequencies[i] / 2, 1, 1);
		assert_int_equal(jit_stats_process().ticks,
		                 seconds * TICKS_PER_SECOND + TICKS_PER_SECOND / 2);
	}
}

static void a_nested_compilation_is_timed_once(void **state UNUSED)
{
	struct jit_timing outer;

	use_frequency(TICKS_PER_SECOND);
	jit_stats_begin(&outer);
	now += 100;
	jit_stats_query_begin(&outer);
	now += 20;
	compile(1000, 7, 8);
	now += 10;
	jit_stats_query_end(&outer);
	compile(500, 1, 2);
	assert_int_equal(jit_stats_end(&outer, TIER_OPTIMIZED, 30, 40), 130);

	struct jit_totals totals = jit_stats_process();
	assert_int_equal(totals.ticks, 1630);
	assert_int_equal(totals.query_ticks, 30);
	assert_int_equal(totals.queries, 1);
	assert_int_equal(totals.methods, 3);
	assert_int_equal(totals.il_bytes, 38);
	assert_int_equal(totals.native_bytes, 50);
	assert_int_equal(jit_stats_tier(TIER_OPTIMIZED).ticks, 130);
	assert_int_equal(jit_stats_tier(TIER_BASELINE).methods, 2);
}

static void a_failure_counts_only_as_time(void **state UNUSED)
{
	use_frequency(TICKS_PER_SECOND);
	compile(70, 500, 0);
	assert_int_equal(jit_stats_process().ticks, 70);
	assert_int_equal(jit_stats_process().methods, 0);
	assert_int_equal(jit_stats_process().il_bytes, 0);
}

static void *compile_elsewhere(void *totals)
{
	compile(3, 11, 20);
	*(struct jit_totals *)totals = jit_stats_this_thread();
	return NULL;
}

static void threads_have_their_own_totals(void **state UNUSED)
{
	struct jit_totals others;
	pthread_t other;

	use_frequency(TICKS_PER_SECOND);
	compile(1, 100, 200);
	assert_int_equal(pthread_create(&other, NULL, compile_elsewhere, &others), 0);
	pthread_join(other, NULL);
	assert_int_equal(others.il_bytes, 11);
	assert_int_equal(others.ticks, 3);
	assert_int_equal(jit_stats_this_thread().il_bytes, 100);
	assert_int_equal(jit_stats_process().il_bytes, 111);
}

enum { LARGE_COMPILATIONS = 200000 };

static void *compile_large_methods(void *unused)
{
	for (unsigned i = 0; i < LARGE_COMPILATIONS; i++)
		compile(1, UINT32_MAX, 1);
	return unused;
}

/* Each step changes both halves of the total, so a torn read is no multiple of the step. */
static void reads_neither_tear_nor_go_back(void **state UNUSED)
{
	pthread_t writer;

	use_frequency(TICKS_PER_SECOND);
	assert_int_equal(pthread_create(&writer, NULL, compile_large_methods, NULL), 0);
	for (uint64_t last = 0; last < (uint64_t)UINT32_MAX * LARGE_COMPILATIONS;) {
		uint64_t total = jit_stats_process().il_bytes;

		assert_true(total >= last && total % UINT32_MAX == 0);
		last = total;
	}
	pthread_join(writer, NULL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
	        cmocka_unit_test(ticks_are_exact_and_remainders_carry),
	        cmocka_unit_test(a_century_does_not_overflow),
	        cmocka_unit_test(a_nested_compilation_is_timed_once),
	        cmocka_unit_test(a_failure_counts_only_as_time),
	        cmocka_unit_test(threads_have_their_own_totals),
	        cmocka_unit_test(reads_neither_tear_nor_go_back),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
