#include "tests/unit/jitcore/fake_code.h"

#include "jitcore/base/low_memory.h"

#include <gc/gc.h>
#include <string.h>

enum { MOST_CELLS = 20000, MOST_SIZE = 100000 };

const char fake_unlinked[1];

static struct entry_cell *cells[MOST_CELLS];
static unsigned cell_count;

int fake_code_start(void **state UNUSED)
{
	struct error error;

	GC_set_markers_count(1);
	if (low_memory_init(&error) && code_init(fake_unlinked, &error) && thread_init(&error) &&
	    pitch_init(&error))
		return 0;
	print_error("%s\n", error.message);
	return 1;
}

static void reset_settings(void *unused UNUSED)
{
	jit_settings = settings_defaults;
}

int fake_code_clear(void **state UNUSED)
{
	pitch_set_budget(0);
	cycle_with_lock(reset_settings, NULL);
	while (cell_count) {
		if (cells[--cell_count])
			cell_free(cells[cell_count], NULL);
	}
	pitch_all();
	return pitch_counters().live_bytes != 0 || pitch_counters().resident_bytes != 0;
}

struct entry_cell *fake_cell(void)
{
	struct error error;

	assert_true(cell_count < MOST_CELLS);
	return cells[cell_count++] = cell_new(CELL_METHOD, NULL, fake_unlinked, &error);
}

void fake_free(struct entry_cell *cell, void (*release)(struct entry_cell *cell))
{
	for (unsigned i = cell_count; i-- > 0;) {
		if (cells[i] == cell) {
			cells[i] = NULL;
			break;
		}
	}
	cell_free(cell, release);
}

static uint8_t filler_of(const struct entry_cell *cell)
{
	return 1 + to_low(cell) % 127;
}

const void *fake_compile(struct entry_cell *cell, uint32_t size)
{
	uint8_t bytes[MOST_SIZE];
	struct code_image image = {
	        .bytes = bytes, .code_size = size, .size = size, .il_size = size / 2, .compile_ticks = 100};
	struct error error;

	memset(bytes, filler_of(cell), size);
	return code_install(cell, &image, &error);
}

struct entry_cell *fake_method(void)
{
	struct entry_cell *cell = fake_cell();

	assert_non_null(fake_compile(cell, FAKE_SIZE));
	return cell;
}

const void *fake_call(struct entry_cell *cell)
{
	const void *entry = cell->code;

	if (entry == fake_unlinked)
		entry = code_relink(cell);
	return entry ? entry : fake_compile(cell, FAKE_SIZE);
}

bool fake_has_code(const struct entry_cell *cell)
{
	return cell->body && cell->body->start;
}

bool fake_code_is_intact(const struct entry_cell *cell)
{
	const struct code_body *body = cell->body;

	for (uint32_t i = 0; i < body->size; i++) {
		if (body->start[i] != filler_of(cell))
			return false;
	}
	return code_find(body->start + body->size / 2) == body;
}

struct pitch_report pitch_all(void)
{
	return pitch_cycle((struct pitch_request){.all = true});
}

static void await_turn(struct actor *actor)
{
	if (actor->waits_outside)
		thread_begin_blocking();
	sem_post(&actor->done);
	while (sem_wait(&actor->go) != 0)
		;
	if (actor->waits_outside)
		thread_end_blocking();
}

static void *act(void *argument)
{
	struct actor *actor = argument;
	struct thread_entry entry;
	struct error error;
	const void *held = NULL;

	actor->tid = thread_enter(&entry, &error)->tid;
	for (await_turn(actor); actor->step;) {
		held = actor->step(actor->argument);
		await_turn(actor);
		__asm__ volatile("" : : "r"(held)); /* in a register, if the compiler likes */
	}
	thread_leave(&entry);
	return NULL;
}

void actor_start(struct actor *actor, bool waits_outside)
{
	*actor = (struct actor){.waits_outside = waits_outside};
	sem_init(&actor->go, 0, 0);
	sem_init(&actor->done, 0, 0);
	assert_int_equal(pthread_create(&actor->id, NULL, act, actor), 0);
	sem_wait(&actor->done);
}

void actor_do(struct actor *actor, const void *(*step)(void *argument), void *argument)
{
	actor->step = step;
	actor->argument = argument;
	sem_post(&actor->go);
	if (step)
		sem_wait(&actor->done);
}

static const void *call(void *cell)
{
	return fake_call(cell);
}

void actor_call(struct actor *actor, struct entry_cell *cell)
{
	actor_do(actor, call, cell);
}

void actor_end(struct actor *actor)
{
	actor_do(actor, NULL, NULL);
	pthread_join(actor->id, NULL);
}
