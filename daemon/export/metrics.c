#include "daemon/export/metrics.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "daemon/collect/series.h"
#include "daemon/export/spelling.h"
#include "daemon/service/convert.h"
#include "daemon/tracked.h"
#include "proto/counters.h"

/* An older sample of a stock runtime is taken again, which costs as much as writing twenty processes. */
#define FRESH_SECONDS 1.5

static const enum counter_id jit_totals[JIT_TOTAL_COUNT] = {COUNTER_IL_BYTES_JITTED, COUNTER_METHODS_JITTED,
                                                            COUNTER_TIME_IN_JIT};

static void add_value(struct exposition *out, enum metric_kind kind, const char *name, const char *help,
                      double value)
{
	exposition_add(out, &(struct exposed){.name = name, .help = help, .kind = kind, .value = value});
}

static struct exposed exposed_series(const struct series *series, const char *name, double scale)
{
	return (struct exposed){.name = name,
	                        .help = series->metric->help,
	                        .kind = series->metric->kind,
	                        .source = series->metric,
	                        .tags = series->tags,
	                        .tag_count = series->tag_count,
	                        .value = series->value * scale,
	                        .distribution = series->distribution,
	                        .scale = scale};
}

/* dotnet-monitor's rule for names. Gives the factor that goes with the unit. */
static double dotnet_monitor_name(const struct metric *metric, char *name, size_t size)
{
	static const struct {
		const char *unit, *suffix;
		double scale;
	} units[] = {
	        {"", "", 1}, {"count", "", 1}, {"B", "bytes", 1}, {"MB", "bytes", 1e6}, {"%", "ratio", 1}};
	const char *suffix = metric->unit;
	double scale = 1;
	for (size_t i = 0; i < sizeof(units) / sizeof(*units); i++) {
		if (strcasecmp(metric->unit, units[i].unit) == 0) {
			suffix = units[i].suffix;
			scale = units[i].scale;
		}
	}
	size_t used = 0;
	for (const char *at = metric->provider; *at && used < size / 2; at++)
		if (isalnum((unsigned char)*at))
			name[used++] = (char)tolower((unsigned char)*at);
	snprintf(name + used, size - used, "_%s%s%s", metric->name, *suffix ? "_" : "", suffix);
	spell_name(name);
	return scale;
}

/* There every counter is a gauge: its level, or its increase in one of dotnet-monitor's intervals. */
static void add_as_dotnet_monitor(struct exposition *out, const struct process *process,
                                  const struct series *series)
{
	const struct metric *metric = series->metric;
	bool built_in = metric->origin == METRIC_CATALOGUE;
	if (built_in && (process->runtime == RUNTIME_CORECLR || series->distribution))
		return;
	enum counter_id row = built_in ? counter_find(metric->name) : COUNTER_COUNT;
	bool increment = row == COUNTER_COUNT ? metric->kind == METRIC_TOTAL
	                                      : counter_catalogue[row].kind == KIND_INCREMENT;
	if (increment && series->interval_seconds <= 0)
		return;
	char name[768];
	struct exposed sample = exposed_series(series, name, dotnet_monitor_name(metric, name, sizeof(name)));
	if (increment)
		sample.value =
		        series->change * sample.scale * DOTNET_MONITOR_SECONDS / series->interval_seconds;
	sample.kind = series->distribution ? metric->kind : METRIC_GAUGE;
	exposition_add(out, &sample);
}

static void begin_process(struct exposition *out, const struct process *process)
{
	char pid[SPELLED_NUMBER_SIZE];
	*spell_number(pid, process->pid) = '\0';
	const struct tag labels[] = {{"pid", pid},
	                             {"process", process->name},
	                             {"runtime", runtime_kind_name(process->runtime)},
	                             {"container", process->container},
	                             {"unit", process->unit}};
	exposition_subject(out, labels, sizeof(labels) / sizeof(*labels));
}

/* Each bucket is a series for Prometheus to store, so it gets every second bound and the last. */
static const struct distribution *coarsen(const struct distribution *fine, struct distribution *coarse)
{
	*coarse = *fine;
	coarse->point_count = 0;
	for (size_t i = 0; i < fine->point_count; i++)
		if (i % 2 == 0 || i + 1 == fine->point_count)
			coarse->points[coarse->point_count++] = fine->points[i];
	return coarse;
}

static void add_series(struct exposition *out, const struct series *series)
{
	const struct metric *metric = series->metric;
	struct exposed sample = exposed_series(series, metric->prometheus_name, metric->export_scale);
	struct distribution coarse;
	if (metric->kind == METRIC_HISTOGRAM) {
		if (!series->distribution->count)
			return;
		sample.distribution = coarsen(series->distribution, &coarse);
	}
	if (*sample.name && series->updated_ns)
		exposition_add(out, &sample);
}

/* Returns whether the process has other series too. */
static bool add_built_in(struct exposition *out, struct process *process)
{
	if (process->runtime == RUNTIME_CORECLR && process_sample_age(process) > FRESH_SECONDS)
		process_refresh(process);
	/* On a full host, a scrape mostly waits for memory. */
	for (size_t i = 0; i < process->series.count; i++)
		__builtin_prefetch(process->series.items[i]);
	begin_process(out, process);
	bool has_others = false;
	for (size_t i = 0; i < process->series.count; i++) {
		if (process->series.items[i]->metric->origin == METRIC_CATALOGUE)
			add_series(out, process->series.items[i]);
		else
			has_others = true;
	}

	const struct series *time =
	        series_find(&process->series, counter_catalogue[COUNTER_TIME_IN_JIT].name);
	const struct tag facts[] = {{"version", process->version},
	                            {"totals", totals_source_name(process->totals_source)},
	                            {"since_attach", time && time->since_attach ? "true" : "false"},
	                            {"reachable", *process->unreachable ? "false" : "true"}};
	exposition_add(out, &(struct exposed){.name = "pitchpipe_process_info",
	                                      .help = "A watched process, and where its JIT totals come from",
	                                      .tags = facts,
	                                      .tag_count = sizeof(facts) / sizeof(*facts),
	                                      .value = 1});

	add_value(out, METRIC_GAUGE, "pitchpipe_sample_age_seconds",
	          "Time since the JIT totals were last sampled",
	          round(process_sample_age(process) * 1e3) / 1e3);
	return has_others;
}

