/* One cycle: choose and unlink, read the stacks, then free what is neither running nor linked again. */
#pragma once

#include "jitcore/pitch/pitch.h"

#include <stddef.h>

enum cycle_goal {
	GOAL_GARBAGE, /* only replaced bodies and dead methods, which every goal frees; not counted as a cycle
	               */
	GOAL_BUDGET,  /* the coldest, until `target_bytes` are left */
	GOAL_IDLE,    /* what was not called since `watch_epoch` began */
	GOAL_ALL,
	GOAL_MOVE, /* for stress: pitch nothing, and move everything */
};

struct cycle {
	enum cycle_goal goal;
	bool dry_run;
	size_t target_bytes;
	size_t resident_limit; /* moving code may raise the resident size this far */
	uint32_t watch_epoch;
	struct pitch_report report;
};

struct cycle_totals {
	_Atomic uint64_t cycles, cycles_given_up, methods_pitched, bytes_pitched;
};

extern struct cycle_totals cycle_totals;

bool cycle_init(struct error *error);

/* Calls `work` under `bodies.cycle_lock`, outside managed mode: the caller's stack is read like any other. */
void cycle_with_lock(void (*work)(void *argument), void *argument);

/* The rest need that lock. */

/* Unlinks every body, so that calls show from now on. Returns the `watch_epoch` for GOAL_IDLE. */
uint32_t cycle_watch_calls(bool dry_run);

void cycle_run(struct cycle *cycle);

/* The steps of cycle_run(), for tests that act between them. */
void cycle_condemn(struct cycle *cycle);
bool cycle_read_stacks(struct cycle *cycle);
void cycle_sweep(struct cycle *cycle);
