/* Snapshots and agent commands on behalf of a client. */
#include <errno.h>
#include <utlist.h>

#include "daemon/collect/link.h"
#include "daemon/collect/target.h"
#include "proto/pitchpipe.pb-c.h"

enum { COMMAND_TIMEOUT_SECONDS = 30, MAX_REPLY_SIZE = 256 << 20 };

#define FIRST_VALUES_NS (5 * NS_PER_SECOND)
#define READING_NS (5 * NS_PER_SECOND)

struct collect_request {
	struct collect_request *prev, *next;
	struct target *target;
	struct link *link; /* NULL for one that is answered without asking the process */
	uint16_t command;
	size_t received;
	const char *refusal;
	uint64_t patience_ns; /* until when to wait for the target's first values, and then for a reading */
	uint64_t reading_ns;  /* a snapshot needs one that started after this; 0 until it is due */
	collect_done_fn *done;
	collect_reply_fn *on_reply;
	void *context;

	/* An explanation has no target. */
	struct collector *collector;
	pid_t pid;
	struct channel_call *inspection;
	struct event *timeout;
	collect_explain_fn *explained;
};

static struct collect_request *request_new(struct process *process, void *context)
{
	struct collect_request *request = collect_zeroed(sizeof(*request));
	request->target = target_of(process);
	request->context = context;
	DL_APPEND(request->target->requests, request);
	target_wake(request->target, 0);
	return request;
}

void collect_request_cancel(struct collect_request *request)
{
	link_close(&request->link);
	channel_cancel(&request->inspection);
	if (request->timeout)
		event_free(request->timeout);
	struct collect_request **list =
	        request->target ? &request->target->requests : &request->collector->explanations;
	DL_DELETE(*list, request);
	free(request);
}

static void complete(struct collect_request *request, const char *error, struct cursor reply)
{
	struct collect_request finished = *request;
	collect_request_cancel(request);
	if (finished.done)
		finished.done(finished.context, &finished.target->process, error);
	else
		finished.on_reply(finished.context, error, reply.at, reply.left, true);
}

static void on_failure(void *owner, int error, const char *cause)
{
	(void)error;
	complete(owner, cause, (struct cursor){0});
}

static void on_snapshot(void *owner, struct cursor payload)
{
	struct collect_request *request = owner;
	complete(request, agent_feed_take(request->target, payload) ? NULL : "its sample is malformed",
	         payload);
}

struct collect_request *process_snapshot(struct process *process, collect_done_fn *done, void *context)
{
	static const struct link_type type = {.on_frame = on_snapshot, .on_end = on_failure};
	struct collect_request *request = request_new(process, context);
	request->done = done;
	request->patience_ns = collect_now_ns() + FIRST_VALUES_NS;
	if (process->runtime == RUNTIME_PITCHPIPE)
		link_open(&request->link, request->target, &type, request, agent_feed_request(0));
	return request;
}

/* A malformed chunk counts as the last, and the receiver finds it malformed too. */
static bool is_last_chunk(uint16_t command, struct cursor chunk)
{
	bool last = true;
	if (command == IPC_LIST_METHODS) {
		Pp__MethodChunk *methods = pp__method_chunk__unpack(NULL, chunk.left, chunk.at);
		last = !methods || methods->last;
		pp__method_chunk__free_unpacked(methods, NULL);
	} else if (command == IPC_PROFILE) {
		Pp__ProfileChunk *profile = pp__profile_chunk__unpack(NULL, chunk.left, chunk.at);
		last = !profile || profile->last;
		pp__profile_chunk__free_unpacked(profile, NULL);
	}
	return last;
}

static void on_chunk(void *owner, struct cursor payload)
{
	struct collect_request *request = owner;
	request->received += IPC_HEADER_SIZE + payload.left;
	if (request->received > MAX_REPLY_SIZE)
		on_failure(request, EMSGSIZE, "its answer is longer than the limit of 256 MiB");
	else if (is_last_chunk(request->command, payload))
		complete(request, NULL, payload);
	else
		request->on_reply(request->context, NULL, payload.at, payload.left, false);
}

