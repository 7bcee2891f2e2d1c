/* The list of commands that may be sent to a process. Others could dump it, or load code into it. */
#include "daemon/collect/host_internal.h"

#include <stdlib.h>

#include "daemon/collect/tracing.h"
#include "proto/ipc.h"
#include "proto/nettrace_reader.h"

/* Whole seconds from 1: the target parses a fraction in its own culture, and 0 silences every client. */
static bool is_safe_interval(const char *arguments)
{
	if (!collect_has_prefix(arguments, TRACING_INTERVAL_ARGUMENT))
		return false;
	const char *digits = arguments + strlen(TRACING_INTERVAL_ARGUMENT);
	unsigned long seconds = strtoul(digits, NULL, 10);
	return !digits[strspn(digits, "0123456789")] && seconds >= 1 &&
	       seconds <= TRACING_MAX_INTERVAL_SECONDS;
}

static bool is_listed_provider(struct cursor *in)
{
	uint64_t keywords = cursor_u64(in);
	uint32_t level = cursor_u32(in);
	SCOPED_TEXT name = ipc_read_string(in);
	SCOPED_TEXT arguments = ipc_read_string(in);
	if (in->failed)
		return false;
	if (strcmp(name, NETTRACE_RUNTIME_PROVIDER) == 0)
		return keywords == TRACING_GC_KEYWORD && level == TRACING_LEVEL_INFORMATIONAL && !*arguments;
	if (strcmp(name, TRACING_METERS_PROVIDER) == 0)
		return keywords == TRACING_METER_VALUES_KEYWORD && level == TRACING_LEVEL_INFORMATIONAL;
	return *name && strcmp(name, "*") != 0 && !tracing_is_native_provider(name) && keywords == 0 &&
	       level == TRACING_LEVEL_CRITICAL && is_safe_interval(arguments);
}

static const char *check_session(struct cursor in, bool has_stack_switch)
{
	if (cursor_u32(&in) != TRACING_BUFFER_MB)
		return "its buffer size is not the listed one";
	if (cursor_u32(&in) != TRACING_FORMAT_NETTRACE || cursor_u8(&in) != 0)
		return "it asks for rundown, or for a format other than nettrace";
	if (has_stack_switch && cursor_u8(&in) != 0)
		return "it asks for stacks";
	uint32_t count = cursor_u32(&in);
	if (count == 0 || count > TRACING_MAX_PROVIDERS)
		return "it has no providers, or too many";
	while (count--)
		if (!is_listed_provider(&in))
			return "it asks for more than counters, meters and GC events";
	return in.left ? "bytes follow its providers" : NULL;
}

const char *host_check_command(const uint8_t *message, size_t size)
{
	struct ipc_frame frame;
	if (ipc_parse(message, size, &frame) != IPC_PARSE_OK || frame.size != size)
		return "it is not exactly one frame";
	switch (frame.command) {
	case IPC_COLLECT_TRACING2:
	case IPC_COLLECT_TRACING3:
		return check_session(frame.payload, frame.command == IPC_COLLECT_TRACING3);
	case IPC_STOP_TRACING:
		return frame.payload.left == sizeof(uint64_t) ? NULL : "it holds no session id";
	case IPC_PROCESS_INFO2:
		return frame.payload.left ? "it has a payload" : NULL;
	default:
		return frame.command >> 8 == IPC_SET_AGENT ? NULL : "it is not on the list";
	}
}
