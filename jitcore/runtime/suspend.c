#include "jitcore/runtime/suspend.h"

#include "jitcore/base/clock.h"
#include "jitcore/base/futex.h"
#include "jitcore/base/low_memory.h"
#include "jitcore/base/probes.h"
#include "jitcore/code/code.h"
#include "jitcore/settings.h"

#include <errno.h>
#include <gc/gc.h>
#include <gc/gc_mark.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>
#include <utlist.h>

enum {
	RED_ZONE_BYTES = 128,
	/* A signal is sent again when it could not be queued, or found its thread on a signal stack. */
	RESEND_NS = 5 * NS_PER_MS,
};

pthread_mutex_t thread_list_lock = PTHREAD_MUTEX_INITIALIZER;
struct thread *thread_list;

/* Held for a whole suspension, so a collection and a cycle's reading never overlap. Taken before the list's.
 */
static pthread_mutex_t suspension_lock = PTHREAD_MUTEX_INITIALIZER;

/* The suspension in progress. A thread may read it from taking up its request until it has answered. */
static struct {
	uint64_t id;
	stack_reader *read; /* NULL for a collection */
	pid_t process;
	uint64_t begin_ns, stopped_ns;
	_Atomic uint64_t longest_hold_ns;
	_Atomic uint32_t unanswered; /* the asking thread counts until it has asked everyone */
	_Atomic uint32_t all_answered;
} current;

static _Atomic uint32_t collections_ended;

/* Who had the suspend signal and the restart signal before. */
static struct sigaction hosts_actions[2], libgcs_actions[2];

__thread volatile bool suspend_is_left_to_libgc __attribute__((tls_model("initial-exec")));

static int suspend_signal(void)
{
	return (int)jit_settings.suspend_signal;
}

static void note_hold(uint64_t since_ns)
{
	uint64_t held = clock_ns() - since_ns, longest = current.longest_hold_ns;

	while (held > longest && !atomic_compare_exchange_weak(&current.longest_hold_ns, &longest, held))
		;
}

static void answer(void)
{
	if (atomic_fetch_sub(&current.unanswered, 1) > 1)
		return;
	current.stopped_ns = clock_ns();
	PROBE(suspend_stopped, current.id);
	current.all_answered = true;
	futex_wake_all(&current.all_answered);
}

static void read_range(stack_reader *read, const void *start, const void *end)
{
	read((const void *const *)roundup((uintptr_t)start, sizeof(void *)), end);
}

static void read_saved(const struct thread *thread, stack_reader *read)
{
	if (!thread->saved.stack)
		return;
	read(thread->saved.words, thread->saved.words + thread->saved.count);
	read_range(read, thread->saved.stack, thread->stack_high);
}

/* The exit record goes stale, so it is believed only while its return address is still on the stack. */
__attribute__((no_sanitize_address)) static const struct code_body *running_body(const struct thread *thread,
                                                                                 const ucontext_t *context)
{
	const struct code_body *body = code_find(arch_context_pc(context));
	const void *const *end = MIN((void *)thread->exit.frame, (void *)thread->stack_high);

	for (const void *const *word = arch_context_stack(context); !body && word < end; word++) {
		if (*word == thread->exit.pc)
			return code_find(*word);
	}
	return body;
}

static void fire_parked_probe(const struct thread *thread, const ucontext_t *context)
{
	const struct code_body *body = running_body(thread, context);
	char name[CODE_NAME_BYTES] = "";

	if (body)
		code_short_name(body, name);
	PROBE(thread_parked, current.id, arch_context_pc(context), &name[0]);
}

static void read_own_stack(const struct thread *thread, const ucontext_t *context, uint64_t arrival_ns)
{
	/* The rest of the signal's frame has gaps that still hold dead return addresses. */
	read_range(current.read, &context->uc_mcontext, &context->uc_mcontext + 1);
	read_range(current.read, (uint8_t *)arch_context_stack(context) - RED_ZONE_BYTES, thread->stack_high);
	/* After a fault, this may be the unwinder's only record of where it happened. */
	if (!thread->exit.cell)
		current.read(&thread->exit.pc, &thread->exit.pc + 1);
	note_hold(arrival_ns);
	answer();
}

