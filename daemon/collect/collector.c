#include "daemon/collect/collector.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/collect/batch.h"
#include "daemon/collect/session.h"
#include "daemon/collect/target.h"
#include "daemon/collect/workers.h"

enum { DEFAULT_INTERVAL_MS = 1000, SHORTEST_INTERVAL_MS = 10, SLOW_CALL_MS = 10 };

/* How long nothing may settle before the rest is left behind. When all are watched, clients are waiting. */
#define SETTLE_LIMIT_NS (10 * NS_PER_SECOND)
#define WATCHING_SETTLE_LIMIT_NS (2 * NS_PER_SECOND)
#define SHORTAGE_LOG_INTERVAL_NS (60 * NS_PER_SECOND)

const char *runtime_kind_name(enum runtime_kind kind)
{
	return kind == RUNTIME_PITCHPIPE ? "pitchpipe" : "coreclr";
}

void collector_call(struct collector *collector, struct channel_call **handle, struct host_call call)
{
	struct host_request *request = &collector->request;
	request->operation = call.operation;
	request->flags = call.flags;
	request->process = call.process;
	request->deadline_ns = call.deadline_ns;
	/* A message that does not fit goes as an empty one, which the host refuses. */
	request->message_size =
	        call.message && call.message->size <= HOST_MESSAGE_SIZE ? (uint32_t)call.message->size : 0;
	if (request->message_size)
		memcpy(request->message, call.message->data, request->message_size);
	channel_send(collector->channel, handle,
	             &(struct channel_request){.bytes = request,
	                                       .size = host_request_size(request),
	                                       /* A resume must get past whatever hangs on that process. */
	                                       .pid = call.operation == HOST_RESUME ? 0 : call.process.pid,
	                                       .gives_descriptor = call.operation == HOST_SEND_COMMAND ||
	                                                           call.operation == HOST_OPEN_REMOVALS ||
	                                                           call.operation == HOST_WATCH_PORT,
	                                       .on_answer = call.on_answer,
	                                       .context = call.context});
}

bool collector_was_hindered(const struct host_reply *reply)
{
	/* The last comes from a privileged part that is gone. */
	return collect_is_shortage(reply->error) || reply->error == EPIPE;
}

void collector_note_shortage(struct collector *collector, const char *cause)
{
	uint64_t now = collect_now_ns();
	if (collector->statistics.shortages++ &&
	    now - collector->shortage_logged_ns < SHORTAGE_LOG_INTERVAL_NS)
		return;
	collector->shortage_logged_ns = now;
	collector_log(collector, COLLECT_WARNING, NULL,
	              "%s; processes may be missing or stale until that passes", cause);
}

static void make_failure(void *reply, int error)
{
	struct host_reply *failure = reply;
	failure->error = error;
	snprintf(failure->reason, sizeof(failure->reason), "cannot look at processes: %s", strerror(error));
}

static void on_any_reply(void *collector, const void *answer)
{
	const struct host_reply *reply = answer;
	if (collect_is_shortage(reply->error))
		collector_note_shortage(collector, reply->reason);
}

static void on_stall(void *context, pid_t pid)
{
	struct collector *collector = context;
	collector->statistics.reads_stalled++;
	if (pid)
		collector_log(collector, COLLECT_WARNING, NULL, "process %d: " TARGET_STALLED, (int)pid);
	else
		collector_log(collector, COLLECT_WARNING, NULL,
		              "no answer from the daemon's privileged part");
	inspection_give_up(collector, pid);
	struct target *target = target_find(collector, pid);
	if (target)
		target_settle(target);
}

static void open_channel(struct collector *collector)
{
	static const struct channel_type type = {sizeof(struct host_reply), SLOW_CALL_MS, make_failure,
	                                         on_any_reply, on_stall};
	const struct collect_options *options = &collector->options;
	int ends[2] = {options->host_call ? -1 : options->host_socket, -1};
	collector->server = (struct host_server){options->host_call, options->host_context};
	if (options->host_call && socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0)
		collector->workers = host_start_workers(ends[1], &collector->server);
	collector->channel = channel_new(collector->base, ends[0], &type, collector);
}

void collector_log(const struct collector *collector, enum collect_log_level level,
                   const struct process *process, const char *format, ...)
{
	const struct collect_observer *observer = &collector->options.observer;
	if (!observer->log)
		return;
	char message[4 * HOST_REASON_SIZE];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	observer->log(observer->context, level, process, message);
}

