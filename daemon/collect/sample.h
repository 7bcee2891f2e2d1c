/* The one sample model: whatever the source, a process has a set of series, each of one metric. */
#ifndef PITCHPIPE_COLLECT_SAMPLE_H
#define PITCHPIPE_COLLECT_SAMPLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum metric_kind {
	METRIC_GAUGE,
	METRIC_TOTAL,     /* a running total, which falls only by starting again */
	METRIC_HISTOGRAM, /* buckets, count and sum, all running totals */
	METRIC_SUMMARY,   /* quantiles of the last round; count and sum are running totals */
};

enum metric_origin {
	METRIC_CATALOGUE,     /* of proto/counters.h: the same on every runtime and version */
	METRIC_EVENT_COUNTER, /* exactly as the process published it */
	METRIC_METER,         /* exactly as the process published it */
};

/*
 * Strings are valid UTF-8 and never NULL. Those of the last two origins come from the process, so they
 * may hold markup or control characters, and they live as long as the series.
 */
struct metric {
	enum metric_origin origin;
	enum metric_kind kind;
	bool is_additive;         /* a gauge whose values may be summed, as an UpDownCounter's */
	const char *provider;     /* "System.Runtime" for the catalogue */
	const char *name;         /* the key in a snapshot and in a counter selection */
	const char *display_name; /* what dotnet-counters shows, without the unit */
	const char *unit;         /* of a series' value, as published: "B", "ms", "{order}" or "" */
	const char *help;
	const char *meter_tags; /* as published, "k=v,k=v" */
	const char *instrument_tags;

	/* For exporters. The names are empty where another metric exports the same figure. */
	const char *otel_name;
	const char *otel_unit;       /* of value * export_scale */
	const char *prometheus_name; /* a valid name, complete with unit and "_total" */
	double export_scale;
};

struct tag {
	const char *key; /* OpenTelemetry's spelling: "gc.heap.generation" */
	const char *value;
};

#define DISTRIBUTION_MAX_POINTS 29

/* A histogram's buckets or a summary's quantiles. */
struct distribution {
	uint64_t count;
	double sum;
	bool has_totals; /* .NET 6 sends neither count nor sum */
	size_t point_count;
	struct distribution_point {
		double at;    /* a bucket's finite upper bound, ascending; or a quantile from 0 to 1 */
		double value; /* observations up to that bound (cumulative); or the quantile's value */
	} points[DISTRIBUTION_MAX_POINTS];
};

struct series {
	const struct metric *metric;
	const struct tag *tags; /* keys are distinct */
	uint32_t tag_count;
	bool since_attach;                 /* a total that starts at start_ns rather than with the process */
	bool is_event_driven;              /* updated only when it changes, so its value holds until now */
	double value;                      /* a gauge's level or a running total, in metric->unit */
	double change;                     /* of value, over the last interval_seconds */
	double interval_seconds;           /* as measured; 0 while there is no change to report yet */
	uint64_t start_ns;                 /* CLOCK_MONOTONIC; moves when a total starts again */
	uint64_t start_unix_ns;            /* as an exporter has given it; 0 until then */
	uint64_t updated_ns;               /* CLOCK_MONOTONIC; gives the sample's age; 0 before any value */
	uint64_t round;                    /* the set's round in which it was last updated */
	struct distribution *distribution; /* for histograms and summaries, else NULL */
};

/* Series in order of first appearance. Pointers into a set hold until the event loop runs again. */
struct series_set {
	struct series **items;
	size_t count;
	uint64_t round; /* rises before each on_sample: what is new has series->round == round */
};

/* The series of the catalogue row with this name, or NULL. */
const struct series *series_find(const struct series_set *set, const char *name);

/*
 * A stock runtime's suspension for a collection, from its GC events.
 * Times are the target's CLOCK_MONOTONIC in nanoseconds, like bpf_ktime_get_ns().
 */
struct gc_suspension {
	uint64_t begin_ns;     /* SuspendEEBegin */
	uint64_t stopped_ns;   /* SuspendEEEnd: every thread has stopped */
	uint64_t restarted_ns; /* RestartEEEnd */
	uint64_t thread_id;    /* the initiator, in the target's pid namespace */
	const char *reason;    /* "gc" or "gc-prep" */
	int generation;        /* of the collection started in it, or -1 */
};

#endif
