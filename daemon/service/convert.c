#include "daemon/service/convert.h"

#include <stdlib.h>
#include <time.h>

#include "proto/counters.h"

#define SAME_NUMBER(model, wire) _Static_assert((int)(model) == (int)(wire), "converted by a cast")
SAME_NUMBER(METRIC_TOTAL, PP__SERIES__KIND__TOTAL);
SAME_NUMBER(METRIC_HISTOGRAM, PP__SERIES__KIND__HISTOGRAM);
SAME_NUMBER(METRIC_SUMMARY, PP__SERIES__KIND__SUMMARY);
SAME_NUMBER(METRIC_EVENT_COUNTER, PP__SERIES__ORIGIN__EVENT_COUNTER);
SAME_NUMBER(METRIC_METER, PP__SERIES__ORIGIN__METER);

void arena_init(struct obstack *arena)
{
	obstack_specify_allocation(arena, 0, 0, malloc, free);
}

void *arena_message(struct obstack *arena, const ProtobufCMessageDescriptor *type)
{
	void *message = obstack_alloc(arena, (int)type->sizeof_message);
	protobuf_c_message_init(type, message);
	return message;
}

static uint64_t clock_ns(clockid_t clock)
{
	struct timespec now;
	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

void *message_copy(const ProtobufCMessage *message)
{
	uint8_t *packed = malloc(protobuf_c_message_get_packed_size(message) + 1);
	void *copy = packed ? protobuf_c_message_unpack(message->descriptor, NULL,
	                                                protobuf_c_message_pack(message, packed), packed)
	                    : NULL;
	if (!copy)
		abort();
	free(packed);
	return copy;
}

uint64_t monotonic_now_ns(void)
{
	return clock_ns(CLOCK_MONOTONIC);
}

uint64_t unix_ns_at(uint64_t monotonic_ns)
{
	return clock_ns(CLOCK_REALTIME) - monotonic_now_ns() + monotonic_ns;
}

static double seconds_since(uint64_t then_ns, uint64_t now_ns)
{
	return now_ns > then_ns ? (double)(now_ns - then_ns) / 1e9 : 0;
}

double process_sample_age(const struct process *process)
{
	const struct series *total =
	        series_find(&process->series, counter_catalogue[COUNTER_METHODS_JITTED].name);
	uint64_t latest_ns = total ? total->updated_ns : process->start_ns;
	for (size_t i = 0; !total && i < process->series.count; i++)
		if (process->series.items[i]->updated_ns > latest_ns)
			latest_ns = process->series.items[i]->updated_ns;
	return seconds_since(latest_ns, monotonic_now_ns());
}

const char *totals_source_name(enum totals_source source)
{
	static const char *const sources[] = {[TOTALS_NONE] = "none",
	                                      [TOTALS_AGENT] = "agent",
	                                      [TOTALS_MEMORY] = "memory",
	                                      [TOTALS_EVENTPIPE] = "eventpipe"};
	return sources[source];
}

bool series_is_standing(const struct process *process, const struct series *series)
{
	return series->metric->origin == METRIC_CATALOGUE || process->runtime == RUNTIME_PITCHPIPE;
}

static void convert_distribution(struct obstack *arena, const struct distribution *from, Pp__Series *to)
{
	to->count = from->count;
	to->sum = from->sum;
	to->n_points = from->point_count;
	to->points = ARENA_ARRAY(arena, Pp__Series__Point *, from->point_count);
	for (size_t i = 0; i < from->point_count; i++) {
		to->points[i] = arena_message(arena, &pp__series__point__descriptor);
		to->points[i]->at = from->points[i].at;
		to->points[i]->value = from->points[i].value;
	}
}

static Pp__Series *convert_series(struct obstack *arena, const struct series *from)
{
	const struct metric *metric = from->metric;
	Pp__Series *to = arena_message(arena, &pp__series__descriptor);
	to->provider = (char *)metric->provider;
	to->name = (char *)metric->name;
	to->display_name = (char *)metric->display_name;
	to->unit = (char *)metric->unit;
	to->kind = (Pp__Series__Kind)metric->kind;
	to->origin = (Pp__Series__Origin)metric->origin;
	to->meter_tags = (char *)metric->meter_tags;
	to->instrument_tags = (char *)metric->instrument_tags;
	to->value = from->value;
	to->change = from->change;
	to->interval_seconds = from->interval_seconds;
	to->since_attach = from->since_attach;
	/* A catalogue row's generation is in its name. Only exporters, which join the rows, need the tag. */
	to->n_tags = metric->origin == METRIC_CATALOGUE && !from->distribution ? 0 : from->tag_count;
	to->tags = ARENA_ARRAY(arena, Pp__Series__Tag *, to->n_tags);
	for (size_t i = 0; i < to->n_tags; i++) {
		to->tags[i] = arena_message(arena, &pp__series__tag__descriptor);
		to->tags[i]->key = (char *)from->tags[i].key;
		to->tags[i]->value = (char *)from->tags[i].value;
	}
	if (from->distribution)
		convert_distribution(arena, from->distribution, to);
	return to;
}

Pp__Process *convert_process(struct obstack *arena, const struct process *process,
                             const struct collect_subscription *selection, bool with_distributions)
{
	uint64_t now_ns = monotonic_now_ns();
	Pp__Process *to = arena_message(arena, &pp__process__descriptor);
	to->pid = (uint32_t)process->pid;
	to->name = (char *)process->name;
	to->runtime = (char *)runtime_kind_name(process->runtime);
	to->version = (char *)process->version;
	to->uid = process->uid;
	to->container = (char *)process->container;
	to->unit = (char *)process->unit;
	to->command_line = (char *)process->command_line;
	to->uptime_seconds = seconds_since(process->start_ns, now_ns);
	to->age_seconds = process_sample_age(process);
	to->unreachable = (char *)process->unreachable;
	to->totals_source = (char *)totals_source_name(process->totals_source);
	to->totals_problem = (char *)process->totals_problem;

	to->series = ARENA_ARRAY(arena, Pp__Series *, process->series.count);
	for (size_t i = 0; i < process->series.count; i++) {
		const struct series *from = process->series.items[i];
		if (from->distribution && !with_distributions)
			continue;
		if (selection ? !collect_subscription_selects(selection, from)
		              : !series_is_standing(process, from))
			continue;
		Pp__Series *series = to->series[to->n_series++] = convert_series(arena, from);
		series->age_seconds = seconds_since(from->updated_ns, now_ns);
		series->fresh = from->round == process->series.round;
	}
	return to;
}