/* Our own names are taken first, and no process may publish under them. */
static void add_published(struct exposition *out, const struct process *process, bool dotnet_monitor_names)
{
	bool begun = false;
	for (size_t i = 0; i < process->series.count; i++) {
		const struct series *series = process->series.items[i];
		bool published = series->metric->origin != METRIC_CATALOGUE;
		if ((!published && !dotnet_monitor_names) || !series_is_exported(process, series))
			continue;
		if (!begun)
			begin_process(out, process);
		begun = true;
		if (dotnet_monitor_names)
			add_as_dotnet_monitor(out, process, series);
		if (published)
			add_series(out, series);
	}
}

static void add_runtime_kind(struct exposition *out, const struct metrics *metrics, enum runtime_kind kind,
                             size_t watched)
{
	exposition_subject(out, &(struct tag){"runtime", runtime_kind_name(kind)}, 1);
	add_value(out, METRIC_GAUGE, "pitchpipe_processes", "Processes watched now", (double)watched);
	const struct ended_processes *ended = &metrics->ended[kind];
	add_value(out, METRIC_TOTAL, "pitchpipe_ended_processes_total",
	          "Processes that ended or are no longer watched", (double)ended->count);
	for (size_t i = 0; i < JIT_TOTAL_COUNT; i++) {
		char name[128];
		snprintf(name, sizeof(name), "pitchpipe_ended%s",
		         strchr(counter_catalogue[jit_totals[i]].prometheus, '_'));
		add_value(out, METRIC_TOTAL, name, "The sum of the final totals of ended processes",
		          counter_to_base(jit_totals[i], ended->jit_totals[i]));
	}
}

static double resident_bytes(void)
{
	char text[128] = "";
	FILE *file = fopen("/proc/self/statm", "re");
	const char *resident = file && fgets(text, sizeof(text), file) ? strchr(text, ' ') : NULL;
	if (file)
		fclose(file);
	return resident ? strtod(resident, NULL) * getpagesize() : NAN;
}

static void add_health(struct exposition *out, const struct metrics *metrics)
{
	exposition_subject(out, NULL, 0);
#define AS_SAMPLE(name, help) \
	add_value(out, METRIC_TOTAL, "pitchpipe_daemon_" #name "_total", help, (double)counts->name);
	{
		const struct collect_statistics *counts = collector_statistics(metrics->collector);
		COLLECT_STATISTICS(AS_SAMPLE)
	}
	{
		const struct health *counts = metrics->health;
		HEALTH_COUNTERS(AS_SAMPLE)
	}
#undef AS_SAMPLE
	add_value(out, METRIC_TOTAL, "process_cpu_seconds_total", "Processor time that the daemon has used",
	          (double)clock() / CLOCKS_PER_SEC);
	add_value(out, METRIC_GAUGE, "process_resident_memory_bytes", "Resident memory of the daemon",
	          resident_bytes());
	add_value(out, METRIC_GAUGE, "pitchpipe_daemon_series_bytes",
	          "Memory held for the series that processes publish", (double)series_memory()->held_bytes);
	add_value(out, METRIC_TOTAL, "pitchpipe_daemon_series_refused_total",
	          "Values dropped because their process had used its share of that memory",
	          (double)series_memory()->refusals);
	exposition_subject(out, &(struct tag){"version", PACKAGE_VERSION}, 1);
	add_value(out, METRIC_GAUGE, "pitchpipe_build_info", "The daemon's version", 1);
}

void metrics_count_ended(struct metrics *metrics, const struct process *process)
{
	struct ended_processes *ended = &metrics->ended[process->runtime];
	ended->count++;
	for (size_t i = 0; i < JIT_TOTAL_COUNT; i++) {
		const struct series *series =
		        series_find(&process->series, counter_catalogue[jit_totals[i]].name);
		ended->jit_totals[i] += series ? series->value : 0;
	}
}

struct exposition *metrics_gather(struct metrics *metrics, bool open_metrics)
{
	struct exposition *exposition = exposition_new(open_metrics, &metrics->health->series_conflicts);
	add_health(exposition, metrics);
	size_t watched[RUNTIME_KIND_COUNT] = {0};
	struct builder publishers = {0}; /* their pids */
	for (struct process *process = NULL; (process = collector_next(metrics->collector, process));) {
		watched[process->runtime]++;
		if (add_built_in(exposition, process) || metrics->dotnet_monitor_names)
			builder_u32(&publishers, (uint32_t)process->pid);
	}
	for (int kind = 0; kind < RUNTIME_KIND_COUNT; kind++)
		add_runtime_kind(exposition, metrics, kind, watched[kind]);
	exposition_close_families(exposition);
	for (struct cursor pids = cursor_over(publishers.data, publishers.size); pids.left;)
		add_published(exposition, collector_find(metrics->collector, (pid_t)cursor_u32(&pids)),
		              metrics->dotnet_monitor_names);
	builder_fini(&publishers);
	return exposition;
}
