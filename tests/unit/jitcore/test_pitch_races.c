/* Each race is forced by acting between the steps of a cycle. */
#include "jitcore/runtime/suspend.h"
#include "tests/unit/jitcore/fake_code.h"

#include <errno.h>
#include <gc/gc.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>

static void held_code_is_kept(bool waits_outside)
{
	struct entry_cell *running = fake_method(), *idle = fake_method();
	struct actor actor;

	actor_start(&actor, waits_outside);
	actor_call(&actor, running);
	struct pitch_report report = pitch_all();
	assert_int_equal(report.kept_on_stack, 1);
	assert_int_equal(report.methods_pitched, 1);
	assert_true(fake_code_is_intact(running));
	assert_false(fake_has_code(idle));
	assert_ptr_equal(idle->code, fake_unlinked);
	actor_end(&actor);
	assert_int_equal(pitch_all().methods_pitched, 1);
}

static void an_address_held_in_managed_mode_counts_as_running(void **state UNUSED)
{
	held_code_is_kept(false);
}

static void an_address_held_across_native_code_counts_as_running(void **state UNUSED)
{
	held_code_is_kept(true);
}

static const void *record_fault(void *cell)
{
	thread_current()->exit = (struct exit_record){.pc = ((struct entry_cell *)cell)->body->start + 1};
	return NULL;
}

static void a_fault_that_is_being_unwound_counts_as_running(void **state UNUSED)
{
	struct actor actor;

	actor_start(&actor, false);
	actor_do(&actor, record_fault, fake_method());
	assert_int_equal(pitch_all().kept_on_stack, 1);
	actor_end(&actor);
}

static void a_call_after_the_stack_was_read_cancels_the_pitch(void **state UNUSED)
{
	struct entry_cell *cell = fake_method();
	const void *entry = cell->code;
	struct cycle cycle = {.goal = GOAL_ALL};

	cycle_condemn(&cycle);
	assert_ptr_equal(cell->code, fake_unlinked);
	assert_true(cycle_read_stacks(&cycle));
	assert_ptr_equal(fake_call(cell), entry);
	cycle_sweep(&cycle);
	assert_int_equal(cycle.report.kept_recently_used, 1);
	assert_ptr_equal(cell->code, entry);
	assert_true(fake_code_is_intact(cell));
}

static void a_body_installed_during_a_cycle_survives_it(void **state UNUSED)
{
	struct cycle cycle = {.goal = GOAL_ALL};

	cycle_condemn(&cycle);
	assert_true(cycle_read_stacks(&cycle));
	struct entry_cell *cell = fake_method();
	cycle_sweep(&cycle);
	assert_true(fake_code_is_intact(cell));
}

static void a_body_entered_and_replaced_during_a_cycle_survives_it(void **state UNUSED)
{
	struct entry_cell *cell = fake_method();
	struct cycle cycle = {.goal = GOAL_ALL};

	cycle_condemn(&cycle);
	assert_true(cycle_read_stacks(&cycle));
	const void *old = fake_call(cell);
	fake_compile(cell, 100);
	cycle_sweep(&cycle);
	assert_non_null(code_find(old));
	cycle_run(&(struct cycle){.goal = GOAL_GARBAGE});
	assert_null(code_find(old));
	assert_true(fake_code_is_intact(cell));
}

static void a_replaced_body_stays_while_it_runs(void **state UNUSED)
{
	struct entry_cell *cell = fake_method();
	const void *old = cell->code;
	struct actor actor;

	actor_start(&actor, false);
	actor_call(&actor, cell);
	fake_compile(cell, 100);
	pitch_all();
	assert_ptr_equal(code_find(old)->cell, cell);
	actor_end(&actor);
}

static unsigned released;

static void count_release(struct entry_cell *cell UNUSED)
{
	released++;
}

static const void *hold(void *pointer)
{
	return pointer;
}

