/* Asks the host whether a pid is a runtime, one question at a time for each. */
#include "daemon/collect/target.h"

struct inspection {
	pid_t pid;
	struct collector *collector;
	struct channel_call *call;
	unsigned flags;
	unsigned next_flags;
	bool must_repeat;      /* the process may have changed since the question went out */
	bool is_of_first_scan; /* counted in the collector's `unsettled` */
	UT_hash_handle hh;
};

static struct inspection *find(const struct collector *collector, pid_t pid)
{
	struct inspection *inspection;
	HASH_FIND_INT(collector->inspections, &pid, inspection);
	return inspection;
}

static void release(struct inspection *inspection)
{
	channel_cancel(&inspection->call);
	HASH_DEL(inspection->collector->inspections, inspection);
	free(inspection);
}

void inspection_give_up(struct collector *collector, pid_t pid)
{
	struct inspection *inspection = find(collector, pid);
	if (!inspection || !inspection->is_of_first_scan)
		return;
	inspection->is_of_first_scan = false;
	collector->unsettled--;
	collector_check_settled(collector);
}

static void on_inspected(void *context, const void *answer, int descriptor)
{
	(void)descriptor;
	const struct inspection done = *(struct inspection *)context;
	struct collector *collector = done.collector;
	const struct host_reply *reply = answer;
	if (collector_was_hindered(reply))
		discovery_rescan_later(collector->discovery);
	struct target *target = reply->error ? NULL : target_adopt(collector, reply, done.is_of_first_scan);
	if (target && (done.flags & INSPECT_CALLER)) {
		target->is_waiting = true;
		target->stock.dialled_ns = collect_now_ns();
		target_wake(target, 0);
	} else if (done.flags & INSPECT_CALLER) {
		callers_resume(collector->callers, done.pid);
	}
	inspection_give_up(collector, done.pid);
	release(context);
	if (done.must_repeat)
		inspection_start(collector, done.pid, done.next_flags);
}

void inspection_start(struct collector *collector, pid_t pid, unsigned flags)
{
	struct target *target = target_find(collector, pid);
	if (target && target->has_socket && !(flags & (INSPECT_AFRESH | INSPECT_CALLER))) {
		target->was_passed_over = true;
		return;
	}
	struct inspection *inspection = find(collector, pid);
	if (inspection) {
		inspection->must_repeat = true;
		inspection->next_flags |= flags;
		return;
	}
	inspection = collect_allocated(malloc(sizeof(*inspection)));
	*inspection = (struct inspection){.pid = pid,
	                                  .collector = collector,
	                                  .flags = flags,
	                                  .is_of_first_scan = !collector->has_scanned};
	collector->unsettled += inspection->is_of_first_scan;
	HASH_ADD_INT(collector->inspections, pid, inspection);
	collector_call(collector, &inspection->call,
	               (struct host_call){HOST_INSPECT,
	                                  flags & INSPECT_THOROUGHLY ? HOST_SEARCH_MAPS : 0,
	                                  {.pid = pid},
	                                  .on_answer = on_inspected,
	                                  .context = inspection});
}

void inspection_free_all(struct collector *collector)
{
	while (collector->inspections)
		release(collector->inspections);
}
