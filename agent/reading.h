/* The catalogue's counters at one moment. Every output starts from here, so they all agree. */
#ifndef AGENT_READING_H
#define AGENT_READING_H

#include <stdint.h>

#include "proto/counters.h"

struct reading {
	uint64_t monotonic_ns;
	bool has[COUNTER_COUNT];
	double values[COUNTER_COUNT]; /* in the catalogue's units */
};

void reading_take(struct reading *reading);

/* Adds to a total that the agent keeps itself: events lost, requests refused or clients dropped. */
void reading_count(enum counter_id id, uint32_t amount);

#endif
