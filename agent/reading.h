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

/* Counts samples or events that a slow reader did not get. */
void reading_count_lost(uint32_t events);

#endif
