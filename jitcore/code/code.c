#include "jitcore/code/code.h"

#include "jitcore/base/clock.h"
#include "jitcore/base/probes.h"
#include "jitcore/code/bodies.h"
#include "jitcore/types/types.h"

#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/param.h>

enum { MOST_BODIES = sizeof(void *) == 8 ? 1 << 22 : 1 << 18 };
#define NO_BODY UINT32_MAX

struct bodies bodies = {.cycle_lock = PTHREAD_MUTEX_INITIALIZER};

static const void *entry_when_unlinked;
static pthread_mutex_t records_lock = PTHREAD_MUTEX_INITIALIZER;
static uint32_t first_free = NO_BODY;

static void lock_records(void)
{
	pthread_mutex_lock(&records_lock);
}

static void unlock_records(void)
{
	pthread_mutex_unlock(&records_lock);
}

bool code_init(const void *unlinked_entry, struct error *error)
{
	size_t size = MOST_BODIES * sizeof(struct body);

	if (bodies.all)
		return true;
	void *records =
	        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (records == MAP_FAILED)
		return error_set(error, ERROR_OUT_OF_MEMORY,
		                 "cannot reserve addresses for the table of methods");
	if (!code_heap_init(error)) {
		munmap(records, size);
		return false;
	}
	madvise(records, size, MADV_NOHUGEPAGE);
	bodies.all = records;
	entry_when_unlinked = unlinked_entry;
	cells_init();
	pthread_atfork(lock_records, unlock_records, unlock_records);
	return true;
}

static struct body *take_record(void)
{
	struct body *body = NULL;

	lock_records();
	if (first_free != NO_BODY) {
		body = &bodies.all[first_free];
		first_free = body->next_free;
	} else if (bodies.count < MOST_BODIES) {
		body = &bodies.all[bodies.count++];
	}
	unlock_records();
	return body;
}

void body_free_record(struct body *body)
{
	lock_records();
	body->state = BODY_FREE;
	body->next_free = first_free;
	first_free = (uint32_t)(body - bodies.all);
	unlock_records();
}

/* The body stays BODY_FREE, and so unseen by cycles, until it is its cell's. */
static struct body *new_body(const struct code_body *code, const uint8_t *bytes,
                             enum code_placement placement)
{
	struct body *body = take_record();

	if (!body)
		return NULL;
	body->code = *code;
	body->code.start = code_heap_allocate(code->size, placement);
	if (!body->code.start) {
		body_free_record(body);
		return NULL;
	}
	body->is_condemned = body->was_moved = false;
	body->pitch_count = body->rhythm = 0;
	body->last_used = bodies.epoch;
	atomic_store_explicit(&body->is_on_stack, false, memory_order_relaxed);
	code_heap_fill(body->code.start, bytes, code->size, (uint32_t)(body - bodies.all));
	bodies.live_bytes += code->code_size;
	code_notify(CODE_LOADED, &body->code);
	return body;
}

void body_free_code(struct body *body, bool fill_with_traps)
{
	if (!body->code.start)
		return;
	code_notify(CODE_UNLOADED, &body->code);
	code_heap_free(body->code.start, body->code.size, fill_with_traps);
	bodies.live_bytes -= body->code.code_size;
	body->code.start = NULL;
}

void body_link(struct body *body)
{
	body->is_condemned = false;
	atomic_store_explicit(&body->state, BODY_LINKED, memory_order_release);
	atomic_store_explicit(&body->code.cell->code, code_entry(&body->code), memory_order_release);
}

void body_unlink(struct body *body, enum body_state state)
{
	atomic_store_explicit(&body->code.cell->code, entry_when_unlinked, memory_order_release);
	atomic_store_explicit(&body->state, state, memory_order_release);
}

/* Needs the cell's lock. */
static struct body *latest_body(const struct entry_cell *cell)
{
	return (struct body *)cell->body;
}

/* Needs the cell's lock. */
static void replace_body(struct body *old, struct body *body)
{
	body->code.cell->body = &body->code;
	if (!old)
		return;
	body->pitch_count = old->pitch_count;
	body->rhythm = old->rhythm;
	body->last_used = old->last_used;
	old->state = BODY_RETIRED;
}

