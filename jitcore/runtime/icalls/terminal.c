/*
 * The terminal behind Console.ReadKey, colours and cursor movement. Nothing is changed until a program uses
 * those, and the host keeps the signals that it handles, but for a SIGINT that CancelKeyPress is waiting for.
 */
#include "jitcore/runtime/alloc.h"
#include "jitcore/runtime/corlib.h"
#include "jitcore/runtime/icalls/system.h"
#include "jitcore/runtime/icalls/tables.h"
#include "jitcore/runtime/invoke.h"
#include "jitcore/runtime/lifetime.h"
#include "jitcore/runtime/text.h"
#include "jitcore/runtime/throw.h"

#include <poll.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>

/* Written under the class library's lock on its driver, before the handlers that read it are installed. */
static struct {
	pid_t owner; /* 0 until the modes are saved; a forked child must leave the terminal alone */
	struct termios original, wanted;
	char enter[128], leave[128];  /* control sequences */
	volatile int32_t size;        /* columns << 16 | rows, or -1; read by managed code */
	struct object **cancel_event; /* Console's static field */
	sem_t interrupts;
	struct sigaction on_interrupt; /* the host's */
} terminal;

static bool is_terminal(intptr_t handle)
{
	return isatty((int)handle);
}

static void apply(const struct termios *modes, const char *sequence)
{
	if (terminal.owner == getpid() && tcsetattr(STDIN_FILENO, TCSANOW, modes) == 0)
		TEMP_FAILURE_RETRY(write(STDOUT_FILENO, sequence, strlen(sequence)));
}

static void restore(void)
{
	apply(&terminal.original, terminal.leave);
}

static bool save_modes(void)
{
	if (terminal.owner)
		return true;
	if (tcgetattr(STDIN_FILENO, &terminal.original) < 0 || atexit(restore) != 0)
		return false;
	terminal.wanted = terminal.original;
	terminal.owner = getpid();
	return true;
}

static bool set_flag(tcflag_t *flags, tcflag_t flag, bool is_on)
{
	if (!save_modes())
		return false;
	*flags = is_on ? *flags | flag : *flags & ~flag;
	return tcsetattr(STDIN_FILENO, TCSANOW, &terminal.wanted) == 0;
}

static bool set_echo(bool is_on)
{
	return set_flag(&terminal.wanted.c_lflag, ECHO, is_on);
}

/* Console.TreatControlCAsInput. */
static bool set_break(bool is_input)
{
	return set_flag(&terminal.wanted.c_lflag, ISIG, !is_input);
}

static void measure(void)
{
	struct winsize window;
	bool is_known = ioctl(STDIN_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col;

	terminal.size = is_known ? (int32_t)((uint32_t)window.ws_col << 16 | window.ws_row) : -1;
}

static void on_signal(int number, siginfo_t *info, void *context)
{
	int saved_errno = errno;

	if (number == SIGWINCH) {
		measure();
	} else if (number == SIGCONT) {
		apply(&terminal.wanted, terminal.enter);
	} else if (number == SIGINT && *terminal.cancel_event && terminal.owner == getpid()) {
		sem_post(&terminal.interrupts);
	} else if (number == SIGINT && terminal.on_interrupt.sa_handler != SIG_DFL) {
		if (terminal.on_interrupt.sa_flags & SA_SIGINFO)
			terminal.on_interrupt.sa_sigaction(number, info, context);
		else
			terminal.on_interrupt.sa_handler(number);
	} else {
		restore();
		signal(number, SIG_DFL);
		raise(number);
	}
	errno = saved_errno;
}

static void handle_signal(int number)
{
	struct sigaction old, ours = {.sa_sigaction = on_signal, .sa_flags = SA_RESTART | SA_SIGINFO};

	sigfillset(&ours.sa_mask);
	if (sigaction(number, NULL, &old) < 0 || old.sa_handler == SIG_IGN)
		return;
	if (number == SIGINT)
		terminal.on_interrupt = old;
	if (number == SIGINT || old.sa_handler == SIG_DFL)
		sigaction(number, &ours, NULL);
}

static void raise_cancel_events(void *handler)
{
	while (BLOCKING(sem_wait(&terminal.interrupts)) == 0) {
		struct object *exception = invoke_catching(handler, NULL, NULL, NULL);

		if (exception)
			runtime_report_unhandled(exception);
	}
}

static void watch_signals(void)
{
	static const int numbers[] = {SIGINT, SIGQUIT, SIGTERM, SIGCONT, SIGWINCH};

	terminal.cancel_event = corlib_static_address(CORLIB_TYPE("System", "Console"), "cancel_event");
	sem_init(&terminal.interrupts, 0, 0);
	MUST(thread_start("console", 0, raise_cancel_events,
	                  CORLIB_METHOD("System", "Console", "DoConsoleCancelEvent"), &error_));
	for (size_t i = 0; i < sizeof(numbers) / sizeof(*numbers); i++)
		handle_signal(numbers[i]);
}

static bool set_up(struct string *enter, struct string *leave, struct array **control_characters,
                   volatile int32_t **size)
{
	/* In the order of System.ControlCharacters. */
	static const uint8_t controls[] = {VINTR,    VQUIT,    VERASE,  VKILL,  VEOF,  VTIME,
	                                   VMIN,     VSWTC,    VSTART,  VSTOP,  VSUSP, VEOL,
	                                   VREPRINT, VDISCARD, VWERASE, VLNEXT, VEOL2};

	if (!save_modes())
		return false;
	terminal.wanted.c_iflag &= ~(tcflag_t)(IXON | IXOFF);
	terminal.wanted.c_cc[VMIN] = 1;
	terminal.wanted.c_cc[VTIME] = 0;
	if (!set_flag(&terminal.wanted.c_lflag, ICANON, false))
		return false;
	snprintf(terminal.enter, sizeof(terminal.enter), "%s", enter ? string_to_utf8(enter) : "");
	snprintf(terminal.leave, sizeof(terminal.leave), "%s", leave ? string_to_utf8(leave) : "");
	*control_characters = vector_new(type_primitive(TYPE_U1), sizeof(controls));
	for (size_t i = 0; i < sizeof(controls); i++)
		(*control_characters)->data[i] = terminal.wanted.c_cc[controls[i]];
	measure();
	*size = &terminal.size;
	if (!terminal.cancel_event)
		watch_signals();
	return true;
}

/* How many bytes of input there are, once there are any or the time has passed. */
static int32_t await_input(int32_t milliseconds)
{
	struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
	int count;

	if (BLOCKING(poll(&input, 1, milliseconds)) <= 0 || ioctl(STDIN_FILENO, FIONREAD, &count) < 0)
		return 0;
	return count;
}

const struct icall terminal_icalls[] = {
        ICALL_TYPE("System.ConsoleDriver"),
        ICALL("Isatty", is_terminal),
        ICALL("SetEcho", set_echo),
        ICALL("SetBreak", set_break),
        ICALL("TtySetup", set_up),
        ICALL("InternalKeyAvailable", await_input),
        ICALL_END,
};
