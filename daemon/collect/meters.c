/* Events of System.Diagnostics.Metrics. A process has one collection, and every client sees all of it. */
#include <math.h>

#include "daemon/collect/intake.h"
#include "daemon/collect/naming.h"
#include "daemon/collect/subscription.h"
#include "daemon/collect/target.h"
#include "daemon/collect/tracing.h"

#define FILETIME_PER_SECOND 1e7

enum meter_event {
	COLLECTION_START = 2,
	COLLECTION_STOP = 3,
	COUNTER_VALUE = 4,
	GAUGE_VALUE = 5,
	HISTOGRAM_VALUE = 6,
	INSTRUMENT_BEGINS = 7,
	TIME_SERIES_LIMIT = 12,
	HISTOGRAM_LIMIT = 13,
	ANOTHER_SESSION_RUNS = 15,
	UP_DOWN_VALUE = 16,
	SETTINGS_DIFFER = 17,
};

/* The runtime declares these as counters, though they fall. */
static bool is_mistyped_gauge(const char *name)
{
	return strcmp(name, counter_catalogue[COUNTER_THREADPOOL_THREADS].otel) == 0 ||
	       strcmp(name, counter_catalogue[COUNTER_THREADPOOL_QUEUE].otel) == 0;
}

/* NULL for an instrument that only another client asked for. */
static struct published_metric *find_instrument(struct intake *intake, enum metric_kind kind, bool is_up_down)
{
	struct metric description = {
	        .origin = METRIC_METER,
	        .provider = intake_text(intake, "meterName"),
	        .name = intake_text(intake, "instrumentName"),
	        .unit = intake_text(intake, "unit"),
	        .help = intake_text(intake, "description"),
	        .meter_tags = intake_text(intake, "meterTags"),
	        .instrument_tags = intake_text(intake, "instrumentTags"),
	};
	description.is_additive = is_up_down || is_mistyped_gauge(description.name);
	description.kind = description.is_additive ? METRIC_GAUGE : kind;
	return subscription_covers(intake->target, &description)
	               ? series_metric(&intake->target->store, &description)
	               : NULL;
}

static void begin_instrument(struct intake *intake)
{
	const char *type = intake_text(intake, "instrumentType");
	bool is_observable = collect_has_prefix(type, "Observable");
	type += is_observable ? strlen("Observable") : 0;
	enum metric_kind kind = collect_has_prefix(type, "Counter")     ? METRIC_TOTAL
	                        : collect_has_prefix(type, "Histogram") ? METRIC_SUMMARY
	                                                                : METRIC_GAUGE;
	struct published_metric *instrument =
	        find_instrument(intake, kind, collect_has_prefix(type, "UpDownCounter"));
	if (!instrument)
		return;
	instrument->is_observable = is_observable;
	/* These totals run from the start of the process, so they go before the EventCounters' sums. */
	for (enum counter_id id = 0; is_observable && id < COUNTER_COUNT; id++)
		if (naming_row_of(&instrument->metric, counter_catalogue[id].generation) == id)
			series_claim(&intake->target->store, id, SOURCE_METER);
}

static void feed_row(struct intake *intake, const struct series *published, uint64_t now_ns)
{
	struct series_store *store = &intake->target->store;
	enum counter_id id =
	        naming_row_of(published->metric, published->tag_count ? published->tags[0].value : "");
	if (id == COUNTER_COUNT || store->sources[id] != SOURCE_METER)
		return;
	series_put(store, series_row(store, id, SOURCE_METER), published->value / counter_to_base(id, 1),
	           now_ns);
	intake_note_row(intake, id);
}

static void take_number(struct intake *intake, enum meter_event event, uint64_t now_ns)
{
	struct series_store *store = &intake->target->store;
	struct published_metric *instrument = find_instrument(
	        intake, event == COUNTER_VALUE ? METRIC_TOTAL : METRIC_GAUGE, event == UP_DOWN_VALUE);
	double value = intake_number(intake, event == GAUGE_VALUE ? "lastValue" : "value"),
	       rate = intake_number(intake, "rate");
	struct series *series = isnan(value) && isnan(rate)
	                                ? NULL
	                                : series_tagged(store, instrument, intake_text(intake, "tags"));
	if (!series)
		return;
	/* Instruments of one name in several scopes report one after another, and add up. */
	bool repeats = series->updated_ns == now_ns;
	double earlier_change = repeats ? series->change : 0;
	bool is_first = !series->updated_ns;
	if (isnan(rate) || (instrument->is_observable && !isnan(value))) {
		series_put(store, series, value + (repeats && event != GAUGE_VALUE ? series->value : 0),
		           now_ns);
		feed_row(intake, series, now_ns);
	} else {
		/* `value` starts again with each collection, which may be replaced at any time. */
		series_add(store, series, is_first && !isnan(value) ? value : rate, now_ns);
	}
	if (!isnan(rate)) {
		series->change = earlier_change + rate;
		series->interval_seconds = intake->meter_seconds;
	}
}