static void wait_out_collection(struct thread *thread, const ucontext_t *context)
{
	uint32_t ended = collections_ended;

	/* Vector registers may hold references, and the kernel saved them above the context. */
	thread->stopped_stack = context;
	answer();
	while (collections_ended == ended)
		futex_wait(&collections_ended, ended, CLOCK_NEVER);
}

static void pass_signal_on(int number, siginfo_t *info, void *context)
{
	const struct sigaction *action =
	        &(suspend_is_left_to_libgc ? libgcs_actions : hosts_actions)[number != suspend_signal()];

	if (action->sa_handler == SIG_DFL || action->sa_handler == SIG_IGN)
		return;
	if (action->sa_flags & SA_SIGINFO)
		action->sa_sigaction(number, info, context);
	else
		action->sa_handler(number);
}

static void on_signal(int number, siginfo_t *info, void *context)
{
	struct thread *thread = thread_current();

	if (!thread || !(thread->state & THREAD_SIGNALLED) || info->si_code != SI_TKILL) {
		pass_signal_on(number, info, context);
		return;
	}
#ifdef __SANITIZE_THREAD__
	/* TSan holds a signal back until the thread's next atomic operation, and the context is stale by
	 * then. */
	ucontext_t now = {0};

	getcontext(&now);
	context = &now;
#endif
	if ((uint8_t *)context < thread->stack_low || (uint8_t *)context >= thread->stack_high) {
		thread->state &= ~THREAD_SIGNALLED;
		return;
	}
	uint64_t arrival_ns = clock_ns();
	if (!(atomic_fetch_and(&thread->state, ~(THREAD_REQUESTED | THREAD_SIGNALLED)) & THREAD_REQUESTED))
		return; /* the cycle gave up */

	uint64_t id = current.id;
	if (PROBE_IS_ATTACHED(thread_parked))
		fire_parked_probe(thread, context);
	if (current.read)
		read_own_stack(thread, context, arrival_ns);
	else
		wait_out_collection(thread, context);
	PROBE(thread_released, id);
}

void suspend_go_outside(struct thread *thread)
{
	int saved_errno = errno;
	sigset_t ours, mask;

	/* The signal is taken here, where it can interrupt none of the host's calls. */
	sigemptyset(&ours);
	sigaddset(&ours, suspend_signal());
	pthread_sigmask(SIG_UNBLOCK, &ours, &mask);
	for (uint32_t state = 0; !atomic_compare_exchange_strong(&thread->state, &state, THREAD_OUTSIDE);
	     state = 0)
		futex_wait(&thread->state, state, clock_ns() + RESEND_NS);
	pthread_sigmask(SIG_SETMASK, &mask, NULL);
	errno = saved_errno;
}

void suspend_come_inside(struct thread *thread)
{
	for (uint32_t state = THREAD_OUTSIDE; !atomic_compare_exchange_strong(&thread->state, &state, 0);
	     state = THREAD_OUTSIDE) {
		if (atomic_compare_exchange_strong(&thread->state, &state, state | THREAD_WAITING))
			futex_wait(&thread->state, state | THREAD_WAITING, CLOCK_NEVER);
	}
}

static void send_signal(struct thread *thread)
{
	PROBE(thread_signalled, current.id, thread->tid);
	if (tgkill(current.process, thread->tid, suspend_signal()) < 0)
		thread->state &= ~THREAD_SIGNALLED;
}

/* True if the thread was outside managed mode, where it is now held. Otherwise it will answer. */
static bool hold_or_request(struct thread *thread)
{
	uint32_t state = thread->state, wanted;

	current.unanswered++;
	do {
		wanted = state | (state & THREAD_OUTSIDE ? THREAD_HELD : THREAD_REQUESTED | THREAD_SIGNALLED);
	} while (!atomic_compare_exchange_weak(&thread->state, &state, wanted));
	if (state & THREAD_OUTSIDE)
		current.unanswered--;
	else if (!(state & THREAD_SIGNALLED))
		send_signal(thread);
	return state & THREAD_OUTSIDE;
}

