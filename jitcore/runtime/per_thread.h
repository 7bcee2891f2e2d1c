/* What objects, statics and exceptions keep for each thread. Only that thread touches it. */
#pragma once

#include "jitcore/runtime/heap.h"

/* A member of struct thread, which must be in memory that the collector scans. All zero at first. */
struct per_thread {
	struct boundary *boundary; /* the innermost call from C to managed code */
	uint8_t **statics;         /* blocks of thread statics, each made when first used */
	uint32_t static_block_count;
	int last_error; /* Marshal.GetLastWin32Error() */
	struct class_init *awaited_init;
	void *signal_stack;
	uintptr_t stack_limit;
};

/* On the thread itself, once it is attached and before it first runs managed code. */
bool per_thread_init(struct error *error);

/* On the thread itself, when it ends. Needs no managed code and no collector. */
void per_thread_fini(struct per_thread *state);
