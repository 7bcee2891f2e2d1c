#include "jitcore/runtime/jit/tiering.h"

#include "jitcore/code/heap.h"
#include "jitcore/runtime/jit/claims.h"
#include "jitcore/runtime/jit/compile.h"
#include "jitcore/runtime/jit/host.h"
#include "jitcore/runtime/jit/saved_profiles.h"
#include "jitcore/runtime/methods.h"
#include "jitcore/runtime/thread.h"
#include "jitcore/runtime/throw.h"
#include "jitcore/settings.h"

#include <stdlib.h>

enum { CALLS_TO_WARM = 400, CALLS_PROFILED = 200, OPTIMIZER_STACK_SIZE = 1 << 20 };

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
		cell->countdown = CALLS_TO_WARM;
		if (climbs && saved_profile_is_hot(implementation.il))
			cell->next_tier = TIER_OPTIMIZED;
	}
	struct compile_request request = {
	        .method = to_handle(implementation.il),
	        .tier = cell->next_tier,
	        .cell = to_low(cell),
	        .loop_offset = is_loop ? (int32_t)cell->tiering->loop_offset : NO_IL_OFFSET,
	        .most_il_to_climb = climbs ? most_il_within_budget() : 0,
	        .leaves_long_loops = climbs,
	        .uses_profiles = !jit_settings.no_pgo,
	        .counts_calls = climbs && !is_loop && cell->next_tier != TIER_OPTIMIZED,
	};
	return jit_compile(cell, &request, missing_assembly, error);
}

/* Should the compilation fail, the body that the cell has goes on serving. */
static void recompile(struct entry_cell *cell, enum tier tier)
{
	const struct error *missing_assembly;
	struct error error;

	claim_cell(cell);
	enum tier before = cell->next_tier;
	if (before < tier) {
		cell->next_tier = tier;
		if (!compile_claimed(cell, &missing_assembly, &error) && before != TIER_BASELINE)
			cell->next_tier = before;
	}
	release_cell(cell);
}

static void run_optimizer(void *unused)
{
	(void)unused;
	for (;;) {
		thread_begin_blocking();
		pthread_mutex_lock(&tiering_lock);
		while (!queue.first)
			pthread_cond_wait(&queue.is_not_empty, &tiering_lock);
		struct method_tiering *state = queue.first;
		queue.first = state->next_queued;
		pthread_mutex_unlock(&tiering_lock);
		thread_end_blocking();
		recompile(state->cell, TIER_OPTIMIZED);
	}
}

static void queue_for_optimizing(struct entry_cell *cell)
{
	struct error error;

	pthread_mutex_lock(&tiering_lock);
	struct method_tiering *state = state_locked(cell);
	bool needs_thread = !queue.has_thread;
	queue.has_thread = true;
	if (state && !state->was_queued) {
		state->was_queued = true;
		*(queue.first ? &queue.last->next_queued : &queue.first) = state;
		queue.last = state;
		pthread_cond_signal(&queue.is_not_empty);
	}
	pthread_mutex_unlock(&tiering_lock);
	if (!needs_thread || thread_start("pitchpipe-jit", OPTIMIZER_STACK_SIZE, run_optimizer, NULL, &error))
		return;
	pthread_mutex_lock(&tiering_lock);
	queue.has_thread = false;
	pthread_mutex_unlock(&tiering_lock);
	recompile(cell, TIER_OPTIMIZED);
}

/* Several threads may see the count run out; each step is harmless when repeated. */
static void promote(struct entry_cell *cell)
{
	if (cell->next_tier == TIER_BASELINE && !jit_settings.no_pgo) {
		/* Code counts down without a lock and may undo a store, so a huge count here could stay for
		 * good. */
		cell->countdown = CALLS_PROFILED;
		recompile(cell, TIER_INSTRUMENTED);
		cell->countdown = CALLS_PROFILED;
	} else if (cell->is_compiling) {
		cell->countdown = CALLS_PROFILED;
	} else {
		cell->countdown = INT32_MAX;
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
	release_cell(cell);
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

struct entry_cell *helper_loop_entry(struct entry_cell *cell, uint32_t il_offset, uint32_t tier)
{
	pthread_mutex_lock(&tiering_lock);
	struct method_tiering *loop = loop_locked(cell, il_offset);
	pthread_mutex_unlock(&tiering_lock);
	if (!loop)
		throw_out_of_memory();
	/* The method's next call need not wait for its count either. */
	if (loop->method->cell == cell && cell->next_tier == tier && !loop->method->was_queued)
		cell->countdown = -1;
	recompile(loop->cell,
	          tier == TIER_INSTRUMENTED || jit_settings.no_pgo ? TIER_OPTIMIZED : TIER_INSTRUMENTED);
	return loop->cell;
}
