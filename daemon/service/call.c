/* A call's replies and its end. */
#include <event2/event.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <utlist.h>

#include "daemon/collect/support.h"
#include "daemon/service/internal.h"

enum { MESSAGE_SIZE = 2048 };

void call_set_following(struct service_call *call, bool following)
{
	if (call->following == following)
		return;
	call->following = following;
	struct watched *watched = watched_of(call->target);
	const struct suspension_tracer *tracer = &call->service->tracer;
	bool changed = following ? watched->followers++ == 0 : --watched->followers == 0;
	if (changed && tracer->on_interest)
		tracer->on_interest(tracer->context, call->target, following);
}

/* The call stays in the list until the loop frees it, so that walks of the list survive callbacks. */
void service_cancel(struct service_call *call)
{
	if (call->state == CALL_OVER)
		return;
	if (call->subscription)
		collect_unsubscribe(call->subscription);
	if (call->pending)
		collect_request_cancel(call->pending);
	call_set_following(call, false);
	pace_release(call);
	listing_detach(call);
	call->state = CALL_OVER;
	call->subscription = NULL;
	call->pending = NULL;
	call->target = NULL;
	event_active(call->wake, EV_TIMEOUT, 0);
}

void call_free(struct service_call *call)
{
	DL_DELETE(call->service->calls, call);
	event_free(call->wake);
	pp__request__free_unpacked(call->request, NULL);
	builder_fini(&call->gathered);
	builder_fini(&call->chunk_sizes);
	free(call);
}

void call_wake_after(struct service_call *call, uint64_t delay_ms)
{
	event_add(call->wake,
	          &(struct timeval){(time_t)(delay_ms / 1000), (suseconds_t)(delay_ms % 1000 * 1000)});
}

Pp__Process *caller_describe(struct obstack *arena, const struct caller *caller,
                             const struct process *process, const struct collect_subscription *selection,
                             bool with_distributions)
{
	Pp__Process *message = convert_process(arena, process, selection, with_distributions);
	if (!caller->sees_command_line)
		message->command_line = (char *)"";
	message->suspension_source = (char *)watched_of(process)->suspension_source;
	return message;
}

void call_send(struct service_call *call, Pp__Reply *reply)
{
	if (call->state == CALL_OVER)
		return;
	if (call->target && !reply->error && !caller_may_see(&call->caller, call->target)) {
		call_fail(call, PP__ERROR__CODE__DENIED, "process %d now belongs to another user",
		          call->target->pid);
		return;
	}
	reply->unix_ns = unix_ns_at(monotonic_now_ns());
	if (!reply->error && (!call->target || call->request->verb == PP__REQUEST__VERB__METHODS))
		listing_send(call, reply);
	else
		call->on_reply(call->context, reply);
	if (reply->last)
		service_cancel(call);
}

void call_send_with_target(struct service_call *call, Pp__Reply *reply)
{
	if (call->state == CALL_OVER)
		return;
	struct obstack arena;
	arena_init(&arena);
	Pp__Process *target = caller_describe(&arena, &call->caller, call->target,
	                                      call->selects ? call->subscription : NULL, true);
	suspensions_describe(&arena, call, target);
	reply->n_processes = 1;
	reply->processes = &target;
	call_send(call, reply);
	obstack_free(&arena, NULL);
}

void call_send_target(struct service_call *call, bool last)
{
	Pp__Reply reply = PP__REPLY__INIT;
	reply.last = last;
	call_send_with_target(call, &reply);
}

void call_send_notice(struct service_call *call, const char *notice)
{
	Pp__Reply reply = PP__REPLY__INIT;
	reply.notice = (char *)notice;
	call_send(call, &reply);
}

void call_fail(struct service_call *call, Pp__Error__Code code, const char *format, ...)
{
	char text[MESSAGE_SIZE];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	Pp__Error error = PP__ERROR__INIT;
	error.message = collect_keep_text(text, sizeof(text));
	error.code = code;
	Pp__Reply reply = PP__REPLY__INIT;
	reply.last = true;
	reply.error = &error;
	call_send(call, &reply);
	free(error.message);
}

bool caller_may_see(const struct caller *caller, struct process *process)
{
	return process->user && (caller->sees_all || caller->uid == process_owner(process));
}

void call_send_list(struct service_call *call, bool last)
{
	Pp__Reply reply = PP__REPLY__INIT;
	reply.last = last;
	call_send(call, &reply);
}
