#include "daemon/service/service.h"

#include <event2/event.h>
#include <stdlib.h>

#include "daemon/collect/support.h"
#include "daemon/service/internal.h"

static bool wants(void *context, const struct process *process)
{
	const struct collect_observer *observer = &((struct service *)context)->observer;
	return !observer->wants || observer->wants(observer->context, process);
}

static void on_added(void *context, struct process *process)
{
	struct service *service = context;
	struct watched *watched = process->user = collect_allocated(malloc(sizeof(*watched)));
	*watched = (struct watched){.service = service, .suspension_source = "runtime"};
	if (service->observer.on_added)
		service->observer.on_added(service->observer.context, process);
	dispatch_awaiting(service, process);
}

static bool streams(const struct service_call *call, const struct process *process)
{
	return call->target == process && !call->pending;
}

static void on_sample(void *context, struct process *process)
{
	struct service *service = context;
	if (service->observer.on_sample)
		service->observer.on_sample(service->observer.context, process);
	for (struct service_call *call = service->calls; call; call = call->next)
		if (streams(call, process) && !call->selects)
			watch_send_round(call);
}

static void forget(struct process *process)
{
	struct watched *watched = watched_of(process);
	suspensions_forget(watched);
	free(watched);
	process->user = NULL;
}

static void on_removed(void *context, struct process *process)
{
	struct service *service = context;
	for (struct service_call *call = service->calls; call; call = call->next) {
		if (!streams(call, process))
			continue;
		Pp__Reply reply = PP__REPLY__INIT;
		reply.last = reply.target_exited = true;
		call_send(call, &reply);
	}
	if (service->observer.on_removed)
		service->observer.on_removed(service->observer.context, process);
	forget(process);
}

static void on_settled(void *context)
{
	struct service *service = context;
	service->settled = true;
	if (service->observer.on_settled)
		service->observer.on_settled(service->observer.context);
	for (struct service_call *call = service->calls; call; call = call->next)
		if (call->state == CALL_NEW)
			event_active(call->wake, EV_TIMEOUT, 0);
}

static void on_suspension(void *context, struct process *process, const struct gc_suspension *event)
{
	struct service *service = context;
	if (service->observer.on_suspension)
		service->observer.on_suspension(service->observer.context, process, event);
	suspensions_add_collection(process, event);
}

static void on_log(void *context, enum collect_log_level level, const struct process *process,
                   const char *message)
{
	const struct collect_observer *observer = &((struct service *)context)->observer;
	if (observer->log)
		observer->log(observer->context, level, process, message);
}

struct service *service_new(struct event_base *base, const struct collect_options *options)
{
	struct service *service = collect_allocated(malloc(sizeof(*service)));
	*service = (struct service){.base = base,
	                            .observer = options->observer,
	                            .interval_ms = options->interval_ms,
	                            .discovers = options->depth == COLLECT_WATCH};
	service->health = &service->unread_health;
	struct collect_options observed = *options;
	observed.observer = (struct collect_observer){.wants = wants,
	                                              .on_added = on_added,
	                                              .on_sample = on_sample,
	                                              .on_removed = on_removed,
	                                              .on_settled = on_settled,
	                                              .on_suspension = on_suspension,
	                                              .log = on_log,
	                                              .context = service};
	service->collector = collector_new(base, &observed);
	return service;
}

void service_free(struct service *service)
{
	while (service->calls) {
		service_cancel(service->calls);
		call_free(service->calls);
	}
	for (struct process *process = NULL; (process = collector_next(service->collector, process));)
		if (process->user)
			forget(process);
	collector_free(service->collector);
	free(service);
}

struct collector *service_collector(const struct service *service)
{
	return service->collector;
}

void service_set_health(struct service *service, struct health *health)
{
	service->health = health;
}

void service_set_interval(struct service *service, unsigned interval_ms)
{
	service->interval_ms = interval_ms;
	collector_set_interval(service->collector, interval_ms);
}

void **service_process_slot(const struct process *process)
{
	return &watched_of(process)->slot;
}