static void a_dead_method_stays_while_its_code_or_cell_is_held(void **state UNUSED)
{
	for (unsigned holds_cell = 0; holds_cell < 2; holds_cell++) {
		struct entry_cell *cell = fake_method();
		struct actor actor;

		released = 0;
		actor_start(&actor, true);
		actor_do(&actor, hold, holds_cell ? cell : (void *)cell->code);
		fake_free(cell, count_release);
		pitch_all();
		assert_int_equal(released, 0);
		assert_true(fake_code_is_intact(cell));
		actor_end(&actor);
		pitch_all();
		assert_int_equal(released, 1);
		assert_ptr_equal(fake_cell(), cell);
	}
}

static const void *block_signals(void *unused)
{
	sigset_t all;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, NULL);
	return unused;
}

static const void *poll_with_signals_open(void *result)
{
	sigset_t none;

	sigemptyset(&none);
	thread_begin_blocking();
	*(int *)result = ppoll(NULL, 0, &(struct timespec){.tv_nsec = 1000}, &none);
	thread_end_blocking();
	return NULL;
}

static void a_deaf_thread_is_named_and_nothing_is_freed(void **state UNUSED)
{
	struct entry_cell *cell = fake_method();
	uint64_t given_up = pitch_counters().cycles_given_up;
	struct actor deaf;
	int poll_result;

	jit_settings.pitch_timeout = 20;
	actor_start(&deaf, false);
	actor_do(&deaf, block_signals, NULL);
	for (unsigned i = 1; i <= 2; i++) {
		struct pitch_report report = pitch_all();

		assert_int_equal(report.unresponsive_thread, deaf.tid);
		assert_int_equal(report.methods_pitched, 0);
		assert_int_equal(report.methods_kept, 1);
		assert_int_equal(pitch_counters().cycles_given_up, given_up + i);
	}
	assert_true(fake_code_is_intact(cell));

	/* The signal that it never took must not reach the native call that it makes next. */
	actor_do(&deaf, poll_with_signals_open, &poll_result);
	assert_int_equal(poll_result, 0);
	actor_end(&deaf);
	assert_int_equal(pitch_all().methods_pitched, 1);
}

static void a_deaf_thread_in_native_code_delays_nobody(void **state UNUSED)
{
	struct actor deaf;

	fake_method();
	actor_start(&deaf, true);
	actor_do(&deaf, block_signals, NULL);
	GC_gcollect();
	assert_int_equal(pitch_all().methods_pitched, 1);
	actor_end(&deaf);
}

static _Atomic bool is_over;
static _Atomic unsigned interruptions, crossings;

static void *cross_in_and_out(void *unused)
{
	struct thread_entry entry;
	struct error error;

	while (!is_over && thread_enter(&entry, &error)) {
		for (unsigned i = 0; i < 100; i++)
			thread_spin_pause();
		thread_leave(&entry);
		interruptions += nanosleep(&(struct timespec){.tv_nsec = 1}, NULL) != 0;
		crossings++;
	}
	return unused;
}

static void a_host_that_comes_and_goes_is_never_interrupted(void **state UNUSED)
{
	pthread_t host;

	is_over = false;
	pthread_create(&host, NULL, cross_in_and_out, NULL);
	AWAIT(crossings > 0);
	for (unsigned i = 0; i < 1000; i++) {
		assert_int_equal(pitch_all().unresponsive_thread, 0);
		GC_gcollect();
	}
	is_over = true;
	pthread_join(host, NULL);
	assert_int_equal(interruptions, 0);
}

static pthread_t collector;
static _Atomic bool has_collected, collected_too_early;

static void *collect(void *unused)
{
	GC_gcollect();
	has_collected = true;
	return unused;
}

static void collect_while_reading(const void *const *start UNUSED, const void *const *end UNUSED)
{
	if (collector)
		return;
	pthread_create(&collector, NULL, collect, NULL);
	usleep(30000);
	collected_too_early = has_collected;
}

static void a_collection_waits_for_the_reading_of_stacks(void **state UNUSED)
{
	struct actor actor;

	actor_start(&actor, true);
	suspend_read_stacks(collect_while_reading, 60ULL * 1000000000);
	pthread_join(collector, NULL);
	assert_true(has_collected && !collected_too_early);
	actor_end(&actor);
}

