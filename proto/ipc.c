#include "proto/ipc.h"

#include <stdio.h>

#include "proto/pitchpipe.pb-c.h"

/* Header: the magic with its NUL, u16 size of the whole frame, u8 set, u8 id, u16 zero. */
static const char frame_magic[] = "DOTNET_IPC_V1";
/* Advertisement: the magic with its NUL, the cookie, u64 pid, u16 zero. */
static const char advertisement_magic[] = "ADVR_V1";

enum ipc_parse_result ipc_parse(const void *data, size_t size, struct ipc_frame *frame)
{
	*frame = (struct ipc_frame){.size = IPC_HEADER_SIZE};
	if (size < IPC_HEADER_SIZE)
		return IPC_PARSE_INCOMPLETE;
	if (memcmp(data, frame_magic, sizeof(frame_magic)) != 0)
		return IPC_PARSE_BAD_MAGIC;
	struct cursor in = cursor_over(data, size);
	cursor_take(&in, sizeof(frame_magic));
	frame->size = cursor_u16(&in);
	frame->command = __builtin_bswap16(cursor_u16(&in));
	cursor_u16(&in);
	if (frame->size < IPC_HEADER_SIZE)
		return IPC_PARSE_BAD_SIZE;
	frame->payload = cursor_slice(&in, frame->size - IPC_HEADER_SIZE);
	return in.failed ? IPC_PARSE_INCOMPLETE : IPC_PARSE_OK;
}

size_t ipc_begin(struct builder *out, uint16_t command)
{
	size_t start = out->size;
	builder_bytes(out, frame_magic, sizeof(frame_magic));
	builder_u16(out, 0);
	builder_u16(out, __builtin_bswap16(command));
	builder_u16(out, 0);
	return start;
}

bool ipc_end(struct builder *out, size_t start)
{
	if (out->failed || out->size - start > IPC_FRAME_MAX) {
		out->size = start;
		return false;
	}
	uint16_t size = (uint16_t)(out->size - start);
	builder_patch(out, start + sizeof(frame_magic), &size, sizeof(size));
	return true;
}

void ipc_append_message(struct builder *out, const ProtobufCMessage *message)
{
	uint8_t *packed = builder_extend(out, protobuf_c_message_get_packed_size(message));
	if (packed)
		protobuf_c_message_pack(message, packed);
}

bool ipc_write_message(struct builder *out, uint16_t command, const ProtobufCMessage *message)
{
	size_t start = ipc_begin(out, command);
	if (message)
		ipc_append_message(out, message);
	return ipc_end(out, start);
}

bool ipc_write_error(struct builder *out, uint32_t code, const char *reason)
{
	size_t start = ipc_begin(out, IPC_ERROR);
	builder_u32(out, code);
	if (reason) {
		Pp__Failure failure = PP__FAILURE__INIT;
		failure.reason = (char *)reason;
		ipc_append_message(out, &failure.base);
	}
	return ipc_end(out, start);
}

uint32_t ipc_read_error(const struct ipc_frame *frame, char *reason, size_t reason_size)
{
	struct cursor in = frame->payload;
	uint32_t code = cursor_u32(&in);
	Pp__Failure *failure = pp__failure__unpack(NULL, in.left, in.at);
	snprintf(reason, reason_size, "%s",
	         failure && *failure->reason ? failure->reason : ipc_error_text(code));
	pp__failure__free_unpacked(failure, NULL);
	return code;
}

const char *ipc_error_text(uint32_t code)
{
	switch (code) {
	case IPC_E_BAD_ENCODING:
		return "the request is malformed";
	case IPC_E_UNKNOWN_COMMAND:
		return "the command is unknown";
	case IPC_E_BAD_MAGIC:
		return "the request is not Diagnostics IPC";
	case IPC_E_NOT_SUPPORTED:
		return "the command is not supported";
	case IPC_E_NOT_YET_AVAILABLE:
	case IPC_E_NOT_INITIALIZED:
		return "the runtime has not started yet";
	case IPC_E_BAD_ARGUMENT:
		return "an argument is invalid";
	case IPC_E_ACCESS_DENIED:
		return "access is denied";
	default:
		return "the command failed";
	}
}

char *ipc_read_string(struct cursor *in)
{
	uint32_t count = cursor_u32(in);
	if (count && count <= in->left / 2 && (in->at[2 * (size_t)count - 2] | in->at[2 * (size_t)count - 1]))
		cursor_fail(in);
	return cursor_utf16(in, count);
}

void ipc_write_string(struct builder *out, const char *text)
{
	size_t start = out->size;
	builder_u32(out, 0);
	builder_utf16z(out, text);
	uint32_t units = (uint32_t)((out->size - start - sizeof(units)) / 2);
	builder_patch(out, start, &units, sizeof(units));
}

void ipc_write_advertisement(struct builder *out, const struct ipc_advertisement *advertisement)
{
	builder_bytes(out, advertisement_magic, sizeof(advertisement_magic));
	builder_bytes(out, advertisement->cookie, IPC_COOKIE_SIZE);
	builder_u64(out, advertisement->pid);
	builder_u16(out, 0);
}

bool ipc_read_advertisement(struct cursor *in, struct ipc_advertisement *advertisement)
{
	const uint8_t *magic = cursor_take(in, sizeof(advertisement_magic));
	const uint8_t *cookie = cursor_take(in, IPC_COOKIE_SIZE);
	advertisement->pid = cursor_u64(in);
	cursor_u16(in);
	if (in->failed || memcmp(magic, advertisement_magic, sizeof(advertisement_magic)) != 0)
		return false;
	memcpy(advertisement->cookie, cookie, IPC_COOKIE_SIZE);
	return true;
}
