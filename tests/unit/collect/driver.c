/*
 * Runs the collector for the end-to-end tests. Each line of input is a JSON object whose "do" names a
 * command, the first of which must be "start"; each line of output is one whose "event" names a callback.
 */
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <jansson.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/collect/collect.h"

enum { SLOTS = 8 };

static struct event_base *base;
static struct host *host;
static struct collector *collector;
static struct collect_subscription *slots[SLOTS];
static json_t *settings;

static void emit(const char *event, json_t *fields)
{
	json_object_set_new(fields, "event", json_string(event));
	json_dumpf(fields, stdout, JSON_COMPACT);
	putchar('\n');
	fflush(stdout);
	json_decref(fields);
}

static json_t *number(double value)
{
	return isfinite(value) ? json_real(value) : json_null();
}

static json_t *series_json(const struct series *series)
{
	const struct metric *metric = series->metric;
	json_t *tags = json_object();
	for (size_t i = 0; i < series->tag_count; i++)
		json_object_set_new(tags, series->tags[i].key, json_string(series->tags[i].value));
	json_t *result = json_pack(
	        "{si si ss ss ss ss ss so so so sf sb sI}", "origin", metric->origin, "kind", metric->kind,
	        "provider", metric->provider, "name", metric->name, "unit", metric->unit, "prometheus",
	        metric->prometheus_name, "otel", metric->otel_name, "tags", tags, "value",
	        number(series->value), "change", number(series->change), "interval", series->interval_seconds,
	        "since_attach", series->since_attach, "updated_ns", (json_int_t)series->updated_ns);
	const struct distribution *distribution = series->distribution;
	if (distribution) {
		json_t *points = json_array();
		for (size_t i = 0; i < distribution->point_count; i++)
			json_array_append_new(points, json_pack("[fo]", distribution->points[i].at,
			                                        number(distribution->points[i].value)));
		json_object_update_new(result, json_pack("{so sI so}", "points", points, "count",
		                                         (json_int_t)distribution->count, "sum",
		                                         number(distribution->sum)));
	}
	return result;
}

/* With a subscription, only what it selects of the last round. */
static json_t *process_json(const struct process *process, const struct collect_subscription *subscription)
{
	json_t *all = json_array();
	for (size_t i = 0; i < process->series.count; i++) {
		const struct series *series = process->series.items[i];
		if (!subscription || (series->round == process->series.round &&
		                      collect_subscription_selects(subscription, series)))
			json_array_append_new(all, series_json(series));
	}
	return json_pack("{si si ss ss ss ss si ss so}", "pid", process->pid, "namespace_pid",
	                 process->namespace_pid, "name", process->name, "runtime",
	                 runtime_kind_name(process->runtime), "version", process->version, "unreachable",
	                 process->unreachable, "source", process->totals_source, "problem",
	                 process->totals_problem, "series", all);
}

static int integer(const json_t *object, const char *key)
{
	const json_t *value = json_object_get(object, key);
	return json_is_true(value) + (int)json_integer_value(value);
}

