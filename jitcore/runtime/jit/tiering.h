/*
 * Which tier a method is in. It starts in the baseline tier, is instrumented once warm, and is optimized on a
 * background thread once hot. A frame that loops for long moves up by itself, through a cell for that loop.
 */
#pragma once

#include "jitcore/code/cell.h"
#include "jitcore/types/types.h"

#include <pthread.h>

/* Permanent. Under `tiering_lock`, apart from the members that are set once. */
struct method_tiering {
	struct entry_cell *cell;
	struct method_tiering *next_known; /* every method's, newest first */
	struct method_tiering *next_queued;
	bool was_queued;

	struct profile_entry *schema;
	uint32_t entry_count;

	struct method_tiering *loops;  /* a method's first, or a loop's next */
	struct method_tiering *method; /* of a loop's cell; otherwise NULL */
	uint32_t loop_offset;
};

extern pthread_mutex_t tiering_lock;
extern struct method_tiering *tiering_known;

/* Makes it if need be. NULL without memory. */
struct method_tiering *tiering_of(struct method *method);

/*
 * Gives a CELL_METHOD a linked body, compiling or promoting it if need be, and returns as code_install()
 * does. `missing_assembly` is set as by jit_compile().
 */
const void *tiering_enter(struct entry_cell *cell, const struct error **missing_assembly,
                          struct error *error);

/* The same, but replacing any body: for when that assembly has been found. */
const void *tiering_compile_again(struct entry_cell *cell, const struct error **missing_assembly,
                                  struct error *error);
