/* One answer from one process. */
#include <stdlib.h>

#include "daemon/collect/support.h"
#include "daemon/service/internal.h"
#include "proto/ipc.h"

/* For all the answers that one process is giving at a time. */
enum { GATHERED_MAX = 64 << 20 };

static void on_snapshot(void *context, struct process *process, const char *error)
{
	struct service_call *call = context;
	call->pending = NULL;
	if (error && !series_find(&process->series, "methods-jitted-count")) {
		call_fail(call, PP__ERROR__CODE__FAILED, "%s (%d): %s", process->name, process->pid, error);
		return;
	}
	/* What was last seen of a process that does not answer is still of use: it carries its age. */
	Pp__Reply reply = PP__REPLY__INIT;
	reply.last = true;
	if (error)
		reply.notice = (char *)error;
	call_send_with_target(call, &reply);
}

/* Methods are checked now, since they are unpacked for use only once their reply has begun. */
static bool note_methods(struct service_call *call, const uint8_t *chunk, size_t size)
{
	Pp__MethodChunk *methods = pp__method_chunk__unpack(NULL, size, chunk);
	if (!methods)
		return false;
	pp__method_chunk__free_unpacked(methods, NULL);
	if (size)
		builder_u32(&call->chunk_sizes, (uint32_t)size);
	return true;
}

static bool gather(struct service_call *call, const uint8_t *chunk, size_t size)
{
	if (call->request->verb == PP__REQUEST__VERB__METHODS && !note_methods(call, chunk, size))
		return false;
	if (call->request->verb == PP__REQUEST__VERB__PROFILE) {
		Pp__ProfileChunk *piece = pp__profile_chunk__unpack(NULL, size, chunk);
		if (!piece)
			return false;
		builder_bytes(&call->gathered, piece->data.data, piece->data.len);
		pp__profile_chunk__free_unpacked(piece, NULL);
	} else {
		builder_bytes(&call->gathered, chunk, size);
	}
	size_t total = 0;
	for (const struct service_call *each = call->service->calls; each; each = each->next)
		total += each->target == call->target ? each->gathered.size : 0;
	return !call->gathered.failed && total <= GATHERED_MAX;
}

static bool send_gathered(struct service_call *call)
{
	const struct builder *bytes = &call->gathered;
	Pp__Reply reply = PP__REPLY__INIT;
	void *answer = NULL;
	switch (call->request->verb) {
	case PP__REQUEST__VERB__PITCH:
		answer = reply.pitch = pp__pitch_report__unpack(NULL, bytes->size, bytes->data);
		break;
	case PP__REQUEST__VERB__BUDGET:
		answer = reply.budget = pp__budget_report__unpack(NULL, bytes->size, bytes->data);
		break;
	case PP__REQUEST__VERB__PROFILE:
		reply.profile = (ProtobufCBinaryData){.len = bytes->size, .data = bytes->data};
		break;
	default:
		break; /* A listing takes the methods. */
	}
	if (!answer && (call->request->verb == PP__REQUEST__VERB__PITCH ||
	                call->request->verb == PP__REQUEST__VERB__BUDGET))
		return false;
	reply.last = true;
	call_send_with_target(call, &reply);
	protobuf_c_message_free_unpacked(answer, NULL);
	return true;
}

static void on_agent_reply(void *context, const char *error, const uint8_t *chunk, size_t size, bool last)
{
	struct service_call *call = context;
	const struct process *target = call->target;
	uint64_t began_ns = work_clock_ns();
	if (error || last)
		call->pending = NULL;
	if (!error && (!gather(call, chunk, size) || (last && !send_gathered(call))))
		error = "its answer is malformed or too long";
	allowance_charge_work(call->caller.allowance, began_ns);
	if (error)
		call_fail(call,
		          target->runtime == RUNTIME_CORECLR ? PP__ERROR__CODE__UNSUPPORTED
		                                             : PP__ERROR__CODE__FAILED,
		          "%s (%d): %s", target->name, target->pid, error);
}

/* Sends only the fields that this version knows, so a caller cannot smuggle bytes to the target. */
static void ask_agent(struct service_call *call, uint16_t command, const ProtobufCMessage *arguments)
{
	uint8_t packed[64] = {0};
	size_t size = arguments ? protobuf_c_message_pack(arguments, packed) : 0;
	call->pending = process_request(call->target, command, packed, size, on_agent_reply, call);
}

void command_start(struct service_call *call)
{
	const Pp__Request *request = call->request;
	Pp__PitchRequest pitch = PP__PITCH_REQUEST__INIT;
	Pp__BudgetRequest budget = PP__BUDGET_REQUEST__INIT;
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
		call->pending = process_snapshot(call->target, on_snapshot, call);
	}
}
