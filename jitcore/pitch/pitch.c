#include "jitcore/pitch/pitch.h"

#include "jitcore/base/clock.h"
#include "jitcore/base/futex.h"
#include "jitcore/code/bodies.h"
#include "jitcore/pitch/automatic.h"
#include "jitcore/pitch/cycle.h"
#include "jitcore/runtime/thread.h"
#include "jitcore/settings.h"

/* A dry run links again what it watched, which any other request would take for calls. So it runs alone. */
static pthread_rwlock_t requests = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

bool pitch_init(struct error *error)
{
	return cycle_init(error) && automatic_init(error) &&
	       (!jit_settings.pitch_on_pressure || pressure_watch(error));
}

static void watch_calls(void *argument)
{
	struct cycle *cycle = argument;

	cycle->watch_epoch = cycle_watch_calls(cycle->dry_run);
}

static void run(void *cycle)
{
	cycle_run(cycle);
}

static void wait_out_window(void)
{
	uint64_t deadline_ns = clock_deadline((int64_t)jit_settings.pitch_window);
	_Atomic uint32_t nothing = 0;

	while (futex_wait(&nothing, 0, deadline_ns))
		;
}

struct pitch_report pitch_cycle(struct pitch_request request)
{
	struct cycle cycle = {
	        .goal = request.all ? GOAL_ALL : GOAL_IDLE,
	        .dry_run = request.dry_run,
	        .resident_limit = automatic_resident_limit(),
	};
	bool was_inside = thread_is_in_managed_mode();

	if (was_inside)
		thread_begin_blocking();
	if (request.dry_run)
		pthread_rwlock_wrlock(&requests);
	else
		pthread_rwlock_rdlock(&requests);
	if (cycle.goal == GOAL_IDLE) {
		cycle_with_lock(watch_calls, &cycle);
		wait_out_window();
	}
	cycle_with_lock(run, &cycle);
	pthread_rwlock_unlock(&requests);
	if (was_inside)
		thread_end_blocking();
	return cycle.report;
}

struct pitch_counters pitch_counters(void)
{
	return (struct pitch_counters){
	        .live_bytes = bodies.live_bytes,
	        .resident_bytes = code_heap.resident,
	        .budget = pitch_budget(),
	        .methods_pitched = cycle_totals.methods_pitched,
	        .bytes_pitched = cycle_totals.bytes_pitched,
	        .methods_rejitted = bodies.methods_rejitted,
	        .cycles = cycle_totals.cycles,
	        .cycles_given_up = cycle_totals.cycles_given_up,
	        .budget_yields = automatic_yields(),
	};
}

void pitch_list_methods(void (*visit)(const struct pitch_method *method, void *context), void *context)
{
	static const enum method_state states[] = {[BODY_LINKED] = METHOD_LIVE,
	                                           [BODY_PROBED] = METHOD_LIVE,
	                                           [BODY_UNLINKED] = METHOD_IDLE,
	                                           [BODY_PITCHED] = METHOD_PITCHED};

	pthread_mutex_lock(&bodies.cycle_lock);
	FOR_EACH_BODY(body) {
		const struct code_body *code = &body->code;
		enum body_state state = body->state;

		if (state == BODY_RETIRED || code->cell->is_dead || !code->cell->method)
			continue;
		visit(
		        &(struct pitch_method){
		                .method = code->cell->method,
		                .tier = code->tier,
		                .state = states[state],
		                .il_bytes = code->il_size,
		                .native_bytes = code->code_size,
		                .pitch_count = body->pitch_count,
		                .compile_ticks = code->compile_ticks,
		        },
		        context);
	}
	pthread_mutex_unlock(&bodies.cycle_lock);
}