void collect_arm(struct event *event, uint64_t delay_ns)
{
	uint64_t microseconds = (delay_ns + 999) / 1000;
	struct timeval delay = {(time_t)(microseconds / 1000000), (suseconds_t)(microseconds % 1000000)};
	event_add(event, &delay);
}

void collect_close_event(struct event *event)
{
	if (!event)
		return;
	int fd = event_get_fd(event);
	event_free(event);
	close(fd);
}

static void on_tick(evutil_socket_t fd, short what, void *argument)
{
	(void)fd;
	(void)what;
	struct collector *collector = argument;
	bool needed = false;
	for (struct process *process = NULL; (process = collector_next(collector, process));) {
		if (process->runtime == RUNTIME_CORECLR) {
			stock_sample(target_of(process));
			needed = true;
		}
	}
	if (!needed)
		event_del(collector->tick);
}

void collector_start_ticking(struct collector *collector)
{
	if (collector->options.depth == COLLECT_WATCH && !evtimer_pending(collector->tick, NULL))
		collect_arm(collector->tick, collector->options.interval_ms * NS_PER_MS);
}

static void on_settle(evutil_socket_t fd, short what, void *argument)
{
	(void)fd;
	(void)what;
	struct collector *collector = argument;
	const struct collect_observer *observer = &collector->options.observer;
	collector->has_settled = true;
	if (observer->on_settled)
		observer->on_settled(observer->context);
}

void collector_check_settled(struct collector *collector)
{
	if (collector->has_settled || !collector->has_scanned)
		return;
	bool watches_all = collector->options.depth == COLLECT_WATCH && !collector->options.only_pid;
	uint64_t limit_ns = watches_all ? WATCHING_SETTLE_LIMIT_NS : SETTLE_LIMIT_NS;
	collect_arm(collector->settle, collector->unsettled ? limit_ns : 0);
}

struct collector *collector_new(struct event_base *base, const struct collect_options *options)
{
	struct collector *collector = collect_zeroed(sizeof(*collector));
	collector->base = base;
	collector->options = *options;
	collector->tick = collect_allocated(event_new(base, -1, EV_PERSIST, on_tick, collector));
	collector->settle = collect_allocated(evtimer_new(base, on_settle, collector));
	collector_set_interval(collector, options->interval_ms);
	open_channel(collector);
	endings_start(collector);
	collector->callers = callers_new(collector);
	collector->batch = batch_new(base);
	collector->discovery = discovery_new(collector);
	collector->options.scan_dir = NULL; /* the caller's string need not last */
	return collector;
}

void collect_allow_all_descriptors(void)
{
	struct rlimit limit;
	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

void collector_free(struct collector *collector)
{
	if (!collector)
		return;
	collector->options.observer = (struct collect_observer){0};
	discovery_free(collector->discovery);
	inspection_free_all(collector);
	while (collector->explanations)
		collect_request_cancel(collector->explanations);
	session_stop_all(collector);
	while (collector->targets)
		target_free(collector->targets);
	endings_stop(collector);

	callers_free(collector->callers);
	channel_free(collector->channel);
	if (collector->workers)
		workers_stop(collector->workers);
	batch_free(collector->batch);
	event_free(collector->tick);
	event_free(collector->settle);
	free(collector);
}

void collector_set_interval(struct collector *collector, unsigned interval_ms)
{
	interval_ms = interval_ms ? interval_ms : DEFAULT_INTERVAL_MS;
	collector->options.interval_ms =
	        interval_ms < SHORTEST_INTERVAL_MS ? SHORTEST_INTERVAL_MS : interval_ms;
	if (evtimer_pending(collector->tick, NULL))
		collect_arm(collector->tick, collector->options.interval_ms * NS_PER_MS);
	for (struct target *target = collector->targets; target; target = target->hh.next)
		target_wake(target, 0);
}

void collector_rescan(struct collector *collector)
{
	for (struct target *target = collector->targets; target; target = target->hh.next) {
		target->must_reconsider = true;
		target_wake(target, 0);
	}
}

struct process *collector_next(const struct collector *collector, const struct process *previous)
{
	struct target *target = previous ? ((const struct target *)previous)->hh.next : collector->targets;
	while (target && target->state != TARGET_WATCHED)
		target = target->hh.next;
	return target ? &target->process : NULL;
}

struct process *collector_find(const struct collector *collector, pid_t pid)
{
	struct target *target = target_find(collector, pid);
	return target && target->state == TARGET_WATCHED ? &target->process : NULL;
}

const struct collect_statistics *collector_statistics(const struct collector *collector)
{
	return &collector->statistics;
}
