/* How long threads took to stop, and how long they were held. */
#pragma once

#include <stdint.h>

enum suspend_reason { SUSPEND_PITCH, SUSPEND_COLLECTION, SUSPEND_REASON_COUNT };

enum { DURATION_BUCKETS = 29 };

/* Bucket i ends at 2^i microseconds, inclusive; the last has no end. Not cumulative. */
struct duration_histogram {
	uint64_t buckets[DURATION_BUCKETS];
	uint64_t count, sum_ns, max_ns;
};

struct suspend_stats {
	struct duration_histogram suspension; /* the slowest thread's time to stop */
	struct duration_histogram pause;      /* the longest time that a thread was held */
};

/* Any thread; it never waits for a suspension. `count` is always the sum of the buckets. */
struct suspend_stats suspend_stats(enum suspend_reason reason);

/* For the thread that ends a suspension. */
void suspend_stats_record(enum suspend_reason reason, uint64_t suspension_ns, uint64_t pause_ns);
