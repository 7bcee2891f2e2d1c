#include "jitcore/runtime/finalizer.h"

#include "jitcore/base/clock.h"
#include "jitcore/base/futex.h"
#include "jitcore/runtime/alloc.h"
#include "jitcore/runtime/corlib.h"
#include "jitcore/runtime/handles.h"
#include "jitcore/runtime/heap.h"
#include "jitcore/runtime/invoke.h"
#include "jitcore/runtime/lifetime.h"
#include "jitcore/runtime/thread.h"
#include "jitcore/runtime/throw.h"

#include <gc/gc.h>
#include <stdlib.h>

struct release {
	struct release *next;
	uint32_t owner; /* a weak handle */
	void (*run)(void *context);
	void *context;
};

/* Critical finalizers close the handles that ordinary ones may still write to, so they wait here. */
struct postponed {
	struct postponed *next;
	struct object *object;
};

/* Each request is numbered, and a round of work answers all that were made before it began. */
static _Atomic uint32_t requested, answered;
static _Atomic bool is_started;
static _Atomic GC_word polled_collection;
static struct release *_Atomic releases;

/* The finalizer thread's own. */
static struct thread *_Atomic finalizer_thread;
static struct postponed **postponed; /* on its stack */

static void call_finalize(void *object)
{
	invoke_virtual(CORLIB_METHOD("System", "Object", "Finalize"), object, NULL, NULL);
}

static void finalize_or_postpone(void *object)
{
	struct type *critical = CORLIB_TYPE("System.Runtime.ConstrainedExecution", "CriticalFinalizerObject");

	if (!vtable_is_assignable(object_vtable(object), vtable_require(critical))) {
		call_finalize(object);
		return;
	}
	struct postponed *entry = heap_alloc_urgent(sizeof *entry);
	*entry = (struct postponed){*postponed, object};
	*postponed = entry;
}

static void run_reporting(void (*function)(void *), void *argument)
{
	struct object *exception = invoke_protected(function, argument);

	if (exception)
		runtime_report_unhandled(exception);
}

static void GC_CALLBACK on_unreachable(void *object, void *unused)
{
	(void)unused;
	run_reporting(finalize_or_postpone, object);
}

void finalizer_register(struct object *object)
{
	GC_register_finalizer_no_order(object, on_unreachable, NULL, NULL, NULL);
}

void finalizer_suppress(struct object *object)
{
	GC_register_finalizer_no_order(object, NULL, NULL, NULL, NULL);
}

static void add_release(struct release *release)
{
	release->next = releases;
	while (!atomic_compare_exchange_weak(&releases, &release->next, release))
		continue;
}

void finalizer_on_collected(struct object *owner, void (*release)(void *context), void *context)
{
	uint32_t handle = handle_new(owner, HANDLE_WEAK_TRACKING);
	struct release *entry = malloc(sizeof *entry);

	if (!entry) {
		handle_free(handle);
		throw_out_of_memory();
	}
	*entry = (struct release){.owner = handle, .run = release, .context = context};
	add_release(entry);
}

static void run_releases(void)
{
	for (struct release *release = atomic_exchange(&releases, NULL), *next; release; release = next) {
		next = release->next;
		if (handle_target(release->owner)) {
			add_release(release);
			continue;
		}
		run_reporting(release->run, release->context);
		handle_free(release->owner);
		free(release);
	}
}

static void await_change(_Atomic uint32_t *word, uint32_t value)
{
	thread_begin_blocking();
	futex_wait(word, value, CLOCK_NEVER);
	thread_end_blocking();
}

static void run_finalizer_thread(void *unused)
{
	struct postponed *critical = NULL;

	(void)unused;
	finalizer_thread = thread_current();
	postponed = &critical;
	for (;;) {
		uint32_t request = requested;

		GC_invoke_finalizers();
		for (; critical; critical = critical->next)
			run_reporting(call_finalize, critical->object);
		run_releases();
		answered = request;
		futex_wake_all(&answered);
		await_change(&requested, request);
	}
}

/* False if there is no thread to do the work; the next request tries again to start one. */
static bool request_round(uint32_t *number)
{
	struct error error;

	*number = ++requested;
	if (!atomic_exchange(&is_started, true) &&
	    !thread_start("Finalizer", 0, run_finalizer_thread, NULL, &error)) {
		is_started = false;
		return false;
	}
	futex_wake_all(&requested);
	return true;
}

void finalizer_poll(void)
{
	GC_word collection = GC_get_gc_no();
	uint32_t number;

	if (atomic_load_explicit(&polled_collection, memory_order_relaxed) == collection)
		return;
	polled_collection = collection;
	if (releases || GC_should_invoke_finalizers())
		request_round(&number);
}

void finalizer_wait(void)
{
	uint32_t number, seen;

	if (thread_current() == finalizer_thread || !(is_started || GC_should_invoke_finalizers()) ||
	    !request_round(&number))
		return;
	while ((int32_t)((seen = answered) - number) < 0)
		await_change(&answered, seen);
}
