#include "daemon/service/service.h"

#include <errno.h>
#include <event2/event.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <utlist.h>

#include "daemon/service/convert.h"
#include "proto/ipc.h"

enum { WORST_KEPT = 16, GATHERED_MAX = 64 << 20, FIRST_LIST_LAG_MS = 100 };
/* Streams of the whole list slow down rather than take over a fifth of the loop's time together. */
enum { LIST_COST_FACTOR = 5 };

/* A runtime that has only just started may not have been found yet. */
static const struct timeval discovery_grace = {.tv_sec = 1, .tv_usec = 200000};

struct service {
	struct event_base *base;
	struct collector *collector;
	struct collect_observer observer;
	struct suspension_tracer tracer;
	unsigned interval_ms;
	bool discovers; /* processes may still appear after the first scan */
	bool settled;
	struct service_call *calls;
};

/* Behind process->user. */
struct watched {
	struct service *service;
	void *slot;
	const char *suspension_source;
	unsigned followers;
	Pp__Suspension *in_progress; /* or NULL */
	size_t worst_count;
	Pp__Suspension *worst[WORST_KEPT + 1];
};

enum call_state { CALL_NEW, CALL_AWAITING, CALL_RUNNING, CALL_OVER };

struct service_call {
	struct service *service;
	struct caller caller;
	Pp__Request *request;
	service_reply_fn *on_reply;
	void *context;
	enum call_state state;
	struct event *wake; /* starts it, paces it, and frees it once it is over */
	struct process *target;
	struct collect_subscription *subscription;
	struct collect_request *pending;
	bool following;
	bool selects;            /* the subscription decides which series are sent, and when */
	struct builder gathered; /* the chunks of an agent's answer */
	struct service_call *prev, *next;
};

static struct watched *watched_of(const struct process *process)
{
	return process->user;
}

static void set_following(struct service_call *call, bool following)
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
	set_following(call, false);
	call->state = CALL_OVER;
	call->subscription = NULL;
	call->pending = NULL;
	call->target = NULL;
	event_active(call->wake, EV_TIMEOUT, 0);
}

static void free_call(struct service_call *call)
{
	DL_DELETE(call->service->calls, call);
	event_free(call->wake);
	pp__request__free_unpacked(call->request, NULL);
	builder_fini(&call->gathered);
	free(call);
}

static Pp__Process *describe(struct obstack *arena, const struct service_call *call,
                             const struct process *process)
{
	Pp__Process *message =
	        convert_process(arena, process, call->selects ? call->subscription : NULL, call->target);
	struct watched *watched = watched_of(process);
	if (!call->caller.sees_command_line)
		message->command_line = (char *)"";
	message->suspension_source = (char *)watched->suspension_source;
	if (call->target) {
		message->suspensions = ARENA_ARRAY(arena, Pp__Suspension *, WORST_KEPT + 1);
		if (watched->in_progress)
			message->suspensions[message->n_suspensions++] = watched->in_progress;
		for (size_t i = 0; i < watched->worst_count; i++)
			message->suspensions[message->n_suspensions++] = watched->worst[i];
	}
	return message;
}

static void send_reply(struct service_call *call, Pp__Reply *reply)
{
	if (call->state == CALL_OVER)
		return;
	reply->unix_ns = unix_ns_at(monotonic_now_ns());
	call->on_reply(call->context, reply);
	if (reply->last)
		service_cancel(call);
}

static void send_with_target(struct service_call *call, Pp__Reply *reply)
{
	if (call->state == CALL_OVER)
		return;
	struct obstack arena;
	arena_init(&arena);
	Pp__Process *target = describe(&arena, call, call->target);
	reply->n_processes = 1;
	reply->processes = &target;
	send_reply(call, reply);
	obstack_free(&arena, NULL);
}

static void send_target(struct service_call *call, bool last)
{
	Pp__Reply reply = PP__REPLY__INIT;
	reply.last = last;
	send_with_target(call, &reply);
}

static void send_notice(struct service_call *call, const char *notice)
{
	Pp__Reply reply = PP__REPLY__INIT;
	reply.notice = (char *)notice;
	send_reply(call, &reply);
}

__attribute__((format(printf, 3, 4))) static void fail(struct service_call *call, Pp__Error__Code code,
                                                       const char *format, ...)
{
	Pp__Error error = PP__ERROR__INIT;
	va_list arguments;
	va_start(arguments, format);
	if (vasprintf(&error.message, format, arguments) < 0)
		abort();
	va_end(arguments);
	error.code = code;
	Pp__Reply reply = PP__REPLY__INIT;
	reply.last = true;
	reply.error = &error;
	send_reply(call, &reply);
	free(error.message);
}

