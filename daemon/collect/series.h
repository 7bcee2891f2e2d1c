/* Keeps one process's series. */
#ifndef PITCHPIPE_COLLECT_SERIES_H
#define PITCHPIPE_COLLECT_SERIES_H

#include "daemon/collect/sample.h"
#include "proto/bytes.h"
#include "proto/counters.h"

enum {
	SERIES_MAX_COUNT = 4096,
	SERIES_MAX_METRICS = 1024,
	SERIES_MAX_HISTOGRAMS = 16, /* of the catalogue, for all reasons together */
	SERIES_MAX_NAME = 256,      /* bytes of a provider's or a metric's name, with the NUL */
	SERIES_MAX_TAGS = 1024,
	/*
	 * Memory for what processes publish. Each may always have its own bytes. Beyond them it may hold a
	 * fraction of what is left of the pool, so that large ones leave room for those that come later.
	 */
	SERIES_OWN_BYTES = 16 << 10,
	SERIES_POOL_BYTES = 64 << 20,
	SERIES_POOL_FRACTION = 8,
};

/* Of all stores together. */
struct series_memory {
	size_t held_bytes;
	uint64_t refusals; /* which count as dropped too */
};

const struct series_memory *series_memory(void);

/* A catalogue row keeps the source that fed it first, since sources count from different moments. */
enum series_source {
	SOURCE_NONE,
	SOURCE_DIRECT, /* an agent, /proc or the process's memory */
	SOURCE_GC_EVENTS,
	SOURCE_METER,
	SOURCE_EVENT_COUNTER,
};

/* A metric that a process has published. */
struct published_metric {
	struct metric metric;
	bool is_observable; /* a Meter's instrument whose values are the program's own totals */
};

struct series_store {
	struct series_set *set;
	size_t capacity;
	uint64_t process_start_ns;
	uint64_t *dropped;
	size_t held_bytes;
	bool has_news;
	struct series *rows[COUNTER_COUNT];
	uint8_t sources[COUNTER_COUNT];
	struct series *histograms[SERIES_MAX_HISTOGRAMS];
	struct stored_metric *metrics;
	struct stored_metric *exported; /* the same, by Prometheus name */
};

void series_init(struct series_store *store, struct series_set *set, uint64_t process_start_ns,
                 uint64_t *dropped);
void series_fini(struct series_store *store);

/* Takes a row for a source if it is free. Returns whether the source has it. */
bool series_claim(struct series_store *store, enum counter_id id, enum series_source source);
/* A row's series, made if need be; NULL if another source has the row. */
struct series *series_row(struct series_store *store, enum counter_id id, enum series_source source);
/* Removes a row's series and frees the row; or all of a source's. */
void series_disown(struct series_store *store, enum counter_id id);
void series_disown_source(struct series_store *store, enum series_source source);

/*
 * Finds a metric by origin, provider and name, or copies the description, whose other strings may be
 * NULL and whose names for exporters are ignored. NULL past a limit, or if its kind has changed.
 */
struct published_metric *series_metric(struct series_store *store, const struct metric *description);
/* The series with these tags, as published. NULL past a limit, or for a NULL metric. */
struct series *series_tagged(struct series_store *store, struct published_metric *metric, const char *tags);
/* NULL past the limit, or for a reason that is not a plain word. */
struct series *series_histogram(struct series_store *store, enum histogram_id id, const char *reason);
void series_remove_histograms(struct series_store *store);
/* Adds one duration to a histogram that has been kept since the attach. */
void series_observe(struct series_store *store, enum histogram_id id, const char *reason, double seconds,
                    uint64_t now_ns);
bool series_has_meter(const struct series_store *store, const char *provider);

/* Removes the metrics, and their series, that `keep_metric` turns down. */
void series_prune(struct series_store *store,
                  bool (*keep_metric)(const void *context, const struct metric *metric), const void *context);

/* Sets a value. Its change is measured from the last round. */
void series_put(struct series_store *store, struct series *series, double value, uint64_t now_ns);
/* Adds to a value that has been counted since the attach. */
void series_add(struct series_store *store, struct series *series, double change, uint64_t now_ns);
/* Whether it has been updated since the last round ended. */
bool series_is_pending(const struct series_store *store, const struct series *series);
/* Returns false, and ends nothing, if nothing has been updated. */
bool series_end_round(struct series_store *store);

/* A process's own timestamp, or the present if its clock is evidently not ours. */
uint64_t series_moment(uint64_t claimed_ns);

#endif
