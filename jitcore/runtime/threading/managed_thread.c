/* System.Threading.Thread. Its InternalThread's `handle` is the thread's struct waiter. */
#include "jitcore/base/clock.h"
#include "jitcore/base/futex.h"
#include "jitcore/runtime/alloc.h"
#include "jitcore/runtime/corlib.h"
#include "jitcore/runtime/delegates.h"
#include "jitcore/runtime/icalls/tables.h"
#include "jitcore/runtime/lifetime.h"
#include "jitcore/runtime/text.h"
#include "jitcore/runtime/threading/threading.h"
#include "jitcore/runtime/threading/waiter.h"
#include "jitcore/runtime/throw.h"

#include <sched.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { APARTMENT_UNKNOWN = 2, MAIN_THREAD_ID = 1, ROOT_DOMAIN_ID = 1 };

static _Atomic int32_t last_id = MAIN_THREAD_ID;
static _Atomic uint32_t foreground_count;

static struct object **internal_of(struct object *thread)
{
	return &FIELD(thread, struct object *, "internal_thread");
}

#define WAITER(internal) FIELD(internal, struct waiter *, "handle")
#define NATIVE_ID(internal) FIELD(internal, int64_t, "thread_id")

static struct object *new_internal(struct waiter *waiter, int32_t id)
{
	struct object *internal = object_new(CORLIB_TYPE("System.Threading", "InternalThread"));

	WAITER(internal) = waiter;
	FIELD(internal, int32_t, "managed_id") = id;
	FIELD(internal, uint8_t, "apartment_state") = APARTMENT_UNKNOWN;
	FIELD(internal, bool, "threadpool_thread") = waiter->is_pool_worker;
	return internal;
}

