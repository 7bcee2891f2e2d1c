/* A thread as System.Threading sees it: something that sleeps, is woken and can be interrupted. */
#pragma once

#include "jitcore/runtime/icall.h"
#include "jitcore/runtime/thread.h"

/* System.Threading.ThreadState. */
enum { STATE_BACKGROUND = 4, STATE_UNSTARTED = 8, STATE_STOPPED = 16, STATE_WAITING = 32 };

/* Collected once neither its thread nor its Thread object is left. */
struct waiter {
	_Atomic uint32_t alarms; /* the thread sleeps on this */
	_Atomic uint32_t state;  /* ThreadState */
	int32_t priority;
	bool is_pool_worker;
	bool keeps_process_alive; /* unless it is a background thread: started by Thread.Start */
	struct string *name;
	struct waitable *ended;         /* an event, for Join */
	struct waitable *owned_mutexes; /* under the waitables' lock */
	struct deep_lock *deep_locks;   /* monitors entered more often than their word can count */
};

/* These two may throw. */
struct waiter *waiter_new(void);
struct waiter *waiter_current(void);

enum sleep_result { SLEEP_WOKEN, SLEEP_TIMED_OUT, SLEEP_INTERRUPTED };

/* Forgets earlier wakings. Call it before a waker can find the waiter. */
void waiter_prepare(struct waiter *self);

/* Sleeps outside managed mode. An interruption stays pending until waiter_throw_if_interrupted(). */
enum sleep_result waiter_sleep(struct waiter *self, uint64_t deadline_ns, bool is_interruptible);
void waiter_throw_if_interrupted(struct waiter *self);

/* Under the lock that the waiter takes to stop waiting, so that no waking is left for its next sleep. */
void waiter_mark_woken(struct waiter *waiter);
/* After that, with or without the lock. */
void waiter_rouse(struct waiter *waiter);

void waiter_interrupt(struct waiter *waiter);

/* How many of the pool's threads are in waiter_sleep(). */
extern _Atomic uint32_t waiter_sleeping_workers;

/* In waitable.c. */
struct waitable *waitable_new_event(bool is_manual, bool is_set);
void waitable_set_event(struct waitable *event);
bool waitable_wait(struct waitable *waitable, int32_t milliseconds);
void waitable_abandon_mutexes(struct waiter *owner);

/* In managed_thread.c: the caller's Thread object, made when it is first asked for. */
struct object *managed_thread_current(void);

extern const struct icall atomic_icalls[], jit_info_icalls[], managed_thread_icalls[], monitor_icalls[],
        pool_icalls[], waitable_icalls[];
