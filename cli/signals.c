/* Not libevent's signal events: those wait for the loop, which does not run while a write blocks. */
#include "cli/signals.h"

#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

#include "cli/base.h"
#include "cli/output.h"

static struct {
	int pipe[2];
	struct event *readable;
	signal_fn *on_signal;
} watch;

static void relay(int signal_number)
{
	int error = errno;
	uint8_t kind = signal_number == SIGCHLD   ? SIGNAL_CHILD
	               : signal_number == SIGTSTP ? SIGNAL_SUSPEND
	                                          : SIGNAL_END;
	if (write(watch.pipe[1], &kind, 1) == 1 && kind == SIGNAL_END)
		output_hurry();
	errno = error;
}

static void on_readable(evutil_socket_t descriptor, short what, void *context)
{
	(void)what;
	uint8_t kind;
	if (read(descriptor, &kind, 1) == 1)
		watch.on_signal(context, kind);
}

void signals_watch(struct event_base *base, signal_fn *on_signal, void *context)
{
	static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGTSTP, SIGCHLD};
	if (pipe2(watch.pipe, O_CLOEXEC | O_NONBLOCK) != 0)
		die(EXIT_REFUSED, "cannot make a pipe: %s", strerror(errno));
	watch.on_signal = on_signal;
	watch.readable =
	        allocated(event_new(base, watch.pipe[0], EV_READ | EV_PERSIST, on_readable, context));
	event_add(watch.readable, NULL);
	for (size_t i = 0; i < ARRAY_LENGTH(numbers); i++) {
		struct sigaction inherited;
		sigaction(numbers[i], NULL, &inherited);
		if (numbers[i] != SIGHUP || inherited.sa_handler != SIG_IGN)
			sigaction(numbers[i], &(struct sigaction){.sa_handler = relay}, NULL);
	}
}

void signals_unwatch(void)
{
	event_free(watch.readable);
}
