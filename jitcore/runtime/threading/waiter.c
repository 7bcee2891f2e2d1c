#include "jitcore/runtime/threading/waiter.h"

#include "jitcore/base/futex.h"
#include "jitcore/runtime/alloc.h"
#include "jitcore/runtime/throw.h"

#include <stdatomic.h>

enum { ALARM_WOKEN = 1, ALARM_INTERRUPTED = 2 };
enum { PRIORITY_NORMAL = 2 };

_Atomic uint32_t waiter_sleeping_workers;

struct waiter *waiter_new(void)
{
	struct waiter *waiter = scratch_new(sizeof(*waiter));

	waiter->priority = PRIORITY_NORMAL;
	waiter->ended = waitable_new_event(true, false);
	return waiter;
}

struct waiter *waiter_current(void)
{
	struct thread *thread = thread_current();

	if (!thread->waiter)
		thread->waiter = waiter_new();
	return thread->waiter;
}

void waiter_prepare(struct waiter *self)
{
	self->alarms &= ~ALARM_WOKEN;
}

enum sleep_result waiter_sleep(struct waiter *self, uint64_t deadline_ns, bool is_interruptible)
{
	uint32_t wanted = ALARM_WOKEN | (is_interruptible ? ALARM_INTERRUPTED : 0), alarms;

	self->state |= STATE_WAITING;
	if (self->is_pool_worker)
		waiter_sleeping_workers++;
	thread_begin_blocking();
	while (!((alarms = self->alarms) & wanted) && futex_wait(&self->alarms, alarms, deadline_ns))
		;
	thread_end_blocking();
	if (self->is_pool_worker)
		waiter_sleeping_workers--;
	self->state &= ~STATE_WAITING;
	if (alarms & ALARM_WOKEN)
		return SLEEP_WOKEN;
	return alarms & wanted ? SLEEP_INTERRUPTED : SLEEP_TIMED_OUT;
}

void waiter_throw_if_interrupted(struct waiter *self)
{
	if (!(self->alarms & ALARM_INTERRUPTED))
		return;
	self->alarms &= ~ALARM_INTERRUPTED;
	throw_exception(exception_new("System.Threading", "ThreadInterruptedException", NULL));
}

void waiter_mark_woken(struct waiter *waiter)
{
	waiter->alarms |= ALARM_WOKEN;
}

void waiter_rouse(struct waiter *waiter)
{
	futex_wake_all(&waiter->alarms);
}

void waiter_interrupt(struct waiter *waiter)
{
	waiter->alarms |= ALARM_INTERRUPTED;
	waiter_rouse(waiter);
}
