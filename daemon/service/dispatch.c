/* Checks a request, finds its target, and hands it to a stream or a command. */
#include <errno.h>
#include <event2/event.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "daemon/collect/procfs.h"
#include "daemon/collect/support.h"
#include "daemon/service/internal.h"

/* A runtime that has only just started may not have been found yet. */
enum { DISCOVERY_GRACE_MS = 1200 };
enum { REQUEST_NAME_MAX = 1024 };

static void run_on(struct service_call *call, struct process *target)
{
	const struct suspension_tracer *tracer = &call->service->tracer;
	if (call->request->verb == PP__REQUEST__VERB__PAUSES && tracer->refresh)
		tracer->refresh(tracer->context, target);
	evtimer_del(call->wake);
	if (!pace_admit(call, target))
		return;
	if (request_has_many_replies(call->request))
		watch_target(call);
	else
		command_start(call);
}

static bool is_target(const struct service_call *call, struct process *process)
{
	const Pp__Request *request = call->request;
	bool matches = request->pid ? request->pid == (uint32_t)process->pid
	                            : !*request->name || strcmp(request->name, process->name) == 0;
	return matches && caller_may_see(&call->caller, process);
}

static void on_explained(void *context, const char *reason)
{
	struct service_call *call = context;
	call->pending = NULL;
	call_fail(call, PP__ERROR__CODE__NOT_FOUND, "pid %u: %s", call->request->pid, reason);
}

/* The owner of a pid is no secret, but whether another user's process holds a runtime is. */
static void fail_not_found(struct service_call *call)
{
	const Pp__Request *request = call->request;
	struct procfs_owner owner;
	if (!request->pid) {
		call_fail(call, PP__ERROR__CODE__NOT_FOUND, "no process is named '%s'", request->name);
	} else if (!call->caller.sees_all && procfs_read_owner((pid_t)request->pid, &owner) &&
	           owner.uid != call->caller.uid) {
		call_fail(call, PP__ERROR__CODE__NOT_FOUND, "process %u belongs to another user",
		          request->pid);
	} else {
		call->state = CALL_RUNNING;
		call->pending =
		        collector_explain(call->service->collector, (pid_t)request->pid, on_explained, call);
	}
}

static void find_target(struct service_call *call)
{
	const Pp__Request *request = call->request;
	struct process *found = NULL;
	char pids[256] = "";
	size_t matches = 0, used = 0;
	for (struct process *process = NULL; (process = collector_next(call->service->collector, process));) {
		if (!is_target(call, process))
			continue;
		if (!matches++)
			found = process;
		if (used < sizeof(pids) - 32)
			used += (size_t)snprintf(pids + used, sizeof(pids) - used, "%s%d", used ? ", " : "",
			                         process->pid);
		else
			strcpy(pids + used, "...");
	}
	bool may_appear = call->service->discovers &&
	                  (!request->pid || kill((pid_t)request->pid, 0) == 0 || errno != ESRCH);
	if (matches > 1 && *request->name) {
		call_fail(call, PP__ERROR__CODE__AMBIGUOUS,
		          "%zu processes are named '%s': choose a pid among %s", matches, request->name,
		          pids);
	} else if (found) {
		run_on(call, found);
	} else if (call->state == CALL_NEW && (request->await_target || may_appear)) {
		call->state = CALL_AWAITING;
		if (!request->await_target)
			call_wake_after(call, DISCOVERY_GRACE_MS);
	} else {
		fail_not_found(call);
	}
}

void dispatch_awaiting(struct service *service, struct process *process)
{
	for (struct service_call *call = service->calls; call; call = call->next)
		if (call->state == CALL_AWAITING && is_target(call, process))
			run_on(call, process);
}

bool request_has_many_replies(const Pp__Request *request)
{
	return request->verb == PP__REQUEST__VERB__WATCH ||
	       (request->verb == PP__REQUEST__VERB__PAUSES && request->follow);
}

