/* Framing of .NET's Diagnostics IPC, which also carries our protobuf messages. See docs/protocol.md. */
#ifndef PROTO_IPC_H
#define PROTO_IPC_H

#include <protobuf-c/protobuf-c.h>

#include "proto/bytes.h"

enum {
	IPC_HEADER_SIZE = 20,
	IPC_FRAME_MAX = UINT16_MAX,
	IPC_PAYLOAD_MAX = IPC_FRAME_MAX - IPC_HEADER_SIZE,
	IPC_COOKIE_SIZE = 16,
	IPC_ADVERTISE_SIZE = 34,
};

/* The name of a runtime's socket in its TMPDIR, from its pid (int) and start time (unsigned long long). */
#define IPC_SOCKET_NAME_FORMAT "dotnet-diagnostic-%d-%llu-socket"

/* A command's set is its high byte, and its id the low one. */
enum ipc_command {
	IPC_STOP_TRACING = 0x0201,
	IPC_COLLECT_TRACING = 0x0202,
	IPC_COLLECT_TRACING2 = 0x0203,
	IPC_COLLECT_TRACING3 = 0x0204,
	IPC_COLLECT_TRACING4 = 0x0205,
	IPC_COLLECT_TRACING5 = 0x0206,
	IPC_PROCESS_INFO = 0x0400,
	IPC_RESUME_RUNTIME = 0x0401,
	IPC_PROCESS_INFO2 = 0x0404,
	IPC_PROCESS_INFO3 = 0x0408,

	/* The agent's set: the messages of pitchpipe.proto. */
	IPC_DESCRIBE = 0x5001,     /* nothing -> Description */
	IPC_SUBSCRIBE = 0x5002,    /* SubscribeRequest -> Sample... */
	IPC_PITCH = 0x5003,        /* PitchRequest -> PitchReport */
	IPC_BUDGET = 0x5004,       /* BudgetRequest -> BudgetReport */
	IPC_LIST_METHODS = 0x5005, /* nothing -> MethodChunk... */
	IPC_PROFILE = 0x5006,      /* nothing -> ProfileChunk... */

	/* Set 0x51 is the daemon's control socket. */

	IPC_OK = 0xFF00,
	IPC_ERROR = 0xFFFF, /* u32 code; in our own sets, a Failure message follows */
};

enum { IPC_SET_AGENT = 0x50, IPC_SET_CONTROL = 0x51 };

#define IPC_E_BAD_ENCODING 0x80131384U
#define IPC_E_UNKNOWN_COMMAND 0x80131385U
#define IPC_E_BAD_MAGIC 0x80131386U
#define IPC_E_NOT_SUPPORTED 0x80131515U
#define IPC_E_NOT_YET_AVAILABLE 0x8013135BU
#define IPC_E_NOT_INITIALIZED 0x80131371U
#define IPC_E_FAILED 0x80004005U
#define IPC_E_BAD_ARGUMENT 0x80070057U
#define IPC_E_ACCESS_DENIED 0x80070005U

enum ipc_parse_result { IPC_PARSE_OK, IPC_PARSE_INCOMPLETE, IPC_PARSE_BAD_MAGIC, IPC_PARSE_BAD_SIZE };

struct ipc_frame {
	uint16_t command;
	size_t size;           /* header included */
	struct cursor payload; /* borrows the parsed bytes */
};

/* Parses the frame at the start of `data`. When incomplete, frame->size is the length to wait for. */
enum ipc_parse_result ipc_parse(const void *data, size_t size, struct ipc_frame *frame);

/* Starts a frame and returns its offset, for ipc_end(). The payload is written in between. */
size_t ipc_begin(struct builder *out, uint16_t command);
/* False when memory ran out or the frame is too long; the frame is then taken back. */
bool ipc_end(struct builder *out, size_t start);
/* Packs `message` into the frame that has been begun. */
void ipc_append_message(struct builder *out, const ProtobufCMessage *message);
/* A whole frame that holds `message`, or nothing if that is NULL. */
bool ipc_write_message(struct builder *out, uint16_t command, const ProtobufCMessage *message);
/* A whole error reply. `reason` is NULL towards .NET's clients. */
bool ipc_write_error(struct builder *out, uint32_t code, const char *reason);
/* Returns an IPC_ERROR frame's code, and copies its reason, or else the code's meaning, to `reason`. */
uint32_t ipc_read_error(const struct ipc_frame *frame, char *reason, size_t reason_size);
const char *ipc_error_text(uint32_t code);

/* A u32 count of UTF-16 units, the last of them NUL. The caller frees the result; NULL if the cursor fails.
 */
char *ipc_read_string(struct cursor *in);
void ipc_write_string(struct builder *out, const char *text);

/* What a runtime sends first on a connection that it makes to a diagnostic port. */
struct ipc_advertisement {
	uint8_t cookie[IPC_COOKIE_SIZE];
	uint64_t pid;
};

void ipc_write_advertisement(struct builder *out, const struct ipc_advertisement *advertisement);
bool ipc_read_advertisement(struct cursor *in, struct ipc_advertisement *advertisement);

#endif