static void let_go(struct thread *thread)
{
	if (atomic_fetch_and(&thread->state, ~(THREAD_HELD | THREAD_WAITING)) & THREAD_WAITING)
		futex_wake_all(&thread->state);
}

static void resend_signals(void)
{
	struct thread *thread;

	DL_FOREACH(thread_list, thread) {
		uint32_t state = THREAD_REQUESTED;

		if (atomic_compare_exchange_strong(&thread->state, &state,
		                                   THREAD_REQUESTED | THREAD_SIGNALLED))
			send_signal(thread);
	}
}

/* Returns one thread that had not begun to answer, or 0. */
static pid_t withdraw_requests(void)
{
	struct thread *thread;
	pid_t silent = 0;

	DL_FOREACH(thread_list, thread) {
		if (atomic_fetch_and(&thread->state, ~THREAD_REQUESTED) & THREAD_REQUESTED) {
			silent = thread->tid;
			answer();
		}
	}
	return silent;
}

/* False after a while, if some thread has yet to answer. */
static bool wait_for_answers(uint64_t deadline_ns)
{
	deadline_ns = MIN(deadline_ns, clock_ns() + RESEND_NS);
	while (!current.all_answered && futex_wait(&current.all_answered, false, deadline_ns))
		;
	return current.all_answered;
}

/* Returns with both locks held. */
static void begin(enum suspend_reason reason, stack_reader *read)
{
	pthread_mutex_lock(&suspension_lock);
	pthread_mutex_lock(&thread_list_lock);
	current.id++;
	current.read = read;
	current.longest_hold_ns = 0;
	current.unanswered = 1;
	current.all_answered = false;
	PROBE(suspend_begin, current.id, (int)reason);
	current.begin_ns = clock_ns();
}

static struct suspension end(enum suspend_reason reason, pid_t unresponsive_thread)
{
	struct suspension result = {current.stopped_ns - current.begin_ns, current.longest_hold_ns,
	                            unresponsive_thread};

	PROBE(suspend_end, current.id, unresponsive_thread, result.pause_ns);
	suspend_stats_record(reason, result.suspension_ns, result.pause_ns);
	return result;
}

struct suspension suspend_read_stacks(stack_reader *read, uint64_t timeout_ns)
{
	struct thread *thread;
	pid_t silent = 0;

	begin(SUSPEND_PITCH, read);
	DL_FOREACH(thread_list, thread) {
		if (hold_or_request(thread)) {
			uint64_t since_ns = clock_ns();

			read_saved(thread, read);
			note_hold(since_ns);
			let_go(thread);
		}
	}
	pthread_mutex_unlock(&thread_list_lock);
	answer();

	/*
	 * Each answer restarts the timeout, since many busy threads take turns on few CPUs. A thread that has
	 * begun to answer is always waited for: it is only reading its stack.
	 */
	uint32_t unanswered = current.unanswered;
	for (uint64_t deadline_ns = clock_ns() + timeout_ns; !wait_for_answers(deadline_ns);) {
		if (current.unanswered < unanswered) {
			unanswered = current.unanswered;
			deadline_ns = clock_ns() + timeout_ns;
		}
		pthread_mutex_lock(&thread_list_lock);
		if (clock_ns() < deadline_ns) {
			resend_signals();
		} else {
			pid_t tid = withdraw_requests();

			silent = tid ? tid : silent;
			deadline_ns = CLOCK_NEVER;
		}
		pthread_mutex_unlock(&thread_list_lock);
	}
	struct suspension result = end(SUSPEND_PITCH, silent);
	pthread_mutex_unlock(&suspension_lock);
	return result;
}

static void stop_world(void)
{
	struct thread *thread;

	begin(SUSPEND_COLLECTION, NULL);
	DL_FOREACH(thread_list, thread) {
		if (thread != thread_current())
			hold_or_request(thread);
	}
	answer();
	while (!wait_for_answers(CLOCK_NEVER))
		resend_signals();
}

