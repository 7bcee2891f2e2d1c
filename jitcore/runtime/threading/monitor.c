/*
 * System.Threading.Monitor. The object's lock word holds the owner and its depth, and never grows into
 * anything else: threads that wait queue on their own stacks, in a table keyed by the object's address.
 */
#include "jitcore/base/clock.h"
#include "jitcore/runtime/alloc.h"
#include "jitcore/runtime/lifetime.h"
#include "jitcore/runtime/threading/threading.h"
#include "jitcore/runtime/threading/waiter.h"
#include "jitcore/runtime/throw.h"

#include <pthread.h>
#include <stdatomic.h>
#include <utlist.h>

#define OWNER_MASK ((uint32_t)THREAD_MOST_NUMBER)
#define QUEUED 0x8000U     /* a thread may be queued to enter; changed under the queue's lock */
#define DEPTH_ONE 0x10000U /* entries after the first */
#define DEPTH_MASK 0xffff0000U
_Static_assert(OWNER_MASK + 1 == QUEUED, "a thread's number fills the low bits");

enum { QUEUE_COUNT = 61, SPINS = 40 };

struct deep_lock {
	struct deep_lock *next;
	struct object *object;
	uint64_t extra_depth;
};

struct place {
	struct place *next, *prev;
	struct object *object;
	struct waiter *waiter;
	bool awaits_pulse; /* otherwise it waits to enter */
	bool is_queued;
};

static struct queue {
	pthread_mutex_t lock;
	struct place *places;
} queues[QUEUE_COUNT] = {[0 ... QUEUE_COUNT - 1] = {.lock = PTHREAD_MUTEX_INITIALIZER}};

static struct queue *lock_queue(const struct object *object)
{
	struct queue *queue = &queues[(uintptr_t)object / 16 % QUEUE_COUNT];

	pthread_mutex_lock(&queue->lock);
	return queue;
}

static void join_queue(struct queue *queue, struct place *place)
{
	waiter_prepare(place->waiter);
	place->is_queued = true;
	DL_APPEND(queue->places, place);
}

/* False if the thread was woken, and so is out of the queue already. */
static bool leave_queue(struct place *place)
{
	struct queue *queue = lock_queue(place->object);
	bool was_queued = place->is_queued;

	if (was_queued)
		DL_DELETE(queue->places, place);
	pthread_mutex_unlock(&queue->lock);
	return was_queued;
}

static struct place *find_place(struct place *from, const struct object *object, bool awaits_pulse)
{
	while (from && (from->object != object || from->awaits_pulse != awaits_pulse))
		from = from->next;
	return from;
}

static bool is_owned(struct object *object)
{
	if (!object)
		throw_argument_null("obj");
	return (atomic_load_explicit(&object->lock, memory_order_relaxed) & OWNER_MASK) ==
	       thread_current()->number;
}

static bool try_take(struct object *object)
{
	uint32_t word = atomic_load_explicit(&object->lock, memory_order_relaxed);

	while (!(word & OWNER_MASK)) {
		if (atomic_compare_exchange_weak(&object->lock, &word, word | thread_current()->number))
			return true;
	}
	return false;
}

/* False if the lock has no owner any more. */
static bool mark_queued(struct object *object)
{
	uint32_t word = object->lock;

	while (word & OWNER_MASK) {
		if (atomic_compare_exchange_weak(&object->lock, &word, word | QUEUED))
			return true;
	}
	return false;
}

/* A thread that was woken tries the lock before it gives up, or those behind it would sleep on. */
static bool take_or_sleep(struct object *object, uint64_t deadline_ns, bool is_interruptible)
{
	for (unsigned i = 0; i < SPINS; i++) {
		if (try_take(object))
			return true;
		thread_spin_pause();
	}
	struct place place = {.object = object, .waiter = waiter_current()};
	atomic_fetch_add_explicit(&runtime_counters.lock_contentions, 1, memory_order_relaxed);
	while (!try_take(object)) {
		struct queue *queue = lock_queue(object);
		bool must_sleep = mark_queued(object);

		if (must_sleep)
			join_queue(queue, &place);
		pthread_mutex_unlock(&queue->lock);
		if (must_sleep && waiter_sleep(place.waiter, deadline_ns, is_interruptible) != SLEEP_WOKEN &&
		    leave_queue(&place)) {
			waiter_throw_if_interrupted(place.waiter);
			return false;
		}
	}
	return true;
}

