#include "daemon/service/wire.h"

#include <stdlib.h>

static bool send_and_free(struct evbuffer *out, struct builder *frames, bool complete)
{
	complete = complete && evbuffer_add(out, frames->data, frames->size) == 0;
	builder_fini(frames);
	return complete;
}

bool wire_write_request(struct evbuffer *out, const Pp__Request *request)
{
	struct builder frames = {0};
	return send_and_free(out, &frames, ipc_write_message(&frames, CONTROL_REQUEST, &request->base));
}

static bool write_frames(struct evbuffer *out, const Pp__Reply *reply, uint16_t final_command)
{
	size_t size = pp__reply__get_packed_size(reply);
	uint8_t *packed = malloc(size + 1);
	if (!packed)
		return false;
	pp__reply__pack(reply, packed);

	struct cursor rest = cursor_over(packed, size);
	bool complete;
	do {
		bool final = rest.left <= IPC_PAYLOAD_MAX;
		size_t length = final ? rest.left : IPC_PAYLOAD_MAX;
		struct builder frame = {0};
		size_t start = ipc_begin(&frame, final ? final_command : CONTROL_PIECE);
		builder_bytes(&frame, cursor_take(&rest, length), length);
		complete = send_and_free(out, &frame, ipc_end(&frame, start));
	} while (complete && rest.left);
	free(packed);
	return complete;
}

bool wire_write_reply(struct evbuffer *out, const Pp__Reply *reply)
{
	return write_frames(out, reply, CONTROL_REPLY);
}

bool wire_write_part(struct evbuffer *out, const Pp__Reply *part)
{
	return write_frames(out, part, CONTROL_PIECE);
}

/* The frame borrows from `in`, which still holds it. */
static enum wire_result peek_frame(struct evbuffer *in, struct ipc_frame *frame)
{
	for (size_t wanted = IPC_HEADER_SIZE; evbuffer_get_length(in) >= wanted; wanted = frame->size) {
		enum ipc_parse_result result =
		        ipc_parse(evbuffer_pullup(in, (ev_ssize_t)wanted), wanted, frame);
		if (result != IPC_PARSE_INCOMPLETE)
			return result == IPC_PARSE_OK ? WIRE_MESSAGE : WIRE_MALFORMED;
	}
	return WIRE_INCOMPLETE;
}

enum wire_result wire_read_request(struct evbuffer *in, Pp__Request **request)
{
	struct ipc_frame frame;
	enum wire_result result = peek_frame(in, &frame);
	if (result != WIRE_MESSAGE)
		return result;
	if (frame.command != CONTROL_REQUEST)
		return WIRE_MALFORMED;
	*request = pp__request__unpack(NULL, frame.payload.left, frame.payload.at);
	evbuffer_drain(in, frame.size);
	return *request ? WIRE_MESSAGE : WIRE_MALFORMED;
}

enum wire_result wire_read_reply(struct evbuffer *in, struct builder *pieces, Pp__Reply **reply)
{
	struct ipc_frame frame;
	do {
		enum wire_result result = peek_frame(in, &frame);
		if (result != WIRE_MESSAGE)
			return result;
		builder_bytes(pieces, frame.payload.at, frame.payload.left);
		evbuffer_drain(in, frame.size);
		if (pieces->failed || pieces->size > CONTROL_REPLY_MAX)
			return WIRE_MALFORMED;
	} while (frame.command == CONTROL_PIECE);

	*reply = frame.command == CONTROL_REPLY ? pp__reply__unpack(NULL, pieces->size, pieces->data) : NULL;
	pieces->size = 0;
	return *reply ? WIRE_MESSAGE : WIRE_MALFORMED;
}
