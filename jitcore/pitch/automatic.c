/*
 * The budget is held against the pages of the code heaps, which is what the kernel charges for. Cycles run
 * on a thread of their own and are paid for from a credit that grows at pitch-overhead of the time that
 * passes. A strict budget has no credit: the thread that needs room runs the cycle and then goes on.
 */
#include "jitcore/pitch/automatic.h"

#include "jitcore/base/clock.h"
#include "jitcore/base/futex.h"
#include "jitcore/base/scratch.h"
#include "jitcore/code/bodies.h"
#include "jitcore/pitch/cycle.h"
#include "jitcore/runtime/thread.h"
#include "jitcore/settings.h"

#include <stdatomic.h>
#include <sys/param.h>

enum {
	CREDIT_HORIZON_NS = 400 * NS_PER_MS, /* credit is saved up over at most this long */
	QUIET_NS = 500 * NS_PER_MS,          /* after a cycle, until the compiler's scratch goes back */
	STRESS_GAP_NS = 200 * 1000,
	STRESS_OVERHEAD_PERCENT = 50, /* leaves a long program enough time to finish */
	LEAST_GARBAGE_BYTES = 64 * 1024,
	TIMEOUTS_AFTER_GIVING_UP = 4,

};

/* Recompiling also costs page faults and cache misses that its timer does not see. */
#define RECOMPILE_WEIGHT 1.5

static _Atomic uint64_t yields;
static _Atomic bool is_stopped, thread_is_started;
static _Atomic bool budget_is_due, garbage_is_due, trim_is_due;
static _Atomic uint32_t wake_count;
static _Atomic size_t next_try_at_used;
static _Atomic uint64_t not_before_ns, garbage_not_before_ns;

/* The background thread's own. */
static struct {
	double ns;
	uint64_t updated_ns, cpu_ns, rejit_ticks;
	bool is_yielding;
} credit;

static void ask_for(_Atomic bool *duty);

uint64_t pitch_budget(void)
{
	return code_heap.budget;
}

uint64_t automatic_yields(void)
{
	return yields;
}

bool automatic_is_stopped(void)
{
	return is_stopped;
}

static bool is_strict(void)
{
	return jit_settings.pitch_overhead >= 100;
}

size_t automatic_resident_limit(void)
{
	uint64_t bytes = code_heap.budget;

	return bytes ? MIN(is_strict() ? bytes : bytes + bytes / 16, SIZE_MAX) : SIZE_MAX;
}

/* Running code can hold more pages than the budget. After such a cycle, the next waits for some growth. */
static bool needs_cycle(size_t incoming)
{
	return !code_heap_fits_budget(incoming) && code_heap.used + incoming >= next_try_at_used;
}

static void run_cycle(struct cycle *cycle)
{
	cycle->resident_limit = automatic_resident_limit();
	cycle_run(cycle);
	if (cycle->report.unresponsive_thread) {
		not_before_ns = garbage_not_before_ns =
		        clock_deadline(TIMEOUTS_AFTER_GIVING_UP * (int64_t)jit_settings.pitch_timeout);
	} else if (cycle->goal != GOAL_GARBAGE) {
		not_before_ns = clock_deadline((int64_t)jit_settings.pitch_interval);
	}
}

/*
 * Goes a quarter under the budget, so that the next cycle is some way off, and further if thin pages still
 * hold too much. False if there is more to pitch, but not yet.
 */
static bool get_under_budget(size_t incoming)
{
	size_t eighth = (size_t)MIN(code_heap.budget, SIZE_MAX) / 8;

	for (size_t target = jit_settings.pitch_wholesale ? 0 : 6 * eighth;; target -= eighth) {
		struct cycle cycle = {.goal = GOAL_BUDGET, .target_bytes = target - MIN(target, incoming)};

		if (is_stopped || clock_ns() < not_before_ns)
			return false;
		run_cycle(&cycle);
		next_try_at_used = 0;
		if (code_heap_fits_budget(incoming))
			return true;
		if (cycle.report.unresponsive_thread)
			return false;
		if (target == 0 || !cycle.report.kept_recently_used) {
			next_try_at_used = code_heap.used + eighth / 2;
			return true;
		}
		/* The program went on compiling meanwhile. The credit decides whether to try again. */
		if (!is_strict() && code_heap.used > target + eighth)
			return false;
	}
}

static void make_room(void *argument)
{
	size_t incoming = *(size_t *)argument;

	if (needs_cycle(incoming) && !get_under_budget(incoming))
		ask_for(&budget_is_due);
	ask_for(&trim_is_due);
}

/* Settles the account, and returns when it will next be in credit. */
static uint64_t time_of_credit(uint64_t now_ns)
{
	double share = (jit_settings.pitch_stress ? MAX(STRESS_OVERHEAD_PERCENT, jit_settings.pitch_overhead)
	                                          : jit_settings.pitch_overhead) /
	               100;
	uint64_t cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID), rejit_ticks = bodies.rejit_ticks;
	double cost = (double)(cpu_ns - MIN(cpu_ns, credit.cpu_ns)) +
	              (double)(rejit_ticks - credit.rejit_ticks) * NS_PER_TICK * RECOMPILE_WEIGHT;

	credit.ns = MIN(credit.ns + (double)(now_ns - credit.updated_ns) * share - cost,
	                CREDIT_HORIZON_NS * share);
	credit.updated_ns = now_ns;
	credit.cpu_ns = cpu_ns;
	credit.rejit_ticks = rejit_ticks;
	if (credit.ns > 0 || is_strict())
		return now_ns;
	return share > 0 ? now_ns + (uint64_t)MIN(-credit.ns / share, 3600.0 * NS_PER_SECOND) + NS_PER_MS
	                 : CLOCK_NEVER;
}

