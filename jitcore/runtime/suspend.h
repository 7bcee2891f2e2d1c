/* Stopping threads to read their stacks, for the collector and for the pitcher. */
#pragma once

#include "jitcore/runtime/suspend_stats.h"
#include "jitcore/runtime/thread.h"

#include <pthread.h>

/* Reads the words in [start, end). It runs on many threads at once, in signal handlers. */
typedef void stack_reader(const void *const *start, const void *const *end);

struct suspension {
	uint64_t suspension_ns, pause_ns;
	pid_t unresponsive_thread; /* if not 0, some stack was not read */
};

/*
 * Gives `read` every thread's registers and stack, each at a moment of its own. A thread in managed mode
 * reads its own and goes straight on. The caller must not be in managed mode.
 */
struct suspension suspend_read_stacks(stack_reader *read, uint64_t timeout_ns);

/* The rest is between thread.c and suspend.c. */

/* Bits of thread.state, which is 0 for a thread in managed mode that nobody wants. */
enum {
	THREAD_OUTSIDE = 1,
	THREAD_HELD = 2,      /* outside, and may not come back yet */
	THREAD_WAITING = 4,   /* held, and asleep until it is not */
	THREAD_REQUESTED = 8, /* in managed mode, and has yet to answer */
	THREAD_SIGNALLED = 16 /* the signal is on its way, so the thread may not go outside yet */
};

/* Attached threads, in order of their numbers. The lock is held throughout a collection. */
extern pthread_mutex_t thread_list_lock;
extern struct thread *thread_list;

/* Starts libgc, and takes over its signals and the stopping of the world. */
bool suspend_start_collector(struct error *error);

/* Set while a thread registers with libgc, the one time that libgc may stop it. */
extern __thread volatile bool suspend_is_left_to_libgc __attribute__((tls_model("initial-exec")));

/* The slow ways out of managed mode and back, for when a suspension has touched `thread->state`. */
void suspend_go_outside(struct thread *thread);
void suspend_come_inside(struct thread *thread);
