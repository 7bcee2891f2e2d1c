#include "proto/counters.h"

#include <math.h>
#include <string.h>

#define AS_COUNTER(id, name, prometheus, otel, generation, unit, kind, title, help) \
	{name, prometheus, otel, generation, UNIT_##unit, KIND_##kind, title, help},
const struct counter_info counter_catalogue[COUNTER_COUNT] = {COUNTERS(AS_COUNTER)};

#define AS_HISTOGRAM(id, name, prometheus, help) {name, prometheus, help},
const struct histogram_info histogram_catalogue[HISTOGRAM_COUNT] = {HISTOGRAMS(AS_HISTOGRAM)};

const struct counter_unit_info counter_units[] = {
        [UNIT_COUNT] = {"", 1},         [UNIT_BYTES] = {"B", 1},
        [UNIT_MEGABYTES] = {"MB", 1e6}, [UNIT_MILLISECONDS] = {"ms", 1e-3},
        [UNIT_SECONDS] = {"s", 1},      [UNIT_PERCENT] = {"%", 1e-2},
};

enum counter_id counter_find(const char *name)
{
	enum counter_id id = 0;
	while (id < COUNTER_COUNT && strcmp(counter_catalogue[id].name, name) != 0)
		id++;
	return id;
}

double counter_to_base(enum counter_id id, double value)
{
	return value * counter_units[counter_catalogue[id].unit].to_base;
}

enum histogram_id histogram_find(const char *name)
{
	enum histogram_id id = 0;
	while (id < HISTOGRAM_COUNT && strcmp(histogram_catalogue[id].name, name) != 0)
		id++;
	return id;
}

double histogram_upper_bound(unsigned bucket)
{
	return bucket < HISTOGRAM_BUCKETS - 1 ? (double)(1U << bucket) / 1e6 : (double)INFINITY;
}

unsigned histogram_bucket(double seconds)
{
	unsigned bucket = 0;
	while (seconds > histogram_upper_bound(bucket))
		bucket++;
	return bucket;
}