static struct deep_lock **find_deep_lock(const struct object *object)
{
	struct deep_lock **link = &waiter_current()->deep_locks;

	while (*link && (*link)->object != object)
		link = &(*link)->next;
	return link;
}

static void enter_again(struct object *object)
{
	if ((object->lock & DEPTH_MASK) != DEPTH_MASK) {
		object->lock += DEPTH_ONE;
		return;
	}
	struct deep_lock **link = find_deep_lock(object);
	if (!*link) {
		*link = scratch_new(sizeof(**link));
		(*link)->object = object;
	}
	(*link)->extra_depth++;
}

static void exit_once(struct object *object)
{
	struct deep_lock **link = (object->lock & DEPTH_MASK) == DEPTH_MASK ? find_deep_lock(object) : NULL;

	if (!link || !*link)
		object->lock -= DEPTH_ONE;
	else if (--(*link)->extra_depth == 0)
		*link = (*link)->next;
}

static bool enter(struct object *object, int32_t milliseconds)
{
	uint32_t word = 0;

	if (object && atomic_compare_exchange_strong(&object->lock, &word, thread_current()->number))
		return true;
	if (is_owned(object)) {
		enter_again(object);
		return true;
	}
	return try_take(object) ||
	       (milliseconds != 0 && take_or_sleep(object, clock_deadline(milliseconds), true));
}

void monitor_enter(struct object *object)
{
	enter(object, -1);
}

static void try_enter(struct object *object, int32_t milliseconds, bool *is_taken)
{
	*is_taken = enter(object, milliseconds);
}

/* Gives the lock up at whatever depth, and unlocks the queue. */
static void release(struct object *object, struct queue *queue)
{
	struct place *first = find_place(queue->places, object, false);
	struct waiter *waiter = first ? first->waiter : NULL;

	object->lock = first && find_place(first->next, object, false) ? QUEUED : 0;
	if (first) {
		DL_DELETE(queue->places, first);
		first->is_queued = false;
		waiter_mark_woken(waiter);
	}
	pthread_mutex_unlock(&queue->lock);
	if (waiter)
		waiter_rouse(waiter);
}

void monitor_exit(struct object *object)
{
	uint32_t word = thread_current()->number;

	if (object && atomic_compare_exchange_strong(&object->lock, &word, 0))
		return;
	if (!is_owned(object))
		throw_exception(exception_new("System.Threading", "SynchronizationLockException", NULL));
	if (word & DEPTH_MASK)
		exit_once(object);
	else
		release(object, lock_queue(object));
}

static bool wait_for_pulse(struct object *object, int32_t milliseconds)
{
	struct place place = {.object = object, .waiter = waiter_current(), .awaits_pulse = true};
	uint32_t depth = object->lock & DEPTH_MASK;

	waiter_throw_if_interrupted(place.waiter);
	struct queue *queue = lock_queue(object);
	join_queue(queue, &place);
	release(object, queue);
	if (waiter_sleep(place.waiter, clock_deadline(milliseconds), true) != SLEEP_WOKEN)
		leave_queue(&place);
	take_or_sleep(object, CLOCK_NEVER, false);
	object->lock += depth;
	if (place.awaits_pulse)
		waiter_throw_if_interrupted(place.waiter);
	return !place.awaits_pulse;
}

/* A pulsed thread could not enter yet, so it sleeps on, now in line for the lock. */
static void pulse_some(struct object *object, bool all)
{
	struct queue *queue = lock_queue(object);

	for (struct place *place = queue->places; (place = find_place(place, object, true));) {
		place->awaits_pulse = false;
		object->lock |= QUEUED;
		if (!all)
			break;
	}
	pthread_mutex_unlock(&queue->lock);
}

static void pulse(struct object *object)
{
	pulse_some(object, false);
}

static void pulse_all(struct object *object)
{
	pulse_some(object, true);
}

const struct icall monitor_icalls[] = {
        ICALL_TYPE("System.Threading.Monitor"),
        ICALL("Enter", monitor_enter),
        ICALL("Exit", monitor_exit),
        ICALL("try_enter_with_atomic_var", try_enter),
        ICALL("Monitor_test_owner", is_owned),
        ICALL("Monitor_test_synchronised", is_owned),
        ICALL("Monitor_wait", wait_for_pulse),
        ICALL("Monitor_pulse", pulse),
        ICALL("Monitor_pulse_all", pulse_all),
        ICALL_END,
};