static void construct_internal(struct object *thread)
{
	struct waiter *waiter = waiter_new();
	struct object *none = NULL;

	waiter->state = STATE_UNSTARTED;
	__atomic_compare_exchange_n(internal_of(thread), &none, new_internal(waiter, ++last_id), false,
	                            __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
}

static struct waiter *waiter_of(struct object *thread)
{
	if (!*internal_of(thread))
		construct_internal(thread);
	return WAITER(*internal_of(thread));
}

struct object *managed_thread_current(void)
{
	struct thread *self = thread_current();

	if (!self->managed_thread) {
		struct object *thread = object_new(CORLIB_TYPE("System.Threading", "Thread"));
		bool is_main = self->tid == getpid();

		*internal_of(thread) = new_internal(waiter_current(), is_main ? MAIN_THREAD_ID : ++last_id);
		NATIVE_ID(*internal_of(thread)) = self->tid;
		self->waiter->state = is_main ? 0 : STATE_BACKGROUND;
		self->managed_thread = thread;
	}
	return self->managed_thread;
}

static bool is_foreground(const struct waiter *waiter, uint32_t state)
{
	return waiter->keeps_process_alive && !(state & (STATE_BACKGROUND | STATE_UNSTARTED | STATE_STOPPED));
}

/* Returns the state before. The count is raised meanwhile, so it never passes through zero by mistake. */
static uint32_t change_state(struct waiter *waiter, uint32_t set, uint32_t clear)
{
	uint32_t before = waiter->state, after;

	foreground_count++;
	do {
		after = (before | set) & ~clear;
	} while (!atomic_compare_exchange_weak(&waiter->state, &before, after));
	uint32_t fall = 1 + is_foreground(waiter, before) - is_foreground(waiter, after);
	if (atomic_fetch_sub(&foreground_count, fall) == fall)
		futex_wake_all(&foreground_count);
	return before;
}

void threading_wait_for_foreground(void)
{
	thread_begin_blocking();
	for (uint32_t count; (count = foreground_count);)
		futex_wait(&foreground_count, count, CLOCK_NEVER);
	thread_end_blocking();
}

static void mark_ended(struct waiter *waiter)
{
	waitable_abandon_mutexes(waiter);
	change_state(waiter, STATE_STOPPED, STATE_BACKGROUND);
	waitable_set_event(waiter->ended);
}

static void on_thread_end(struct thread *thread)
{
	if (thread->waiter)
		mark_ended(thread->waiter);
}

bool threading_init(struct error *error)
{
	thread_on_end(on_thread_end);
	return types_add_search_dir(MANAGED_LIBRARY_DIR, error);
}

struct launch {
	struct object *thread, *start, *argument;
};

static void run(void *pointer)
{
	struct launch *launch = pointer;
	struct thread *self = thread_current();

	self->managed_thread = launch->thread;
	self->waiter = waiter_of(launch->thread);
	NATIVE_ID(*internal_of(launch->thread)) = self->tid;
	struct object *exception =
	        delegate_invoke_catching(launch->start, (void *[]){&launch->argument}, NULL);
	if (exception)
		runtime_report_unhandled(exception);
}

static bool start(struct object *thread, struct object *delegate)
{
	struct waiter *waiter = waiter_of(thread);
	struct launch *launch = scratch_new(sizeof(*launch));
	const char *name = string_to_utf8(waiter->name);
	int32_t stack_size = FIELD(*internal_of(thread), int32_t, "stack_size");
	struct error error;

	*launch = (struct launch){thread, delegate, FIELD(thread, struct object *, "m_ThreadStartArg")};
	if (waiter->state & STATE_UNSTARTED)
		waiter->keeps_process_alive = true;
	if (!(change_state(waiter, 0, STATE_UNSTARTED) & STATE_UNSTARTED))
		throw_new("System.Threading", "ThreadStateException", "Thread has already been started.");
	if (!thread_start(name, (size_t)stack_size, run, launch, &error)) {
		change_state(waiter, STATE_UNSTARTED, 0);
		throw_error(&error);
	}
	return true;
}

static bool join(struct object *thread, int32_t milliseconds)
{
	struct waiter *waiter = waiter_of(thread);

	if (waiter->state & STATE_UNSTARTED)
		throw_new("System.Threading", "ThreadStateException", "Thread has not been started.");
	return waitable_wait(waiter->ended, milliseconds);
}

static bool yield(void)
{
	return sched_yield() == 0;
}

static void sleep_for(int32_t milliseconds)
{
	struct waiter *self = waiter_current();

	waiter_prepare(self);
	if (milliseconds == 0)
		yield();
	else
		waiter_sleep(self, clock_deadline(milliseconds), true);
	waiter_throw_if_interrupted(self);
}

static void interrupt(struct object *thread)
{
	waiter_interrupt(waiter_of(thread));
}

static uint32_t get_state(struct object *internal)
{
	return WAITER(internal)->state;
}

static void set_state(struct object *internal, uint32_t bits)
{
	change_state(WAITER(internal), bits, 0);
}

static void clear_state(struct object *internal, uint32_t bits)
{
	change_state(WAITER(internal), 0, bits);
}

static struct string *get_name(struct object *internal)
{
	return WAITER(internal)->name;
}

static void set_name(struct object *internal, const uint16_t *chars, int32_t length)
{
	struct waiter *waiter = WAITER(internal);

	if (waiter->name && !waiter->is_pool_worker)
		throw_new("System", "InvalidOperationException", "Thread.Name can only be set once.");
	waiter->name = chars ? string_from_utf16(chars, length) : NULL;
	/* The main thread's name is the process's, and stays. */
	if (chars && waiter == thread_current()->waiter && thread_current()->tid != getpid())
		prctl(PR_SET_NAME, string_to_utf8(waiter->name));
}

/* Linux's ordinary scheduler has no priorities, so the value is only remembered. */
static int32_t get_priority(struct object *thread)
{
	return waiter_of(thread)->priority;
}

static void set_priority(struct object *thread, int32_t priority)
{
	waiter_of(thread)->priority = priority;
}

static void refuse(void)
{
	throw_new("System", "PlatformNotSupportedException",
	          "Threads cannot be aborted, suspended or inspected from outside.");
}

static void abort_thread(struct object *internal)
{
	if (!(get_state(internal) & STATE_STOPPED))
		refuse();
}

static int32_t most_stack_size(void)
{
	return INT32_MAX;
}

static int32_t domain_id(void)
{
	return ROOT_DOMAIN_ID;
}

static struct array *same_array(struct array *array)
{
	return array;
}

static void spin(void)
{
	thread_spin_pause();
}

const struct icall managed_thread_icalls[] = {
        ICALL_TYPE("System.Threading.Thread"),
        ICALL("ConstructInternalThread", construct_internal),
        ICALL("GetCurrentThread", managed_thread_current),
        ICALL("Thread_internal", start),
        ICALL("JoinInternal", join),
        ICALL("SleepInternal", sleep_for),
        ICALL("YieldInternal", yield),
        ICALL("SpinWait_nop", spin),
        ICALL("InterruptInternal", interrupt),
        ICALL("GetState", get_state),
        ICALL("SetState", set_state),
        ICALL("ClrState", clear_state),
        ICALL("GetName_internal", get_name),
        ICALL("SetName_icall", set_name),
        ICALL("GetPriorityNative", get_priority),
        ICALL("SetPriorityNative", set_priority),
        ICALL("SystemMaxStackStize", most_stack_size),
        ICALL("GetDomainID", domain_id),
        ICALL("ByteArrayToRootDomain", same_array),
        ICALL("ByteArrayToCurrentDomain", same_array),
        ICALL("Abort_internal", abort_thread),
        ICALL("GetAbortExceptionState", icall_null),
        ICALL("ResetAbortNative", icall_ignore),
        ICALL("SuspendInternal", refuse),
        ICALL("ResumeInternal", refuse),
        ICALL("GetStackTraces", refuse),
        ICALL_TYPE("System.Threading.InternalThread"),
        ICALL("Thread_free_internal", icall_ignore),
        ICALL_END,
};

const struct icall *const threading_icall_tables[] = {
        monitor_icalls,  atomic_icalls, managed_thread_icalls, waitable_icalls, pool_icalls,
        jit_info_icalls, NULL,
};
