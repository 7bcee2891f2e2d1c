#include "jitcore/runtime/suspend_stats.h"

struct live_histogram {
	_Atomic uint64_t buckets[DURATION_BUCKETS], sum_ns, max_ns;
};

/* Suspensions do not overlap, so there is one writer. */
static struct {
	struct live_histogram suspension, pause;
} histograms[SUSPEND_REASON_COUNT];

static void record(struct live_histogram *histogram, uint64_t ns)
{
	unsigned bucket = 0;

	while (bucket < DURATION_BUCKETS - 1 && ns > UINT64_C(1000) << bucket)
		bucket++;
	histogram->sum_ns += ns;
	if (ns > histogram->max_ns)
		histogram->max_ns = ns;
	histogram->buckets[bucket]++;
}

void suspend_stats_record(enum suspend_reason reason, uint64_t suspension_ns, uint64_t pause_ns)
{
	record(&histograms[reason].suspension, suspension_ns);
	record(&histograms[reason].pause, pause_ns);
}

static struct duration_histogram copy_of(const struct live_histogram *histogram)
{
	struct duration_histogram copy = {0};

	for (unsigned i = 0; i < DURATION_BUCKETS; i++) {
		copy.buckets[i] = histogram->buckets[i];
		copy.count += copy.buckets[i];
	}
	copy.sum_ns = histogram->sum_ns;
	copy.max_ns = histogram->max_ns;
	return copy;
}

struct suspend_stats suspend_stats(enum suspend_reason reason)
{
	return (struct suspend_stats){copy_of(&histograms[reason].suspension),
	                              copy_of(&histograms[reason].pause)};
}