static void start_world(void)
{
	struct thread *thread;

	note_hold(current.begin_ns);
	end(SUSPEND_COLLECTION, 0);
	collections_ended++;
	DL_FOREACH(thread_list, thread)
		let_go(thread);
	pthread_mutex_unlock(&thread_list_lock);
	pthread_mutex_unlock(&suspension_lock);
	futex_wake_all(&collections_ended);
}

/* libgc stops no thread itself. Before these two events, no thread holds its lock for parallel marking. */
static void on_collection_event(GC_EventType event)
{
	if (event == GC_EVENT_POST_STOP_WORLD)
		stop_world();
	else if (event == GC_EVENT_PRE_START_WORLD)
		start_world();
}

static void push_words(const void *const *start, const void *const *end)
{
	GC_push_all_eager((void *)start, (void *)end);
}

static __attribute__((noinline)) void push_own_stack(const struct thread *thread)
{
	read_range(push_words, __builtin_frame_address(0), thread->stack_high);
}

static void push_roots(void)
{
	struct thread *thread;
	void *start, *end;

	__builtin_unwind_init(); /* puts the caller's registers on the stack */
	low_roots_extent(&start, &end);
	GC_push_all(start, end);
	DL_FOREACH(thread_list, thread) {
		read_range(push_words, thread, &thread->state);
		if (thread->state & THREAD_OUTSIDE)
			read_saved(thread, push_words);
		else if (thread == thread_current())
			push_own_stack(thread);
		else
			read_range(push_words, thread->stopped_stack, thread->stack_high);
	}
}

static void before_fork(void)
{
	pthread_mutex_lock(&suspension_lock);
	pthread_mutex_lock(&thread_list_lock);
}

static void after_fork_in_parent(void)
{
	pthread_mutex_unlock(&thread_list_lock);
	pthread_mutex_unlock(&suspension_lock);
}

static void after_fork_in_child(void)
{
	struct thread *survivor = thread_current();

	thread_list = NULL;
	if (survivor) {
		DL_APPEND(thread_list, survivor);
		survivor->tid = gettid();
		survivor->state &= THREAD_OUTSIDE;
	}
	current.process = getpid();
	after_fork_in_parent();
}

static bool is_usable(int number, struct sigaction *action)
{
	static const int reserved[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGKILL, SIGSTOP};

	for (unsigned i = 0; i < sizeof(reserved) / sizeof(*reserved); i++) {
		if (number == reserved[i])
			return false;
	}
	return sigaction(number, NULL, action) == 0;
}

bool suspend_start_collector(struct error *error)
{
	const int numbers[] = {suspend_signal(), (int)jit_settings.restart_signal};
	struct sigaction action = {.sa_flags = SA_SIGINFO | SA_RESTART};

	if (numbers[0] == numbers[1])
		return error_set(error, ERROR_ARGUMENT, "suspend-signal and restart-signal are both %d",
		                 numbers[0]);
	for (unsigned i = 0; i < 2; i++) {
		if (!is_usable(numbers[i], &hosts_actions[i]))
			return error_set(error, ERROR_ARGUMENT, "signal %d cannot be used to stop threads",
			                 numbers[i]);
	}

	current.process = getpid();
	/* Before libgc's own, so that a fork takes libgc's lock first, as a collection does. */
	pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
	GC_set_handle_fork(1);
	GC_set_suspend_signal(numbers[0]);
	GC_set_thr_restart_signal(numbers[1]);
	GC_INIT();
	GC_allow_register_threads();
	GC_set_on_collection_event(on_collection_event);
	GC_set_push_other_roots(push_roots);
	sigfillset(&action.sa_mask);
	for (unsigned i = 0; i < 2; i++) {
		action.sa_sigaction = i == 0 ? on_signal : pass_signal_on;
		sigaction(numbers[i], &action, &libgcs_actions[i]);
	}
	return true;
}
