/* What is read of a stock runtime from outside, at no cost to it. */
#include <errno.h>

#include "daemon/collect/procfs.h"
#include "daemon/collect/target.h"

/* Reading the mappings takes a lock in the target, and there can be tens of thousands. */
#define MAPPINGS_INTERVAL_NS (10 * NS_PER_SECOND)
/* Nothing can be read after an exit, so a process that dials, and may be brief, is read often at first. */
#define SHORTEST_EAGER_NS (5 * NS_PER_MS)
#define EAGER_READS_PER_AGE 40

enum { FIRST_VERSION_WITH_TOTALS = 5, TICKS_PER_MS = 10000 };

static void put(struct target *target, enum counter_id id, double value, uint64_t now)
{
	struct series *series = series_row(&target->store, id, SOURCE_DIRECT);
	if (series)
		series_put(&target->store, series, value, now);
}

static void read_usage(struct target *target, uint64_t now)
{
	SCOPED_FD dir = procfs_open(target->process.pid);
	struct procfs_stat stat;
	/* An exiting process gives up its memory before it is gone. */
	if (dir < 0 || !procfs_read_stat(dir, &stat) || stat.start_ticks != target->process.start_ticks ||
	    !stat.resident_bytes)
		return;
	put(target, COUNTER_CPU_TIME, stat.cpu_seconds, now);
	put(target, COUNTER_WORKING_SET,
	    (double)stat.resident_bytes / counter_to_base(COUNTER_WORKING_SET, 1), now);
}

static void read_mappings(struct target *target, uint64_t now)
{
	if (now < target->stock.mappings_due_ns)
		return;
	/* A runtime that has only just started gets a second look soon. */
	uint64_t age = now - target->process.start_ns;
	target->stock.mappings_due_ns = now + (age < MAPPINGS_INTERVAL_NS ? age : MAPPINGS_INTERVAL_NS);
	struct host_reply reply;
	collector_call(target->collector, HOST_READ_MAPPINGS, 0, target_key(target), &reply);
	if (reply.error || !reply.mappings.count)
		return;
	put(target, COUNTER_CODE_MAPPINGS, (double)reply.mappings.count, now);
	put(target, COUNTER_CODE_BYTES_MAPPED, (double)reply.mappings.bytes, now);
}

static void give_up_reading(struct target *target, const char *cause)
{
	static const enum counter_id totals[] = {COUNTER_IL_BYTES_JITTED, COUNTER_METHODS_JITTED,
	                                         COUNTER_TIME_IN_JIT};
	for (size_t i = 0; i < LENGTH_OF(totals); i++)
		series_disown(&target->store, totals[i]);
	target->process.totals_source = TOTALS_NONE;
	target_set_text(&target->process.totals_problem, cause);
	collector_log(target->collector, COLLECT_INFO, &target->process,
	              "its JIT totals are not read from outside: %s", cause);
	target_wake(target, 0);
}

static bool has_totals(const struct target *target)
{
	return !target->major_version || target->major_version >= FIRST_VERSION_WITH_TOTALS;
}

static bool are_plausible(const struct host_totals *now, const struct host_totals *before)
{
	/* Far above any real total, and below a pointer that was mistaken for one. */
	const uint64_t limit = UINT64_C(1) << 46;
	return now->il_bytes >= before->il_bytes && now->methods >= before->methods &&
	       now->ticks >= before->ticks && (now->il_bytes | now->methods | now->ticks) < limit;
}

static void read_totals(struct target *target, uint64_t now)
{
	if (*target->process.totals_problem)
		return;
	if (!has_totals(target) || target->collector->options.no_memory_reads) {
		give_up_reading(target, has_totals(target) ? "reading memory is turned off"
		                                           : "this version of .NET keeps none");
		return;
	}
	struct host_reply reply;
	collector_call(target->collector, HOST_READ_TOTALS, 0, target_key(target), &reply);
	if (reply.error == ESRCH) {
		/* It has exited, or become another program. */
		target_end(target);
	} else if (collector_was_hindered(&reply) || target->is_ending) {
		return;
	} else if (reply.error || !are_plausible(&reply.totals, &target->stock.totals)) {
		give_up_reading(target,
		                reply.error ? reply.reason : "what was read cannot be running totals");
	} else {
		target->stock.totals = reply.totals;
		target->process.totals_source = TOTALS_MEMORY;
		put(target, COUNTER_IL_BYTES_JITTED, (double)reply.totals.il_bytes, now);
		put(target, COUNTER_METHODS_JITTED, (double)reply.totals.methods, now);
		put(target, COUNTER_TIME_IN_JIT, (double)reply.totals.ticks / TICKS_PER_MS, now);
	}
}

void process_refresh(struct process *process)
{
	struct target *target = target_of(process);
	uint64_t now = collect_now_ns();
	if (process->runtime == RUNTIME_CORECLR && target->collector->options.depth != COLLECT_IDENTIFY) {
		read_totals(target, now);
		read_mappings(target, now);
	}
	/* An agent reports these itself. */
	if (process->totals_source != TOTALS_AGENT)
		read_usage(target, now);
}

void stock_sample(struct target *target)
{
	process_refresh(&target->process);
	target_publish(target);
}

bool stock_needs_fallback(const struct target *target)
{
	return target->state == TARGET_WATCHED && *target->process.totals_problem && has_totals(target) &&
	       target->has_socket && !target->collector->options.no_fallback;
}

void stock_advance(struct target *target)
{
	uint64_t now = collect_now_ns();
	collector_start_ticking(target->collector);
	if (!stock_needs_fallback(target) || *target->process.unreachable)
		target_settle(target);
	uint64_t pause_ns = (now - target->stock.dialled_ns) / EAGER_READS_PER_AGE;
	if (target->stock.dialled_ns && target->process.totals_source == TOTALS_MEMORY &&
	    pause_ns < target->collector->options.interval_ms * NS_PER_MS) {
		read_totals(target, now);
		target_wake(target, pause_ns > SHORTEST_EAGER_NS ? pause_ns : SHORTEST_EAGER_NS);
	}
}
