/* Keeps all callers together from wearing a process out. A loop is slowed down, and a pile-up is refused. */
#include "daemon/collect/support.h"
#include "daemon/service/internal.h"

enum { UNANSWERED_MAX = 16, WAIT_MAX_MS = 5000 };

/* Joining a session and staying is free: it is starting and stopping that costs a runtime. */
#define BRIEF_SESSION_NS (60 * NS_PER_SECOND)

static const struct {
	struct rate rate;
	const char *what;
} limits[BURDEN_COUNT] = {
        [BURDEN_SAMPLE] = {{.spacing_ms = 50, .burst = 200}, "snapshots"},
        [BURDEN_QUESTION] = {{.spacing_ms = 50, .burst = 200}, "questions"},
        [BURDEN_LISTING] = {{.spacing_ms = 1000, .burst = 20}, "method lists and profiles"},
        [BURDEN_CHANGE] = {{.spacing_ms = 1000, .burst = 200}, "pitches and budget changes"},
        [BURDEN_SESSION] = {{.spacing_ms = 5000, .burst = 20}, "brief event sessions"},
};

static enum burden burden_of(const struct service_call *call, const struct process *target)
{
	const Pp__Request *request = call->request;
	bool stock = target->runtime == RUNTIME_CORECLR;
	if (request->verb == PP__REQUEST__VERB__WATCH && !*request->counters)
		return BURDEN_NONE;
	if (request_has_many_replies(request))
		return !stock ? BURDEN_QUESTION : call->caller.may_act ? BURDEN_SESSION : BURDEN_NONE;
	if (request_changes_target(request))
		return BURDEN_CHANGE;
	if (request_needs_authority(request))
		return BURDEN_LISTING;
	return request->verb == PP__REQUEST__VERB__BUDGET ? BURDEN_QUESTION : BURDEN_SAMPLE;
}

/* An agent is sent one command at a time, so a long queue of one kind would hold up the others. */
static bool has_room(const struct service_call *call, const struct process *target)
{
	size_t unanswered = 0;
	for (const struct service_call *other = call->service->calls; other; other = other->next)
		unanswered += other->target == target && other->pending && other->burden == call->burden;
	return unanswered < UNANSWERED_MAX || target->runtime == RUNTIME_CORECLR;
}

bool pace_admit(struct service_call *call, struct process *target)
{
	enum burden burden = call->burden = burden_of(call, target);
	struct allowance *allowance = &watched_of(target)->allowances[burden];
	bool is_owing = burden != BURDEN_NONE && !call->has_turn;
	uint64_t wait_ms = is_owing ? allowance_wait_ms(allowance, limits[burden].rate) : 0;
	bool is_refused = wait_ms > (burden == BURDEN_SAMPLE ? 0 : WAIT_MAX_MS) || !has_room(call, target);
	if (is_owing && !is_refused && burden != BURDEN_SESSION)
		allowance_spend(allowance, limits[burden].rate);
	call->service->health->commands_held_back += wait_ms || is_refused;
	if (wait_ms && !is_refused) {
		call->has_turn = true;
		call_wake_after(call, wait_ms);
		return false;
	}
	call->state = CALL_RUNNING;
	call->target = target;
	if (is_refused && burden == BURDEN_SAMPLE)
		call_send_target(call, true); /* The last sample will do: it carries its age. */
	else if (is_refused)
		call_fail(call, PP__ERROR__CODE__BUSY,
		          "%s (%d) has been asked for too many %s; try again later", target->name,
		          target->pid, limits[burden].what);
	return !is_refused;
}

void pace_release(const struct service_call *call)
{
	if (call->session_ns && collect_now_ns() - call->session_ns < BRIEF_SESSION_NS)
		allowance_spend(&watched_of(call->target)->allowances[BURDEN_SESSION],
		                limits[BURDEN_SESSION].rate);
}