/* Needs the cell's lock. The rhythm rises at once and falls slowly, since calls come in bursts. */
static void note_call(struct body *body)
{
	uint32_t epoch = bodies.epoch, wait = MIN(epoch - body->last_used, UINT8_MAX);

	if (wait >= body->rhythm)
		body->rhythm = (uint8_t)wait;
	else if (wait > 0)
		body->rhythm -= (body->rhythm - wait + 3) / 4;
	body->last_used = epoch;
}

static void fire_compiled_probe(const struct code_body *code)
{
	char name[CODE_NAME_BYTES];

	code_short_name(code, name);
	PROBE(method_compiled, &name[0], code->il_size, code->code_size,
	      (uint64_t)code->compile_ticks * NS_PER_TICK);
}

const void *code_install(struct entry_cell *cell, const struct code_image *image, struct error *error)
{
	const struct code_body code = {
	        .code_size = image->code_size,
	        .size = image->size,
	        .cell = cell,
	        .il_size = image->il_size,
	        .compile_ticks = (uint32_t)MIN(image->compile_ticks, UINT32_MAX),
	        .tier = image->tier,
	};

	if (bodies.watcher)
		bodies.watcher(code_heap_block_size(image->size));
	bool has_run_before = __atomic_load_n(&cell->body, __ATOMIC_RELAXED) != NULL;
	struct body *body = new_body(&code, image->bytes, has_run_before ? PLACE_OLD : PLACE_YOUNG);
	if (!body) {
		error_set(error, ERROR_OUT_OF_MEMORY, "there is no memory for more code");
		return NULL;
	}
	if (PROBE_IS_ATTACHED(method_compiled))
		fire_compiled_probe(&body->code);

	cell_lock(cell);
	struct body *old = latest_body(cell);
	if (old && old->state == BODY_PITCHED) {
		bodies.methods_rejitted++;
		bodies.rejit_ticks += code.compile_ticks;
	} else if (old) {
		bodies.garbage_bytes += old->code.size;
	}
	replace_body(old, body);
	note_call(body);
	body_link(body);
	/* Read under the lock: from here on, holding this address is what keeps the body. */
	const void *entry = code_entry(&body->code);
	cell_unlock(cell);
	return entry;
}

const void *code_relink(struct entry_cell *cell)
{
	const void *entry = NULL;

	cell_lock(cell);
	struct body *body = latest_body(cell);
	if (body && body_is_current(body)) {
		note_call(body);
		body_link(body);
		entry = code_entry(&body->code);
	}
	cell_unlock(cell);
	return entry;
}

bool code_is_thrashing(const struct entry_cell *cell)
{
	enum { PITCHES_THAT_MEAN_THRASHING = 3 };

	if (!code_heap.budget)
		return false;
	cell_lock(cell);
	const struct body *body = latest_body(cell);
	bool is_thrashing = body && body->pitch_count >= PITCHES_THAT_MEAN_THRASHING;
	cell_unlock(cell);
	return is_thrashing;
}

bool body_move(struct body *body)
{
	struct entry_cell *cell = body->code.cell;
	struct body *copy = new_body(&body->code, body->code.start, PLACE_PACKED);

	if (!copy)
		return false;
	copy->was_moved = true;
	cell_lock(cell);
	enum body_state state = body->state;
	if (body_is_current(body))
		replace_body(body, copy);
	if (state == BODY_LINKED)
		body_link(copy);
	else
		copy->state = state;
	cell_unlock(cell);
	return true;
}

struct code_body *code_find(const void *pc)
{
	uint32_t index;

	if (!code_heap_find(pc, &index) || index >= bodies.count)
		return NULL;
	struct code_body *code = &bodies.all[index].code;
	/* A return address may lie just past the code; the block always goes on beyond it. */
	return (uintptr_t)pc - (uintptr_t)code->start <= code->size ? code : NULL;
}

void code_short_name(const struct code_body *body, char name[CODE_NAME_BYTES])
{
	const struct method *method = body->cell->method;
	const struct type *owner = method ? method->owner : NULL;
	const char *parts[] = {owner ? owner->space : NULL, owner ? owner->name : NULL,
	                       method ? method->name : NULL};
	size_t length = 0;

	for (unsigned i = 0; i < 3; i++) {
		if (length && length < CODE_NAME_BYTES - 1)
			name[length++] = '.';
		for (const char *c = parts[i]; c && *c && length < CODE_NAME_BYTES - 1; c++)
			name[length++] = (unsigned char)*c < ' ' ? '?' : *c;
	}
	name[length] = '\0';
}
