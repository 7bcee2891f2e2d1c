/*
 * Threads that run managed code.
 *
 * An attached thread is in managed mode or outside it. In managed mode it may touch objects, and a signal
 * may stop it at any instruction. Outside, it is never signalled: its registers are saved, its stack above
 * that point is still read, and it must not move references about. Collections and cycles stop threads in
 * the same way (suspend.h); libgc itself never does.
 */
#pragma once

#include "jitcore/runtime/per_thread.h"

#include <signal.h>
#include <stddef.h>
#include <sys/types.h>

struct object;

enum { THREAD_MOST_NUMBER = 32767, SAVED_REGISTER_WORDS = 40 };

/* What a thread left behind when it last went outside managed mode. */
struct saved_registers {
	const void *stack; /* NULL when no part of the stack is to be read */
	unsigned count;
	const void *words[SAVED_REGISTER_WORDS];
};

/* The collector reads it up to `state`. A member belongs to the thread itself unless it says otherwise. */
struct thread {
	struct exit_record exit;

	void *free_lists[HEAP_FREE_LISTS];
	void *medium_lists[2][HEAP_MEDIUM_LISTS]; /* unscanned, then scanned */

	uint32_t number; /* from 1; small, and reused once the thread has ended */
	pid_t tid;
	uint8_t *stack_low, *stack_high;

	struct per_thread runtime;

	/* For System.Threading. */
	struct object *managed_thread;
	struct waiter *waiter;

	/* For thread.c and suspend.c. */
	_Atomic uint32_t state;
	struct saved_registers saved;
	const void *stopped_stack;
	struct thread *next, *prev;
};

/* NULL on a thread that is not attached. */
static inline struct thread *thread_current(void)
{
	return (struct thread *)arch_thread;
}

bool thread_is_in_managed_mode(void);

/*
 * Starts libgc, so set its options first, and attaches the caller, outside managed mode. It takes over
 * libgc's fork handling, GC_set_on_collection_event() and GC_set_push_other_roots(), and pushes LOW_ROOTS;
 * chain those two afterwards if need be. A handler that runs on a signal stack should block all signals.
 */
bool thread_init(struct error *error);

/* `hook` runs in managed mode on each thread that ends, just before it detaches. */
void thread_on_end(void (*hook)(struct thread *thread));

/* Lives on the stack from thread_enter() to thread_leave(). */
struct thread_entry {
	bool was_outside, restore_mask;
	struct exit_record exit;
	struct saved_registers saved;
	sigset_t mask;
};

/*
 * Puts any thread in managed mode, whatever its mode was, attaching it the first time and unblocking the
 * signals that managed code needs. NULL on failure. A thread detaches by itself when it ends.
 */
struct thread *thread_enter(struct thread_entry *entry, struct error *error);
void thread_leave(struct thread_entry *entry);

/* Takes out of the set the signals that a thread in managed mode must not block. */
void thread_remove_needed_signals(sigset_t *signals);

/*
 * Around whatever may block, and around foreign code: the thread is outside managed mode in between.
 * Call both from one function, C or IL, in managed mode. They do not nest, make no system call and
 * keep errno. What the caller's frames and registers referred to at the beginning stays alive.
 */
void thread_begin_blocking(void);
void thread_end_blocking(void);

/* Starts a detached thread that calls `run` in managed mode. `argument` may be an object. 0 is the default
 * size. */
bool thread_start(const char *name, size_t stack_size, void (*run)(void *argument), void *argument,
                  struct error *error);

/* The same for a thread that is never attached, and has every signal blocked. */
bool thread_start_native(const char *name, void *(*run)(void *argument), void *argument, struct error *error);

/* For each turn of a loop that waits for another thread. */
static inline void thread_spin_pause(void)
{
#if defined(__x86_64__) || defined(__i386__)
	__builtin_ia32_pause();
#else
	__asm__ volatile("yield");
#endif
}
