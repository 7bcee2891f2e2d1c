#include "agent/code_commands.h"

#include <stdlib.h>

#include "agent/method_events.h"
#include "jitcore/base/clock.h"
#include "jitcore/pitch/pitch.h"
#include "jitcore/runtime/jit/saved_profiles.h"
#include "jitcore/types/types.h"
#include "proto/pitchpipe.pb-c.h"

void command_pitch(void *message, struct builder *reply)
{
	const Pp__PitchRequest *wanted = message;
	struct pitchpipe_pitch_report cycle = {0};
	pitchpipe_pitch((wanted->all ? PITCHPIPE_PITCH_ALL : 0) |
	                        (wanted->dry_run ? PITCHPIPE_PITCH_DRY_RUN : 0),
	                &cycle);
	Pp__PitchReport report = PP__PITCH_REPORT__INIT;
	report.methods_pitched = cycle.methods_pitched;
	report.bytes_pitched = cycle.bytes_pitched;
	report.bytes_returned = cycle.bytes_returned;
	report.methods_kept = cycle.methods_kept;
	report.kept_on_stack = cycle.kept_on_stack;
	report.kept_recently_used = cycle.kept_recently_used;
	report.kept_too_small = cycle.kept_too_small;
	report.live_bytes = cycle.live_bytes;
	report.pause_seconds = cycle.pause_seconds;
	report.suspension_seconds = cycle.suspension_seconds;
	report.cycle_seconds = cycle.cycle_seconds;
	report.unresponsive_thread = (uint32_t)cycle.unresponsive_thread;
	report.dry_run = wanted->dry_run;
	ipc_write_message(reply, IPC_OK, &report.base);
}

void command_budget(void *message, struct builder *reply)
{
	const Pp__BudgetRequest *wanted = message;
	if (wanted->change && wanted->bytes > INT64_MAX) {
		ipc_write_error(reply, IPC_E_BAD_ARGUMENT, "the budget is too large");
		return;
	}
	Pp__BudgetReport report = PP__BUDGET_REPORT__INIT;
	report.previous_bytes = wanted->change ? pitch_set_budget(wanted->bytes) : pitch_budget();
	report.bytes = wanted->change ? wanted->bytes : report.previous_bytes;
	report.live_bytes = pitch_counters().live_bytes;
	ipc_write_message(reply, IPC_OK, &report.base);
}

/* The frame that is being filled. Protobuf messages joined end to end are one, with their lists joined. */
struct method_list {
	struct builder *reply;
	size_t frame;
};

static void add_method(const struct pitch_method *source, void *context)
{
	static const char *const states[] = {
	        [METHOD_LIVE] = "live", [METHOD_IDLE] = "idle", [METHOD_PITCHED] = "pitched"};
	char name[METHOD_NAME_SIZE];
	method_format(source->method, name, sizeof(name));
	utf8_mend(name);
	Pp__Method method = PP__METHOD__INIT;
	method.name = name;
	method.tier = (char *)tier_name(source->tier);
	method.state = (char *)states[source->state];
	method.il_bytes = source->il_bytes;
	method.native_bytes = source->native_bytes;
	method.compile_seconds = (double)source->compile_ticks / TICKS_PER_SECOND;
	method.pitch_count = source->pitch_count;
	Pp__MethodChunk chunk = PP__METHOD_CHUNK__INIT;
	chunk.methods = &(Pp__Method *){&method};
	chunk.n_methods = 1;

	struct method_list *list = context;
	if (list->reply->size - list->frame + pp__method_chunk__get_packed_size(&chunk) > IPC_FRAME_MAX) {
		ipc_end(list->reply, list->frame);
		list->frame = ipc_begin(list->reply, IPC_OK);
	}
	ipc_append_message(list->reply, &chunk.base);
}

void command_list_methods(void *message, struct builder *reply)
{
	(void)message;
	struct method_list list = {reply, ipc_begin(reply, IPC_OK)};
	pitch_list_methods(add_method, &list);
	ipc_end(reply, list.frame);
	Pp__MethodChunk last = PP__METHOD_CHUNK__INIT;
	last.last = true;
	ipc_write_message(reply, IPC_OK, &last.base);
}

void command_profile(void *message, struct builder *reply)
{
	enum { CHUNK_SIZE = IPC_PAYLOAD_MAX - 16 }; /* the rest is for the fields' tags */
	(void)message;
	size_t size;
	struct error error;
	uint8_t *bytes = saved_profiles_encode(&size, &error);
	if (!bytes) {
		utf8_mend(error.message);
		ipc_write_error(reply, IPC_E_FAILED, error.message);
	}
	for (size_t at = 0; bytes && at < size; at += CHUNK_SIZE) {
		Pp__ProfileChunk chunk = PP__PROFILE_CHUNK__INIT;
		chunk.last = size - at <= CHUNK_SIZE;
		chunk.data =
		        (ProtobufCBinaryData){.len = chunk.last ? size - at : CHUNK_SIZE, .data = bytes + at};
		ipc_write_message(reply, IPC_OK, &chunk.base);
	}
	free(bytes);
}
