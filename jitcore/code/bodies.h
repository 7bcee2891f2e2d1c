/* What the code floor keeps of each body. For this floor and the pitcher. */
#pragma once

#include "jitcore/code/events.h"
#include "jitcore/code/heap.h"

#include <pthread.h>

enum body_state {
	BODY_FREE,
	BODY_LINKED,
	BODY_PROBED,   /* unlinked by a dry run, which links it again */
	BODY_UNLINKED, /* not called since a cycle unlinked it */
	BODY_PITCHED,  /* only this record is left */
	BODY_RETIRED,  /* its cell has a newer body */
};

/* Only a cycle frees a record, so under `bodies.cycle_lock` any that is not BODY_FREE keeps its cell. */
struct body {
	struct code_body code; /* `start` is NULL once the code is freed */

	/* Changed under the cell's lock. */
	_Atomic uint8_t state;     /* enum body_state */
	_Atomic bool is_condemned; /* unlinked since before the stacks were read; a relink clears it */
	bool was_moved;            /* a copy made since the stacks were read */
	uint8_t rhythm; /* about how many epochs pass between calls; 0 until one comes in a later epoch */
	uint16_t pitch_count;
	union {
		uint32_t last_used; /* an epoch */
		uint32_t next_free; /* an index */
	};

	_Atomic bool is_on_stack; /* at the last reading */
};

struct bodies {
	struct body *all;
	_Atomic uint32_t count; /* free ones included */
	_Atomic uint32_t epoch; /* rises each time that every body is unlinked */
	pthread_mutex_t cycle_lock;

	_Atomic uint64_t live_bytes; /* code alone, without tables */
	_Atomic uint64_t methods_rejitted, rejit_ticks;
	_Atomic size_t garbage_bytes; /* retired bodies and dead cells that no cycle has looked at */

	/* Called with no lock held, before a block of `incoming` bytes is taken, or with 0 for new garbage.
	 */
	void (*_Atomic watcher)(size_t incoming);
};

extern struct bodies bodies;

#define FOR_EACH_BODY(body)                                                                    \
	for (struct body *body = bodies.all, *end_ = body + bodies.count; body < end_; body++) \
		if (body->state != BODY_FREE)

/* Whether it has code, and is the one that a call would run. */
static inline bool body_is_current(const struct body *body)
{
	uint8_t state = body->state;

	return state >= BODY_LINKED && state <= BODY_UNLINKED;
}

/* Cells share a few locks, each held only for a few stores. */
void cell_lock(const struct entry_cell *cell);
void cell_unlock(const struct entry_cell *cell);

/* These two need the cell's lock, and a current body. */
void body_link(struct body *body);
void body_unlink(struct body *body, enum body_state state);

/* The rest need `bodies.cycle_lock`. */

/* Links a copy in a well-filled page, and retires the original. False when that could not be done. */
bool body_move(struct body *body);

/* For a body that nothing leads to any more. */
void body_free_code(struct body *body, bool fill_with_traps);
void body_free_record(struct body *body);

void code_notify(enum code_event event, const struct code_body *body);

/* Sets aside the cells that are dead by now, and forgets which cells were marked. */
void cells_condemn(void);

struct address_range {
	uintptr_t start, size;
};

/* Holds every cell set aside. */
struct address_range cells_condemned_range(void);

/* Keeps the cell at `address`, if there is one, and perhaps a few others. Async-signal-safe. */
void cells_mark(const void *address);
bool cells_is_marked(const struct entry_cell *cell);

/* Reuses the cells set aside that were not marked since. */
void cells_sweep(void);

void cells_init(void);
