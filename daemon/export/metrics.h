/* What /metrics holds: every process's series, and the daemon's own health. See docs/metrics.md. */
#ifndef PITCHPIPE_EXPORT_METRICS_H
#define PITCHPIPE_EXPORT_METRICS_H

#include "daemon/collect/collect.h"
#include "daemon/export/exposition.h"
#include "daemon/health.h"

enum { JIT_TOTAL_COUNT = 3, RUNTIME_KIND_COUNT = RUNTIME_PITCHPIPE + 1 };

struct metrics {
	struct collector *collector;
	struct health *health;
	bool dotnet_monitor_names;
	/* A process can end between two scrapes, so its final totals are summed here. */
	struct ended_processes {
		uint64_t count;
		double jit_totals[JIT_TOTAL_COUNT];
	} ended[RUNTIME_KIND_COUNT];
};

void metrics_count_ended(struct metrics *metrics, const struct process *process);
/* Every value as it is now. The caller frees it. */
struct exposition *metrics_gather(struct metrics *metrics, bool open_metrics);

#endif
