/* A choice of counters in dotnet-counters' syntax: "Provider[name,name],EventCounters\Other,Meters.*". */
#ifndef PITCHPIPE_COLLECT_SELECTION_H
#define PITCHPIPE_COLLECT_SELECTION_H

#include "daemon/collect/host.h"
#include "daemon/collect/sample.h"

enum { SELECTION_MAX_LENGTH = 4096 };

/* One counter, or all of a provider's. */
struct selection_entry {
	const char *provider;
	const char *name; /* NULL for all */
	bool wants_event_counters;
	bool wants_meter;
	bool has_meter; /* the process has a Meter of this name */
};

struct selection {
	char *text; /* what the entries point into */
	struct selection_entry *entries;
	size_t count;
};

/* NULL and "" select nothing. After a failure there is nothing to free. */
bool selection_parse(struct selection *selection, const char *text, char reason[HOST_REASON_SIZE]);
void selection_fini(struct selection *selection);

/* Going by the metric's origin, provider and name. */
bool selection_entry_matches(const struct selection_entry *entry, const struct metric *metric);

#endif
