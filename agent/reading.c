#include "agent/reading.h"

#include <string.h>

#include "agent/host_counters.h"
#include "agent/runtime.h"
#include "agent/self.h"
#include "agent/status.h"

static _Atomic uint64_t lost_events;

void reading_count_lost(uint32_t events)
{
	lost_events += events;
}

void reading_take(struct reading *reading)
{
	*reading = (struct reading){.monotonic_ns = self_now()};
	bridge_read_counters(reading);
	uint64_t resident;
	if (self_resident_bytes(&resident))
		reading_put(reading, COUNTER_WORKING_SET,
		            (double)resident / counter_units[UNIT_MEGABYTES].to_base);
	reading_put(reading, COUNTER_CPU_TIME, (double)self_clock(CLOCK_PROCESS_CPUTIME_ID) / SECOND);
	reading_put(reading, COUNTER_EVENTS_LOST, (double)lost_events);
}

void pitchpipe_each_counter(pitchpipe_counter_visitor visit, void *context)
{
	struct reading reading;
	reading_take(&reading);
	for (enum counter_id id = 0; id < COUNTER_COUNT; id++)
		if (reading.has[id])
			visit(context, counter_catalogue[id].name, reading.values[id]);
	const struct pitchpipe_counter *counter;
	for (size_t i = 0; (counter = host_counter_at(i)); i++)
		visit(context, counter->name, counter->value);
}

struct search {
	const char *name;
	double value;
	bool found;
};

static void match_counter(void *context, const char *name, double value)
{
	struct search *search = context;
	if (strcmp(name, search->name) == 0) {
		search->value = value;
		search->found = true;
	}
}

enum pitchpipe_status pitchpipe_read_counter(const char *name, double *value)
{
	if (!name || !value)
		return status_null_argument(__func__);
	struct search search = {.name = name};
	pitchpipe_each_counter(match_counter, &search);
	*value = search.value;
	return search.found
	               ? PITCHPIPE_OK
	               : status_fail(PITCHPIPE_ERROR_NOT_FOUND, "this process has no counter named %s", name);
}
