#include "jitcore/runtime/finalizer.h"

#include "jitcore/base/clock.h"
#include "jitcore/base/futex.h"
#include "jitcore/runtime/corlib.h"
#include "jitcore/runtime/finalizable.h"
#include "jitcore/runtime/handles.h"
#include "jitcore/runtime/heap.h"
#include "jitcore/runtime/invoke.h"
#include "jitcore/runtime/lifetime.h"
#include "jitcore/runtime/thread.h"
#include "jitcore/runtime/throw.h"

#include <gc/gc.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

struct release {
	struct release *next;
	uint32_t owner; /* a weak handle */
	void (*run)(void *context);
	void *context;
};

/* Each request is numbered, and a round of work answers all that were made before it began. */
static _Atomic uint32_t requested, answered;
static _Atomic uint32_t progress; /* only the finalizer thread writes it */
static _Atomic bool is_started;
static _Atomic GC_word polled_collection;
static struct release *_Atomic releases;

static struct thread *_Atomic finalizer_thread;

static void call_finalize(void *object)
{
	invoke_virtual(CORLIB_METHOD("System", "Object", "Finalize"), object, NULL, NULL);
}

static void run_reporting(void (*function)(void *), void *argument)
{
	struct object *exception = invoke_protected(function, argument);

	if (exception)
		runtime_report_unhandled(exception);
}

uint32_t finalizer_progress(void)
{
	return atomic_load_explicit(&progress, memory_order_relaxed);
}

static void finalize(struct object *object)
{
	if (finalizable_finish(object))
		run_reporting(call_finalize, object);
	atomic_store_explicit(&progress, finalizer_progress() + 1, memory_order_relaxed);
}

static bool is_critical(struct object *object)
{
	for (const struct type *type = object_type(object); type; type = type->parent)
		if (type->assembly == assembly_corlib() && !strcmp(type->name, "CriticalFinalizerObject"))
			return true;
	return false;
}

/* Critical finalizers close the handles that ordinary ones may still write to, so they come last. */
static __attribute__((noinline)) void run_finalizers(void)
{
	struct object *due = finalizable_take_due(), *critical = NULL, *object;

	while ((object = finalizable_pop(&due))) {
		if (is_critical(object))
			finalizable_push(&critical, object);
		else
			finalize(object);
	}
	while ((object = finalizable_pop(&critical)))
		finalize(object);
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

static bool await_change(_Atomic uint32_t *word, uint32_t value, uint64_t deadline_ns)
{
	thread_begin_blocking();
	bool is_in_time = futex_wait(word, value, deadline_ns);
	thread_end_blocking();
	return is_in_time;
}

static void run_finalizer_thread(void *unused)
{
	(void)unused;
	finalizer_thread = thread_current();
	/* A heap that is full of due objects has no other room for their finalizers. */
	heap_open_reserve();

	for (;;) {
		uint32_t request = requested;

		run_finalizers();
		run_releases();
		answered = request;
		futex_wake_all(&answered);
		await_change(&requested, request, CLOCK_NEVER);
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
	if (releases || finalizable_has_due())
		request_round(&number);
}

void finalizer_wait_until(uint64_t deadline_ns)
{
	uint32_t number, seen;

	if (thread_current() == finalizer_thread || !(is_started || finalizable_has_due()) ||
	    !request_round(&number))
		return;
	while ((int32_t)((seen = answered) - number) < 0 && await_change(&answered, seen, deadline_ns))
		continue;
}

void finalizer_wait(void)
{
	finalizer_wait_until(CLOCK_NEVER);
}
