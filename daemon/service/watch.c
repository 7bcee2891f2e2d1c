/* Streams: of the list of processes, and of one process. */
#include "daemon/collect/support.h"
#include "daemon/service/internal.h"

enum { FIRST_LIST_LAG_MS = 100 };
/* Streams of the whole list slow down rather than take over a fifth of the loop's time together. */
enum { LIST_COST_FACTOR = 5 };

void watch_all(struct service_call *call)
{
	uint64_t interval_ms = call->service->interval_ms ? call->service->interval_ms : 1000;
	if (call->request->interval_seconds)
		interval_ms = call->request->interval_seconds * UINT64_C(1000);
	/* A collector made for this call samples in step with it; lagging a little gives each list new
	 * values. */
	if (call->state == CALL_NEW)
		interval_ms += FIRST_LIST_LAG_MS;
	call->state = CALL_RUNNING;

	size_t watchers = 0;
	for (const struct service_call *other = call->service->calls; other; other = other->next)
		watchers += other->state == CALL_RUNNING && !other->target && !other->pending;
	if (call->listing)
		call->service->health->replies_skipped++;
	else
		call_send_list(call, false);
	uint64_t fair_ms = call->listing_work_ns * watchers * LIST_COST_FACTOR / NS_PER_MS;
	uint64_t pace_ms = fair_ms > interval_ms ? fair_ms : interval_ms;
	if (call->state != CALL_OVER)
		call_wake_after(call, pace_ms);
}

void watch_send_round(struct service_call *call)
{
	struct allowance *payer = call->caller.allowance;
	if (payer && allowance_wait_ms(payer, CLIENT_RATE)) {
		call->service->health->replies_skipped++;
		return;
	}
	uint64_t began_ns = work_clock_ns();
	call_send_target(call, false);
	allowance_charge_work(payer, began_ns);
}

static void on_selected_sample(void *context, struct process *process)
{
	(void)process;
	struct service_call *call = context;
	if (call->selects)
		watch_send_round(call);
}

static void on_notice(void *context, struct process *process, bool is_error, const char *message)
{
	if (is_error)
		call_fail(context, PP__ERROR__CODE__FAILED, "%s (%d): %s", process->name, process->pid,
		          message);
	else
		call_send_notice(context, message);
}

void watch_target(struct service_call *call)
{
	const Pp__Request *request = call->request;
	bool pauses = request->verb == PP__REQUEST__VERB__PAUSES;
	bool stock = call->target->runtime == RUNTIME_CORECLR;
	if (stock && !call->caller.may_act && (pauses || *request->counters)) {
		call_send_notice(call, "opening a session in a .NET process needs the token; showing what is "
		                       "collected already");
	} else if (pauses || *request->counters) {
		struct collect_wish wish = {.counters = pauses ? NULL : request->counters,
		                            .interval_seconds = request->interval_seconds,
		                            .max_histograms = request->max_histograms,
		                            .max_time_series = request->max_time_series,
		                            .gc_events = pauses,
		                            .on_sample = on_selected_sample,
		                            .on_notice = on_notice,
		                            .context = call};
		char reason[HOST_REASON_SIZE];
		call->subscription = process_subscribe(call->target, &wish, reason);
		if (!call->subscription) {
			call_fail(call, PP__ERROR__CODE__BAD_REQUEST, "%s", reason);
			return;
		}
		call->session_ns = stock ? collect_now_ns() : 0;
		call->selects = !pauses;
		call_set_following(call, pauses && call->caller.may_act);
	}
	call_send_target(call, false);
}
