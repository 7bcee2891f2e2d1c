/* The names under which metrics are exported. One figure has one name, whichever way a runtime reports it. */
#ifndef PITCHPIPE_COLLECT_NAMING_H
#define PITCHPIPE_COLLECT_NAMING_H

#include "daemon/collect/sample.h"
#include "proto/counters.h"

void naming_describe_row(enum counter_id id, struct metric *metric);
void naming_describe_histogram(enum histogram_id id, struct metric *metric);

/*
 * Sets a published metric's otel_name and prometheus_name, which the caller then owns, and its otel_unit
 * and export_scale. `is_taken` tells whether another metric of the process has a Prometheus name.
 */
void naming_give_export_names(struct metric *metric, bool (*is_taken)(void *context, const char *name),
                              void *context);

/* The catalogue row that a published metric reports, or COUNTER_COUNT. A NULL generation matches any. */
enum counter_id naming_row_of(const struct metric *metric, const char *generation);

#endif
