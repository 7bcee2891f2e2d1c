#include "daemon/export/otlp_encode.h"

#include <event2/http.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "daemon/export/otlp.pb-c.h"
#include "daemon/service/convert.h"
#include "daemon/tracked.h"

struct encoder {
	struct obstack arena;
	const struct otlp_encoding *encoding;
	uint64_t now_ns;
};

/* A list in the arena doubles whenever its count reaches a power of two. */
static void *with_room(struct obstack *arena, void *items, size_t count)
{
	if (count & (count - 1))
		return items;
	void **larger = ARENA_ARRAY(arena, void *, 2 * count + 1);
	return count ? memcpy(larger, items, count * sizeof(void *)) : larger;
}

/* Adds a message of `type` to a repeated field, and gives it. */
#define APPEND(encoder, owner, field, type)                                                 \
	((owner)->field = with_room(&(encoder)->arena, (owner)->field, (owner)->n_##field), \
	 (owner)->field[(owner)->n_##field++] =                                             \
	         arena_message(&(encoder)->arena, &otlp__##type##__descriptor))

static void set_text(struct encoder *encoder, Otlp__Attribute *attribute, const char *key, const char *text)
{
	attribute->key = (char *)key;
	attribute->value = arena_message(&encoder->arena, &otlp__value__descriptor);
	attribute->value->kind_case = OTLP__VALUE__KIND_TEXT;
	attribute->value->text = (char *)text;
}

static uint64_t point_unix_ns(const struct encoder *encoder, const struct series *series)
{
	return (series->is_event_driven ? encoder->now_ns : series->updated_ns) +
	       encoder->encoding->unix_offset_ns;
}

/*
 * A receiver takes a new start time for a reset, and would count the whole total again. So a step of the
 * wall clock moves it only if it would otherwise come after the point.
 */
static void settle_start(const struct encoder *encoder, struct series *series)
{
	if (!series->start_unix_ns || series->start_unix_ns > point_unix_ns(encoder, series)) {
		int64_t start = (int64_t)(MIN(series->start_ns, series->updated_ns) +
		                          encoder->encoding->unix_offset_ns);
		series->start_unix_ns = (uint64_t)MAX(start, 1); /* a clock may be set to before the boot */
	}
}

/* What the three kinds of point have in common. */
#define START_POINT(encoder, point, series)                                              \
	do {                                                                             \
		(point)->start_unix_ns = (series)->start_unix_ns;                        \
		(point)->unix_ns = point_unix_ns(encoder, series);                       \
		for (size_t tag = 0; tag < (series)->tag_count; tag++)                   \
			set_text(encoder, APPEND(encoder, point, attributes, attribute), \
			         (series)->tags[tag].key, (series)->tags[tag].value);    \
	} while (0)

static void add_number(struct encoder *encoder, Otlp__Numbers *numbers, const struct series *series)
{
	Otlp__NumberPoint *point = APPEND(encoder, numbers, points, number_point);
	START_POINT(encoder, point, series);
	point->value_case = OTLP__NUMBER_POINT__VALUE_REAL;
	point->real = series->value * series->metric->export_scale;
}

static void add_histogram(struct encoder *encoder, Otlp__Histogram *histogram, const struct series *series)
{
	const struct distribution *from = series->distribution;
	Otlp__HistogramPoint *point = APPEND(encoder, histogram, points, histogram_point);
	START_POINT(encoder, point, series);
	point->count = from->count;
	point->total_case = OTLP__HISTOGRAM_POINT__TOTAL_SUM;
	point->sum = from->sum * series->metric->export_scale;
	point->n_bounds = from->point_count;
	point->n_bucket_counts = from->point_count + 1;
	point->bounds = ARENA_ARRAY(&encoder->arena, double, point->n_bounds);
	point->bucket_counts = ARENA_ARRAY(&encoder->arena, uint64_t, point->n_bucket_counts);
	uint64_t below = 0;
	for (size_t i = 0; i < from->point_count; i++) {
		point->bounds[i] = from->points[i].at * series->metric->export_scale;
		point->bucket_counts[i] = (uint64_t)from->points[i].value - below;
		below += point->bucket_counts[i];
	}
	point->bucket_counts[from->point_count] = from->count - below;
}

static void add_summary(struct encoder *encoder, Otlp__Summary *summary, const struct series *series)
{
	const struct distribution *from = series->distribution;
	Otlp__SummaryPoint *point = APPEND(encoder, summary, points, summary_point);
	START_POINT(encoder, point, series);
	point->count = from->count;
	point->sum = from->sum * series->metric->export_scale;
	for (size_t i = 0; i < from->point_count; i++) {
		if (from->points[i].value < 0)
			continue; /* the schema forbids it */
		Otlp__SummaryPoint__Quantile *quantile =
		        APPEND(encoder, point, quantiles, summary_point__quantile);
		quantile->quantile = from->points[i].at;
		quantile->value = from->points[i].value * series->metric->export_scale;
	}
}

static Otlp__ScopeMetrics *scope_for(struct encoder *encoder, Otlp__ResourceMetrics *resource,
                                     const char *provider)
{
	for (size_t i = 0; i < resource->n_scope_metrics; i++)
		if (strcmp(resource->scope_metrics[i]->scope->name, provider) == 0)
			return resource->scope_metrics[i];
	Otlp__ScopeMetrics *scope = APPEND(encoder, resource, scope_metrics, scope_metrics);
	scope->scope = arena_message(&encoder->arena, &otlp__scope__descriptor);
	scope->scope->name = (char *)provider;
	return scope;
}

static Otlp__Metric *metric_for(struct encoder *encoder, Otlp__ScopeMetrics *scope, const struct metric *from)
{
	static const struct {
		Otlp__Metric__DataCase data_case;
		const ProtobufCMessageDescriptor *type;
	} kinds[] = {[METRIC_GAUGE] = {OTLP__METRIC__DATA_GAUGE, &otlp__numbers__descriptor},
	             [METRIC_TOTAL] = {OTLP__METRIC__DATA_SUM, &otlp__numbers__descriptor},
	             [METRIC_HISTOGRAM] = {OTLP__METRIC__DATA_HISTOGRAM, &otlp__histogram__descriptor},
	             [METRIC_SUMMARY] = {OTLP__METRIC__DATA_SUMMARY, &otlp__summary__descriptor}};
	enum metric_kind kind = from->is_additive ? METRIC_TOTAL : from->kind;
	for (size_t i = scope->n_metrics; i--;)
		if (scope->metrics[i]->data_case == kinds[kind].data_case &&
		    strcmp(scope->metrics[i]->name, from->otel_name) == 0)
			return scope->metrics[i];
	Otlp__Metric *metric = APPEND(encoder, scope, metrics, metric);
	metric->name = (char *)from->otel_name;
	metric->description = (char *)from->help;
	metric->unit = (char *)from->otel_unit;
	metric->data_case = kinds[kind].data_case;
	metric->gauge = arena_message(&encoder->arena, kinds[kind].type); /* the members share this pointer */
	if (kind == METRIC_TOTAL) {
		metric->sum->temporality = OTLP__TEMPORALITY__CUMULATIVE;
		metric->sum->is_monotonic = !from->is_additive;
	} else if (kind == METRIC_HISTOGRAM) {
		metric->histogram->temporality = OTLP__TEMPORALITY__CUMULATIVE;
	}
	return metric;
}

static void add_attribute(struct encoder *encoder, Otlp__Resource *resource, const char *key,
                          const char *text)
{
	for (size_t i = 0; i < resource->n_attributes; i++)
		if (strcmp(resource->attributes[i]->key, key) == 0)
			return;
	if (*text)
		set_text(encoder, APPEND(encoder, resource, attributes, attribute), key, text);
}

static Otlp__Resource *describe_resource(struct encoder *encoder, const struct process *process)
{
	Otlp__Resource *resource = arena_message(&encoder->arena, &otlp__resource__descriptor);
	const char *host = evhttp_find_header(encoder->encoding->attributes, "host.name");
	obstack_printf(&encoder->arena, "%s:%d:%" PRIu64 "%c", host ? host : "", process->pid,
	               process->start_ticks, '\0');
	add_attribute(encoder, resource, "service.instance.id", obstack_finish(&encoder->arena));
	add_attribute(encoder, resource, "service.name", process->name);
	add_attribute(encoder, resource, "process.runtime.name", runtime_kind_name(process->runtime));
	add_attribute(encoder, resource, "process.runtime.version", process->version);
	add_attribute(encoder, resource, "container.id", process->container);
	add_attribute(encoder, resource, "systemd.unit", process->unit);

	Otlp__Attribute *pid = APPEND(encoder, resource, attributes, attribute);
	set_text(encoder, pid, "process.pid", "");
	pid->value->kind_case = OTLP__VALUE__KIND_INTEGER;
	pid->value->integer = process->pid;
	for (const struct evkeyval *each = encoder->encoding->attributes->tqh_first; each;
	     each = each->next.tqe_next)
		add_attribute(encoder, resource, each->key, each->value);
	return resource;
}

void otlp_encode(const struct otlp_encoding *encoding, const struct process *process, struct evbuffer *out)
{
	struct encoder state = {.encoding = encoding, .now_ns = monotonic_now_ns()}, *encoder = &state;
	arena_init(&encoder->arena);
	Otlp__ExportRequest request = OTLP__EXPORT_REQUEST__INIT;
	Otlp__ResourceMetrics *resource = APPEND(encoder, &request, resource_metrics, resource_metrics);
	resource->resource = describe_resource(encoder, process);
	for (size_t i = 0; i < process->series.count; i++) {
		struct series *series = process->series.items[i];
		if (!*series->metric->otel_name || !series_is_exported(process, series))
			continue;
		settle_start(encoder, series);
		Otlp__Metric *metric = metric_for(
		        encoder, scope_for(encoder, resource, series->metric->provider), series->metric);
		if (series->metric->kind == METRIC_HISTOGRAM)
			add_histogram(encoder, metric->histogram, series);
		else if (series->metric->kind == METRIC_SUMMARY)
			add_summary(encoder, metric->summary, series);
		else
			add_number(encoder, metric->gauge, series);
	}
	if (resource->n_scope_metrics) {
		uint8_t *packed = ARENA_ARRAY(&encoder->arena, uint8_t,
		                              otlp__export_request__get_packed_size(&request));
		evbuffer_add(out, packed, otlp__export_request__pack(&request, packed));
	}
	obstack_free(&encoder->arena, NULL);
}