static bool may_see(const struct caller *caller, const struct process *process)
{
	return process->user && (caller->sees_all || caller->uid == process->uid);
}

static void send_list(struct service_call *call, bool last)
{
	struct collector *collector = call->service->collector;
	struct obstack arena, list;
	arena_init(&arena);
	arena_init(&list);
	Pp__Reply reply = PP__REPLY__INIT;
	for (struct process *process = NULL; (process = collector_next(collector, process));) {
		if (!may_see(&call->caller, process))
			continue;
		obstack_ptr_grow(&list, describe(&arena, call, process));
		reply.n_processes++;
	}
	reply.processes = obstack_finish(&list);
	reply.last = last;
	send_reply(call, &reply);
	obstack_free(&list, NULL);
	obstack_free(&arena, NULL);
}

static void watch_all(struct service_call *call)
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
		watchers += other->state == CALL_RUNNING && !other->target;
	clock_t began = clock();
	send_list(call, false);
	uint64_t fair_ms =
	        (uint64_t)(clock() - began) * watchers * LIST_COST_FACTOR / (CLOCKS_PER_SEC / 1000);
	uint64_t pace_ms = fair_ms > interval_ms ? fair_ms : interval_ms;
	if (call->state != CALL_OVER)
		event_add(call->wake,
		          &(struct timeval){(time_t)(pace_ms / 1000), (suseconds_t)(pace_ms % 1000 * 1000)});
}

/* Streams of one process. */

static void on_selected_sample(void *context, struct process *process)
{
	(void)process;
	struct service_call *call = context;
	if (call->selects)
		send_target(call, false);
}

static void on_notice(void *context, struct process *process, bool is_error, const char *message)
{
	if (is_error)
		fail(context, PP__ERROR__CODE__FAILED, "%s (%d): %s", process->name, process->pid, message);
	else
		send_notice(context, message);
}

static void watch_target(struct service_call *call)
{
	const Pp__Request *request = call->request;
	bool pauses = request->verb == PP__REQUEST__VERB__PAUSES;
	bool stock = call->target->runtime == RUNTIME_CORECLR;
	if (stock && !call->caller.may_act && (pauses || *request->counters)) {
		send_notice(call, "opening a session in a .NET process needs the token; showing what is "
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
			fail(call, PP__ERROR__CODE__BAD_REQUEST, "%s", reason);
			return;
		}
		call->selects = !pauses;
		set_following(call, pauses && call->caller.may_act);
	}
	send_target(call, false);
}

/* One answer from one process. */

static void on_snapshot(void *context, struct process *process, const char *error)
{
	struct service_call *call = context;
	call->pending = NULL;
	if (error && !series_find(&process->series, "methods-jitted-count")) {
		fail(call, PP__ERROR__CODE__FAILED, "%s (%d): %s", process->name, process->pid, error);
		return;
	}
	/* What was last seen of a process that does not answer is still of use: it carries its age. */
	Pp__Reply reply = PP__REPLY__INIT;
	reply.last = true;
	if (error)
		reply.notice = (char *)error;
	send_with_target(call, &reply);
}

/* Chunks of methods join as they are, since a repeated field of a message may be continued. */
static bool gather(struct service_call *call, const uint8_t *chunk, size_t size)
{
	if (call->request->verb == PP__REQUEST__VERB__PROFILE) {
		Pp__ProfileChunk *piece = pp__profile_chunk__unpack(NULL, size, chunk);
		if (!piece)
			return false;
		builder_bytes(&call->gathered, piece->data.data, piece->data.len);
		pp__profile_chunk__free_unpacked(piece, NULL);
	} else {
		builder_bytes(&call->gathered, chunk, size);
	}
	return !call->gathered.failed && call->gathered.size <= GATHERED_MAX;
}

static bool send_gathered(struct service_call *call)
{
	const struct builder *bytes = &call->gathered;
	Pp__Reply reply = PP__REPLY__INIT;
	Pp__MethodChunk *chunk;
	void *answer = NULL;
	switch (call->request->verb) {
	case PP__REQUEST__VERB__PITCH:
		answer = reply.pitch = pp__pitch_report__unpack(NULL, bytes->size, bytes->data);
		break;
	case PP__REQUEST__VERB__BUDGET:
		answer = reply.budget = pp__budget_report__unpack(NULL, bytes->size, bytes->data);
		break;
	case PP__REQUEST__VERB__METHODS:
		answer = chunk = pp__method_chunk__unpack(NULL, bytes->size, bytes->data);
		reply.n_methods = chunk ? chunk->n_methods : 0;
		reply.methods = chunk ? chunk->methods : NULL;
		break;
	default:
		reply.profile = (ProtobufCBinaryData){.len = bytes->size, .data = bytes->data};
	}
	if (!answer && call->request->verb != PP__REQUEST__VERB__PROFILE)
		return false;
	reply.last = true;
	send_with_target(call, &reply);
	protobuf_c_message_free_unpacked(answer, NULL);
	return true;
}

