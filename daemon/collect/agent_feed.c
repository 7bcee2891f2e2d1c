/* The subscription to one of our agents, which pushes samples. */
#include <errno.h>
#include <math.h>
#include <sys/param.h>

#include "daemon/collect/link.h"
#include "daemon/collect/subscription.h"
#include "daemon/collect/target.h"
#include "proto/pitchpipe.pb-c.h"

/* So that the count of all buckets is exact as a double. */
#define MOST_IN_A_BUCKET (UINT64_C(1) << 48)

/* Agents send their counters in the catalogue's order, so the search goes on from the previous one. */
static enum counter_id find_row(const char *name, enum counter_id *next)
{
	while (*next < COUNTER_COUNT && strcmp(counter_catalogue[*next].name, name) != 0)
		++*next;
	return *next < COUNTER_COUNT ? (*next)++ : counter_find(name);
}

static void take_counter(struct target *target, enum counter_id id, const Pp__Counter *counter, uint64_t now)
{
	if (id == COUNTER_COUNT || !isfinite(counter->value))
		return;
	struct series *series = series_row(&target->store, id, SOURCE_DIRECT);
	if (!series)
		return;
	if (id == COUNTER_EVENTS_LOST && counter->value > series->value)
		target->collector->statistics.samples_lost +=
		        (uint32_t)fmin(counter->value - series->value, UINT32_MAX);
	series_put(&target->store, series, counter->value, now);
}

static void take_host_counter(struct target *target, const Pp__HostCounter *counter, uint64_t now)
{
	struct metric description = {
	        .origin = METRIC_EVENT_COUNTER,
	        .kind = counter->is_total ? METRIC_TOTAL : METRIC_GAUGE,
	        .provider = counter->provider,
	        .name = counter->name,
	        .unit = counter->unit,
	        .help = counter->help,
	};
	struct series *series =
	        series_tagged(&target->store, series_metric(&target->store, &description), "");
	if (series)
		series_put(&target->store, series, counter->value, now);
}

static void take_histogram(struct target *target, const Pp__Histogram *histogram, uint64_t now)
{
	enum histogram_id id = histogram_find(histogram->name);
	struct series *series =
	        id == HISTOGRAM_COUNT ? NULL : series_histogram(&target->store, id, histogram->reason);
	if (!series)
		return;
	/* The count comes from the buckets, so that it agrees with them whatever the agent sent. */
	struct distribution *distribution = series->distribution;
	distribution->count = 0;
	for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++) {
		distribution->count +=
		        i < histogram->n_buckets ? MIN(histogram->buckets[i], MOST_IN_A_BUCKET) : 0;
		if (i < distribution->point_count)
			distribution->points[i].value = (double)distribution->count;
	}
	if (isfinite(histogram->sum_seconds) && histogram->sum_seconds >= 0)
		distribution->sum = histogram->sum_seconds;
	series_put(&target->store, series, (double)distribution->count, now);
}

/* Unpacking into scratch space saves a malloc() for each counter of each sample. */
static void *take_scratch(void *context, size_t size)
{
	size_t padding = -size % sizeof(max_align_t);
	return (void *)cursor_take(context, size + padding);
}

static void leave_scratch(void *context, void *memory)
{
	(void)context;
	(void)memory;
}

bool agent_feed_take(struct target *target, struct cursor packed)
{
	struct cursor scratch = cursor_over(target->collector->unpacked, sizeof(target->collector->unpacked));
	ProtobufCAllocator allocator = {take_scratch, leave_scratch, &scratch};
	const Pp__Sample *sample = pp__sample__unpack(&allocator, packed.left, packed.at);
	if (!sample)
		return false;
	if (sample->last)
		target_end(target);
	/* A snapshot's answer can overtake the subscription. */
	if (sample->monotonic_ns < target->agent.latest_ns)
		return true;
	target->agent.latest_ns = sample->monotonic_ns;

	/* What /proc gave until now is in whole ticks, and no base for a rate over the next moment. */
	if (target->process.totals_source != TOTALS_AGENT) {
		series_disown(&target->store, COUNTER_CPU_TIME);
		series_disown(&target->store, COUNTER_WORKING_SET);
	}
	uint64_t now = series_moment(sample->monotonic_ns);
	enum counter_id next = 0;
	for (size_t i = 0; i < sample->n_counters; i++)
		take_counter(target, find_row(sample->counters[i]->name, &next), sample->counters[i], now);
	for (size_t i = 0; i < sample->n_host_counters; i++)
		take_host_counter(target, sample->host_counters[i], now);
	for (size_t i = 0; i < sample->n_histograms; i++)
		take_histogram(target, sample->histograms[i], now);
	target->process.totals_source = TOTALS_AGENT;
	return true;
}

static void on_end(void *owner, int error, const char *cause)
{
	struct target *target = owner;
	target_settle(target);
	if (target->is_ending)
		return;
	/* An agent ends a subscription only as it goes. What listens there later may be another program. */
	if (error == ENOENT || error == ECONNREFUSED || (error == EPIPE && target->agent.is_flowing)) {
		target_end(target);
		return;
	}
	target->collector->statistics.stream_errors++;
	target->is_identified = error != EPIPE;
	target_fail(target, error != EPIPE && error != EPROTO, "cannot get its samples", cause);
}

static void on_sample(void *owner, struct cursor payload)
{
	struct target *target = owner;
	bool understood = agent_feed_take(target, payload);
	if (!understood || !target->agent.interval_ms)
		link_close(&target->agent.link);
	if (!understood) {
		on_end(target, EPROTO, "a sample is malformed");
		return;
	}
	target->agent.is_flowing = true;
	target_publish(target);
	target_settle(target);
}

struct builder agent_feed_request(unsigned interval_ms)
{
	Pp__SubscribeRequest request = PP__SUBSCRIBE_REQUEST__INIT;
	request.interval_ms = interval_ms;
	struct builder message = {0};
	ipc_write_message(&message, IPC_SUBSCRIBE, &request.base);
	collect_allocated(message.data);
	return message;
}

static unsigned wanted_interval_ms(const struct target *target)
{
	const struct collect_options *options = &target->collector->options;
	unsigned interval_ms = options->depth == COLLECT_WATCH ? options->interval_ms : 0;
	for (const struct collect_subscription *each = target->subscriptions; each; each = each->next)
		if (each->selection.count &&
		    (!interval_ms || each->wish.interval_seconds * 1000 < interval_ms))
			interval_ms = each->wish.interval_seconds * 1000;
	return interval_ms;
}

void agent_feed_advance(struct target *target)
{
	static const struct link_type type = {
	        .is_stream = true, .is_batched = true, .on_frame = on_sample, .on_end = on_end};
	if (!target->is_identified) {
		target_settle(target);
		return;
	}
	unsigned interval_ms = wanted_interval_ms(target);
	if (interval_ms != target->agent.interval_ms)
		link_close(&target->agent.link);
	if (target->agent.link || (!interval_ms && target->is_settled) || !target_may_retry(target))
		return;
	target->agent.interval_ms = interval_ms;
	target->agent.is_flowing = false;
	link_open(&target->agent.link, target, &type, target, agent_feed_request(interval_ms));
}
