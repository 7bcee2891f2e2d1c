/* Control messages in Diagnostics IPC frames. One that outgrows a frame starts with CONTROL_PIECE frames. */
#ifndef PITCHPIPE_SERVICE_WIRE_H
#define PITCHPIPE_SERVICE_WIRE_H

#include <event2/buffer.h>

#include "proto/control.pb-c.h"
#include "proto/ipc.h"

enum {
	CONTROL_REQUEST = IPC_SET_CONTROL << 8 | 0x01,
	CONTROL_REPLY = IPC_SET_CONTROL << 8 | 0x02,
	CONTROL_PIECE = IPC_SET_CONTROL << 8 | 0x03,
	CONTROL_REPLY_MAX = 256 << 20,
};

#define CONTROL_DEFAULT_SOCKET "/run/pitchpipe/control.sock"
#define CONTROL_MEDIA_TYPE "application/vnd.pitchpipe.control"

/* These fail if memory runs out, and the first also if the request outgrows a frame. */
bool wire_write_request(struct evbuffer *out, const Pp__Request *request);
bool wire_write_reply(struct evbuffer *out, const Pp__Reply *reply);
/* Some of a reply's repeated fields. wire_write_reply() with the rest completes it. */
bool wire_write_part(struct evbuffer *out, const Pp__Reply *part);

enum wire_result { WIRE_MESSAGE, WIRE_INCOMPLETE, WIRE_MALFORMED };

/* Takes one message off `in`. The caller frees it with its free_unpacked(). */
enum wire_result wire_read_request(struct evbuffer *in, Pp__Request **request);
/* `pieces` starts zeroed and holds a partial reply between calls; builder_fini() it at the end. */
enum wire_result wire_read_reply(struct evbuffer *in, struct builder *pieces, Pp__Reply **reply);

#endif
