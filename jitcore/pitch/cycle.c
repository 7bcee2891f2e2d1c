/*
 * Why a freed body is not running: it was unlinked before any stack was read, so a thread can reach it only
 * through an address that it already held, which the reading finds, or through code_relink(), which clears
 * `is_condemned` under the cell's lock. That holds however far apart in time the stacks are read.
 */
#include "jitcore/pitch/cycle.h"

#include "jitcore/base/clock.h"
#include "jitcore/base/probes.h"
#include "jitcore/base/scratch.h"
#include "jitcore/code/bodies.h"
#include "jitcore/runtime/suspend.h"
#include "jitcore/settings.h"

#include <errno.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
	COLDNESS_LEVELS = 256,
	MOST_PITCHES_REMEMBERED = 7,
};

struct cycle_totals cycle_totals;

/* Under the cycle lock. */
static FILE *log_file;
static uint64_t pitch_number;

static void lock_cycles(void)
{
	pthread_mutex_lock(&bodies.cycle_lock);
}

static void unlock_cycles(void)
{
	pthread_mutex_unlock(&bodies.cycle_lock);
}

bool cycle_init(struct error *error)
{
	if (jit_settings.pitch_log && !(log_file = fopen(jit_settings.pitch_log, "ae")))
		return error_set(error, ERROR_SYSTEM, "cannot open the pitch log %s: %s",
		                 jit_settings.pitch_log, strerror(errno));
	pthread_atfork(lock_cycles, unlock_cycles, unlock_cycles);
	return true;
}

void cycle_with_lock(void (*work)(void *argument), void *argument)
{
	bool was_inside = thread_is_in_managed_mode();

	if (was_inside)
		thread_begin_blocking();
	lock_cycles();
	work(argument);
	unlock_cycles();
	if (was_inside)
		thread_end_blocking();
}

static void log_body(const char *verb, uint64_t number, const struct body *body)
{
	char name[CODE_NAME_BYTES];

	code_short_name(&body->code, name);
	fprintf(log_file, "%s %" PRIu64 " bytes=%" PRIu32 " pitches=%u %s\n", verb, number,
	        body->code.code_size, body->pitch_count, name);
}

static bool is_too_small(const struct body *body)
{
	return body->code.code_size < jit_settings.pitch_min_size;
}

static bool may_be_pitched(const struct body *body)
{
	return body_is_current(body) && !body->code.cell->is_dead && !is_too_small(body);
}

/* A method that has come back has to stay idle that many epochs longer. */
static unsigned patience(const struct body *body)
{
	return MIN(body->pitch_count, MOST_PITCHES_REMEMBERED);
}

/*
 * 0 for the hottest. The upper half is for code that seems finished with: never called again since it was
 * new, or long overdue. The rest ranks by when its next call is expected, because pitching what was used
 * longest ago would miss on every call in a loop that is a little larger than the budget.
 */
static unsigned coldness(const struct body *body)
{
	const unsigned half = COLDNESS_LEVELS / 2;
	uint32_t idle = bodies.epoch - body->last_used, rhythm = body->rhythm;
	uint32_t overdue_at = rhythm ? rhythm + 1 + patience(body) : 0;

	if (idle >= overdue_at)
		return half + MIN(idle - overdue_at, half - 1);
	return MIN(idle < rhythm ? rhythm - idle : idle, half - 1);
}

/* Everything colder than `level` goes, and `bytes` more of what is just that cold. */
struct cut {
	unsigned level;
	size_t bytes;
};

static struct cut find_cut(size_t target_bytes)
{
	size_t by_level[COLDNESS_LEVELS] = {0}, held = 0;

	FOR_EACH_BODY(body) {
		if (!body->code.start)
			continue;
		size_t size = code_heap_block_size(body->code.size);
		if (may_be_pitched(body))
			by_level[coldness(body)] += size;
		if (body_is_current(body) && !body->code.cell->is_dead)
			held += size;
	}
	struct cut cut = {COLDNESS_LEVELS - 1, held > target_bytes ? held - target_bytes : 0};
	for (; cut.level > 0 && cut.bytes > by_level[cut.level]; cut.level--)
		cut.bytes -= by_level[cut.level];
	return cut;
}

