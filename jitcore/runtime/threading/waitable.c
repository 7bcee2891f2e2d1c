/*
 * Events, semaphores and mutexes. They are collected memory behind strong handles, so a handle that is used
 * after it was closed does no harm. One lock covers them all, which makes waiting for several atomic.
 * Names are known within the process only.
 */
#include "jitcore/base/clock.h"
#include "jitcore/runtime/alloc.h"
#include "jitcore/runtime/handles.h"
#include "jitcore/runtime/icalls/tables.h"
#include "jitcore/runtime/threading/threading.h"
#include "jitcore/runtime/threading/waiter.h"
#include "jitcore/runtime/throw.h"

#include <pthread.h>
#include <string.h>
#include <utlist.h>

/* Windows' numbers, which the class library expects. */
enum { WAIT_ABANDONED = 0x80, WAIT_TIMEOUT = 0x102, WAIT_TOO_MANY_POSTS = 0x12a, MOST_HANDLES = 64 };
enum { WIN_FILE_NOT_FOUND = 2, WIN_INVALID_HANDLE = 6, WIN_ALREADY_EXISTS = 183 };

enum { WAITABLE_MARK = 0x77616975 }; /* odd, so no object starts with it */

enum waitable_kind { KIND_EVENT, KIND_SEMAPHORE, KIND_MUTEX };

struct name {
	const uint16_t *chars; /* NULL for none */
	int32_t length;
};

struct waitable {
	uint32_t mark;
	enum waitable_kind kind;
	bool is_manual, is_abandoned;
	int32_t count; /* waits that would succeed; of a mutex, its owner's depth */
	int32_t most;
	uint32_t handle_count;
	struct waiter *owner;
	struct waitable *next_owned, *next_named;
	struct name name;
	struct registration *registrations;
};

/* On the waiting thread's stack. */
struct wait {
	struct waiter *waiter;
	unsigned count;
	bool needs_all;
	int32_t result; /* WAIT_TIMEOUT until it is satisfied */
	struct registration {
		struct registration *next, *prev;
		struct waitable *waitable;
		struct wait *wait;
	} on[MOST_HANDLES];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct waitable *named; /* each has a handle open, which keeps it alive */

static struct waitable *waitable_new(struct waitable initial)
{
	struct waitable *waitable = scratch_new(sizeof(*waitable));

	*waitable = initial;
	waitable->mark = WAITABLE_MARK;
	return waitable;
}

static struct waitable *from_handle(intptr_t handle)
{
	struct waitable *waitable =
	        (uintptr_t)handle <= INT32_MAX ? (struct waitable *)handle_target((uint32_t)handle) : NULL;

