/* What is read of a process from outside, at no cost to it. */
#include <errno.h>
#include <sys/param.h>

#include "daemon/collect/target.h"

/* Reading the mappings takes a lock in the target, and there can be tens of thousands. */
#define MAPPINGS_INTERVAL_NS (10 * NS_PER_SECOND)
/* A process that dials may be brief, and its last reading may come too late, so it is read often at first. */
#define SHORTEST_EAGER_NS (5 * NS_PER_MS)
#define EAGER_READS_PER_AGE 40
/* A refresh holds up the loop, so after one that was not quick there is no waiting for a while. */
#define REFRESH_PATIENCE_NS (50 * NS_PER_MS)
#define HURRY_NS NS_PER_SECOND

enum { FIRST_VERSION_WITH_TOTALS = 5, TICKS_PER_MS = 10000 };

static void put(struct target *target, enum counter_id id, double value, uint64_t now)
{
	struct series *series = series_row(&target->store, id, SOURCE_DIRECT);
	if (series)
		series_put(&target->store, series, value, now);
}

static void take_usage(struct target *target, const struct host_figures *figures, uint64_t now)
{
	/* An agent reports these itself, and an exiting process gives up its memory before it is gone. */
	if (target->process.totals_source != TOTALS_AGENT && figures->resident_bytes) {
		put(target, COUNTER_CPU_TIME, figures->cpu_seconds, now);
		put(target, COUNTER_WORKING_SET,
		    (double)figures->resident_bytes / counter_to_base(COUNTER_WORKING_SET, 1), now);
	}
	if (figures->mappings.count) {
		put(target, COUNTER_CODE_MAPPINGS, (double)figures->mappings.count, now);
		put(target, COUNTER_CODE_BYTES_MAPPED, (double)figures->mappings.bytes, now);
	}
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

static void take_totals(struct target *target, const struct host_reply *reply, uint64_t now)
{
	const struct host_totals *totals = &reply->figures.totals;
	if (reply->error || !are_plausible(totals, &target->stock.totals)) {
		give_up_reading(target,
		                reply->error ? reply->reason : "what was read cannot be running totals");
		return;
	}
	target->stock.totals = *totals;
	target->process.totals_source = TOTALS_MEMORY;
	put(target, COUNTER_IL_BYTES_JITTED, (double)totals->il_bytes, now);
	put(target, COUNTER_METHODS_JITTED, (double)totals->methods, now);
	put(target, COUNTER_TIME_IN_JIT, (double)totals->ticks / TICKS_PER_MS, now);
}

static void on_read(void *context, const void *answer, int descriptor)
{
	(void)descriptor;
	struct target *target = context;
	const struct host_reply *reply = answer;
	uint64_t now = collect_now_ns();
	target->stock.read_ns = target->stock.started_ns;
	target->stock.hindrance = collector_was_hindered(reply) ? reply->error : 0;
	target_wake(target, 0);
	if (reply->error == ESRCH) {
		/* It has exited, or become another program. */
		target_end(target);
	} else if (!target->stock.hindrance) {
		if (target->stock.flags & HOST_WITH_TOTALS)
			take_totals(target, reply, now);
		take_usage(target, &reply->figures, now);
		target->stock.had_sessions |= reply->figures.has_sessions;
		if (target->stock.owes_reading)
			stock_read_last(target);
	}
}

static uint32_t choose_flags(struct target *target, uint64_t now)
{
	const struct collect_options *options = &target->collector->options;
	if (target->process.runtime != RUNTIME_CORECLR || options->depth == COLLECT_IDENTIFY)
		return 0;
	if (!*target->process.totals_problem && (!has_totals(target) || options->no_memory_reads))
		give_up_reading(target, has_totals(target) ? "reading memory is turned off"
		                                           : "this version of .NET keeps none");
	uint32_t flags = *target->process.totals_problem ? 0 : HOST_WITH_TOTALS;
	if (!target->stock.read_ns && options->depth == COLLECT_WATCH)
		flags |= HOST_WITH_SESSIONS;
	if (now < target->stock.mappings_due_ns)
		return flags;
	/* A runtime that has only just started gets a second look soon. */
	target->stock.mappings_due_ns = now + MIN(now - target->process.start_ns, MAPPINGS_INTERVAL_NS);
	return flags | HOST_WITH_MAPPINGS;
}

void stock_read(struct target *target)
{
	if (target->stock.call)
		return;
	target->stock.started_ns = collect_now_ns();
	target->stock.flags = choose_flags(target, target->stock.started_ns);
	collector_call(target->collector, &target->stock.call,
	               (struct host_call){HOST_READ, target->stock.flags, target_key(target),
	                                  .on_answer = on_read, .context = target});
}

void stock_read_last(struct target *target)
{
	target->stock.owes_reading = target->stock.call != NULL;
	target->stock.mappings_due_ns = collect_now_ns() + MAPPINGS_INTERVAL_NS;
	stock_read(target);
}

void process_refresh(struct process *process)
{
	struct target *target = target_of(process);
	struct collector *collector = target->collector;
	stock_read(target);
	uint64_t now = collect_now_ns(), until = target->stock.started_ns + REFRESH_PATIENCE_NS;
	if (now > collector->hurried_until_ns && now < until && !channel_wait(&target->stock.call, until))
		collector->hurried_until_ns = now + HURRY_NS;
}

void stock_sample(struct target *target)
{
	target->stock.owes_round = true;
	stock_read(target);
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
	if (target->process.totals_source == TOTALS_MEMORY)
		endings_follow(target);
	if (target->stock.call)
		return;
	if (target->stock.owes_round)
		target_publish(target);
	target->stock.owes_round = false;
	uint64_t pause_ns = MAX((now - target->stock.dialled_ns) / EAGER_READS_PER_AGE, SHORTEST_EAGER_NS);
	if (target->stock.dialled_ns && target->process.totals_source == TOTALS_MEMORY &&
	    pause_ns < target->collector->options.interval_ms * NS_PER_MS &&
	    target_has_come(target, target->stock.started_ns + pause_ns))
		stock_read(target);
}
