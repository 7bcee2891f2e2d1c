/* Snapshots and agent commands on behalf of a client. */
#include <errno.h>
#include <utlist.h>

#include "daemon/collect/link.h"
#include "daemon/collect/target.h"
#include "proto/pitchpipe.pb-c.h"

enum { COMMAND_TIMEOUT_SECONDS = 30, MAX_REPLY_SIZE = 256 << 20 };

#define FIRST_VALUES_NS (5 * NS_PER_SECOND)

struct collect_request {
	struct collect_request *prev, *next;
	struct target *target;
	struct link *link; /* NULL for one that is answered without asking the process */
	uint16_t command;
	size_t received;
	const char *refusal;
	uint64_t patience_ns; /* until when to wait for the target's first values */
	collect_done_fn *done;
	collect_reply_fn *on_reply;
	void *context;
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
	DL_DELETE(request->target->requests, request);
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

static struct collect_request *next_due(struct target *target)
{
	uint64_t now = collect_now_ns();
	for (struct collect_request *request = target->requests; request; request = request->next) {
		if (request->link)
			continue;
		if (target->is_settled || now >= request->patience_ns)
			return request;
		target_wake(target, request->patience_ns - now);
	}
	return NULL;
}

void request_advance(struct target *target)
{
	for (struct collect_request *request; (request = next_due(target));) {
		if (request->done)
			process_refresh(&target->process);
		complete(request, request->refusal, (struct cursor){0});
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