	if (!waitable || waitable->mark != WAITABLE_MARK)
		throw_new("System", "ObjectDisposedException", "WaitHandle");
	return waitable;
}

static bool is_ready(const struct waitable *waitable, const struct waiter *waiter)
{
	return waitable->kind == KIND_MUTEX ? !waitable->owner || waitable->owner == waiter
	                                    : waitable->count > 0;
}

/* True for a mutex whose last owner ended without releasing it. */
static bool consume(struct waitable *waitable, struct waiter *waiter)
{
	bool was_abandoned = waitable->is_abandoned;

	waitable->is_abandoned = false;
	if (waitable->kind != KIND_MUTEX) {
		waitable->count -= !waitable->is_manual;
	} else if (waitable->count++ == 0) {
		waitable->owner = waiter;
		LL_PREPEND2(waiter->owned_mutexes, waitable, next_owned);
	}
	return was_abandoned;
}

static bool try_to_satisfy(struct wait *wait)
{
	for (unsigned i = 0; i < wait->count; i++) {
		bool ready = is_ready(wait->on[i].waitable, wait->waiter);

		if (!ready && wait->needs_all)
			return false;
		if (ready && !wait->needs_all) {
			wait->result = (int32_t)i +
			               (consume(wait->on[i].waitable, wait->waiter) ? WAIT_ABANDONED : 0);
			return true;
		}
	}
	if (!wait->needs_all)
		return false;
	wait->result = 0;
	for (unsigned i = 0; i < wait->count; i++) {
		if (consume(wait->on[i].waitable, wait->waiter))
			wait->result = WAIT_ABANDONED;
	}
	return true;
}

/* Hands the waitable to those who have waited longest. */
static void wake_waiters(struct waitable *waitable)
{
	for (struct registration *each = waitable->registrations; each && is_ready(waitable, NULL);
	     each = each->next) {
		if (each->wait->result == WAIT_TIMEOUT && try_to_satisfy(each->wait)) {
			waiter_mark_woken(each->wait->waiter);
			waiter_rouse(each->wait->waiter);
		}
	}
}

static void disown(struct waitable *mutex)
{
	LL_DELETE2(mutex->owner->owned_mutexes, mutex, next_owned);
	mutex->owner = NULL;
	mutex->count = 0;
	wake_waiters(mutex);
}

/* Sets an event, posts a semaphore `posts` times, or releases a mutex. Needs the lock. */
static bool post_locked(struct waitable *waitable, int32_t posts)
{
	if (waitable->kind == KIND_MUTEX) {
		if (!waitable->owner || waitable->owner != thread_current()->waiter)
			return false;
		if (--waitable->count == 0)
			disown(waitable);
		return true;
	}
	if (waitable->kind == KIND_SEMAPHORE && posts > waitable->most - waitable->count)
		return false;
	waitable->count = waitable->kind == KIND_EVENT ? 1 : waitable->count + posts;
	wake_waiters(waitable);
	return true;
}

static bool post(struct waitable *waitable, int32_t posts, int32_t *count_before)
{
	pthread_mutex_lock(&lock);
	if (count_before)
		*count_before = waitable->count;
	bool posted = post_locked(waitable, posts);
	pthread_mutex_unlock(&lock);
	return posted;
}

/* Called with the lock, and returns without. */
static int32_t finish_wait(struct wait *wait, int32_t milliseconds)
{
	wait->result = WAIT_TIMEOUT;
	if (!try_to_satisfy(wait) && milliseconds != 0) {
		waiter_prepare(wait->waiter);
		for (unsigned i = 0; i < wait->count; i++) {
			wait->on[i].wait = wait;
			DL_APPEND(wait->on[i].waitable->registrations, &wait->on[i]);
		}
		pthread_mutex_unlock(&lock);
		waiter_sleep(wait->waiter, clock_deadline(milliseconds), true);
		pthread_mutex_lock(&lock);
		for (unsigned i = 0; i < wait->count; i++)
			DL_DELETE(wait->on[i].waitable->registrations, &wait->on[i]);
	}
	pthread_mutex_unlock(&lock);
	if (wait->result == WAIT_TIMEOUT)
		waiter_throw_if_interrupted(wait->waiter);
	return wait->result;
}

static int32_t wait_for(struct waitable *const *waitables, unsigned count, bool needs_all,
                        int32_t milliseconds, struct waitable *to_post)
{
	struct wait wait;

	wait.waiter = waiter_current();
	wait.count = count;
	wait.needs_all = needs_all;
	for (unsigned i = 0; i < count; i++)
		wait.on[i].waitable = waitables[i];
	waiter_throw_if_interrupted(wait.waiter);
	pthread_mutex_lock(&lock);
	if (!to_post || post_locked(to_post, 1))
		return finish_wait(&wait, milliseconds);
	pthread_mutex_unlock(&lock);
	if (to_post->kind == KIND_MUTEX)
		throw_new("System", "ApplicationException", "Attempt to release mutex not owned by caller");
	return WAIT_TOO_MANY_POSTS;
}

bool waitable_wait(struct waitable *waitable, int32_t milliseconds)
{
	return wait_for(&waitable, 1, false, milliseconds, NULL) != WAIT_TIMEOUT;
}

static int32_t wait_for_handles(const intptr_t *handles, int32_t count, bool needs_all, int32_t milliseconds)
{
	struct waitable *waitables[MOST_HANDLES];

	if (count < 1 || count > MOST_HANDLES)
		throw_argument_out_of_range("waitHandles");
	for (int32_t i = 0; i < count; i++) {
		waitables[i] = from_handle(handles[i]);
		for (int32_t earlier = 0; needs_all && earlier < i; earlier++) {
			if (waitables[earlier] == waitables[i])
				throw_system("DuplicateWaitObjectException");
		}
	}
	return wait_for(waitables, (unsigned)count, needs_all, milliseconds, NULL);
}

static int32_t signal_and_wait(intptr_t to_signal, intptr_t to_wait_on, int32_t milliseconds)
{
	struct waitable *awaited = from_handle(to_wait_on);

	return wait_for(&awaited, 1, false, milliseconds, from_handle(to_signal));
}

void waitable_abandon_mutexes(struct waiter *owner)
{
	pthread_mutex_lock(&lock);
	while (owner->owned_mutexes) {
		owner->owned_mutexes->is_abandoned = true;
		disown(owner->owned_mutexes);
	}
	pthread_mutex_unlock(&lock);
}

static struct waitable *find_named(struct name name)
{
	struct waitable *waitable = name.length > 0 ? named : NULL;

