#include "daemon/collect/naming.h"

#include <uthash.h>

#include "daemon/collect/support.h"
#include "daemon/collect/tracing.h"

/* Meters keep their unit, as OpenTelemetry's exporters leave it. Other metrics go to base units. */
static const struct unit {
	const char *symbol;
	const char *suffix;
	const char *base_symbol;
	const char *base_suffix;
	double to_base;
} units[] = {
        {"B", "_bytes", "By", "_bytes", 1},
        {"By", "_bytes", "By", "_bytes", 1},
        {"MB", "_megabytes", "By", "_bytes", 1e6},
        {"s", "_seconds", "s", "_seconds", 1},
        {"ms", "_milliseconds", "s", "_seconds", 1e-3},
        {"us", "_microseconds", "s", "_seconds", 1e-6},
        {"ns", "_nanoseconds", "s", "_seconds", 1e-9},
        {"%", "_percent", "1", "_ratio", 1e-2},
};

/* Sets the unit and the scale for exporters, and returns the suffix of the Prometheus name. */
static const char *convert_unit(struct metric *metric)
{
	metric->otel_unit = metric->unit;
	metric->export_scale = 1;
	for (size_t i = 0; i < LENGTH_OF(units); i++) {
		if (strcmp(units[i].symbol, metric->unit) != 0)
			continue;
		if (metric->origin == METRIC_METER)
			return units[i].suffix;
		metric->otel_unit = units[i].base_symbol;
		metric->export_scale = units[i].to_base;
		return units[i].base_suffix;
	}
	return "";
}

/* "pitchpipe_code_live_bytes" gives "pitchpipe.code_live": OpenTelemetry keeps unit and kind apart. */
static char *otel_name_of_ours(const char *prometheus_name, const char *unit_suffix)
{
	char *name = collect_allocated(strdup(prometheus_name));
	const char *suffixes[] = {"_total", unit_suffix};
	for (size_t i = 0; i < LENGTH_OF(suffixes); i++)
		if (collect_has_suffix(name, suffixes[i]))
			name[strlen(name) - strlen(suffixes[i])] = '\0';
	char *underscore = strchr(name, '_');
	if (underscore)
		*underscore = '.';
	return name;
}

static void describe(const struct counter_info *row, enum metric_kind kind, struct metric *metric)
{
	*metric = (struct metric){
	        .origin = METRIC_CATALOGUE,
	        .kind = kind,
	        /* Every level that OpenTelemetry names for .NET is an UpDownCounter. */
	        .is_additive = kind == METRIC_GAUGE && *row->otel,
	        .provider = TRACING_RUNTIME_COUNTERS,
	        .name = row->name,
	        .display_name = row->title,
	        .unit = counter_units[row->unit].symbol,
	        .help = row->help,
	        .meter_tags = "",
	        .instrument_tags = "",
	        .prometheus_name = row->prometheus,
	};
	const char *suffix = convert_unit(metric);
	metric->otel_name = *row->otel ? row->otel : otel_name_of_ours(row->prometheus, suffix);
}

void naming_describe_row(enum counter_id id, struct metric *metric)
{
	describe(&counter_catalogue[id], counter_is_total(id) ? METRIC_TOTAL : METRIC_GAUGE, metric);
}

void naming_describe_histogram(enum histogram_id id, struct metric *metric)
{
	const struct histogram_info *histogram = &histogram_catalogue[id];
	struct counter_info row = {.name = histogram->name,
	                           .prometheus = histogram->prometheus,
	                           .otel = "",
	                           .unit = UNIT_SECONDS,
	                           .title = histogram->name,
	                           .help = histogram->help};
	describe(&row, METRIC_HISTOGRAM, metric);
}

enum counter_id naming_row_of(const struct metric *metric, const char *generation)
{
	if (strcmp(metric->provider, TRACING_RUNTIME_COUNTERS) != 0)
		return COUNTER_COUNT;
	if (metric->origin != METRIC_METER)
		return counter_find(metric->name);
	enum counter_id id = 0;
	while (id < COUNTER_COUNT &&
	       (!*metric->name || strcmp(counter_catalogue[id].otel, metric->name) != 0 ||
	        (generation && strcmp(counter_catalogue[id].generation, generation) != 0)))
		id++;
	return id;
}

/* Lower-case ASCII letters and digits, with one underscore for each run of anything else. */
static char *as_identifier(const char *text)
{
	char *name = collect_zeroed(strlen(text) + sizeof("m_")), *out = name;
	for (; *text; text++) {
		char letter = (char)(*text | 0x20);
		if (letter >= 'a' && letter <= 'z')
			*out++ = letter;
		else if (*text >= '0' && *text <= '9')
			out = mempcpy(out == name ? stpcpy(out, "m_") : out, text, 1);
		else if (out > name && out[-1] != '_')
			*out++ = '_';
	}
	if (out == name)
		*out = 'm';
	else if (out[-1] == '_')
		out[-1] = '\0';
	return name;
}

/* A process must not be able to pass its figures off as ours. */
static bool is_reserved(const char *name)
{
	for (enum counter_id id = 0; id < COUNTER_COUNT; id++)
		if (strcmp(name, counter_catalogue[id].prometheus) == 0)
			return true;
	return collect_has_prefix(name, "pitchpipe_") || collect_has_prefix(name, "pitchpiped_");
}

static char *complete_name(const struct metric *metric, const char *stem, const char *unit_suffix)
{
	size_t length = strlen(stem);
	if (metric->kind == METRIC_TOTAL && collect_has_suffix(stem, "_total"))
		length -= strlen("_total");
	SCOPED_TEXT bare = collect_format("%.*s", (int)length, stem);
	return collect_format("%s%s%s", bare, collect_has_suffix(bare, unit_suffix) ? "" : unit_suffix,
	                      metric->kind == METRIC_TOTAL ? "_total" : "");
}

void naming_give_export_names(struct metric *metric, bool (*is_taken)(void *context, const char *name),
                              void *context)
{
	const char *suffix = convert_unit(metric);
	if (naming_row_of(metric, NULL) != COUNTER_COUNT) {
		metric->prometheus_name = collect_zeroed(1);
		metric->otel_name = collect_zeroed(1);
		return;
	}
	/* An instrument's name stands alone by convention; an EventCounter's needs its provider. */
	SCOPED_TEXT full_name = collect_format("%s.%s", metric->provider, metric->name);
	metric->otel_name = collect_format("%s", metric->origin == METRIC_METER ? metric->name : full_name);
	SCOPED_TEXT stem = as_identifier(metric->otel_name);
	char *name = complete_name(metric, stem, suffix);

	/* Different names can have one spelling here, and then the later gets a mark of its full name. */
	unsigned mark;
	HASH_VALUE(full_name, strlen(full_name), mark);
	while (is_reserved(name) || is_taken(context, name)) {
		SCOPED_TEXT marked = collect_format("m%08x_%s", mark++, stem);
		free(name);
		name = complete_name(metric, marked, suffix);
	}
	metric->prometheus_name = name;
}