/* "0.5=51;0.95=96;0.99=100", or nothing after an idle round. */
static void read_quantiles(const char *text, struct distribution *distribution)
{
	distribution->point_count = 0;
	while (*text && distribution->point_count < DISTRIBUTION_MAX_POINTS) {
		double quantile = intake_parse_number(text, &text);
		if (!(quantile >= 0 && quantile <= 1) || *text != '=' ||
		    (distribution->point_count &&
		     quantile <= distribution->points[distribution->point_count - 1].at))
			return;
		double value = intake_parse_number(text + 1, &text);
		if (*text && *text != ';')
			return;
		distribution->points[distribution->point_count++] =
		        (struct distribution_point){quantile, value};
		text += *text == ';';
	}
}

static void take_histogram(struct intake *intake, uint64_t now_ns)
{
	struct series_store *store = &intake->target->store;
	struct series *series = series_tagged(store, find_instrument(intake, METRIC_SUMMARY, false),
	                                      intake_text(intake, "tags"));
	if (!series || !series->distribution)
		return;
	struct distribution *distribution = series->distribution;
	read_quantiles(intake_text(intake, "quantiles"), distribution);
	double count = intake_number(intake, "count"), sum = intake_number(intake, "sum");
	bool has_totals = count >= 0 && count <= INT32_MAX && isfinite(sum);
	if (has_totals) {
		distribution->has_totals = true;
		distribution->count += (uint64_t)count;
		distribution->sum += sum;
	}
	series_add(store, series, has_totals ? count : 0, now_ns);
	series->change = has_totals ? count : 0;
	series->interval_seconds = intake->meter_seconds;
}

static void tell(struct intake *intake, const char *message)
{
	collector_log(intake->target->collector, COLLECT_WARNING, &intake->target->process, "%s", message);
	subscription_notify(intake->target, false, message);
}

static void note_limit(struct intake *intake, const char *what, uint64_t now_ns)
{
	struct series_store *store = &intake->target->store;
	series_add(store, series_row(store, COUNTER_METER_LIMITS, SOURCE_DIRECT), 1, now_ns);
	SCOPED_TEXT message = collect_format("it has reached the limit on %s, and drops further ones", what);
	tell(intake, message);
}

static void adopt_settings(struct intake *intake)
{
	double seconds = intake_number(intake, "expectedRefreshInterval"),
	       time_series = intake_number(intake, "expectedMaxTimeSeries"),
	       histograms = intake_number(intake, "expectedMaxHistograms");
	/* Everybody hears of a mismatch, and an empty id may be another client's too. */
	bool is_as_asked = seconds == intake->asked.seconds && time_series == intake->asked.max_time_series &&
	                   histograms == intake->asked.max_histograms;
	if (strcmp(intake_text(intake, "clientId"), intake->client_id) != 0 || is_as_asked ||
	    intake->must_adopt_settings)
		return;
	intake->must_adopt_settings = intake->is_refused = true;
	target_wake(intake->target, 0);
	SCOPED_TEXT message = collect_format("another client is collecting its Meters; adopting that "
	                                     "client's interval of %g s and limits of %g "
	                                     "time series and %g histograms",
	                                     seconds, time_series, histograms);
	tell(intake, message);
}

static void note_refusal(struct intake *intake)
{
	/* Everybody hears of a refusal. If the shared collection is the running one, it was not ours. */
	if (strcmp(intake_text(intake, "runningSessionId"), TRACING_SHARED_SESSION) == 0 ||
	    intake->is_refused)
		return;
	intake->is_refused = true;
	intake->heard_ns[FEED_METERS] = collect_now_ns();
	tell(intake, "another client has its Meters to itself; only the instruments that it chose arrive, "
	             "until it has left and we attach anew");
}

static void start_round(struct intake *intake, uint64_t now_ns)
{
	target_publish(intake->target);
	/* Rounded, since a double cannot hold a FILETIME to the tick. */
	double seconds = round((intake_number(intake, "intervalEndTime") -
	                        intake_number(intake, "intervalStartTime")) /
	                       FILETIME_PER_SECOND * 1000) /
	                 1000;
	intake->meter_seconds = seconds > 0 && seconds <= TRACING_MAX_INTERVAL_SECONDS ? seconds : 1;
	intake->meter_round_ns = now_ns;
	intake->heard_ns[FEED_METERS] = collect_now_ns();
}

void meters_take(struct intake *intake, const struct nettrace_event *event, uint64_t now_ns)
{
	uint64_t round_ns = intake->meter_round_ns ? intake->meter_round_ns : now_ns;
	switch (event->type->id) {
	case COLLECTION_START:
		start_round(intake, now_ns);
		intake->is_in_meter_round = true;
		break;
	case COLLECTION_STOP:
		intake->is_in_meter_round = false;
		break;
	case COUNTER_VALUE:
	case UP_DOWN_VALUE:
	case GAUGE_VALUE:
		take_number(intake, (enum meter_event)event->type->id, round_ns);
		break;
	case HISTOGRAM_VALUE:
		take_histogram(intake, round_ns);
		break;
	case INSTRUMENT_BEGINS:
		begin_instrument(intake);
		break;
	case TIME_SERIES_LIMIT:
		note_limit(intake, "time series", now_ns);
		break;
	case HISTOGRAM_LIMIT:
		note_limit(intake, "histograms", now_ns);
		break;
	case SETTINGS_DIFFER:
		adopt_settings(intake);
		break;
	case ANOTHER_SESSION_RUNS:
		note_refusal(intake);
		break;
	default:
		break;
	}
}
