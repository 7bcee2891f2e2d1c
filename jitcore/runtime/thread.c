#include "jitcore/runtime/thread.h"

#include "jitcore/base/clock.h"
#include "jitcore/base/futex.h"
#include "jitcore/runtime/suspend.h"
#include "jitcore/settings.h"

#include <errno.h>
#include <gc/gc.h>
#include <limits.h>
#include <setjmp.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <unistd.h>
#include <utlist.h>

#define DEFAULT_STACK_BYTES ((size_t)(sizeof(void *) == 8 ? 8 : 1) << 20)
/* The compiler and the unwinder run on a managed thread's stack too. */
#define LEAST_STACK_BYTES ((size_t)256 << 10)

__thread struct exit_record *arch_thread __attribute__((tls_model("initial-exec")));

static pthread_key_t detach_key;
static sigset_t needed_signals;
static void (*end_hook)(struct thread *thread);

static void go_outside(struct thread *thread)
{
	uint32_t state = 0;

	if (!atomic_compare_exchange_strong(&thread->state, &state, THREAD_OUTSIDE))
		suspend_go_outside(thread);
}

static void come_inside(struct thread *thread)
{
	uint32_t state = THREAD_OUTSIDE;

	if (!atomic_compare_exchange_strong(&thread->state, &state, 0))
		suspend_come_inside(thread);
}

/* Copies the caller's frame, which ends at `frame_end` and holds the registers that it saved. */
static __attribute__((noinline, no_sanitize_address)) void save_frame(struct saved_registers *saved,
                                                                      const void *const *frame_end)
{
	const void *const volatile *word = __builtin_dwarf_cfa();

	saved->stack = frame_end;
	saved->count = MIN(frame_end - word, SAVED_REGISTER_WORDS);
	for (unsigned i = 0; i < saved->count; i++)
		saved->words[i] = word[i];
}

__attribute__((noinline)) void thread_begin_blocking(void)
{
	struct thread *thread = thread_current();

	__builtin_unwind_init(); /* saves every callee-saved register in this frame */
	save_frame(&thread->saved, __builtin_dwarf_cfa());
	go_outside(thread);
}

void thread_end_blocking(void)
{
	come_inside(thread_current());
}

static void *escape(void *landing)
{
	_longjmp(*(jmp_buf *)landing, 1);
}

/*
 * libgc has to know each thread that allocates, but must never signal one. So the thread enters
 * GC_do_blocking() and, by leaving through a jump, stays there for good as far as libgc can tell.
 */
static __attribute__((noinline)) void register_with_collector(void *stack_high)
{
	jmp_buf landing;

	GC_register_my_thread(&(struct GC_stack_base){.mem_base = stack_high});
	if (!_setjmp(landing))
		GC_do_blocking(escape, &landing);
}

static void join_collector(struct thread *thread)
{
	sigset_t libgcs, mask;

	sigemptyset(&libgcs);
	sigaddset(&libgcs, (int)jit_settings.suspend_signal);
	sigaddset(&libgcs, (int)jit_settings.restart_signal);
	pthread_sigmask(SIG_UNBLOCK, &libgcs, &mask);
	suspend_is_left_to_libgc = true;
	register_with_collector(thread->stack_high);
	suspend_is_left_to_libgc = false;
	pthread_sigmask(SIG_SETMASK, &mask, NULL);
}

static bool find_stack(struct thread *thread, struct error *error)
{
	pthread_attr_t attributes;
	void *low;
	size_t size;
	int failure = pthread_getattr_np(pthread_self(), &attributes);

	if (failure)
		return error_set(error, ERROR_SYSTEM, "cannot find the thread's stack: %s",
		                 strerror(failure));
	pthread_attr_getstack(&attributes, &low, &size);
	pthread_attr_destroy(&attributes);
	thread->stack_low = low;
	thread->stack_high = thread->stack_low + size;
	return true;
}

/* Gives the thread the lowest number that is free. */
static void add_to_list(struct thread *thread)
{
	struct thread *higher;

	pthread_mutex_lock(&thread_list_lock);
	thread->number = 1;
	for (higher = thread_list; higher && higher->number == thread->number; higher = higher->next)
		thread->number++;
	DL_PREPEND_ELEM(thread_list, higher, thread);
	pthread_mutex_unlock(&thread_list_lock);
}

static void remove_thread(struct thread *thread)
{
	pthread_mutex_lock(&thread_list_lock);
	DL_DELETE(thread_list, thread);
	pthread_mutex_unlock(&thread_list_lock);
	arch_thread = NULL;
	GC_unregister_my_thread();
	free(thread);
}

/* Leaves the thread outside managed mode. */
static struct thread *attach(struct error *error)
{
	struct thread *thread = calloc(1, sizeof(*thread));

	if (!thread) {
		error_set(error, ERROR_OUT_OF_MEMORY, "there is no memory for another thread");
		return NULL;
	}
	if (!find_stack(thread, error)) {
		free(thread);
		return NULL;
	}
	thread->tid = gettid();
	thread->state = THREAD_OUTSIDE;
	join_collector(thread);
	arch_thread = &thread->exit;
	add_to_list(thread);
	if (thread->number > THREAD_MOST_NUMBER)
		error_set(error, ERROR_OUT_OF_MEMORY, "at most %d threads can run managed code",
		          THREAD_MOST_NUMBER);
	if (thread->number > THREAD_MOST_NUMBER || !per_thread_init(error)) {
		remove_thread(thread);
		return NULL;
	}
	pthread_setspecific(detach_key, thread);
	return thread;
}

