/* Keeps each process's slowest suspensions, and passes new ones to those who follow them. */
#include "daemon/service/internal.h"

void service_set_tracer(struct service *service, const struct suspension_tracer *tracer)
{
	service->tracer = *tracer;
}

void service_set_suspension_source(struct process *process, const char *source)
{
	watched_of(process)->suspension_source = source;
}

static void keep_if_among_worst(struct watched *watched, const Pp__Suspension *suspension)
{
	size_t place = watched->worst_count;
	for (; place && watched->worst[place - 1]->suspension_seconds < suspension->suspension_seconds;
	     place--)
		watched->worst[place] = watched->worst[place - 1];
	if (place == WORST_KEPT)
		return;
	watched->worst[place] = message_copy(&suspension->base);
	if (watched->worst_count == WORST_KEPT)
		pp__suspension__free_unpacked(watched->worst[WORST_KEPT], NULL);
	else
		watched->worst_count++;
}

/* A method's name takes the same authority as the list of methods. */
static Pp__Suspension suspension_for(const struct caller *caller, const Pp__Suspension *suspension)
{
	Pp__Suspension shown = *suspension;
	if (!caller->may_act)
		shown.method = (char *)"";
	return shown;
}

void service_report_suspension(struct process *process, const Pp__Suspension *suspension)
{
	struct watched *watched = watched_of(process);
	pp__suspension__free_unpacked(watched->in_progress, NULL);
	watched->in_progress = suspension->in_progress ? message_copy(&suspension->base) : NULL;
	if (!suspension->in_progress)
		keep_if_among_worst(watched, suspension);
	for (struct service_call *call = watched->service->calls; call; call = call->next) {
		if (call->target != process || call->request->verb != PP__REQUEST__VERB__PAUSES ||
		    !call->request->follow)
			continue;
		Pp__Suspension shown = suspension_for(&call->caller, suspension);
		Pp__Reply reply = PP__REPLY__INIT;
		reply.suspension = &shown;
		call_send(call, &reply);
	}
}

void suspensions_add_collection(struct process *process, const struct gc_suspension *event)
{
	const struct suspension_tracer *tracer = &watched_of(process)->service->tracer;
	Pp__Suspension suspension = PP__SUSPENSION__INIT;
	suspension.unix_ns = unix_ns_at(event->begin_ns);
	suspension.reason = (char *)event->reason;
	suspension.suspension_seconds = (double)(event->stopped_ns - event->begin_ns) / 1e9;
	suspension.pause_seconds = (double)(event->restarted_ns - event->begin_ns) / 1e9;
	if (tracer->explain)
		tracer->explain(tracer->context, process, event, &suspension);
	service_report_suspension(process, &suspension);
}

void suspensions_describe(struct obstack *arena, const struct service_call *call, Pp__Process *message)
{
	const struct watched *watched = watched_of(call->target);
	size_t open = watched->in_progress != NULL;
	message->n_suspensions = open + watched->worst_count;
	message->suspensions = ARENA_ARRAY(arena, Pp__Suspension *, message->n_suspensions);
	Pp__Suspension *shown = ARENA_ARRAY(arena, Pp__Suspension, message->n_suspensions);
	for (size_t i = 0; i < message->n_suspensions; i++) {
		shown[i] = suspension_for(&call->caller,
		                          i < open ? watched->in_progress : watched->worst[i - open]);
		message->suspensions[i] = &shown[i];
	}
}

void suspensions_forget(struct watched *watched)
{
	for (size_t i = 0; i < watched->worst_count; i++)
		pp__suspension__free_unpacked(watched->worst[i], NULL);
	pp__suspension__free_unpacked(watched->in_progress, NULL);
}
