/* The commands that the agent answers. */
#ifndef AGENT_COMMANDS_H
#define AGENT_COMMANDS_H

#include "agent/server.h"

/* What a command's handler gets. It writes a reply to the connection, and may begin a stream. */
struct request {
	struct server *server;
	struct connection *connection;
	struct builder *reply;
	uint16_t command;
	struct cursor payload;
	const void *message; /* the unpacked payload, if the command has a protobuf one */
};

/* Answers with an error, and counts that. Only our own command set has a place for `reason`. */
void request_refuse(struct request *request, uint32_t code, const char *reason);

void commands_dispatch(struct server *server, struct connection *connection, const struct ipc_frame *frame);

#endif
