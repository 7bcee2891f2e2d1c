#include "jitcore/code/cell.h"

#include "jitcore/base/low_memory.h"
#include "jitcore/code/bodies.h"

#include <stdatomic.h>
#include <stdlib.h>

enum {
	LOCK_COUNT = 31,
	MARK_COUNT = 8191,
	/* About what a dead method holds besides its code: the cell, the IL and the method itself. */
	DEAD_METHOD_BYTES = 256,
};

struct dead_cell {
	struct dead_cell *next;
	struct entry_cell *cell;
	void (*release)(struct entry_cell *cell);
};

static pthread_mutex_t locks[LOCK_COUNT] = {[0 ... LOCK_COUNT - 1] = PTHREAD_MUTEX_INITIALIZER};

static pthread_mutex_t lists_lock = PTHREAD_MUTEX_INITIALIZER;
static struct dead_cell *dead;
static struct entry_cell *_Atomic spare; /* linked through `code` */

/* These belong to the cycle. Marks are by hash, since a stack's words may point anywhere. */
static struct dead_cell *condemned;
static _Atomic bool marks[MARK_COUNT];
static uintptr_t lowest_condemned, highest_condemned;

static unsigned hash(const void *cell)
{
	return to_low(cell) / 8;
}

void cell_lock(const struct entry_cell *cell)
{
	pthread_mutex_lock(&locks[hash(cell) % LOCK_COUNT]);
}

void cell_unlock(const struct entry_cell *cell)
{
	pthread_mutex_unlock(&locks[hash(cell) % LOCK_COUNT]);
}

static void before_fork(void)
{
	for (unsigned i = 0; i < LOCK_COUNT; i++)
		pthread_mutex_lock(&locks[i]);
	pthread_mutex_lock(&lists_lock);
}

static void after_fork(void)
{
	pthread_mutex_unlock(&lists_lock);
	for (unsigned i = 0; i < LOCK_COUNT; i++)
		pthread_mutex_unlock(&locks[i]);
}

void cells_init(void)
{
	pthread_atfork(before_fork, after_fork, after_fork);
}

static struct entry_cell *take_spare(void)
{
	pthread_mutex_lock(&lists_lock);
	struct entry_cell *cell = spare;
	if (cell)
		spare = (struct entry_cell *)cell->code;
	pthread_mutex_unlock(&lists_lock);
	return cell;
}

struct entry_cell *cell_new(enum cell_kind kind, struct method *method, const void *code, struct error *error)
{
	struct entry_cell *cell = spare ? take_spare() : NULL;

	if (!cell)
		cell = low_alloc(LOW_PLAIN, sizeof(*cell));
	if (!cell) {
		error_set(error, ERROR_OUT_OF_MEMORY, "there is no room for another method");
		return NULL;
	}
	*cell = (struct entry_cell){.code = code, .kind = kind, .method = method};
	return cell;
}

void cell_free(struct entry_cell *cell, void (*release)(struct entry_cell *cell))
{
	struct dead_cell *entry = malloc(sizeof(*entry));

	if (!entry)
		return; /* the cell simply stays */
	cell_lock(cell);
	cell->is_dead = true;
	bodies.garbage_bytes +=
	        DEAD_METHOD_BYTES + (cell->kind == CELL_METHOD && cell->body ? cell->body->size : 0);
	cell_unlock(cell);

	pthread_mutex_lock(&lists_lock);
	*entry = (struct dead_cell){.next = dead, .cell = cell, .release = release};
	dead = entry;
	pthread_mutex_unlock(&lists_lock);
	if (bodies.watcher)
		bodies.watcher(0);
}

void cells_condemn(void)
{
	pthread_mutex_lock(&lists_lock);
	struct dead_cell *entry = dead;
	dead = NULL;
	pthread_mutex_unlock(&lists_lock);

	for (struct dead_cell *next; entry; entry = next) {
		uintptr_t address = (uintptr_t)entry->cell;

		if (!condemned || address < lowest_condemned)
			lowest_condemned = address;
		if (!condemned || address > highest_condemned)
			highest_condemned = address;
		next = entry->next;
		entry->next = condemned;
		condemned = entry;
	}
	for (unsigned i = 0; condemned && i < MARK_COUNT; i++)
		atomic_store_explicit(&marks[i], false, memory_order_relaxed);
}

struct address_range cells_condemned_range(void)
{
	return (struct address_range){lowest_condemned,
	                              condemned ? highest_condemned - lowest_condemned + 1 : 0};
}

static bool may_be_condemned(const void *address)
{
	struct address_range range = cells_condemned_range();

	return (uintptr_t)address - range.start < range.size;
}

void cells_mark(const void *address)
{
	if (may_be_condemned(address))
		atomic_store_explicit(&marks[hash(address) % MARK_COUNT], true, memory_order_relaxed);
}

bool cells_is_marked(const struct entry_cell *cell)
{
	return may_be_condemned(cell) && marks[hash(cell) % MARK_COUNT];
}

void cells_sweep(void)
{
	for (struct dead_cell **link = &condemned, *entry; (entry = *link);) {
		struct entry_cell *cell = entry->cell;

		if (cells_is_marked(cell)) {
			link = &entry->next;
			continue;
		}
		*link = entry->next;
		if (entry->release)
			entry->release(cell);
		free(entry);
		pthread_mutex_lock(&lists_lock);
		cell->code = spare;
		spare = cell;
		pthread_mutex_unlock(&lists_lock);
	}
}