static bool is_chosen(const struct cycle *cycle, const struct body *body, struct cut *cut)
{
	switch (cycle->goal) {
	case GOAL_BUDGET:
		if (coldness(body) != cut->level)
			return coldness(body) > cut->level;
		if (cut->bytes == 0)
			return false;
		cut->bytes -= MIN(cut->bytes, code_heap_block_size(body->code.size));
		return true;
	case GOAL_IDLE:
		return body->state != BODY_LINKED &&
		       (int32_t)(cycle->watch_epoch - body->last_used) > (int32_t)patience(body);
	default:
		return cycle->goal == GOAL_ALL;
	}
}

uint32_t cycle_watch_calls(bool dry_run)
{
	uint32_t epoch = dry_run ? bodies.epoch + 1 : ++bodies.epoch;

	FOR_EACH_BODY(body) {
		cell_lock(body->code.cell);
		if (body->state == BODY_LINKED)
			body_unlink(body, dry_run ? BODY_PROBED : BODY_UNLINKED);
		cell_unlock(body->code.cell);
	}
	return epoch;
}

static void condemn(const struct cycle *cycle, struct body *body, struct cut *cut)
{
	bool is_garbage = body->state == BODY_RETIRED || body->code.cell->is_dead;
	bool is_candidate = may_be_pitched(body) && is_chosen(cycle, body, cut);

	if (cycle->dry_run) {
		if (body->state == BODY_PROBED)
			body_link(body);
	} else if (body_is_current(body) && (is_garbage || is_candidate || cycle->goal == GOAL_BUDGET)) {
		/* What a budget spares is unlinked too, which tells the next cycle whether it was called. */
		body_unlink(body, BODY_UNLINKED);
	}
	body->is_condemned = is_garbage || is_candidate;
	body->was_moved = false;
	atomic_store_explicit(&body->is_on_stack, false, memory_order_relaxed);
}

/* Under a tight budget nearly every record is like this, and its lock would be most of a cycle's work. */
static bool is_only_a_record(const struct body *body)
{
	return body->state == BODY_PITCHED && !body->code.cell->is_dead;
}

void cycle_condemn(struct cycle *cycle)
{
	struct cut cut = cycle->goal == GOAL_BUDGET ? find_cut(cycle->target_bytes) : (struct cut){0};

	if (!cycle->dry_run) {
		bodies.garbage_bytes = 0;
		cells_condemn();
	}
	FOR_EACH_BODY(body) {
		if (is_only_a_record(body) && !body->is_condemned)
			continue;
		cell_lock(body->code.cell);
		condemn(cycle, body, &cut);
		bool is_candidate = body->is_condemned && may_be_pitched(body);
		cell_unlock(body->code.cell);
		if (is_candidate && log_file && !cycle->dry_run)
			log_body("candidate", cycle_totals.cycles + 1, body);
	}
	if (cycle->goal == GOAL_BUDGET)
		bodies.epoch++;
}

/* Reads every word of a stack, the gaps between variables too, while its thread may run outside managed code.
 */
__attribute__((no_sanitize("address", "thread"))) static void mark_running_code(const void *const *start,
                                                                                const void *const *end)
{
	uintptr_t heap_start = (uintptr_t)code_heap.start, heap_size = code_heap.size;
	struct address_range dead_cells = cells_condemned_range();

	for (const void *const *slot = start; slot < end; slot++) {
		const void *word = *slot;

		if ((uintptr_t)word - heap_start < heap_size) {
			struct body *body = (struct body *)code_find(word);

			if (body)
				atomic_store_explicit(&body->is_on_stack, true, memory_order_relaxed);
		} else if ((uintptr_t)word - dead_cells.start < dead_cells.size) {
			cells_mark(word);
		}
	}
}

bool cycle_read_stacks(struct cycle *cycle)
{
	struct suspension result =
	        suspend_read_stacks(mark_running_code, jit_settings.pitch_timeout * NS_PER_MS);
	struct pitch_report *report = &cycle->report;

	report->pause_ns = MAX(report->pause_ns, result.pause_ns);
	report->suspension_ns = MAX(report->suspension_ns, result.suspension_ns);
	report->unresponsive_thread = result.unresponsive_thread;
	return !result.unresponsive_thread;
}

