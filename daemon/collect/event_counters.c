/* EventCounters events: one for each counter in each round, and nothing to mark a round's end. */
#include <math.h>

#include "daemon/collect/intake.h"
#include "daemon/collect/naming.h"
#include "daemon/collect/subscription.h"
#include "daemon/collect/target.h"
#include "daemon/collect/tracing.h"

#define SERIES_PREFIX "Interval="

/* Once the oldest generation's count has come, each collection can be put under one generation only. */
static void count_collections(struct intake *intake, unsigned generation, double increment, uint64_t now_ns)
{
	struct series_store *store = &intake->target->store;
	double *inclusive = intake->inclusive_collections;
	if (!series_claim(store, COUNTER_GEN0_GC_COUNT + generation, SOURCE_EVENT_COUNTER))
		return;
	inclusive[generation] += increment;
	if (generation != INTAKE_GENERATIONS - 1)
		return;
	for (unsigned i = 0; i < INTAKE_GENERATIONS; i++) {
		struct series *series = series_row(store, COUNTER_GEN0_GC_COUNT + i, SOURCE_EVENT_COUNTER);
		double older = i + 1 < INTAKE_GENERATIONS ? inclusive[i + 1] : 0;
		if (series)
			series_add(store, series, inclusive[i] - older - series->value, now_ns);
	}
}

static void feed_row(struct intake *intake, const struct metric *metric, double number, uint64_t now_ns)
{
	struct series_store *store = &intake->target->store;
	enum counter_id id = naming_row_of(metric, NULL);
	bool is_increment = metric->kind == METRIC_TOTAL;
	if (id == COUNTER_COUNT || is_increment != (counter_catalogue[id].kind == KIND_INCREMENT) ||
	    !isfinite(number))
		return;
	if (id >= COUNTER_GEN0_GC_COUNT && id <= COUNTER_GEN2_GC_COUNT) {
		count_collections(intake, id - COUNTER_GEN0_GC_COUNT, number, now_ns);
		return;
	}
	struct series *series = series_row(store, id, SOURCE_EVENT_COUNTER);
	if (!series)
		return;
	(is_increment ? series_add : series_put)(store, series, number, now_ns);
	intake_note_row(intake, id);
}

/* .NET 3.1 often publishes a round again, for the moment that has passed since. */
static bool is_echo(const struct intake *intake, double seconds)
{
	const char *series = intake_text(intake, "Series");
	const char *end;
	return collect_has_prefix(series, SERIES_PREFIX) &&
	       seconds * 1000 < intake_parse_number(series + strlen(SERIES_PREFIX), &end) / 10;
}

void event_counters_take(struct intake *intake, const struct nettrace_event *event, uint64_t now_ns)
{
	struct target *target = intake->target;
	struct series_store *store = &target->store;
	bool is_sum = strcmp(intake_text(intake, "CounterType"), "Sum") == 0;
	struct metric description = {
	        .origin = METRIC_EVENT_COUNTER,
	        .kind = is_sum ? METRIC_TOTAL : METRIC_GAUGE,
	        .provider = event->type->provider,
	        .name = intake_text(intake, "Name"),
	        .display_name = intake_text(intake, "DisplayName"),
	        .unit = intake_text(intake, "DisplayUnits"),
	};
	double number = intake_number(intake, is_sum ? "Increment" : "Mean");
	/* Not the interval that we asked for: the shortest of any client is in force. */
	double seconds = intake_number(intake, "IntervalSec");
	intake->heard_ns[FEED_COUNTERS] = collect_now_ns();
	if (!(seconds >= 0 && seconds <= UINT32_MAX) ||
	    (strcmp(description.provider, TRACING_RUNTIME_COUNTERS) != 0 &&
	     !subscription_covers(target, &description)))
		return;
	struct series *series =
	        series_tagged(store, series_metric(store, &description), intake_text(intake, "Metadata"));
	if (!series)
		return;

	if (series->updated_ns && is_echo(intake, seconds)) {
		if (is_sum && number > 0 && isfinite(number)) {
			series->value += number;
			feed_row(intake, series->metric, number, now_ns);
		}
		return;
	}
	/* Rounds arrive in a bunch after a pause, and each is still a round of its own. */
	if (series_is_pending(store, series))
		target_publish(target);
	(is_sum ? series_add : series_put)(store, series, number, now_ns);
	if (is_sum) {
		series->change = number;
		series->interval_seconds = seconds;
	}
	feed_row(intake, series->metric, number, now_ns);
}
