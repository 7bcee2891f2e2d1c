#include "jitcore/runtime/jit/tiering.h"

#include "jitcore/code/heap.h"
#include "jitcore/runtime/jit/claims.h"
#include "jitcore/runtime/jit/compile.h"
#include "jitcore/runtime/jit/host.h"
#include "jitcore/runtime/jit/saved_profiles.h"
#include "jitcore/runtime/methods.h"
#include "jitcore/runtime/thread.h"

#include "jitcore/settings.h"

#include <stdlib.h>

enum { CALLS_TO_WARM = 400, CALLS_PROFILED = 200, OPTIMIZER_STACK_SIZE = 1 << 20 };
/* After a failure for want of memory. */
enum { CALLS_BEFORE_RETRY = 100000, TURNS_BEFORE_RETRY = 1000000 };

pthread_mutex_t tiering_lock = PTHREAD_MUTEX_INITIALIZER;
struct method_tiering *tiering_known;

/* Under `tiering_lock`. */
static struct {
	struct method_tiering *first, *last;
	pthread_cond_t is_not_empty;
	bool has_thread;
} queue = {.is_not_empty = PTHREAD_COND_INITIALIZER};

static struct method_tiering *state_locked(struct entry_cell *cell)
{
	if (!cell->tiering && (cell->tiering = calloc(1, sizeof(*cell->tiering)))) {
		cell->tiering->cell = cell;
		cell->tiering->next_known = tiering_known;
		tiering_known = cell->tiering;
	}
	return cell->tiering;
}

struct method_tiering *tiering_of(struct method *method)
{
	struct error ignored;
	struct entry_cell *cell = method_cell(method, &ignored);

	pthread_mutex_lock(&tiering_lock);
	struct method_tiering *state = cell ? state_locked(cell) : NULL;
	pthread_mutex_unlock(&tiering_lock);
	return state;
}

/* A method that may be freed gets one good body, so that nothing here ever refers to it. */
static bool climbs_tiers(const struct method *method)
{
	return jit_settings.tier == TIERING_AUTO && !(method->dynamic && method->dynamic->is_collectible);
}

/* A frame that climbs keeps three bodies on the stack, where no cycle can take them. */
static uint32_t most_il_within_budget(void)
{
	enum { BUDGET_PER_IL_BYTE = 48 };
	uint64_t budget = code_heap.budget;

	return budget && budget < UINT32_MAX ? (uint32_t)budget / BUDGET_PER_IL_BYTE + 1 : 0;
}

static const void *compile_claimed(struct entry_cell *cell, const struct error **missing_assembly,
                                   struct error *error)
{
	struct implementation implementation;
	bool climbs = climbs_tiers(cell->method), is_loop = cell->tiering && cell->tiering->method;

	if (!method_implementation(cell->method, &implementation, error))
		return NULL;
	if (!climbs)
		cell->next_tier = jit_settings.tier == TIERING_BASELINE ? TIER_BASELINE : TIER_OPTIMIZED;
	/* After a pitch the count goes on where it was. */
	if (cell->next_tier == TIER_BASELINE && !cell->countdown) {
		enum first_step step = climbs ? saved_profile_first_step(implementation.il) : CLIMB_AS_USUAL;

		cell->countdown = step == OPTIMIZE_IN_BACKGROUND ? INT32_MAX : CALLS_TO_WARM;
		if (step == OPTIMIZE_NOW)
			cell->next_tier = TIER_OPTIMIZED;
	}
	struct compile_request request = {
	        .method = to_handle(implementation.il),
	        .tier = cell->next_tier,

	        .loop_offset = is_loop ? (int32_t)cell->tiering->loop_offset : NO_IL_OFFSET,
	        .most_il_to_climb = climbs ? most_il_within_budget() : 0,
	        .leaves_long_loops = climbs,
	        .uses_profiles = !jit_settings.no_pgo,
	        .counts_calls = climbs && !is_loop && cell->next_tier != TIER_OPTIMIZED,
	};
	return jit_compile(cell, &request, missing_assembly, error);
}

/* Should the compilation fail, the body that the cell has goes on serving. False if it lacked memory. */
static bool recompile(struct entry_cell *cell, enum tier tier)
{
	const struct error *missing_assembly;
	struct error error;
	bool had_memory = true;

	claim_cell(cell);
	enum tier before = cell->next_tier;
	if (before < tier) {
		cell->next_tier = tier;
		if (!compile_claimed(cell, &missing_assembly, &error)) {
			had_memory = error.kind != ERROR_OUT_OF_MEMORY;
			if (before != TIER_BASELINE || !had_memory)
				cell->next_tier = before;
		}
	}
	release_cell(cell);
	return had_memory;
}

static void optimize_queued(struct method_tiering *state)
{
	if (recompile(state->cell, TIER_OPTIMIZED))
		return;
	pthread_mutex_lock(&tiering_lock);
	state->was_queued = false;
	state->cell->countdown = CALLS_BEFORE_RETRY;
	pthread_mutex_unlock(&tiering_lock);
}

/* Needs `tiering_lock`. */
static struct method_tiering *dequeue(void)
{
	struct method_tiering *state = queue.first;

	if (state)
		queue.first = state->next_queued;
	return state;
}

static void run_optimizer(void *unused)
{
	(void)unused;
	for (;;) {
		thread_begin_blocking();
		pthread_mutex_lock(&tiering_lock);
		while (!queue.first)
			pthread_cond_wait(&queue.is_not_empty, &tiering_lock);
		struct method_tiering *state = dequeue();
		pthread_mutex_unlock(&tiering_lock);
		thread_end_blocking();
		optimize_queued(state);
	}
}

