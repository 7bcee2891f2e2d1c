/* One client's connection: a request, then a reply or a stream. Only the server's thread touches it. */
#ifndef AGENT_CONNECTION_H
#define AGENT_CONNECTION_H

#include "proto/ipc.h"

struct connection;

/* What a command that goes on writing does. */
struct stream_ops {
	/* Called at the connection's `due`, which it sets anew. */
	void (*tick)(struct connection *connection, uint64_t now);
	/* Writes the last bytes, when the agent stops. */
	void (*finish)(struct connection *connection);
	void (*release)(struct connection *connection);
};

enum connection_state { CONNECTION_READING, CONNECTION_STREAMING, CONNECTION_DRAINING, CONNECTION_DONE };

struct connection {
	int fd;
	enum connection_state state;
	struct port *port; /* the diagnostic port that was dialled, or NULL */
	bool got_request;
	struct builder in;
	struct builder out;
	size_t sent;         /* the part of `out` that has gone */
	uint64_t blocked_at; /* since when the client has taken nothing of what waits, or NEVER */
	uint64_t due;        /* of a stream's next tick; in other states, when we give up on the client */
	const struct stream_ops *ops;
	void *stream;
};

/* Takes `fd`, unless it returns NULL. */
struct connection *connection_new(int fd, struct port *port);
void connection_free(struct connection *connection);

/* Reads what has come. True once the request is whole; it is valid until connection_answered(). */
bool connection_receive(struct connection *connection, struct ipc_frame *request);
/* Unless a stream has begun, the connection closes when its reply has gone. */
void connection_answered(struct connection *connection);
/* Answers with an error, and counts that. `reason` may be NULL. */
void connection_refuse(struct connection *connection, uint32_t code, const char *reason);
/* Hangs up, and counts that. A client that has asked nothing yet is told why. */
void connection_drop(struct connection *connection, const char *reason);
/* Writes as much as the socket takes at once. */
void connection_send(struct connection *connection);

void connection_begin_stream(struct connection *connection, const struct stream_ops *ops, void *stream,
                             uint64_t due);
void connection_end_stream(struct connection *connection);

static inline size_t connection_backlog(const struct connection *connection)
{
	return connection->out.size - connection->sent;
}

#endif