enum fate { FATE_NONE, FATE_KEEP, FATE_PITCH, FATE_DISCARD };

/* Needs the cell's lock. A body that is to go is made unreachable here, and freed by the caller. */
static enum fate decide(const struct cycle *cycle, struct body *body)
{
	struct entry_cell *cell = body->code.cell;
	bool may_go = body->is_condemned && !body->is_on_stack;

	if (cell->is_dead || body->state == BODY_RETIRED) {
		if (cycle->dry_run)
			return FATE_NONE;
		if (!may_go || cells_is_marked(cell)) {
			cells_mark(cell);
			return FATE_NONE;
		}
		if (cell->body == &body->code)
			cell->body = NULL;
		return FATE_DISCARD;
	}
	if (body->state == BODY_PITCHED)
		return FATE_NONE;
	if (cycle->dry_run)
		return may_go ? FATE_PITCH : FATE_KEEP;
	if (body->is_on_stack)
		body->last_used = bodies.epoch;
	if (!may_go || ++pitch_number < jit_settings.pitch_first || pitch_number > jit_settings.pitch_last)
		return FATE_KEEP;
	body->state = BODY_PITCHED;
	body->pitch_count += body->pitch_count < UINT16_MAX;
	return FATE_PITCH;
}

static void pitch(struct body *body)
{
	if (log_file)
		log_body("pitch", pitch_number, body);
	if (PROBE_IS_ATTACHED(method_pitched)) {
		char name[CODE_NAME_BYTES];

		code_short_name(&body->code, name);
		PROBE(method_pitched, &name[0], body->code.code_size);
	}
	cycle_totals.methods_pitched++;
	cycle_totals.bytes_pitched += body->code.code_size;
	body_free_code(body, jit_settings.pitch_stress);
}

static void count_kept(struct pitch_report *report, const struct body *body)
{
	report->methods_kept++;
	if (body->is_on_stack)
		report->kept_on_stack++;
	else if (is_too_small(body))
		report->kept_too_small++;
	else
		report->kept_recently_used++;
}

void cycle_sweep(struct cycle *cycle)
{
	struct pitch_report *report = &cycle->report;

	FOR_EACH_BODY(body) {
		if (is_only_a_record(body))
			continue;
		cell_lock(body->code.cell);
		enum fate fate = decide(cycle, body);
		cell_unlock(body->code.cell);
		if (fate == FATE_KEEP) {
			count_kept(report, body);
		} else if (fate == FATE_PITCH) {
			report->methods_pitched++;
			report->bytes_pitched += body->code.code_size;
			if (!cycle->dry_run)
				pitch(body);
		} else if (fate == FATE_DISCARD) {
			body_free_code(body, jit_settings.pitch_stress);
			body_free_record(body);
		}
	}
	if (cycle->dry_run)
		return;
	cells_sweep();
	code_heap_recycle();
	/* A page that went back would read as zeroes, which on some CPUs do not trap. */
	if (!jit_settings.pitch_stress || pitch_budget())
		report->bytes_returned += code_heap_return_pages();
}

/* What a dry run would give back: the pages that no surviving body touches. */
static size_t forecast_returned_bytes(void)
{
	size_t page_size = code_heap.page_size, resident = code_heap.resident, kept = 0;
	bool *is_kept = calloc(code_heap.size / page_size, sizeof(bool));

	if (!is_kept)
		return 0;
	FOR_EACH_BODY(body) {
		if (!body->code.start || (body->is_condemned && !body->is_on_stack))
			continue;
		size_t offset = (size_t)(body->code.start - code_heap.start);
		for (size_t page = offset / page_size;
		     page * page_size < offset + code_heap_block_size(body->code.size); page++) {
			kept += is_kept[page] ? 0 : page_size;
			is_kept[page] = true;
		}
	}
	free(is_kept);
	return resident - MIN(resident, kept);
}

