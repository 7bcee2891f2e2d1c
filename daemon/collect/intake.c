#include "daemon/collect/intake.h"

#include <locale.h>
#include <math.h>

#include "daemon/collect/plan.h"
#include "daemon/collect/subscription.h"
#include "daemon/collect/target.h"
#include "daemon/collect/tracing.h"

/* Room for an ordinary event's texts stays for the next. */
enum { KEPT_TEXT_BYTES = 4096 };

enum feed intake_feed_of(const struct nettrace_event_type *type)
{
	if (strcmp(type->provider, NETTRACE_RUNTIME_PROVIDER) == 0)
		return FEED_GC;
	if (strcmp(type->provider, TRACING_METERS_PROVIDER) == 0)
		return FEED_METERS;
	return strcmp(type->name, "EventCounters") == 0 ? FEED_COUNTERS : FEED_COUNT;
}

static void keep_field(void *context, const struct nettrace_value *value)
{
	struct intake *intake = context;
	if (value->kind >= NETTRACE_VALUE_STRUCT || intake->field_count == INTAKE_MAX_FIELDS)
		return;
	struct nettrace_value *field = &intake->fields[intake->field_count++];
	*field = *value;
	if (value->kind == NETTRACE_VALUE_TEXT) {
		field->as_unsigned = intake->texts.size;
		builder_utf8_from_utf16(&intake->texts, value->bytes, value->size / sizeof(uint16_t));
		builder_u8(&intake->texts, 0);
	}
}

static const struct nettrace_value *find_field(const struct intake *intake, const char *name)
{
	for (size_t i = 0; i < intake->field_count; i++)
		if (strcmp(intake->fields[i].name, name) == 0)
			return &intake->fields[i];
	return NULL;
}

const char *intake_text(const struct intake *intake, const char *name)
{
	const struct nettrace_value *field = find_field(intake, name);
	return field && field->kind == NETTRACE_VALUE_TEXT ? (char *)intake->texts.data + field->as_unsigned
	                                                   : "";
}

double intake_parse_number(const char *text, const char **end)
{
	/* The C locale is built in, so this allocates nothing. */
	locale_t invariant = newlocale(LC_ALL_MASK, "C", (locale_t)0);
	double number = strtod_l(text, (char **)end, invariant);
	freelocale(invariant);
	return *end == text ? NAN : number;
}

double intake_number(const struct intake *intake, const char *name)
{
	const struct nettrace_value *field = find_field(intake, name);
	const char *end;
	switch (field ? field->kind : NETTRACE_VALUE_END) {
	case NETTRACE_VALUE_SIGNED:
		return (double)field->as_signed;
	case NETTRACE_VALUE_UNSIGNED:
	case NETTRACE_VALUE_FILETIME:
		return (double)field->as_unsigned;
	case NETTRACE_VALUE_REAL:
		return field->as_real;
	case NETTRACE_VALUE_TEXT: {
		double number = intake_parse_number(intake_text(intake, name), &end);
		return *end ? NAN : number;
	}
	default:
		return NAN;
	}
}

void intake_event(struct intake *intake, enum feed feed, const struct nettrace_event *event, uint64_t time_ns)
{
	intake->field_count = 0;
	intake->texts.size = 0;
	if (!nettrace_event_visit(event, keep_field, intake) || intake->texts.failed) {
		builder_fini(&intake->texts);
		intake_count_lost(intake, 1);
	} else if (feed == FEED_COUNTERS) {
		event_counters_take(intake, event, series_moment(time_ns));
	} else if (feed == FEED_METERS) {
		meters_take(intake, event, series_moment(time_ns));
	} else {
		gc_events_take(intake, event, time_ns);
	}
	if (intake->texts.capacity > KEPT_TEXT_BYTES)
		builder_fini(&intake->texts);
}

void intake_count_lost(struct intake *intake, uint64_t events)
{
	struct series_store *store = &intake->target->store;
	if (!events && store->rows[COUNTER_EVENTS_LOST])
		return;
	intake->target->collector->statistics.events_lost += events;
	series_add(store, series_row(store, COUNTER_EVENTS_LOST, SOURCE_DIRECT), (double)events,
	           collect_now_ns());
}

void intake_begin(struct intake *intake, const struct plan *plan)
{
	memset(intake->heard_ns, 0, sizeof(intake->heard_ns));
	intake->is_refused = false;
	intake->asked.seconds = plan->meter_interval;
	intake->asked.max_histograms = plan->max_histograms;
	intake->asked.max_time_series = plan->max_time_series;
	if (plan->gc_events)
		gc_events_begin(intake);
}

struct wanted {
	const struct target *target;
	const struct plan *plan;
};

static bool is_wanted(const void *context, const struct metric *metric)
{
	const struct wanted *wanted = context;
	if (metric->origin == METRIC_EVENT_COUNTER && strcmp(metric->provider, TRACING_RUNTIME_COUNTERS) == 0)
		return wanted->plan->runtime_counters;
	return subscription_covers(wanted->target, metric);
}

void intake_drop_unwanted(struct intake *intake, const struct plan *plan)
{
	struct series_store *store = &intake->target->store;
	series_prune(store, is_wanted, &(struct wanted){intake->target, plan});
	if (!plan->gc_events) {
		series_disown_source(store, SOURCE_GC_EVENTS);
		series_remove_histograms(store);
	}
	if (!plan->runtime_counters) {
		series_disown_source(store, SOURCE_EVENT_COUNTER);
		memset(intake->inclusive_collections, 0, sizeof(intake->inclusive_collections));
	}
	if (!plan->meter_interval)
		intake->must_adopt_settings = false;
	for (enum counter_id id = 0; id < COUNTER_COUNT; id++) {
		struct metric instrument = {.origin = METRIC_METER,
		                            .provider = TRACING_RUNTIME_COUNTERS,
		                            .name = counter_catalogue[id].otel};
		if (store->sources[id] == SOURCE_METER && !subscription_covers(intake->target, &instrument))
			series_disown(store, id);
	}
	if (plan_is_empty(plan)) {
		series_disown(store, COUNTER_EVENTS_LOST);
		series_disown(store, COUNTER_METER_LIMITS);
	}
	if (intake->target->process.totals_source == TOTALS_EVENTPIPE && !store->rows[COUNTER_METHODS_JITTED])
		intake->target->process.totals_source = TOTALS_NONE;
}

void intake_note_row(struct intake *intake, enum counter_id id)
{
	/* Runtimes publish the time last of the three. */
	if (id == COUNTER_TIME_IN_JIT) {
		intake->target->process.totals_source = TOTALS_EVENTPIPE;
		target_settle(intake->target);
	}
}

void intake_fini(struct intake *intake)
{
	builder_fini(&intake->texts);
}
