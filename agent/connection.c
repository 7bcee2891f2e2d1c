#include "agent/connection.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "agent/reading.h"
#include "agent/self.h"

/* For a request to arrive, and for a client to take any more of its reply. */
#define PATIENCE (30 * SECOND)

struct connection *connection_new(int fd, struct port *port)
{
	struct connection *connection = malloc(sizeof(*connection));
	/* The tool behind a port keeps a connection in hand until it has a command. */
	if (connection)
		*connection = (struct connection){.fd = fd,
		                                  .port = port,
		                                  .blocked_at = NEVER,
		                                  .due = port ? NEVER : clock_ns() + PATIENCE};
	return connection;
}

void connection_free(struct connection *connection)
{
	if (connection->ops)
		connection->ops->release(connection);
	close(connection->fd);
	builder_fini(&connection->in);
	builder_fini(&connection->out);
	free(connection);
}

static void drain(struct connection *connection)
{
	connection->state = CONNECTION_DRAINING;
	connection->due = clock_ns() + PATIENCE;
}

void connection_refuse(struct connection *connection, uint32_t code, const char *reason)
{
	reading_count(COUNTER_REQUESTS_REFUSED, 1);
	ipc_write_error(&connection->out, code, reason);
	drain(connection);
}

void connection_drop(struct connection *connection, const char *reason)
{
	reading_count(COUNTER_CLIENTS_DROPPED, 1);
	if (connection->state == CONNECTION_READING &&
	    ipc_write_error(&connection->out, IPC_E_FAILED, reason))
		connection_send(connection);
	connection->state = CONNECTION_DONE;
}

bool connection_receive(struct connection *connection, struct ipc_frame *request)
{
	struct builder *in = &connection->in;
	enum ipc_parse_result result;
	while ((result = ipc_parse(in->data, in->size, request)) == IPC_PARSE_INCOMPLETE) {
		size_t missing = request->size - in->size;
		uint8_t *room = builder_extend(in, missing);
		if (!room) {
			connection_refuse(connection, IPC_E_FAILED, NULL);
			return false;
		}
		ssize_t got = recv(connection->fd, room, missing, 0);
		if (got == 0 || (got < 0 && errno != EAGAIN)) {
			connection->state = CONNECTION_DONE;
			return false;
		}
		in->size -= got < 0 ? missing : missing - (size_t)got;
		if (got < 0)
			return false;
	}
	if (result != IPC_PARSE_OK)
		connection_refuse(connection,
		                  result == IPC_PARSE_BAD_MAGIC ? IPC_E_BAD_MAGIC : IPC_E_BAD_ENCODING, NULL);
	connection->got_request = result == IPC_PARSE_OK;
	return connection->got_request;
}

void connection_answered(struct connection *connection)
{
	builder_fini(&connection->in);
	if (connection->state == CONNECTION_READING)
		drain(connection);
}

void connection_send(struct connection *connection)
{
	struct builder *out = &connection->out;
	if (out->failed && connection->state != CONNECTION_DONE) {
		reading_count(COUNTER_CLIENTS_DROPPED, 1);
		connection->state = CONNECTION_DONE;
	}
	while (connection->state != CONNECTION_DONE && connection_backlog(connection)) {
		ssize_t sent = send(connection->fd, out->data + connection->sent,
		                    connection_backlog(connection), MSG_NOSIGNAL);
		if (sent < 0) {
			if (errno != EAGAIN)
				connection->state = CONNECTION_DONE;
			else if (connection->blocked_at == NEVER)
				connection->blocked_at = clock_ns();
			break;
		}
		connection->sent += (size_t)sent;
		connection->blocked_at = NEVER;
		if (connection->state == CONNECTION_DRAINING)
			drain(connection);
	}
	if (!connection_backlog(connection)) {
		builder_fini(out);
		connection->sent = 0;
		if (connection->state == CONNECTION_DRAINING)
			connection->state = CONNECTION_DONE;
	} else if (connection->sent > out->size / 2) {
		builder_consume(out, connection->sent);
		connection->sent = 0;
	}
}

void connection_begin_stream(struct connection *connection, const struct stream_ops *ops, void *stream,
                             uint64_t due)
{
	connection->state = CONNECTION_STREAMING;
	connection->ops = ops;
	connection->stream = stream;
	connection->due = due;
}

void connection_end_stream(struct connection *connection)
{
	connection->ops->release(connection);
	connection->ops = NULL;
	connection->stream = NULL;
	drain(connection);
}
