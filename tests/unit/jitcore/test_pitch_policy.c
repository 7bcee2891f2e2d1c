#include "tests/unit/jitcore/fake_code.h"

#include <stdlib.h>

static struct pitch_report pitch_to(size_t target_methods)
{
	struct cycle cycle = {.goal = GOAL_BUDGET,
	                      .target_bytes = target_methods * code_heap_block_size(FAKE_SIZE)};

	pthread_mutex_lock(&bodies.cycle_lock);
	cycle_run(&cycle);
	pthread_mutex_unlock(&bodies.cycle_lock);
	return cycle.report;
}

static void the_coldest_goes_first(void **state UNUSED)
{
	struct entry_cell *hot = fake_method(), *cold = fake_method(), *warm = fake_method();

	pitch_to(3);
	fake_call(warm);
	pitch_to(3);
	fake_call(hot);
	assert_int_equal(pitch_to(2).methods_pitched, 1);
	assert_false(fake_has_code(cold));
	assert_int_equal(pitch_to(1).methods_pitched, 1);
	assert_false(fake_has_code(warm));
	assert_true(fake_has_code(hot));
}

static void a_method_that_comes_back_is_kept_longer_each_time(void **state UNUSED)
{
	struct entry_cell *cell = fake_method();
	uint64_t rejitted = pitch_counters().methods_rejitted;

	jit_settings.pitch_window = 0;
	for (unsigned returns = 0; returns < 4; returns++) {
		for (unsigned i = 0; i < returns; i++)
			assert_int_equal(pitch_cycle((struct pitch_request){0}).kept_recently_used, 1);
		assert_int_equal(pitch_cycle((struct pitch_request){0}).methods_pitched, 1);
		fake_call(cell);
	}
	assert_int_equal(pitch_counters().methods_rejitted, rejitted + 4);
}

static void a_call_during_the_window_keeps_a_method(void **state UNUSED)
{
	struct entry_cell *called = fake_method(), *idle = fake_method();
	struct cycle cycle = {.goal = GOAL_IDLE, .watch_epoch = cycle_watch_calls(false)};

	fake_call(called);
	cycle_run(&cycle);
	assert_true(fake_has_code(called));
	assert_false(fake_has_code(idle));
}

static void note_method(const struct pitch_method *method, void *copy)
{
	*(struct pitch_method *)copy = *method;
}

static struct pitch_method only_method(void)
{
	struct pitch_method method = {0};

	pitch_list_methods(note_method, &method);
	return method;
}

static void the_list_follows_a_method_through_its_states(void **state UNUSED)
{
	static struct method method = {.name = "Listed"};
	struct entry_cell *cell = fake_cell();

	cell->method = &method;
	fake_call(cell);
	assert_int_equal(only_method().state, METHOD_LIVE);
	pitch_to(1);
	assert_int_equal(only_method().state, METHOD_IDLE);
	pitch_to(0);
	assert_int_equal(only_method().state, METHOD_PITCHED);
	assert_int_equal(only_method().native_bytes, FAKE_SIZE);
	fake_call(cell);
	assert_int_equal(only_method().state, METHOD_LIVE);
	assert_int_equal(only_method().pitch_count, 1);
}

static void a_dry_run_foretells_and_changes_nothing(void **state UNUSED)
{
	jit_settings.pitch_window = 0;
	for (unsigned all = 0; all < 2; all++) {
		struct entry_cell *cell = NULL;

		for (unsigned i = 0; i < 300; i++)
			cell = fake_method();
		struct pitch_counters before = pitch_counters();
		struct pitch_report dry = pitch_cycle((struct pitch_request){.all = all, .dry_run = true});
		struct pitch_counters after = pitch_counters();
		assert_memory_equal(&before, &after, sizeof(before));
		assert_ptr_equal(cell->code, code_entry(cell->body));

		struct pitch_report real = pitch_cycle((struct pitch_request){.all = all});
		assert_int_equal(real.methods_pitched, 300);
		assert_memory_equal(&dry, &real, offsetof(struct pitch_report, pause_ns));
		assert_int_equal(dry.live_bytes, real.live_bytes);
	}
}