static _Atomic uint64_t pitched_by_requests;

static void *request_cycles(void *unused)
{
	for (unsigned i = 0; i < 20; i++)
		pitched_by_requests += pitch_all().methods_pitched;
	return unused;
}

static void concurrent_requests_queue(void **state UNUSED)
{
	uint64_t cycles = pitch_counters().cycles;
	pthread_t requesters[4];

	for (unsigned i = 0; i < 1000; i++)
		fake_method();
	for (unsigned i = 0; i < 4; i++)
		pthread_create(&requesters[i], NULL, request_cycles, NULL);
	for (unsigned i = 0; i < 4; i++)
		pthread_join(requesters[i], NULL);
	assert_int_equal(pitched_by_requests, 1000);
	assert_int_equal(pitch_counters().cycles, cycles + 80);
}

static _Atomic unsigned lost_objects;

static void *allocate_briefly(void *unused)
{
	struct thread_entry entry;
	struct error error;

	thread_enter(&entry, &error);
	volatile uintptr_t *object = GC_MALLOC(64);
	object[0] = object[7] = (uintptr_t)&entry;
	GC_gcollect();
	for (unsigned i = 0; i < 200; i++)
		*(volatile uintptr_t *)GC_MALLOC(64) = 1;
	lost_objects += object[0] != (uintptr_t)&entry || object[7] != object[0];
	thread_leave(&entry);
	return unused;
}

static void threads_attach_and_end_during_collections(void **state UNUSED)
{
#ifdef __SANITIZE_THREAD__
	skip(); /* Under TSan, libgc's own signal to a thread that is just attaching sometimes never arrives.
	         */
#endif
	for (unsigned round = 0; round < 25; round++) {
		pthread_t threads[8];

		for (unsigned i = 0; i < 8; i++)
			pthread_create(&threads[i], NULL, allocate_briefly, NULL);
		assert_int_equal(pitch_all().unresponsive_thread, 0);
		for (unsigned i = 0; i < 8; i++)
			pthread_join(threads[i], NULL);
	}
	assert_int_equal(lost_objects, 0);
}

static volatile sig_atomic_t hosts_signals;

static void hosts_handler(int number UNUSED)
{
	hosts_signals++;
}

static void the_host_still_gets_its_own_signals(void **state UNUSED)
{
	assert_int_equal(hosts_signals, 0);
	raise((int)jit_settings.suspend_signal);
	raise((int)jit_settings.restart_signal);
	assert_int_equal(hosts_signals, 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
	        PITCH_TEST(an_address_held_in_managed_mode_counts_as_running),
	        PITCH_TEST(an_address_held_across_native_code_counts_as_running),
	        PITCH_TEST(a_fault_that_is_being_unwound_counts_as_running),
	        PITCH_TEST(a_call_after_the_stack_was_read_cancels_the_pitch),
	        PITCH_TEST(a_body_installed_during_a_cycle_survives_it),
	        PITCH_TEST(a_body_entered_and_replaced_during_a_cycle_survives_it),
	        PITCH_TEST(a_replaced_body_stays_while_it_runs),
	        PITCH_TEST(a_dead_method_stays_while_its_code_or_cell_is_held),
	        PITCH_TEST(a_deaf_thread_is_named_and_nothing_is_freed),
	        PITCH_TEST(a_deaf_thread_in_native_code_delays_nobody),
	        PITCH_TEST(a_host_that_comes_and_goes_is_never_interrupted),
	        PITCH_TEST(a_collection_waits_for_the_reading_of_stacks),
	        PITCH_TEST(concurrent_requests_queue),
	        PITCH_TEST(threads_attach_and_end_during_collections),
	        PITCH_TEST(the_host_still_gets_its_own_signals),
	};

	signal((int)jit_settings.suspend_signal, hosts_handler);
	signal((int)jit_settings.restart_signal, hosts_handler);
	pitch_stop();
	return cmocka_run_group_tests(tests, fake_code_start, NULL);
}