	while (waitable && (waitable->name.length != name.length ||
	                    memcmp(waitable->name.chars, name.chars, name.length * sizeof(*name.chars)) != 0))
		waitable = waitable->next_named;
	return waitable;
}

/* A handle to the waitable of that name, or else to `fresh` unless it is NULL. 0 on failure. */
static intptr_t open_handle(enum waitable_kind kind, struct name name, struct waitable *fresh, int32_t *code)
{
	if (fresh && name.length > 0) {
		size_t size = name.length * sizeof(*name.chars);

		fresh->name = (struct name){memcpy(scratch_new_data(size), name.chars, size), name.length};
	}
	uint32_t handle = handle_new(NULL, HANDLE_STRONG);

	pthread_mutex_lock(&lock);
	struct waitable *existing = find_named(name), *waitable = existing ? existing : fresh;
	if (!waitable || waitable->kind != kind) {
		pthread_mutex_unlock(&lock);
		handle_free(handle);
		*code = waitable ? WIN_INVALID_HANDLE : WIN_FILE_NOT_FOUND;
		return 0;
	}
	if (!existing && name.length > 0)
		LL_PREPEND2(named, fresh, next_named);
	if (!existing && fresh->owner)
		consume(fresh, fresh->owner);
	waitable->handle_count++;
	pthread_mutex_unlock(&lock);
	handle_set_target(handle, (struct object *)waitable);
	*code = existing && fresh ? WIN_ALREADY_EXISTS : 0;
	return (intptr_t)handle;
}

intptr_t wait_handle_duplicate(intptr_t handle)
{
	struct waitable *waitable = from_handle(handle);
	uint32_t duplicate = handle_new((struct object *)waitable, HANDLE_STRONG);

	pthread_mutex_lock(&lock);
	waitable->handle_count++;
	pthread_mutex_unlock(&lock);
	return (intptr_t)duplicate;
}

void wait_handle_close(intptr_t handle)
{
	struct waitable *waitable = from_handle(handle);

	pthread_mutex_lock(&lock);
	if (--waitable->handle_count == 0 && waitable->name.chars)
		LL_DELETE2(named, waitable, next_named);
	pthread_mutex_unlock(&lock);
	handle_free((uint32_t)handle);
}

struct waitable *waitable_new_event(bool is_manual, bool is_set)
{
	return waitable_new((struct waitable){.kind = KIND_EVENT, .is_manual = is_manual, .count = is_set});
}

void waitable_set_event(struct waitable *event)
{
	post(event, 1, NULL);
}

static intptr_t create_event(bool is_manual, bool is_set, const uint16_t *name, int32_t length, int32_t *code)
{
	return open_handle(KIND_EVENT, (struct name){name, length}, waitable_new_event(is_manual, is_set),
	                   code);
}

intptr_t wait_handle_new_event(bool is_manual, bool is_set)
{
	int32_t code;

	return create_event(is_manual, is_set, NULL, 0, &code);
}

/* For a mutex this releases it. */
bool wait_handle_set_event(intptr_t handle)
{
	return post(from_handle(handle), 1, NULL);
}

static bool reset_event(intptr_t handle)
{
	struct waitable *event = from_handle(handle);

	pthread_mutex_lock(&lock);
	if (event->kind == KIND_EVENT)
		event->count = 0;
	pthread_mutex_unlock(&lock);
	return event->kind == KIND_EVENT;
}

static intptr_t create_semaphore(int32_t count, int32_t most, const uint16_t *name, int32_t length,
                                 int32_t *code)
{
	struct waitable *semaphore =
	        waitable_new((struct waitable){.kind = KIND_SEMAPHORE, .count = count, .most = most});

	return open_handle(KIND_SEMAPHORE, (struct name){name, length}, semaphore, code);
}

static bool release_semaphore(intptr_t handle, int32_t posts, int32_t *count_before)
{
	return post(from_handle(handle), posts, count_before);
}

static intptr_t create_mutex(bool is_owned, const uint16_t *name, int32_t length, bool *is_new)
{
	struct waitable *mutex = waitable_new(
	        (struct waitable){.kind = KIND_MUTEX, .owner = is_owned ? waiter_current() : NULL});
	int32_t code;
	intptr_t handle = open_handle(KIND_MUTEX, (struct name){name, length}, mutex, &code);

	if (!handle)
		throw_new("System.Threading", "WaitHandleCannotBeOpenedException",
		          "A wait handle of another kind has that name.");
	*is_new = code == 0;
	return handle;
}

#define DEFINE_OPEN(function, kind)                                                                   \
	static intptr_t function(const uint16_t *name, int32_t length, int32_t rights, int32_t *code) \
	{                                                                                             \
		(void)rights;                                                                         \
		return open_handle(kind, (struct name){name, length}, NULL, code);                    \
	}
DEFINE_OPEN(open_event, KIND_EVENT)
DEFINE_OPEN(open_semaphore, KIND_SEMAPHORE)
DEFINE_OPEN(open_mutex, KIND_MUTEX)

const struct icall waitable_icalls[] = {
        ICALL_TYPE("System.Threading.WaitHandle"),
        ICALL("Wait_internal", wait_for_handles),
        ICALL("SignalAndWait_Internal", signal_and_wait),
        ICALL_TYPE("System.Threading.NativeEventCalls"),
        ICALL("CreateEvent_icall", create_event),
        ICALL("OpenEvent_icall", open_event),
        ICALL("SetEvent_internal", wait_handle_set_event),
        ICALL("ResetEvent_internal", reset_event),
        ICALL("CloseEvent_internal", wait_handle_close),
        ICALL_TYPE("System.Threading.Mutex"),
        ICALL("CreateMutex_icall", create_mutex),
        ICALL("OpenMutex_icall", open_mutex),
        ICALL("ReleaseMutex_internal", wait_handle_set_event),
        ICALL_TYPE("System.Threading.Semaphore"),
        ICALL("CreateSemaphore_icall", create_semaphore),
        ICALL("OpenSemaphore_icall", open_semaphore),
        ICALL("ReleaseSemaphore_internal", release_semaphore),
        ICALL_TYPE("System.Runtime.Remoting.RemotingServices"),
        ICALL("IsTransparentProxy", icall_false), /* asked of each handle in a wait for several */
        ICALL_END,
};
