/* One command to a process, and the connection that carries its answer. A process gets one at a time. */
#ifndef PITCHPIPE_COLLECT_LINK_H
#define PITCHPIPE_COLLECT_LINK_H

#include "proto/ipc.h"

struct link;
struct target;

/* A callback may close the link. After on_end it is closed already. */
struct link_type {
	unsigned timeout_seconds; /* 0 for 5 */
	bool is_stream;           /* the timeout ends with the first frame */
	bool is_batched;          /* later frames may wait a moment, see batch.h */
	void (*on_frame)(void *owner, struct cursor payload);
	/* If set, this gets all that follows the first frame. */
	void (*on_bytes)(void *owner, const uint8_t *bytes, size_t size);
	/* `error` is an errno value: EPIPE at the end of the stream, EOPNOTSUPP for an unknown command, and
	 * EREMOTEIO for a refusal whose code names no cause. */
	void (*on_end)(void *owner, int error, const char *cause);
};

struct builder link_message(uint16_t command, const void *payload, size_t size);

/* Queues the message, which it takes. `*handle` holds the link until that is closed, and NULL after. */
void link_open(struct link **handle, struct target *target, const struct link_type *type, void *owner,
               struct builder message);
/* No callback follows. The handle may hold NULL. */
void link_close(struct link **handle);
void link_close_all(struct target *target);

/* Ends the link with ETIMEDOUT unless it has ended by then. */
void link_set_timeout(struct link *link, uint64_t delay_ns);
/* Whether the command has gone out, or is on its way beyond recall. */
bool link_is_sent(const struct link *link);
/* -1 until the connection has come. */
int link_descriptor(const struct link *link);

bool link_has_unanswered(const struct target *target);
/* Sends the next queued command, unless one is still unanswered. */
void link_send_next(struct target *target);
/* Delivers what a process wrote before it ended. */
void link_drain_all(struct target *target);

#endif
