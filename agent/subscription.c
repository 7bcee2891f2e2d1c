#include "agent/subscription.h"

#include <stdlib.h>

#include "agent/host_counters.h"
#include "agent/reading.h"
#include "agent/runtime.h"
#include "agent/self.h"
#include "jitcore/runtime/suspend_stats.h"
#include "proto/pitchpipe.pb-c.h"

enum { SHORTEST_INTERVAL_MS = 10 };

struct subscription {
	uint64_t interval;
};

/* A Sample and all that it points to. */
struct sample_parts {
	Pp__Sample sample;
	Pp__Counter counters[COUNTER_COUNT];
	Pp__Counter *counter_list[COUNTER_COUNT];
	Pp__HostCounter host_counters[HOST_COUNTERS_MAX];
	Pp__HostCounter *host_counter_list[HOST_COUNTERS_MAX];
	struct suspend_stats durations[SUSPEND_REASON_COUNT];
	Pp__Histogram histograms[SUSPEND_REASON_COUNT * HISTOGRAM_COUNT];
	Pp__Histogram *histogram_list[SUSPEND_REASON_COUNT * HISTOGRAM_COUNT];
};

static void add_counters(struct sample_parts *parts)
{
	struct reading reading;
	reading_take(&reading);
	parts->sample.monotonic_ns = reading.monotonic_ns;
	parts->sample.counters = parts->counter_list;
	for (enum counter_id id = 0; id < COUNTER_COUNT; id++) {
		if (!reading.has[id])
			continue;
		Pp__Counter *counter = &parts->counters[id];
		pp__counter__init(counter);
		counter->name = (char *)counter_catalogue[id].name;
		counter->value = reading.values[id];
		parts->counter_list[parts->sample.n_counters++] = counter;
	}
}

static void add_host_counters(struct sample_parts *parts)
{
	parts->sample.host_counters = parts->host_counter_list;
	struct pitchpipe_counter *source;
	for (size_t i = 0; (source = host_counter_at(i)); i++) {
		Pp__HostCounter *counter = &parts->host_counters[i];
		pp__host_counter__init(counter);
		counter->name = source->name;
		counter->value = source->value;
		counter->provider = source->provider;
		counter->is_total = source->is_total;
		counter->unit = source->unit;
		counter->help = source->help;
		parts->host_counter_list[parts->sample.n_host_counters++] = counter;
	}
}

static void add_histogram(struct sample_parts *parts, enum histogram_id id, enum suspend_reason reason,
                          struct duration_histogram *source)
{
	_Static_assert((int)DURATION_BUCKETS == (int)HISTOGRAM_BUCKETS,
	               "the runtime's buckets are the wire's");
	if (!source->count)
		return;
	Pp__Histogram *histogram = &parts->histograms[parts->sample.n_histograms];
	pp__histogram__init(histogram);
	histogram->name = (char *)histogram_catalogue[id].name;
	histogram->reason = (char *)(reason == SUSPEND_PITCH ? "pitch" : "gc");
	histogram->buckets = source->buckets;
	histogram->n_buckets = DURATION_BUCKETS;
	histogram->count = source->count;
	histogram->sum_seconds = (double)source->sum_ns / SECOND;
	histogram->max_seconds = (double)source->max_ns / SECOND;
	parts->histogram_list[parts->sample.n_histograms++] = histogram;
}

static void add_histograms(struct sample_parts *parts)
{
	parts->sample.histograms = parts->histogram_list;
	for (enum suspend_reason reason = 0; reason < SUSPEND_REASON_COUNT; reason++) {
		parts->durations[reason] = suspend_stats(reason);
		add_histogram(parts, HISTOGRAM_SUSPENSION, reason, &parts->durations[reason].suspension);
		add_histogram(parts, HISTOGRAM_PAUSE, reason, &parts->durations[reason].pause);
	}
}

static void write_sample(struct builder *out, bool last)
{
	struct sample_parts parts;
	pp__sample__init(&parts.sample);
	parts.sample.unix_ns = clock_read_ns(CLOCK_REALTIME);
	parts.sample.last = last;
	add_counters(&parts);
	add_host_counters(&parts);
	if (bridge_has_runtime())
		add_histograms(&parts);
	ipc_write_message(out, IPC_OK, &parts.sample.base);
}

static void tick(struct connection *connection, uint64_t now)
{
	const struct subscription *subscription = connection->stream;
	connection->due = next_period(connection->due, subscription->interval, now);
	/* Samples hold totals, so the next one makes up for this. */
	if (connection_backlog(connection))
		reading_count(COUNTER_EVENTS_LOST, 1);
	else
		write_sample(&connection->out, false);
}

static void finish(struct connection *connection)
{
	write_sample(&connection->out, true);
}

static void release(struct connection *connection)
{
	free(connection->stream);
}

void subscription_begin(struct request *request)
{
	static const struct stream_ops ops = {tick, finish, release};
	const Pp__SubscribeRequest *wanted = request->message;
	if (wanted->interval_ms == 0) {
		write_sample(request->reply, false);
		return;
	}
	if (wanted->interval_ms < SHORTEST_INTERVAL_MS) {
		request_refuse(request, IPC_E_BAD_ARGUMENT, "the interval must be 10 ms or longer");
		return;
	}
	struct subscription *subscription =
	        server_has_room_for_stream(request->server) ? malloc(sizeof(*subscription)) : NULL;
	if (!subscription) {
		request_refuse(request, IPC_E_FAILED, "the process has no room for another stream");
		return;
	}
	subscription->interval = wanted->interval_ms * MILLISECOND;
	connection_begin_stream(request->connection, &ops, subscription, clock_ns());
}