bool request_changes_target(const Pp__Request *request)
{
	return request->verb == PP__REQUEST__VERB__PITCH ||
	       (request->verb == PP__REQUEST__VERB__BUDGET && request->budget && request->budget->change);
}

bool request_needs_authority(const Pp__Request *request)
{
	return request_changes_target(request) || request->verb == PP__REQUEST__VERB__METHODS ||
	       request->verb == PP__REQUEST__VERB__PROFILE;
}

static void refuse_long_name(struct service_call *call)
{
	call->service->health->requests_oversized++;
	call_fail(call, PP__ERROR__CODE__BAD_REQUEST, "a process's name has at most %d bytes",
	          REQUEST_NAME_MAX);
}

static void start(struct service_call *call)
{
	const Pp__Request *request = call->request;
	bool watch = request->verb == PP__REQUEST__VERB__WATCH;
	bool targeted = request->pid || *request->name || (watch && request->await_target);
	if (!protobuf_c_enum_descriptor_get_value(&pp__request__verb__descriptor, (int)request->verb))
		call_fail(call, PP__ERROR__CODE__BAD_REQUEST, "the daemon is older than this request");
	else if (request->pid > INT32_MAX)
		call_fail(call, PP__ERROR__CODE__BAD_REQUEST, "%u is not a pid", request->pid);
	else if (strlen(request->name) > REQUEST_NAME_MAX)
		refuse_long_name(call);
	else if (request_needs_authority(request) && !call->caller.may_act)
		call_fail(call, PP__ERROR__CODE__DENIED, "this caller may only read counters");
	else if (!request->pid && !call->service->discovers &&
	         collector_statistics(call->service->collector)->shortages)
		call_fail(call, PP__ERROR__CODE__FAILED,
		          "cannot look at every process: out of descriptors or memory");
	else if (request->verb == PP__REQUEST__VERB__LIST)
		call_send_list(call, true);
	else if (targeted)
		find_target(call);
	else if (watch)
		watch_all(call);
	else
		call_fail(call, PP__ERROR__CODE__BAD_REQUEST, "the request names no process");
}

static void on_wake(evutil_socket_t fd, short what, void *context)
{
	(void)fd;
	(void)what;
	struct service_call *call = context;
	if (call->state == CALL_OVER) {
		call_free(call);
	} else if (call->service->settled || call->request->await_target) {
		struct allowance *payer = call->state == CALL_NEW ? call->caller.allowance : NULL;
		uint64_t began_ns = work_clock_ns();
		start(call);
		allowance_charge_work(payer, began_ns);
	}
}

/* Without unknown fields, which unpack to thirty times their size and would be kept as long as a stream. */
static Pp__Request *copy_request(Pp__Request request)
{
	Pp__PitchRequest pitch = request.pitch ? *request.pitch : (Pp__PitchRequest)PP__PITCH_REQUEST__INIT;
	Pp__BudgetRequest budget =
	        request.budget ? *request.budget : (Pp__BudgetRequest)PP__BUDGET_REQUEST__INIT;
	request.base.n_unknown_fields = pitch.base.n_unknown_fields = budget.base.n_unknown_fields = 0;
	request.pitch = &pitch;
	request.budget = &budget;
	return message_copy(&request.base);
}

struct service_call *service_call(struct service *service, const struct caller *caller,
                                  const Pp__Request *request, service_reply_fn *on_reply, void *context)
{
	struct service_call *call = collect_allocated(malloc(sizeof(*call)));
	*call = (struct service_call){.service = service,
	                              .caller = *caller,
	                              .request = copy_request(*request),
	                              .on_reply = on_reply,
	                              .context = context,
	                              .wake = evtimer_new(service->base, on_wake, call)};
	DL_APPEND(service->calls, call);
	event_active(call->wake, EV_TIMEOUT, 0);
	return call;
}
