#include "daemon/collect/collector.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "daemon/collect/batch.h"
#include "daemon/collect/session.h"
#include "daemon/collect/target.h"

enum { DEFAULT_INTERVAL_MS = 1000, SHORTEST_INTERVAL_MS = 10 };

#define SETTLE_LIMIT_NS (10 * NS_PER_SECOND)

const char *runtime_kind_name(enum runtime_kind kind)
{
	return kind == RUNTIME_PITCHPIPE ? "pitchpipe" : "coreclr";
}

static int call(struct collector *collector, enum host_operation operation, uint32_t flags,
                struct host_caller process, struct host_reply *reply)
{
	struct host_request *request = &collector->request;
	request->operation = operation;
	request->flags = flags;
	request->pid = process.pid;
	request->start_ticks = process.start_ticks;
	return collector->options.host_call(collector->options.host_context, request, reply);
}

int collector_call(struct collector *collector, enum host_operation operation, uint32_t flags,
                   struct host_caller process, struct host_reply *reply)
{
	collector->request.message_size = 0;
	return call(collector, operation, flags, process, reply);
}

int collector_send(struct collector *collector, uint32_t flags, struct host_caller process,
                   const uint8_t *message, size_t size, struct host_reply *reply)
{
	/* A message that does not fit goes as an empty one, which the host refuses. */
	collector->request.message_size = size <= HOST_MESSAGE_SIZE ? (uint32_t)size : 0;
	memcpy(collector->request.message, message, collector->request.message_size);
	return call(collector, HOST_SEND_COMMAND, flags, process, reply);
}

bool collector_was_hindered(const struct host_reply *reply)
{
	/* The last two come from a privileged part that is slow, or gone. */
	return reply->error == EMFILE || reply->error == ENFILE || reply->error == ENOMEM ||
	       reply->error == ETIMEDOUT || reply->error == EPIPE;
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
	if (collector->unsettled == 0)
		collect_arm(collector->settle, 0);
	else if (!evtimer_pending(collector->settle, NULL))
		collect_arm(collector->settle, SETTLE_LIMIT_NS);
}

struct collector *collector_new(struct event_base *base, const struct collect_options *options)
{
	struct collector *collector = collect_zeroed(sizeof(*collector));
	collector->base = base;
	collector->options = *options;
	collector->tick = collect_allocated(event_new(base, -1, EV_PERSIST, on_tick, collector));
	collector->settle = collect_allocated(evtimer_new(base, on_settle, collector));
	collector_set_interval(collector, options->interval_ms);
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
	session_stop_all(collector);
	while (collector->targets)
		target_free(collector->targets);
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

void collector_explain(struct collector *collector, pid_t pid, char reason[HOST_REASON_SIZE])
{
	const struct target *target = target_find(collector, pid);
	struct host_reply reply;
	collector_call(collector, HOST_INSPECT, HOST_SEARCH_MAPS, (struct host_caller){pid, 0}, &reply);
	const char *cause = reply.reason;
	if (target && target->state == TARGET_IGNORED)
		cause = "it is not among the processes to watch";
	else if (!*cause)
		cause = "it has not answered on its diagnostics socket";
	snprintf(reason, HOST_REASON_SIZE, "%s", cause);
}

const struct collect_statistics *collector_statistics(const struct collector *collector)
{
	return &collector->statistics;
}