static const char *text(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

static void on_round(void *context, struct process *process)
{
	struct collect_subscription **slot = context;
	json_t *fields = process_json(process, *slot);
	json_object_set_new(fields, "slot", json_integer(slot - slots));
	emit("round", fields);
}

static void on_notice(void *context, struct process *process, bool is_error, const char *message)
{
	(void)context;
	emit("notice",
	     json_pack("{si sb ss}", "pid", process->pid, "is_error", is_error, "message", message));
}

static void subscribe(struct process *process, const json_t *command)
{
	struct collect_subscription **slot = &slots[integer(command, "slot")];
	struct collect_wish wish = {
	        .counters = text(command, "counters"),
	        .interval_seconds = (unsigned)integer(command, "interval"),
	        .max_time_series = (unsigned)integer(command, "max_time_series"),
	        .gc_events = integer(command, "gc"),
	        .in_background = integer(command, "background"),
	        .on_sample = on_round,
	        .on_notice = on_notice,
	        .context = slot,
	};
	char reason[HOST_REASON_SIZE];
	if (!(*slot = process_subscribe(process, &wish, reason)))
		on_notice(NULL, process, true, reason);
}

static bool wants(void *context, const struct process *process)
{
	(void)context;
	const char *ignored = text(settings, "ignore");
	return !ignored || strcmp(process->name, ignored) != 0;
}

static void on_added(void *context, struct process *process)
{
	(void)context;
	emit("added", process_json(process, NULL));
	if (json_object_get(settings, "wish"))
		subscribe(process, json_object_get(settings, "wish"));
}

static void on_removed(void *context, struct process *process)
{
	(void)context;
	emit("removed", process_json(process, NULL));
}

static void on_settled(void *context)
{
	(void)context;
	emit("settled", json_object());
}

static void on_suspension(void *context, struct process *process, const struct gc_suspension *suspension)
{
	(void)context;
	emit("suspension",
	     json_pack("{si sI sI sI ss si}", "pid", process->pid, "begin", (json_int_t)suspension->begin_ns,
	               "stopped", (json_int_t)suspension->stopped_ns, "restarted",
	               (json_int_t)suspension->restarted_ns, "reason", suspension->reason, "generation",
	               suspension->generation));
}

static void on_log(void *context, enum collect_log_level level, const struct process *process,
                   const char *message)
{
	(void)context;
	emit("log",
	     json_pack("{si si ss}", "level", level, "pid", process ? process->pid : 0, "message", message));
}

static void on_snapshot(void *context, struct process *process, const char *error)
{
	(void)context;
	emit("snapshot", json_pack("{so ss?}", "process", process_json(process, NULL), "error", error));
}

static void on_reply(void *context, const char *error, const uint8_t *reply, size_t size, bool last)
{
	(void)context;
	(void)reply;
	emit("reply", json_pack("{ss? si sb}", "error", error, "size", (int)size, "last", last));
}

static void start(json_t *command)
{
	settings = json_incref(command);
	struct host_options host_options = {text(command, "scan_dir"), text(command, "port"), 0};
	char reason[HOST_REASON_SIZE];
	if (!(host = host_new(&host_options, reason))) {
		emit("refused", json_pack("{ss}", "message", reason));
		event_base_loopbreak(base);
		return;
	}
	struct collect_options options = {
	        .host_call = host_serve,
	        .host_context = host,
	        .scan_dir = host_options.scan_dir,
	        .interval_ms = (unsigned)integer(command, "interval_ms"),
	        .no_memory_reads = integer(command, "no_memory_reads"),
	        .observer = {wants, on_added, NULL, on_removed, on_settled, on_suspension, on_log, NULL},
	};
	collector = collector_new(base, &options);
}

static void dump(void)
{
	json_t *processes = json_array(), *fields = json_pack("{so}", "processes", processes);
	for (struct process *process = NULL; (process = collector_next(collector, process));)
		json_array_append_new(processes, process_json(process, NULL));
#define AS_MEMBER(name, help) \
	json_object_set_new(fields, #name, json_integer((json_int_t)collector_statistics(collector)->name));
	COLLECT_STATISTICS(AS_MEMBER)
#undef AS_MEMBER
	emit("dump", fields);
}

static void on_explained(void *context, const char *reason)
{
	(void)context;
	emit("unknown", json_pack("{ss}", "message", reason));
}

static void run(json_t *command)
{
	const char *name = text(command, "do");
	struct process *process = collector ? collector_find(collector, integer(command, "pid")) : NULL;
	if (strcmp(name, "start") == 0) {
		start(command);
	} else if (strcmp(name, "dump") == 0) {
		dump();
	} else if (strcmp(name, "unsubscribe") == 0) {
		collect_unsubscribe(slots[integer(command, "slot")]);
	} else if (!process) {
		collector_explain(collector, integer(command, "pid"), on_explained, NULL);
	} else if (strcmp(name, "subscribe") == 0) {
		subscribe(process, command);
	} else if (strcmp(name, "snapshot") == 0) {
		process_snapshot(process, on_snapshot, NULL);
	} else {
		process_request(process, (uint16_t)integer(command, "command"), NULL, 0, on_reply, NULL);
	}
}

static void on_input(struct bufferevent *input, void *context)
{
	(void)context;
	for (char *line; (line = evbuffer_readln(bufferevent_get_input(input), NULL, EVBUFFER_EOL_LF));
	     free(line)) {
		json_t *command = json_loads(line, 0, NULL);
		run(command);
		json_decref(command);
	}
}

static void on_end_of_input(struct bufferevent *input, short what, void *context)
{
	(void)input;
	(void)what;
	(void)context;
	event_base_loopbreak(base);
}

int main(void)
{
	signal(SIGPIPE, SIG_IGN);
	base = event_base_new();
	struct bufferevent *input = bufferevent_socket_new(base, STDIN_FILENO, 0);
	bufferevent_setcb(input, on_input, NULL, on_end_of_input, NULL);
	bufferevent_enable(input, EV_READ);
	event_base_dispatch(base);
	collector_free(collector);
	host_free(host);
	bufferevent_free(input);
	event_base_free(base);
	json_decref(settings);
	return 0;
}