/* Copies the bodies in pages with under `page_use` bytes, while there is room. False if it copied none. */
static bool move_bodies(size_t page_use, size_t resident_limit)
{
	bool moved_any = false;

	FOR_EACH_BODY(body) {
		if (!body_is_current(body) || body->is_on_stack || body->was_moved ||
		    body->code.cell->is_dead)
			continue;
		size_t most_growth = roundup(code_heap_block_size(body->code.size), code_heap.page_size);
		if (code_heap.resident + most_growth <= resident_limit &&
		    code_heap_least_page_use(body->code.start, body->code.size) < page_use)
			moved_any |= body_move(body);
	}
	return moved_any;
}

static bool is_fragmented(void)
{
	size_t used = code_heap.used;

	return code_heap.resident > used + used / 8 + 2 * code_heap.page_size;
}

/* Code is position independent and reached only through its cell, so thin pages are emptied by copying. */
static void compact(struct cycle *cycle, size_t page_use)
{
	size_t resident = code_heap.resident, limit = cycle->resident_limit;
	struct cycle originals = {.goal = GOAL_GARBAGE, .report = cycle->report};

	if (resident > limit)
		limit = resident + resident / 8 + code_heap.page_size;
	if (!move_bodies(page_use, limit))
		return;
	size_t growth = code_heap.resident - resident;
	cycle_condemn(&originals);
	if (cycle_read_stacks(&originals))
		cycle_sweep(&originals);
	else
		bodies.garbage_bytes += growth;
	cycle->report.pause_ns = originals.report.pause_ns;
	cycle->report.suspension_ns = originals.report.suspension_ns;
	cycle->report.bytes_returned =
	        originals.report.bytes_returned - MIN(originals.report.bytes_returned, growth);
}

static void log_cycle(const struct cycle *cycle)
{
	static const char *const goals[] = {
	        [GOAL_BUDGET] = "budget", [GOAL_IDLE] = "idle", [GOAL_ALL] = "all", [GOAL_MOVE] = "move"};
	const struct pitch_report *report = &cycle->report;

	fprintf(log_file,
	        "cycle %" PRIu64 " goal=%s pitched=%" PRIu64 " kept=%" PRIu64 " live=%" PRIu64
	        " resident=%zu pause_ns=%" PRIu64 " cycle_ns=%" PRIu64 " unresponsive_thread=%d\n",
	        (uint64_t)cycle_totals.cycles, goals[cycle->goal], report->methods_pitched,
	        report->methods_kept, report->live_bytes, (size_t)code_heap.resident, report->pause_ns,
	        report->cycle_ns, (int)report->unresponsive_thread);
	fflush(log_file);
}

static void finish(struct cycle *cycle)
{
	size_t page_size = code_heap.page_size;

	cycle_sweep(cycle);
	if (cycle->dry_run) {
		cycle->report.bytes_returned = forecast_returned_bytes();
		return;
	}
	if (cycle->goal == GOAL_MOVE) {
		compact(cycle, SIZE_MAX);
	} else if (!jit_settings.pitch_stress || pitch_budget()) {
		if (is_fragmented())
			compact(cycle, page_size / 2);
		if (is_fragmented())
			compact(cycle, page_size - page_size / 8);
	}
}

void cycle_run(struct cycle *cycle)
{
	struct pitch_report *report = &cycle->report;
	uint64_t start_ns = clock_ns();

	cycle_condemn(cycle);
	if (cycle_read_stacks(cycle)) {
		finish(cycle);
	} else {
		FOR_EACH_BODY(body) {
			if (body_is_current(body))
				count_kept(report, body);
		}
	}
	report->live_bytes = bodies.live_bytes;
	if (cycle->dry_run)
		report->live_bytes -= report->bytes_pitched;
	report->cycle_ns = clock_ns() - start_ns;
	if (cycle->dry_run || cycle->goal == GOAL_GARBAGE)
		return;
	/* Under a budget more is about to be compiled, so the scratch waits until things are quiet. */
	if (cycle->goal != GOAL_BUDGET)
		scratch_trim();
	cycle_totals.cycles++;
	cycle_totals.cycles_given_up += report->unresponsive_thread != 0;
	if (log_file)
		log_cycle(cycle);
}
