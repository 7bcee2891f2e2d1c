#include "daemon/bpf/timeline.h"

enum {
	THREADS_REMEMBERED = 4096,
	/* A stock thread counts as stopped a moment before it reaches its futex. */
	SLEEP_LAG_NS = 50000,
	/* The initiator polls, so it may notice that much later that every thread has stopped. */
	POLLING_LAG_NS = 500000,
	STALE_NS = 1000000000,
};

static struct late_thread thread_of(const struct trace_event *event)
{
	struct late_thread thread = {.tid = event->tid};
	memcpy(thread.name, event->thread_name, sizeof(thread.name));
	memcpy(thread.spent_ns, event->spent_ns, sizeof(thread.spent_ns));
	return thread;
}

static void remember(struct builder *ids, uint32_t id)
{
	if (ids->size < THREADS_REMEMBERED * sizeof(id))
		builder_u32(ids, id);
}

bool agent_timeline_feed(struct agent_timeline *timeline, const struct trace_event *event, const char *method)
{
	if (event->kind == TRACE_BEGIN) {
		timeline->signalled.size = timeline->parked.size = 0;
		*timeline = (struct agent_timeline){
		        .is_open = true,
		        .reason = event->value == TRACE_FOR_PITCH ? TRACE_FOR_PITCH : TRACE_FOR_COLLECTION,
		        .number = event->number,
		        .begin_ns = event->ns,
		        .signalled = timeline->signalled,
		        .parked = timeline->parked};
	}
	/* What began before the probes were attached, or has lost events, is left out. */
	timeline->is_open &= event->number == timeline->number;
	if (!timeline->is_open || event->ns < timeline->begin_ns)
		return false;
	switch (event->kind) {
	case TRACE_SIGNALLED:
		remember(&timeline->signalled, event->value);
		break;
	case TRACE_PARKED:
		remember(&timeline->parked, event->inner_tid);
		break;
	case TRACE_STOPPED:
		timeline->stopped_ns = event->ns;
		timeline->late = thread_of(event);
		memcpy(timeline->method, method, strnlen(method, sizeof(timeline->method) - 1));
		break;
	case TRACE_END:
		timeline->is_open = false;
		timeline->unanswered = event->value;
		/* A collection holds every thread to its end; in a pitch cycle each goes on by itself. */
		timeline->held_ns = timeline->reason == TRACE_FOR_COLLECTION ? event->ns - timeline->begin_ns
		                                                             : event->held_ns;
		return timeline->stopped_ns != 0;
	default:
		break;
	}
	return false;
}

static bool holds(const struct builder *ids, uint32_t id)
{
	for (struct cursor in = cursor_over(ids->data, ids->size); in.left;)
		if (cursor_u32(&in) == id)
			return true;
	return false;
}

uint32_t agent_timeline_awaited(const struct agent_timeline *timeline)
{
	struct cursor in =
	        cursor_over(timeline->signalled.data, timeline->stopped_ns ? 0 : timeline->signalled.size);
	while (in.left) {
		uint32_t id = cursor_u32(&in);
		if (!holds(&timeline->parked, id))
			return id;
	}
	return 0;
}

void agent_timeline_fini(struct agent_timeline *timeline)
{
	builder_fini(&timeline->signalled);
	builder_fini(&timeline->parked);
}

static struct trace_event *at(struct stock_timeline *timeline, uint64_t index)
{
	return &timeline->events[index % STOCK_EVENTS_KEPT];
}

bool stock_timeline_feed(struct stock_timeline *timeline, const struct trace_event *event)
{
	bool is_full = timeline->end - timeline->first == STOCK_EVENTS_KEPT;
	bool loses_nothing = !is_full || at(timeline, timeline->first++)->ns + STALE_NS < event->ns;
	*at(timeline, timeline->end++) = *event;
	return loses_nothing;
}

/* The thread's clock may have run since before `first`: that time was spent in the state it was signalled in.
 */
static struct late_thread between(const struct trace_event *first, const struct trace_event *last)
{
	struct late_thread thread = thread_of(last);
	uint64_t total = 0;
	uint64_t *largest = thread.spent_ns;
	for (int state = 0; state < THREAD_STATE_COUNT; state++) {
		uint64_t *spent = &thread.spent_ns[state];
		*spent -= *spent >= first->spent_ns[state] ? first->spent_ns[state] : 0;
		total += *spent;
		largest = *spent > *largest ? spent : largest;
	}
	uint64_t elapsed = last->ns - first->ns;
	if (total > elapsed)
		*largest -= total - elapsed < *largest ? total - elapsed : *largest;
	return thread;
}

struct late_thread stock_timeline_explain(struct stock_timeline *timeline, uint64_t begin_ns,
                                          uint64_t stopped_ns)
{
	while (timeline->first < timeline->end && at(timeline, timeline->first)->ns < begin_ns)
		timeline->first++;
	uint64_t end = timeline->first;
	while (end < timeline->end && at(timeline, end)->ns <= stopped_ns + SLEEP_LAG_NS)
		end++;

	/* The late thread is the last that was signalled again or fell asleep, of those that were signalled.
	 */
	for (; end > timeline->first; end--) {
		const struct trace_event *last = at(timeline, end - 1);
		if (last->kind == TRACE_INTERRUPTED && last->ns > stopped_ns)
			continue;
		/* If all was quiet for most of the wait, the delay was not a signalled thread's. */
		if (last->ns + POLLING_LAG_NS < begin_ns + (stopped_ns - begin_ns) / 2)
			break;
		for (uint64_t i = timeline->first; i < end; i++) {
			const struct trace_event *first = at(timeline, i);
			if (first->kind == TRACE_INTERRUPTED && first->tid == last->tid)
				return between(first, last);
		}
	}
	return (struct late_thread){0};
}