static void detach(void *value)
{
	struct thread *thread = value;
	struct thread_entry entry;
	struct error error;

	if (end_hook && thread_enter(&entry, &error))
		end_hook(thread);
	if (!(thread->state & THREAD_OUTSIDE))
		thread_begin_blocking();
	per_thread_fini(&thread->runtime);
	remove_thread(thread);
}

void thread_on_end(void (*hook)(struct thread *thread))
{
	end_hook = hook;
}

bool thread_init(struct error *error)
{
	const int needed[] = {(int)jit_settings.suspend_signal, SIGSEGV, SIGBUS, SIGFPE};

	if (pthread_key_create(&detach_key, detach) != 0)
		return error_set(error, ERROR_SYSTEM, "the process has no thread-specific key left");
	sigemptyset(&needed_signals);
	for (unsigned i = 0; i < sizeof(needed) / sizeof(*needed); i++)
		sigaddset(&needed_signals, needed[i]);
	return suspend_start_collector(error) && attach(error);
}

static void copy_registers(struct saved_registers *to, const struct saved_registers *from)
{
	memcpy(to, from, offsetof(struct saved_registers, words) + from->count * sizeof(*from->words));
}

void thread_remove_needed_signals(sigset_t *signals)
{
	for (int number = 1; number < _NSIG; number++) {
		if (sigismember(&needed_signals, number) == 1)
			sigdelset(signals, number);
	}
}

static bool blocks_needed_signal(const sigset_t *mask)
{
	return sigismember(mask, (int)jit_settings.suspend_signal) || sigismember(mask, SIGSEGV) ||
	       sigismember(mask, SIGBUS) || sigismember(mask, SIGFPE);
}

struct thread *thread_enter(struct thread_entry *entry, struct error *error)
{
	struct thread *thread = thread_current();
	uint8_t *here = __builtin_frame_address(0);

	if (!thread && !(thread = attach(error)))
		return NULL;
	if (here < thread->stack_low || here >= thread->stack_high) {
		error_set(error, ERROR_NOT_SUPPORTED,
		          "managed code cannot run on a signal stack or a coroutine's stack");
		return NULL;
	}
	entry->exit = thread->exit;
	entry->was_outside = thread->state & THREAD_OUTSIDE;
	if (entry->was_outside) {
		pthread_sigmask(SIG_UNBLOCK, &needed_signals, &entry->mask);
		entry->restore_mask = blocks_needed_signal(&entry->mask);
		copy_registers(&entry->saved, &thread->saved);
		come_inside(thread);
	}
	return thread;
}

void thread_leave(struct thread_entry *entry)
{
	struct thread *thread = thread_current();

	thread->exit = entry->exit;
	if (!entry->was_outside)
		return;
	copy_registers(&thread->saved, &entry->saved);
	go_outside(thread);
	if (entry->restore_mask)
		pthread_sigmask(SIG_SETMASK, &entry->mask, NULL);
}

/* The new thread inherits the caller's name and signal mask. */
static bool spawn(size_t stack_size, void *(*run)(void *), void *argument, pthread_t *id, struct error *error)
{
	pthread_attr_t attributes;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes,
	                          stack_size ? MAX(stack_size, LEAST_STACK_BYTES) : DEFAULT_STACK_BYTES);
	int failure = pthread_create(id, &attributes, run, argument);
	pthread_attr_destroy(&attributes);
	return !failure ||
	       error_set(error, ERROR_OUT_OF_MEMORY, "cannot start a thread: %s", strerror(failure));
}

enum start_outcome { START_PENDING, START_DONE, START_FAILED };

/* On the stack of the starting thread, which waits for the outcome and so keeps `argument` alive. */
struct start {
	const char *name;
	void (*run)(void *argument);
	void *argument;
	struct error *error;
	_Atomic uint32_t outcome;
};

static void *run_started_thread(void *pointer)
{
	struct start *start = pointer;
	void (*run)(void *) = start->run;
	void *argument = start->argument;
	struct thread_entry entry;

	if (start->name)
		prctl(PR_SET_NAME, start->name);
	bool entered = thread_enter(&entry, start->error);
	start->outcome = entered ? START_DONE : START_FAILED;
	futex_wake_all(&start->outcome);
	if (entered) {
		run(argument);
		thread_leave(&entry);
	}
	return NULL;
}

bool thread_start(const char *name, size_t stack_size, void (*run)(void *argument), void *argument,
                  struct error *error)
{
	struct start start = {name, run, argument, error, START_PENDING};
	bool was_inside = thread_is_in_managed_mode();
	pthread_t id;

	if (!spawn(stack_size, run_started_thread, &start, &id, error))
		return false;
	pthread_detach(id);
	if (was_inside)
		thread_begin_blocking();
	while (start.outcome == START_PENDING)
		futex_wait(&start.outcome, START_PENDING, CLOCK_NEVER);
	if (was_inside)
		thread_end_blocking();
	return start.outcome == START_DONE;
}

bool thread_start_native(const char *name, void *(*run)(void *argument), void *argument, struct error *error)
{
	sigset_t all, mask;
	pthread_t id;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &mask);
	bool started = spawn(LEAST_STACK_BYTES, run, argument, &id, error);
	pthread_sigmask(SIG_SETMASK, &mask, NULL);
	if (started) {
		pthread_setname_np(id, name);
		pthread_detach(id);
	}
	return started;
}

bool thread_is_in_managed_mode(void)
{
	return thread_current() && !(thread_current()->state & THREAD_OUTSIDE);
}