static void on_agent_reply(void *context, const char *error, const uint8_t *chunk, size_t size, bool last)
{
	struct service_call *call = context;
	const struct process *target = call->target;
	if (error || last)
		call->pending = NULL;
	if (!error && (!gather(call, chunk, size) || (last && !send_gathered(call))))
		error = "its answer is malformed or too long";
	if (error)
		fail(call,
		     target->runtime == RUNTIME_CORECLR ? PP__ERROR__CODE__UNSUPPORTED
		                                        : PP__ERROR__CODE__FAILED,
		     "%s (%d): %s", target->name, target->pid, error);
}

/* Sends only the fields that this version knows, so a caller cannot smuggle bytes to the target. */
static void ask_agent(struct service_call *call, uint16_t command, const ProtobufCMessage *arguments)
{
	uint8_t packed[64];
	size_t size = arguments ? protobuf_c_message_pack(arguments, packed) : 0;
	call->pending = process_request(call->target, command, packed, size, on_agent_reply, call);
}

static void run_on(struct service_call *call, struct process *target)
{
	const Pp__Request *request = call->request;
	Pp__PitchRequest pitch = PP__PITCH_REQUEST__INIT;
	Pp__BudgetRequest budget = PP__BUDGET_REQUEST__INIT;
	const struct suspension_tracer *tracer = &call->service->tracer;
	if (request->verb == PP__REQUEST__VERB__PAUSES && tracer->refresh)
		tracer->refresh(tracer->context, target);
	call->state = CALL_RUNNING;
	call->target = target;
	evtimer_del(call->wake);
	switch (request->verb) {
	case PP__REQUEST__VERB__PITCH:
		pitch.all = request->pitch && request->pitch->all;
		pitch.dry_run = request->pitch && request->pitch->dry_run;
		ask_agent(call, IPC_PITCH, &pitch.base);
		break;
	case PP__REQUEST__VERB__BUDGET:
		budget.change = request_changes_target(request);
		budget.bytes = budget.change ? request->budget->bytes : 0;
		ask_agent(call, IPC_BUDGET, &budget.base);
		break;
	case PP__REQUEST__VERB__METHODS:
		ask_agent(call, IPC_LIST_METHODS, NULL);
		break;
	case PP__REQUEST__VERB__PROFILE:
		ask_agent(call, IPC_PROFILE, NULL);
		break;
	default:
		if (request->verb == PP__REQUEST__VERB__WATCH ||
		    (request->verb == PP__REQUEST__VERB__PAUSES && request->follow))
			watch_target(call);
		else
			call->pending = process_snapshot(target, on_snapshot, call);
	}
}

/* Finding the target. */

static bool is_target(const struct service_call *call, const struct process *process)
{
	const Pp__Request *request = call->request;
	if (!may_see(&call->caller, process))
		return false;
	if (request->pid)
		return request->pid == (uint32_t)process->pid;
	return !*request->name || strcmp(request->name, process->name) == 0;
}

