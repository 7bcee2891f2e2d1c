/* What the rest of the runtime needs of System.Threading. */
#pragma once

#include "jitcore/base/error.h"

#include <stdint.h>

struct object;

/* After thread_init(), before managed code runs. */
bool threading_init(struct error *error);

/* In managed mode, once Main has returned: waits until no other foreground thread is left. */
void threading_wait_for_foreground(void);

/* How many CPUs the caller may run on. */
int32_t threading_processor_count(void);

/* For synchronised methods. They throw as Monitor.Enter and Monitor.Exit do. */
void monitor_enter(struct object *object);
void monitor_exit(struct object *object);

/* The handles that a SafeWaitHandle holds. In managed mode; making one may throw. */
intptr_t wait_handle_new_event(bool is_manual, bool is_set);
intptr_t wait_handle_duplicate(intptr_t handle);
bool wait_handle_set_event(intptr_t handle);
void wait_handle_close(intptr_t handle);
