/* One provider's counters as .NET's EventCounters, for one client at its own interval. */
#ifndef AGENT_EVENT_COUNTERS_H
#define AGENT_EVENT_COUNTERS_H

#include "agent/host_counters.h"
#include "agent/reading.h"
#include "proto/nettrace_writer.h"

enum { LEVEL_ALWAYS = 0 };
enum counter_shape { SHAPE_MEAN, SHAPE_SUM, SHAPE_COUNT };

struct counter_feed {
	struct counter_feed *next;
	char provider[HOST_NAME_SIZE];
	uint32_t interval_ms;
	uint64_t due;
	uint32_t declarations[SHAPE_COUNT]; /* 0 until first used */
	/* Increments are counted from the last round that was written. */
	struct reading previous;
	double previous_host[HOST_COUNTERS_MAX];
};

/* The EventCounterIntervalSec among a provider's arguments, in milliseconds; 0 when they ask for no counters.
 */
uint32_t counter_feed_interval(const char *arguments);

/* The caller frees the feed. */
struct counter_feed *counter_feed_new(const char *provider, uint32_t interval_ms);
void counter_feed_write(struct counter_feed *feed, struct nettrace_writer *writer);

#endif