/* The owner of a pid is no secret, but whether another user's process holds a runtime is. */
static void fail_not_found(struct service_call *call)
{
	const Pp__Request *request = call->request;
	char path[32], reason[HOST_REASON_SIZE];
	struct stat status;
	snprintf(path, sizeof(path), "/proc/%u", request->pid);
	if (!request->pid) {
		fail(call, PP__ERROR__CODE__NOT_FOUND, "no process is named '%s'", request->name);
	} else if (!call->caller.sees_all && stat(path, &status) == 0 && status.st_uid != call->caller.uid) {
		fail(call, PP__ERROR__CODE__NOT_FOUND, "process %u belongs to another user", request->pid);
	} else {
		collector_explain(call->service->collector, (pid_t)request->pid, reason);
		fail(call, PP__ERROR__CODE__NOT_FOUND, "pid %u: %s", request->pid, reason);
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
		fail(call, PP__ERROR__CODE__AMBIGUOUS, "%zu processes are named '%s': choose a pid among %s",
		     matches, request->name, pids);
	} else if (found) {
		run_on(call, found);
	} else if (call->state == CALL_NEW && (request->await_target || may_appear)) {
		call->state = CALL_AWAITING;
		if (!request->await_target)
			evtimer_add(call->wake, &discovery_grace);
	} else {
		fail_not_found(call);
	}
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

static void start(struct service_call *call)
{
	const Pp__Request *request = call->request;
	bool watch = request->verb == PP__REQUEST__VERB__WATCH;
	bool targeted = request->pid || *request->name || (watch && request->await_target);
	if (!protobuf_c_enum_descriptor_get_value(&pp__request__verb__descriptor, (int)request->verb))
		fail(call, PP__ERROR__CODE__BAD_REQUEST, "the daemon is older than this request");
	else if (request->pid > INT32_MAX)
		fail(call, PP__ERROR__CODE__BAD_REQUEST, "%u is not a pid", request->pid);
	else if (request_needs_authority(request) && !call->caller.may_act)
		fail(call, PP__ERROR__CODE__DENIED, "this caller may only read counters");
	else if (request->verb == PP__REQUEST__VERB__LIST)
		send_list(call, true);
	else if (targeted)
		find_target(call);
	else if (watch)
		watch_all(call);
	else
		fail(call, PP__ERROR__CODE__BAD_REQUEST, "the request names no process");
}

static void on_wake(evutil_socket_t fd, short what, void *context)
{
	(void)fd;
	(void)what;
	struct service_call *call = context;
	if (call->state == CALL_OVER)
		free_call(call);
	else if (call->service->settled || call->request->await_target)
		start(call);
}

struct service_call *service_call(struct service *service, const struct caller *caller,
                                  const Pp__Request *request, service_reply_fn *on_reply, void *context)
{
	struct service_call *call = malloc(sizeof(*call));
	if (!call)
		abort();
	*call = (struct service_call){.service = service,
	                              .caller = *caller,
	                              .request = message_copy(&request->base),
	                              .on_reply = on_reply,
	                              .context = context,
	                              .wake = evtimer_new(service->base, on_wake, call)};
	DL_APPEND(service->calls, call);
	event_active(call->wake, EV_TIMEOUT, 0);
	return call;
}

/* Suspensions. */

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

void service_report_suspension(struct process *process, const Pp__Suspension *suspension)
{
	struct watched *watched = watched_of(process);
	pp__suspension__free_unpacked(watched->in_progress, NULL);
	watched->in_progress = suspension->in_progress ? message_copy(&suspension->base) : NULL;
	if (!suspension->in_progress)
		keep_if_among_worst(watched, suspension);
	Pp__Reply reply = PP__REPLY__INIT;
	reply.suspension = (Pp__Suspension *)suspension;
	for (struct service_call *call = watched->service->calls; call; call = call->next)
		if (call->target == process && call->request->verb == PP__REQUEST__VERB__PAUSES &&
		    call->request->follow)
			send_reply(call, &reply);
}

/* The collector's observer. */

static bool wants(void *context, const struct process *process)
{
	const struct collect_observer *observer = &((struct service *)context)->observer;
	return !observer->wants || observer->wants(observer->context, process);
}

static void on_added(void *context, struct process *process)
{
	struct service *service = context;
	struct watched *watched = process->user = malloc(sizeof(*watched));
	if (!watched)
		abort();
	*watched = (struct watched){.service = service, .suspension_source = "runtime"};
	if (service->observer.on_added)
		service->observer.on_added(service->observer.context, process);
	for (struct service_call *call = service->calls; call; call = call->next)
		if (call->state == CALL_AWAITING && is_target(call, process))
			run_on(call, process);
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
			send_target(call, false);
}

static void forget(struct process *process)
{
	struct watched *watched = watched_of(process);
	for (size_t i = 0; i < watched->worst_count; i++)
		pp__suspension__free_unpacked(watched->worst[i], NULL);
	pp__suspension__free_unpacked(watched->in_progress, NULL);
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
		send_reply(call, &reply);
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
	Pp__Suspension suspension = PP__SUSPENSION__INIT;
	suspension.unix_ns = unix_ns_at(event->begin_ns);
	suspension.reason = (char *)event->reason;
	suspension.suspension_seconds = (double)(event->stopped_ns - event->begin_ns) / 1e9;
	suspension.pause_seconds = (double)(event->restarted_ns - event->begin_ns) / 1e9;
	if (service->tracer.explain)
		service->tracer.explain(service->tracer.context, process, event, &suspension);
	service_report_suspension(process, &suspension);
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
	struct service *service = malloc(sizeof(*service));
	if (!service)
		abort();
	*service = (struct service){.base = base,
	                            .observer = options->observer,
	                            .interval_ms = options->interval_ms,
	                            .discovers = options->depth == COLLECT_WATCH};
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
		free_call(service->calls);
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

void service_set_interval(struct service *service, unsigned interval_ms)
{
	service->interval_ms = interval_ms;
	collector_set_interval(service->collector, interval_ms);
}

void **service_process_slot(const struct process *process)
{
	return &watched_of(process)->slot;
}
