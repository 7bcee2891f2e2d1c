/* What objects, statics and exceptions keep for each thread. Only that thread touches it. */
#pragma once

#include "jitcore/runtime/heap.h"

/* Why a thread is leaving all its managed frames without running their handlers. */
enum abandonment { ABANDON_NONE, ABANDON_EXIT, ABANDON_STACK_OVERFLOW };

/* A member of struct thread, which the collector scans. All zero at first. */
struct per_thread {
	struct boundary *boundary; /* the innermost call from C to managed code */
	uint8_t **statics;         /* blocks of thread statics, each made when first used */
	uint32_t static_block_count;
	int last_error;                    /* Marshal.GetLastWin32Error() */
	unsigned native_calls;             /* P/Invokes in progress */
	struct object *callback_exception; /* left a callback; thrown when the P/Invoke returns */
	struct class_init *running_init;
	struct class_init *awaited_init; /* under the lock of the class constructors */
	enum abandonment abandonment;
	uint64_t allocated_bytes, next_pace_check;
	void *signal_stack;
};

/* On the thread itself, once it is attached and before it first runs managed code. */
bool per_thread_init(struct error *error);

/* On the thread itself, when it ends. Needs no managed code and no collector. */
void per_thread_fini(struct per_thread *state);
