/* A limit on a rate, with room for bursts. */
#ifndef PITCHPIPE_SERVICE_ALLOWANCE_H
#define PITCHPIPE_SERVICE_ALLOWANCE_H

#include <stdbool.h>
#include <stdint.h>

struct rate {
	unsigned spacing_ms;
	unsigned burst;
};

/* For a client's requests and the work done for it. */
#define CLIENT_RATE ((struct rate){.spacing_ms = 5, .burst = 2000})

/* Starts zeroed, which is full. */
struct allowance {
	uint64_t full_ns; /* when it will be full again, on the monotonic clock */
};

/* How long until it has one to spend; 0 if it has now. */
uint64_t allowance_wait_ms(const struct allowance *allowance, struct rate rate);
/* Even if it has none: the wait then grows. */
void allowance_spend(struct allowance *allowance, struct rate rate);
/* Spends one if it has one. */
bool allowance_take(struct allowance *allowance, struct rate rate);

/* The CPU time of this thread, for allowance_charge_work(). */
uint64_t work_clock_ns(void);
/* Spends so much that the work done since `began_ns` can take a quarter of the thread's time at most. NULL
 * pays nothing. */
void allowance_charge_work(struct allowance *allowance, uint64_t began_ns);

#endif