/* Each returns when it next wants to be called, if nothing else happens. */
static uint64_t keep_budget(void)
{
	uint64_t now_ns = clock_ns();

	/* The block that raised the alarm may not have been taken yet. */
	if (!atomic_exchange(&budget_is_due, false) || !code_heap.budget ||
	    (code_heap_fits_budget(0) && code_heap.used <= code_heap.budget - code_heap.budget / 4))
		return CLOCK_NEVER;
	uint64_t start_ns = time_of_credit(now_ns);
	yields += start_ns > now_ns && !credit.is_yielding;
	credit.is_yielding = start_ns > now_ns;
	start_ns = MAX(start_ns, not_before_ns);
	if (start_ns > now_ns || !get_under_budget(0))
		budget_is_due = true;
	return start_ns;
}

static uint64_t collect_garbage(void)
{
	if (!garbage_is_due)
		return CLOCK_NEVER;
	if (clock_ns() < garbage_not_before_ns)
		return garbage_not_before_ns;
	garbage_is_due = false;
	run_cycle(&(struct cycle){.goal = GOAL_GARBAGE});
	return CLOCK_NEVER;
}

static uint64_t stress(void)
{
	if (!jit_settings.pitch_stress)
		return CLOCK_NEVER;
	uint64_t now_ns = clock_ns(), credit_ns = time_of_credit(now_ns),
	         start_ns = MAX(credit_ns, not_before_ns);
	if (start_ns > now_ns)
		return start_ns;
	run_cycle(&(struct cycle){.goal = cycle_totals.cycles % 4 == 3 ? GOAL_MOVE : GOAL_ALL});
	return clock_ns() + STRESS_GAP_NS;
}

static uint64_t trim_when_quiet(void)
{
	static uint64_t cycles_seen, trim_ns = CLOCK_NEVER;

	if (cycles_seen != cycle_totals.cycles) {
		cycles_seen = cycle_totals.cycles;
		trim_ns = clock_ns() + QUIET_NS;
	} else if (clock_ns() >= trim_ns) {
		scratch_trim();
		trim_ns = CLOCK_NEVER;
	}
	trim_is_due = trim_ns != CLOCK_NEVER;
	return trim_ns;
}

static void *run_in_background(void *unused)
{
	uint64_t (*const duties[])(void) = {keep_budget, collect_garbage, stress, trim_when_quiet};

	while (!is_stopped) {
		uint32_t seen = wake_count;
		uint64_t next_ns = CLOCK_NEVER;

		pthread_mutex_lock(&bodies.cycle_lock);
		for (unsigned i = 0; i < sizeof(duties) / sizeof(*duties) && !is_stopped; i++) {
			uint64_t wanted_ns = duties[i]();

			next_ns = MIN(next_ns, wanted_ns);
		}
		pthread_mutex_unlock(&bodies.cycle_lock);
		futex_wait(&wake_count, seen, next_ns);
	}
	return unused;
}

static bool wake_thread(struct error *error)
{
	wake_count++;
	if (atomic_exchange(&thread_is_started, true)) {
		futex_wake_all(&wake_count);
		return true;
	}
	bool started = thread_start_native("pitcher", run_in_background, NULL, error);
	thread_is_started = started;
	return started;
}

/* If the thread cannot start now, the next compilation tries again. */
static void ask_for(_Atomic bool *duty)
{
	struct error error;

	if (!*duty && !atomic_exchange(duty, true) && !wake_thread(&error))
		*duty = false;
}

static void on_code_growth(size_t incoming)
{
	if (is_stopped)
		return;
	if (needs_cycle(incoming)) {
		if (is_strict())
			cycle_with_lock(make_room, &incoming);
		else
			ask_for(&budget_is_due);
	}
	if (bodies.garbage_bytes > MAX(LEAST_GARBAGE_BYTES, code_heap.used / 8))
		ask_for(&garbage_is_due);
}

uint64_t pitch_set_budget(uint64_t bytes)
{
	uint64_t previous = atomic_exchange(&code_heap.budget, bytes);

	next_try_at_used = 0;
	if (!code_heap_fits_budget(0))
		ask_for(&budget_is_due);
	return previous;
}

static void after_fork_in_child(void)
{
	thread_is_started = false;
	budget_is_due = false;
	garbage_is_due = false;
	trim_is_due = false;
}

bool automatic_init(struct error *error)
{
	code_heap.budget = jit_settings.code_budget;
	bodies.watcher = on_code_growth;
	pthread_atfork(NULL, NULL, after_fork_in_child);
	return !jit_settings.pitch_stress || wake_thread(error);
}

static void do_nothing(void *unused)
{
	(void)unused;
}

void pitch_stop(void)
{
	is_stopped = true;
	wake_count++;
	futex_wake_all(&wake_count);
	cycle_with_lock(do_nothing, NULL);
}
