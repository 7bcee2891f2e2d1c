/* SIGSEGV: null dereferences in compiled code, and stack overflow. Every other fault is the host's. */
#include "jitcore/compiler/helpers.h"
#include "jitcore/runtime/boundary.h"
#include "jitcore/runtime/lifetime.h"
#include "jitcore/runtime/thread.h"
#include "jitcore/runtime/throw.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

enum {
	SIGNAL_STACK_SIZE = 64 << 10,
	/* No frame touches memory farther than this from the stack pointer before it has probed the pages
	   between. */
	STACK_REACH = 64 << 10,
	NULL_REACH = 64 << 10,
	C_HEADROOM = 64 << 10, /* enough for a collection */
	MESSAGE_SIZE = 256,
};

static struct sigaction host_action;
static __thread sigset_t *interrupted_mask __attribute__((tls_model("initial-exec")));

struct object stack_overflow_marker;

static void pass_to_host(int number, siginfo_t *info, void *context)
{
	if (host_action.sa_handler == SIG_DFL || host_action.sa_handler == SIG_IGN) {
		/* A fault repeats when the handler returns; a signal that was sent does not. */
		if (info->si_code <= 0 && host_action.sa_handler == SIG_IGN)
			return;
		signal(number, SIG_DFL);
		if (info->si_code <= 0)
			raise(number);
		return;
	}
	sigset_t mask;
	sigorset(&mask, &((ucontext_t *)context)->uc_sigmask, &host_action.sa_mask);
	if (!(host_action.sa_flags & SA_NODEFER))
		sigaddset(&mask, number);
	pthread_sigmask(SIG_SETMASK, &mask, NULL);
	if (host_action.sa_flags & SA_SIGINFO)
		host_action.sa_sigaction(number, info, context);
	else
		host_action.sa_handler(number);
}

static _Noreturn void throw_null_reference(void)
{
	throw_system("NullReferenceException");
}

void faults_restore_signals(void)
{
	if (interrupted_mask)
		pthread_sigmask(SIG_SETMASK, interrupted_mask, NULL);
	interrupted_mask = NULL;
}

static void describe_overflow(const struct code_body *body, char message[static MESSAGE_SIZE])
{
	const struct method *method = body ? body->cell->method : NULL;

	if (method)
		snprintf(message, MESSAGE_SIZE, "Stack overflow in %s.%s.", method->owner->name,
		         method->name);
	else
		snprintf(message, MESSAGE_SIZE, "Stack overflow.");
}

static _Noreturn void abandon_stack(struct frame_cursor cursor, const char *message)
{
	runtime_report_fatal(message);
	thread_current()->runtime.abandonment = ABANDON_STACK_OVERFLOW;
	boundary_return(cursor, &stack_overflow_marker);
}

void faults_check_stack(void)
{
	const struct thread *thread = thread_current();
	ptrdiff_t left = (uint8_t *)__builtin_frame_address(0) - thread->stack_low;
	char message[MESSAGE_SIZE];

	if (left >= C_HEADROOM || left >= (thread->stack_high - thread->stack_low) / 4 ||
	    !thread->runtime.boundary || thread->runtime.abandonment)
		return;
	struct frame_cursor cursor = cursor_at(thread->exit.frame, thread->exit.pc);
	describe_overflow(cursor.body, message);
	abandon_stack(cursor, message);
}

static _Noreturn void overflow(ucontext_t *context, const struct code_body *body)
{
	struct frame_cursor caller = {0};
	char message[MESSAGE_SIZE];

	describe_overflow(body, message);
	/* The fault may be in a prologue, whose frame pointer is still the caller's. */
	if (body)
		caller = cursor_caller((struct frame_cursor){.frame = arch_context_frame(context)});
	if (!caller.body)
		runtime_fatal(message);
	/* Signals stay blocked until the thread is back on the stack that the collector knows. */
	interrupted_mask = &context->uc_sigmask;
	abandon_stack(caller, message);
}

/* These helpers touch memory for compiled code, and hold nothing that a throw would leak. */
static bool is_in_copy_helper(const struct thread *thread)
{
	const struct entry_cell *cell = thread->exit.cell;

	return cell && cell->kind == CELL_NATIVE &&
	       (cell->function == (void (*)(void))helper_copy_bytes ||
	        cell->function == (void (*)(void))helper_fill_bytes);
}

static void handle_fault(int number, siginfo_t *info, void *context)
{
	struct thread *thread = thread_current();

	if (!thread || !thread->runtime.boundary || info->si_code <= 0) {
		pass_to_host(number, info, context);
		return;
	}
	const char *pc = arch_context_pc(context);
	const struct code_body *body = code_find(pc);
	uintptr_t address = (uintptr_t)info->si_addr, stack = (uintptr_t)arch_context_stack(context);

	if (address + STACK_REACH > stack && address < (uintptr_t)thread->runtime.boundary)
		overflow(context, body);
	if (body)
		thread->exit =
		        (struct exit_record){arch_context_frame(context), pc + 1 + CODE_ADDRESS_TAG, NULL};
	if (body || (address < NULL_REACH && is_in_copy_helper(thread)))
		arch_context_call(context, throw_null_reference);
	else
		pass_to_host(number, info, context);
}

bool per_thread_init(struct error *error)
{
	stack_t stack;

	if (!sigaltstack(NULL, &stack) && !(stack.ss_flags & SS_DISABLE))
		return true;
	void *memory = mmap(NULL, SIGNAL_STACK_SIZE, PROT_READ | PROT_WRITE,
	                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
	if (memory == MAP_FAILED)
		return error_set(error, ERROR_OUT_OF_MEMORY, "no room for a thread's signal stack");
	thread_current()->runtime.signal_stack = memory;
	sigaltstack(&(stack_t){.ss_sp = memory, .ss_size = SIGNAL_STACK_SIZE}, NULL);
	return true;
}

void per_thread_fini(struct per_thread *state)
{
	stack_t stack;

	if (!state->signal_stack)
		return;
	if (!sigaltstack(NULL, &stack) && stack.ss_sp == state->signal_stack)
		sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
	munmap(state->signal_stack, SIGNAL_STACK_SIZE);
	state->signal_stack = NULL;
}

bool faults_init(struct error *error)
{
	struct sigaction action = {.sa_sigaction = handle_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK};

	/* The collector must not stop a thread that is on its signal stack. */
	sigfillset(&action.sa_mask);
	return !sigaction(SIGSEGV, &action, &host_action) ||
	       error_set(error, ERROR_SYSTEM, "cannot handle SIGSEGV: %s", strerror(errno));
}
