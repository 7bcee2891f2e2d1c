/* Hears of the runtimes that dial the reverse port, and sees to it that none waits there for long. */
#include <errno.h>
#include <stdlib.h>

#include "daemon/collect/collector.h"
#include "proto/bytes.h"

/* Whatever becomes of the attach, a runtime starts after this. */
#define LONGEST_WAIT_NS (3 * NS_PER_SECOND)
#define RETRY_NS (250 * NS_PER_MS)
#define LAST_CALL_NS NS_PER_SECOND

struct waiter {
	pid_t pid;
	uint64_t due_ns;
};

struct callers {
	struct collector *collector;
	struct channel_call *call;
	struct event *port; /* NULL until the host has given it */
	struct event *retry;
	struct event *overdue;
	struct builder waiters; /* of struct waiter, earliest first */
};

void callers_resume(struct callers *callers, pid_t pid)
{
	if (!callers->collector->options.keep_suspended)
		collector_call(callers->collector, NULL, (struct host_call){HOST_RESUME, .process.pid = pid});
}

static void on_overdue(evutil_socket_t fd, short what, void *argument)
{
	(void)fd;
	(void)what;
	struct callers *callers = argument;
	const struct waiter *waiters = (const void *)callers->waiters.data;
	size_t done = 0, count = callers->waiters.size / sizeof(*waiters);
	uint64_t now = collect_now_ns();
	/* The host passes over those that it has resumed already. */
	while (done < count && waiters[done].due_ns <= now)
		callers_resume(callers, waiters[done++].pid);
	if (done < count)
		collect_arm(callers->overdue, waiters[done].due_ns - now + RETRY_NS);
	builder_consume(&callers->waiters, done * sizeof(*waiters));
}

static void ask(evutil_socket_t fd, short what, void *argument);

static void on_answer(void *context, const void *answer, int descriptor)
{
	struct callers *callers = context;
	struct collector *collector = callers->collector;
	const struct host_reply *reply = answer;
	if (descriptor >= 0) {
		callers->port =
		        collect_allocated(event_new(collector->base, descriptor, EV_READ, ask, callers));
	} else if (!reply->error) {
		builder_bytes(&callers->waiters,
		              &(struct waiter){reply->dialled, collect_now_ns() + LONGEST_WAIT_NS},
		              sizeof(struct waiter));
		if (!evtimer_pending(callers->overdue, NULL))
			collect_arm(callers->overdue, LONGEST_WAIT_NS);
		inspection_start(collector, reply->dialled, INSPECT_CALLER);
	}
	if (!reply->error || reply->error == EAGAIN)
		event_add(callers->port, NULL);
	else if (callers->port || collector_was_hindered(reply))
		collect_arm(callers->retry, RETRY_NS);
}

static void ask(evutil_socket_t fd, short what, void *argument)
{
	(void)fd;
	(void)what;
	struct callers *callers = argument;
	collector_call(callers->collector, &callers->call,
	               (struct host_call){callers->port ? HOST_POLL_PORT : HOST_WATCH_PORT,
	                                  .on_answer = on_answer, .context = callers});
}

struct callers *callers_new(struct collector *collector)
{
	struct callers *callers = collect_zeroed(sizeof(*callers));
	callers->collector = collector;
	callers->retry = collect_allocated(evtimer_new(collector->base, ask, callers));
	callers->overdue = collect_allocated(evtimer_new(collector->base, on_overdue, callers));
	ask(-1, 0, callers);
	return callers;
}

static void on_all_resumed(void *context, const void *reply, int descriptor)
{
	(void)context, (void)reply, (void)descriptor;
}

void callers_free(struct callers *callers)
{
	channel_cancel(&callers->call);
	if (callers->port && !callers->collector->options.keep_suspended) {
		collector_call(callers->collector, &callers->call,
		               (struct host_call){HOST_RESUME, .on_answer = on_all_resumed});
		channel_wait(&callers->call, collect_now_ns() + LAST_CALL_NS);
		channel_cancel(&callers->call);
	}
	collect_close_event(callers->port);
	event_free(callers->retry);
	event_free(callers->overdue);
	builder_fini(&callers->waiters);
	free(callers);
}