/* For want of a thread, the caller does its work. */
static void drain_queue(void)
{
	pthread_mutex_lock(&tiering_lock);
	for (struct method_tiering *state; (state = dequeue());) {
		pthread_mutex_unlock(&tiering_lock);
		optimize_queued(state);
		pthread_mutex_lock(&tiering_lock);
	}
	queue.has_thread = false;
	pthread_mutex_unlock(&tiering_lock);
}

static void queue_for_optimizing(struct entry_cell *cell)
{
	struct error error;

	pthread_mutex_lock(&tiering_lock);
	struct method_tiering *state = state_locked(cell);
	bool needs_thread = !queue.has_thread;
	queue.has_thread = true;
	cell->countdown = state ? INT32_MAX : CALLS_BEFORE_RETRY;
	if (state && !state->was_queued) {
		state->was_queued = true;
		state->next_queued = NULL;
		*(queue.first ? &queue.last->next_queued : &queue.first) = state;
		queue.last = state;
		pthread_cond_signal(&queue.is_not_empty);
	}
	pthread_mutex_unlock(&tiering_lock);
	if (needs_thread && !thread_start("pitchpipe-jit", OPTIMIZER_STACK_SIZE, run_optimizer, NULL, &error))
		drain_queue();
}

/* Several threads may see the count run out; each step is harmless when repeated. */
static void promote(struct entry_cell *cell)
{
	if (cell->next_tier == TIER_BASELINE && !jit_settings.no_pgo) {
		/* Code counts down without a lock and may undo a store, so a huge count here could stay for
		 * good. */
		cell->countdown = CALLS_PROFILED;
		cell->countdown = recompile(cell, TIER_INSTRUMENTED) ? CALLS_PROFILED : CALLS_BEFORE_RETRY;
	} else if (cell->is_compiling) {
		cell->countdown = CALLS_PROFILED;
	} else {
		queue_for_optimizing(cell);
	}
}

/* A method that a budget keeps pitching climbs again only if it gets hot between two pitches. */
static void demote_claimed(struct entry_cell *cell)
{
	pthread_mutex_lock(&tiering_lock);
	struct method_tiering *state = cell->tiering;
	bool is_loop = state && state->method;
	bool is_in_queue = state && state->was_queued && cell->next_tier != TIER_OPTIMIZED;
	if (!is_loop && !is_in_queue) {
		cell->next_tier = TIER_BASELINE;
		cell->countdown = CALLS_TO_WARM;
		if (state)
			state->was_queued = false;
	}
	pthread_mutex_unlock(&tiering_lock);
}

const void *tiering_enter(struct entry_cell *cell, const struct error **missing_assembly, struct error *error)
{
	if (cell->countdown < 0)
		promote(cell);
	const void *entry = code_relink(cell);
	if (entry)
		return entry;
	claim_cell(cell);
	entry = code_relink(cell);
	if (!entry && climbs_tiers(cell->method) && code_is_thrashing(cell))
		demote_claimed(cell);
	if (!entry)
		entry = compile_claimed(cell, missing_assembly, error);
	bool skips_profiling = cell->next_tier == TIER_BASELINE && cell->countdown > CALLS_TO_WARM;
	release_cell(cell);
	if (entry && skips_profiling)
		queue_for_optimizing(cell);
	return entry;
}

const void *tiering_compile_again(struct entry_cell *cell, const struct error **missing_assembly,
                                  struct error *error)
{
	*missing_assembly = NULL;
	claim_cell(cell);
	const void *entry = compile_claimed(cell, missing_assembly, error);
	release_cell(cell);
	return entry;
}

static struct method_tiering *loop_locked(struct entry_cell *cell, uint32_t il_offset)
{
	struct method_tiering *method = state_locked(cell), *loop;
	struct error ignored;

	if (!method)
		return NULL;
	if (method->method)
		method = method->method;
	for (loop = method->loops; loop; loop = loop->loops)
		if (loop->loop_offset == il_offset)
			return loop;
	loop = malloc(sizeof(*loop));
	cell = loop ? cell_new(CELL_METHOD, cell->method, arch_resolve_thunk, &ignored) : NULL;
	if (!cell) {
		free(loop);
		return NULL;
	}
	*loop = (struct method_tiering){
	        .cell = cell, .loops = method->loops, .method = method, .loop_offset = il_offset};
	return cell->tiering = method->loops = loop;
}

struct entry_cell *helper_loop_entry(struct loop_counter *counter, uint32_t il_offset)
{
	const struct code_body *caller = code_find(thread_current()->exit.pc);
	struct entry_cell *cell = caller->cell;

	counter->turns_left = TURNS_BEFORE_RETRY;
	pthread_mutex_lock(&tiering_lock);
	struct method_tiering *loop = loop_locked(cell, il_offset);
	pthread_mutex_unlock(&tiering_lock);
	if (!loop)
		return NULL;
	/* The method's next call need not wait for its count either. */
	if (loop->method->cell == cell && cell->next_tier == caller->tier && !loop->method->was_queued)
		cell->countdown = -1;
	enum tier tier =
	        caller->tier == TIER_INSTRUMENTED || jit_settings.no_pgo ? TIER_OPTIMIZED : TIER_INSTRUMENTED;
	if (!recompile(loop->cell, tier))
		return NULL;
	const struct error *missing_assembly;
	struct error ignored;
	counter->entry = tiering_enter(loop->cell, &missing_assembly, &ignored);
	return counter->entry ? loop->cell : NULL;
}
