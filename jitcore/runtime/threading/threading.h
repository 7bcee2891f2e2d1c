/* What the rest of the runtime needs of System.Threading. */
#pragma once

#include "jitcore/base/error.h"

#include <stdint.h>

struct object;

/* After thread_init(), before managed code runs. */
bool threading_init(struct error *error);

/* In managed mode, once Main has returned: waits until no other foreground thread is left. */
void threading_wait_for_foreground(void);

/* For synchronised methods. They throw as Monitor.Enter and Monitor.Exit do. */
void monitor_enter(struct object *object);
void monitor_exit(struct object *object);

struct threading_counters {
	uint64_t pool_threads, pool_completed_items, lock_contentions;
};

/* Any thread. */
struct threading_counters threading_counters(void);
