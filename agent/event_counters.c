#include "agent/event_counters.h"

#include <stdio.h>
#include <stdlib.h>

#include "agent/self.h"

enum { SHORTEST_INTERVAL_MS = 10, LONGEST_INTERVAL_MS = 24 * 3600 * 1000, MS_PER_SECOND = 1000 };
enum { SERIES_SIZE = 32 };

/* dotnet-counters silently shows nothing unless the fields have these names and types, nested twice. */
static const struct nettrace_layout mean_fields[] = {
        {"Name", LAYOUT_TEXT, NULL},
        {"DisplayName", LAYOUT_TEXT, NULL},
        {"Mean", LAYOUT_F64, NULL},
        {"StandardDeviation", LAYOUT_F64, NULL},
        {"Count", LAYOUT_I32, NULL},
        {"Min", LAYOUT_F64, NULL},
        {"Max", LAYOUT_F64, NULL},
        {"IntervalSec", LAYOUT_F32, NULL},
        {"Series", LAYOUT_TEXT, NULL},
        {"CounterType", LAYOUT_TEXT, NULL},
        {"Metadata", LAYOUT_TEXT, NULL},
        {"DisplayUnits", LAYOUT_TEXT, NULL},
        {0},
};

static const struct nettrace_layout sum_fields[] = {
        {"Name", LAYOUT_TEXT, NULL},
        {"DisplayName", LAYOUT_TEXT, NULL},
        {"DisplayRateTimeScale", LAYOUT_TEXT, NULL},
        {"Increment", LAYOUT_F64, NULL},
        {"IntervalSec", LAYOUT_F32, NULL},
        {"Metadata", LAYOUT_TEXT, NULL},
        {"Series", LAYOUT_TEXT, NULL},
        {"CounterType", LAYOUT_TEXT, NULL},
        {"DisplayUnits", LAYOUT_TEXT, NULL},
        {0},
};

/* What the events of one round share. */
struct round {
	struct counter_feed *feed;
	struct nettrace_writer *writer;
	struct builder payload;
	uint64_t monotonic_ns;
	double seconds;
	char series[SERIES_SIZE];
};

struct point {
	const char *name;
	const char *title;
	const char *unit;
	enum counter_shape shape;
	double value;
};

/* Not strtod, which follows the host's locale. Clients write the number in theirs, so a comma is a point. */
static uint32_t parse_interval(const char *text)
{
	text += *text == '"';
	double ms = 0;
	for (; *text >= '0' && *text <= '9'; text++)
		ms = ms * 10 + (*text - '0') * MS_PER_SECOND;
	if (*text == '.' || *text == ',')
		for (double place = MS_PER_SECOND / 10.0; *++text >= '0' && *text <= '9';) {
			ms += (*text - '0') * place;
			place /= 10;
		}
	if (ms <= 0)
		return 0;
	if (ms < SHORTEST_INTERVAL_MS)
		return SHORTEST_INTERVAL_MS;
	return ms < LONGEST_INTERVAL_MS ? (uint32_t)ms : LONGEST_INTERVAL_MS;
}

uint32_t counter_feed_interval(const char *arguments)
{
	static const char key[] = "EventCounterIntervalSec=";
	bool quoted = false;
	for (const char *at = arguments; *at; at++) {
		if (!quoted && (at == arguments || at[-1] == ';') && strncmp(at, key, strlen(key)) == 0)
			return parse_interval(at + strlen(key));
		quoted ^= *at == '"';
	}
	return 0;
}

static bool has_catalogue(const struct counter_feed *feed)
{
	return strcasecmp(feed->provider, RUNTIME_PROVIDER) == 0;
}

static void read_for(const struct counter_feed *feed, struct reading *reading)
{
	if (has_catalogue(feed))
		reading_take(reading);
	else
		*reading = (struct reading){.monotonic_ns = clock_ns()};
}

struct counter_feed *counter_feed_new(const char *provider, uint32_t interval_ms)
{
	struct counter_feed *feed = calloc(1, sizeof(*feed));
	if (!feed)
		return NULL;
	snprintf(feed->provider, sizeof(feed->provider), "%s", provider);
	feed->interval_ms = interval_ms;
	read_for(feed, &feed->previous);
	feed->due = feed->previous.monotonic_ns + interval_ms * MILLISECOND;
	const struct pitchpipe_counter *counter;
	for (size_t i = 0; (counter = host_counter_at(i)); i++)
		feed->previous_host[i] = counter->value;
	return feed;
}

