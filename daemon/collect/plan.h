/* The one EventPipe session that covers all that is wanted of a stock runtime. */
#ifndef PITCHPIPE_COLLECT_PLAN_H
#define PITCHPIPE_COLLECT_PLAN_H

#include "proto/bytes.h"

struct target;

struct plan {
	bool can_omit_stacks;
	bool gc_events;
	bool runtime_counters;     /* System.Runtime is among the providers */
	unsigned counter_interval; /* seconds; 0 without EventCounters */
	unsigned meter_interval;   /* seconds; 0 without meters */
	unsigned max_histograms;
	unsigned max_time_series;
	bool adopts_meter_settings; /* leaves the three above out, to join a collection whatever its own are
	                             */
	struct builder providers;   /* names, each ending with a NUL */
	struct builder meters;      /* likewise */
	size_t provider_count;
};

void plan_make(struct plan *plan, const struct target *target, bool adopts_meter_settings);
void plan_fini(struct plan *plan);

bool plan_is_empty(const struct plan *plan);
bool plan_equals(const struct plan *a, const struct plan *b);
bool plan_is_within_limits(const struct plan *plan);

/* The command that starts the session. */
struct builder plan_message(const struct plan *plan, const char *client_id);

#endif