static void small_methods_can_be_spared(void **state UNUSED)
{
	fake_compile(fake_cell(), FAKE_SIZE - 1);
	fake_method();
	jit_settings.pitch_min_size = FAKE_SIZE;
	struct pitch_report report = pitch_all();
	assert_int_equal(report.kept_too_small, 1);
	assert_int_equal(report.bytes_pitched, FAKE_SIZE);
}

static void a_strict_budget_is_never_passed(void **state UNUSED)
{
	const uint64_t budget = 16 * code_heap.page_size;
	struct entry_cell *cells[3000];
	unsigned seed = 1;

	jit_settings.pitch_overhead = 100;
	pitch_set_budget(budget);
	for (unsigned i = 0; i < 3000; i++) {
		cells[i] = fake_method();
		fake_call(cells[rand_r(&seed) % (i + 1)]);
		fake_call(cells[0]);
		assert_true(pitch_counters().resident_bytes <= budget);
	}
	/* Only the first cycle knows nothing of use. */
	assert_in_range(((struct body *)cells[0]->body)->pitch_count, 0, 1);
}

static void a_loop_a_little_over_the_budget_mostly_stays(void **state UNUSED)
{
	enum { METHODS = 1100, TURNS = 20 };
	struct entry_cell *cells[METHODS];
	uint64_t rejitted = pitch_counters().methods_rejitted;

	jit_settings.pitch_overhead = 100;
	pitch_set_budget(1000 * code_heap_block_size(FAKE_SIZE));
	for (unsigned i = 0; i < METHODS; i++)
		cells[i] = fake_method();
	for (unsigned call = 0; call < METHODS * TURNS; call++)
		fake_call(cells[call % METHODS]);
	assert_in_range(pitch_counters().methods_rejitted - rejitted, 100 * TURNS, METHODS * TURNS / 2);
}

static void lowering_the_budget_pitches_in_the_background(void **state UNUSED)
{
	for (unsigned i = 0; i < 2000; i++)
		fake_method();
	assert_int_equal(pitch_set_budget(4 * code_heap.page_size), 0);
	AWAIT(pitch_counters().resident_bytes <= 4 * code_heap.page_size);
	assert_true(pitch_counters().live_bytes > 0);
}

static void garbage_goes_with_no_budget_and_no_cycle_is_counted(void **state UNUSED)
{
	struct entry_cell *cell = fake_method();
	struct pitch_counters before = pitch_counters();

	for (unsigned i = 0; i < 4000; i++)
		fake_compile(cell, FAKE_SIZE);
	AWAIT(pitch_counters().live_bytes < 200 * FAKE_SIZE);
	assert_int_equal(pitch_counters().cycles, before.cycles);
	assert_int_equal(pitch_counters().methods_pitched, before.methods_pitched);
}

static unsigned events[3];

static void count_event(struct code_listener *listener UNUSED, enum code_event event,
                        const struct code_body *body)
{
	assert_ptr_equal(code_find(body->start), body);
	events[event]++;
}

static void listeners_hear_of_code_coming_moving_and_going(void **state UNUSED)
{
	static struct code_listener listener = {.notify = count_event};

	fake_method();
	code_add_listener(&listener);
	code_replay(&listener);
	fake_method();
	cycle_run(&(struct cycle){.goal = GOAL_MOVE, .resident_limit = SIZE_MAX});
	pitch_all();
	assert_int_equal(events[CODE_PRESENT], 1);
	assert_int_equal(events[CODE_LOADED], 3);
	assert_int_equal(events[CODE_UNLOADED], 4);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
	        PITCH_TEST(the_coldest_goes_first),
	        PITCH_TEST(a_method_that_comes_back_is_kept_longer_each_time),
	        PITCH_TEST(a_call_during_the_window_keeps_a_method),
	        PITCH_TEST(the_list_follows_a_method_through_its_states),
	        PITCH_TEST(a_dry_run_foretells_and_changes_nothing),
	        PITCH_TEST(small_methods_can_be_spared),
	        PITCH_TEST(a_strict_budget_is_never_passed),
	        PITCH_TEST(a_loop_a_little_over_the_budget_mostly_stays),
	        PITCH_TEST(lowering_the_budget_pitches_in_the_background),
	        PITCH_TEST(garbage_goes_with_no_budget_and_no_cycle_is_counted),
	        PITCH_TEST(listeners_hear_of_code_coming_moving_and_going), /* last: its listener stays */
	};

	return cmocka_run_group_tests(tests, fake_code_start, NULL);
}
