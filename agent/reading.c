#include "agent/reading.h"

#include "agent/host_counters.h"
#include "agent/runtime.h"
#include "agent/self.h"
#include "agent/status.h"
#include "jitcore/jitcore.h"
#include "jitcore/pitch/pitch.h"
#include "jitcore/runtime/jit/saved_profiles.h"
#include "jitcore/runtime/jit_stats.h"
#include "jitcore/settings.h"

enum { FIRST_OWN = COUNTER_EVENTS_LOST, LAST_OWN = COUNTER_CLIENTS_DROPPED };
_Static_assert(LAST_OWN == FIRST_OWN + 2, "the agent's own totals stand together in the catalogue");

static _Atomic uint64_t own_totals[LAST_OWN - FIRST_OWN + 1];

void reading_count(enum counter_id id, uint32_t amount)
{
	own_totals[id - FIRST_OWN] += amount;
}

static void put(struct reading *reading, enum counter_id id, double value)
{
	reading->has[id] = true;
	reading->values[id] = value;
}

static double megabytes(uint64_t bytes)
{
	return (double)bytes / counter_units[UNIT_MEGABYTES].to_base;
}

static void read_code_counters(struct reading *reading)
{
	const double ticks_per_ms = (double)NS_PER_MS / NS_PER_TICK;
	struct jit_totals jit = jit_stats_process();
	put(reading, COUNTER_IL_BYTES_JITTED, (double)jit.il_bytes);
	put(reading, COUNTER_METHODS_JITTED, (double)jit.methods);
	put(reading, COUNTER_TIME_IN_JIT, (double)jit.ticks / ticks_per_ms);
	put(reading, COUNTER_TIME_IN_JIT_QUERIES, (double)jit.query_ticks / ticks_per_ms);
	put(reading, COUNTER_NATIVE_BYTES_JITTED, (double)jit.native_bytes);

	struct pitch_counters pitch = pitch_counters();
	put(reading, COUNTER_CODE_BYTES_LIVE, (double)pitch.live_bytes);
	put(reading, COUNTER_CODE_BYTES_RESIDENT, (double)pitch.resident_bytes);
	put(reading, COUNTER_CODE_BUDGET, (double)pitch.budget);
	put(reading, COUNTER_METHODS_PITCHED, (double)pitch.methods_pitched);
	put(reading, COUNTER_CODE_BYTES_PITCHED, (double)pitch.bytes_pitched);
	put(reading, COUNTER_METHODS_REJITTED, (double)pitch.methods_rejitted);
	put(reading, COUNTER_PITCH_CYCLES, (double)pitch.cycles);
	put(reading, COUNTER_PITCH_CYCLES_GIVEN_UP, (double)pitch.cycles_given_up);
	put(reading, COUNTER_BUDGET_YIELDS, (double)pitch.budget_yields);

	if (jit_settings.profile_in) {
		struct saved_profile_counts profiles = saved_profile_counts();
		put(reading, COUNTER_PROFILES_USED, profiles.used);
		put(reading, COUNTER_PROFILES_STALE, profiles.stale);
	}
}

static void read_runtime_counters(struct reading *reading)
{
	struct jitcore_counters runtime;
	jitcore_read_counters(&runtime);
	/* Every collection is a full one. */
	put(reading, COUNTER_GEN0_GC_COUNT, 0);
	put(reading, COUNTER_GEN1_GC_COUNT, 0);
	put(reading, COUNTER_GEN2_GC_COUNT, (double)runtime.collections);
	put(reading, COUNTER_GC_HEAP_SIZE, megabytes(runtime.heap_bytes));
	put(reading, COUNTER_GC_COMMITTED, megabytes(runtime.heap_committed_bytes));
	put(reading, COUNTER_GC_PAUSE_TIME, (double)runtime.collection_nanoseconds / NS_PER_MS);
	put(reading, COUNTER_ALLOCATED_BYTES, (double)runtime.allocated_bytes);
	put(reading, COUNTER_EXCEPTIONS, (double)runtime.exceptions);
	put(reading, COUNTER_ASSEMBLIES, (double)runtime.assemblies);
	put(reading, COUNTER_THREADPOOL_THREADS, (double)runtime.pool_threads);
	put(reading, COUNTER_THREADPOOL_COMPLETED, (double)runtime.pool_completed_items);
	put(reading, COUNTER_LOCK_CONTENTIONS, (double)runtime.lock_contentions);
}

static void read_working_set(struct reading *reading)
{
	uint64_t resident;
	if (self_resident_bytes(&resident))
		put(reading, COUNTER_WORKING_SET, megabytes(resident));
}

static void read_cpu_time(struct reading *reading)
{
	put(reading, COUNTER_CPU_TIME, (double)clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) / SECOND);
}

static void read_from_memory(struct reading *reading)
{
	if (bridge_has_runtime()) {
		read_code_counters(reading);
		read_runtime_counters(reading);
	}
	for (int id = FIRST_OWN; id <= LAST_OWN; id++)
		put(reading, (enum counter_id)id, (double)own_totals[id - FIRST_OWN]);
}

void reading_take(struct reading *reading)
{
	*reading = (struct reading){.monotonic_ns = clock_ns()};
	read_from_memory(reading);
	read_working_set(reading);
	read_cpu_time(reading);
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
		visit(context, counter->full_name, counter->value);
}

static bool read_by_name(const char *name, double *value)
{
	enum counter_id id = counter_find(name);
	if (id == COUNTER_COUNT) {
		const struct pitchpipe_counter *counter = host_counter_named(name);
		*value = counter ? counter->value : 0;
		return counter != NULL;
	}
	struct reading reading = {0};
	if (id == COUNTER_WORKING_SET)
		read_working_set(&reading);
	else if (id == COUNTER_CPU_TIME)
		read_cpu_time(&reading);
	else
		read_from_memory(&reading);
	*value = reading.values[id];
	return reading.has[id];
}

enum pitchpipe_status pitchpipe_read_counter(const char *name, double *value)
{
	if (!name || !value)
		return status_null_argument(__func__);
	return read_by_name(name, value)
	               ? PITCHPIPE_OK
	               : status_fail(PITCHPIPE_ERROR_NOT_FOUND, "this process has no counter named %s", name);
}