struct collect_request *process_request(struct process *process, uint16_t command, const uint8_t *request,
                                        size_t size, collect_reply_fn *on_reply, void *context)
{
	static const struct link_type type = {
	        .timeout_seconds = COMMAND_TIMEOUT_SECONDS, .on_frame = on_chunk, .on_end = on_failure};
	struct collect_request *pending = request_new(process, context);
	pending->command = command;
	pending->on_reply = on_reply;
	if (process->runtime == RUNTIME_PITCHPIPE)
		link_open(&pending->link, pending->target, &type, pending,
		          link_message(command, request, size));
	else if (command == IPC_PITCH || command == IPC_BUDGET)
		pending->refusal =
		        "a stock .NET runtime cannot pitch: CoreCLR has no way to free the code of a loaded "
		        "method, so only programs on Pitchpipe's runtime can";
	else
		pending->refusal =
		        "a stock .NET runtime cannot tell that: only programs on Pitchpipe's runtime can";
	return pending;
}

/* For one that asks the process nothing. Sets its refusal if it must fail. */
static bool is_due(struct collect_request *request)
{
	struct target *target = request->target;
	if (request->refusal)
		return true;
	if (!request->reading_ns) {
		if (!target->is_settled && !target_has_come(target, request->patience_ns))
			return false;
		request->reading_ns = collect_now_ns();
		request->patience_ns = request->reading_ns + READING_NS;
	}
	if (target->stock.read_ns >= request->reading_ns) {
		request->refusal = target->stock.hindrance ? strerror(target->stock.hindrance) : NULL;
		return true;
	}
	stock_read(target);
	request->refusal = target_has_come(target, request->patience_ns) ? TARGET_STALLED : NULL;
	return request->refusal;
}

void request_advance(struct target *target)
{
	/* A callback may cancel any request, so the walk starts again after each. */
	for (struct collect_request *request = target->requests; request;) {
		bool completes = !request->link && is_due(request);
		if (completes)
			complete(request, request->refusal, (struct cursor){0});
		request = completes ? target->requests : request->next;
	}
}

void request_disown_all(struct target *target)
{
	for (struct collect_request *request = target->requests; request; request = request->next) {
		link_close(&request->link);
		request->refusal = "the process has changed its user";
	}
}

void request_fail_all(struct target *target, const char *cause)
{
	while (target->requests)
		on_failure(target->requests, ESRCH, cause);
}

void request_free_all(struct target *target)
{
	while (target->requests)
		collect_request_cancel(target->requests);
}

static void explain(struct collect_request *request, const char *cause)
{
	const struct target *target = target_find(request->collector, request->pid);
	if (target && target->state == TARGET_IGNORED)
		cause = "it is not among the processes to watch";
	else if (!*cause && !target && request->collector->statistics.shortages)
		cause = "there are too few descriptors to watch it";
	else if (!*cause)
		cause = "it has not answered on its diagnostics socket";
	struct collect_request finished = *request;
	collect_request_cancel(request);
	finished.explained(finished.context, cause);
}

static void on_inspected(void *request, const void *answer, int descriptor)
{
	(void)descriptor;
	explain(request, ((const struct host_reply *)answer)->reason);
}

static void on_inspection_late(evutil_socket_t fd, short what, void *request)
{
	(void)fd;
	(void)what;
	explain(request, TARGET_STALLED);
}

struct collect_request *collector_explain(struct collector *collector, pid_t pid, collect_explain_fn *done,
                                          void *context)
{
	struct collect_request *request = collect_allocated(malloc(sizeof(*request)));
	*request = (struct collect_request){
	        .collector = collector, .pid = pid, .explained = done, .context = context};
	DL_APPEND(collector->explanations, request);
	request->timeout = collect_allocated(evtimer_new(collector->base, on_inspection_late, request));
	collect_arm(request->timeout, CHANNEL_STALL_SECONDS * NS_PER_SECOND);
	collector_call(collector, &request->inspection,
	               (struct host_call){HOST_INSPECT,
	                                  HOST_SEARCH_MAPS,
	                                  {.pid = pid},
	                                  .on_answer = on_inspected,
	                                  .context = request});
	return request;
}