static uint32_t declare(struct round *round, const char *provider, enum counter_shape shape)
{
	uint32_t *id = &round->feed->declarations[shape];
	if (*id)
		return *id;
	const struct nettrace_layout payload[] = {
	        {"Payload", LAYOUT_STRUCT, shape == SHAPE_MEAN ? mean_fields : sum_fields}, {0}};
	const struct nettrace_layout fields[] = {{"", LAYOUT_STRUCT, payload}, {0}};
	/* Readers keep one layout for each event id, so the shapes need different ones. */
	struct nettrace_declaration declaration = {.provider = provider,
	                                           .name = "EventCounters",
	                                           .id = 1U + shape,
	                                           .level = LEVEL_ALWAYS,
	                                           .fields = fields};
	*id = nettrace_writer_declare(round->writer, &declaration);
	return *id;
}

static void write_point(struct round *round, const char *provider, const struct point *point)
{
	struct builder *out = &round->payload;
	out->size = 0;
	builder_utf16z(out, point->name);
	builder_utf16z(out, point->title);
	if (point->shape == SHAPE_MEAN) {
		builder_f64(out, point->value);
		builder_f64(out, 0);
		builder_u32(out, 1);
		builder_f64(out, point->value);
		builder_f64(out, point->value);
		builder_f32(out, (float)round->seconds);
		builder_utf16z(out, round->series);
		builder_utf16z(out, "Mean");
		builder_utf16z(out, "");
	} else {
		builder_utf16z(out, "00:00:01");
		builder_f64(out, point->value);
		builder_f32(out, (float)round->seconds);
		builder_utf16z(out, "");
		builder_utf16z(out, round->series);
		builder_utf16z(out, "Sum");
	}
	builder_utf16z(out, point->unit);
	if (out->failed) {
		nettrace_writer_drop(round->writer, 1);
		reading_count(COUNTER_EVENTS_LOST, 1);
		return;
	}
	nettrace_writer_event(round->writer, declare(round, provider, point->shape), round->monotonic_ns,
	                      round->writer->writing_thread, out->data, out->size);
}

/* The catalogue counts a collection once. .NET's EventCounters count it for each younger generation too. */
static double increment(enum counter_id id, const double *now, const double *before)
{
	_Static_assert(COUNTER_GEN2_GC_COUNT == COUNTER_GEN0_GC_COUNT + 2, "generations stand together");
	double older = id >= COUNTER_GEN0_GC_COUNT && id < COUNTER_GEN2_GC_COUNT
	                       ? increment(id + 1, now, before)
	                       : 0;
	return now[id] - before[id] + older;
}

static void write_catalogue(struct round *round, const struct reading *reading)
{
	const double *before = round->feed->previous.values;
	double cpu_seconds = increment(COUNTER_CPU_TIME, reading->values, before);
	write_point(round, RUNTIME_PROVIDER,
	            &(struct point){"cpu-usage", "CPU Usage", "%", SHAPE_MEAN,
	                            100 * cpu_seconds / round->seconds / self_cpus()});
	for (enum counter_id id = 0; id < COUNTER_COUNT; id++) {
		const struct counter_info *info = &counter_catalogue[id];
		struct point point = {info->name, info->title, counter_units[info->unit].symbol, SHAPE_MEAN,
		                      reading->values[id]};
		if (info->kind == KIND_INCREMENT) {
			point.shape = SHAPE_SUM;
			point.value = increment(id, reading->values, before);
		}
		if (reading->has[id])
			write_point(round, RUNTIME_PROVIDER, &point);
	}
}

static void write_host_counters(struct round *round)
{
	struct counter_feed *feed = round->feed;
	const struct pitchpipe_counter *counter;
	for (size_t i = 0; (counter = host_counter_at(i)); i++) {
		if (strcasecmp(counter->provider, feed->provider) != 0)
			continue;
		double value = counter->value;
		struct point point = {counter->name, *counter->help ? counter->help : counter->name,
		                      counter->unit, SHAPE_MEAN, value};
		if (counter->is_total) {
			point.shape = SHAPE_SUM;
			point.value -= feed->previous_host[i];
		}
		feed->previous_host[i] = value;
		write_point(round, counter->provider, &point);
	}
}

void counter_feed_write(struct counter_feed *feed, struct nettrace_writer *writer)
{
	struct reading reading;
	read_for(feed, &reading);
	struct round round = {.feed = feed,
	                      .writer = writer,
	                      .monotonic_ns = reading.monotonic_ns,
	                      .seconds =
	                              (double)(reading.monotonic_ns - feed->previous.monotonic_ns) / SECOND};
	if (round.seconds <= 0)
		return;
	snprintf(round.series, sizeof(round.series), "Interval=%u", feed->interval_ms);
	if (has_catalogue(feed))
		write_catalogue(&round, &reading);
	write_host_counters(&round);
	feed->previous = reading;
	builder_fini(&round.payload);
}
