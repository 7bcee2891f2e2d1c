/* The diagnostics server: one thread, with every signal blocked, that sleeps until a client needs it. */
#ifndef AGENT_SERVER_H
#define AGENT_SERVER_H

#include <pthread.h>
#include <semaphore.h>

#include "agent/admission.h"
#include "agent/endpoint.h"
#include "agent/ports.h"

enum { SERVER_CONNECTIONS_MAX = CLIENTS_MAX + PORTS_MAX, SERVER_NAME_SIZE = 256 };

/* Once the thread runs, only it touches the fields that are not atomic. */
struct server {
	char name[SERVER_NAME_SIZE];
	uint8_t cookie[IPC_COOKIE_SIZE];
	struct listener listener;
	uint64_t accept_at;     /* put off while the process has no descriptor to spare */
	bool listener_suspends; /* the host waits for a ResumeRuntime on its own socket */
	struct port_list ports;
	struct request_rates rates;
	struct connection *connections[SERVER_CONNECTIONS_MAX]; /* oldest first */
	size_t connection_count;
	pthread_t thread;
	sem_t resumed; /* posted when no port suspends the host any longer */
	_Atomic bool stopping;
};

/* The callers of these two take turns. */
enum pitchpipe_status server_start(const char *name);
/* Ends every stream with a last sample and removes the socket. A stalled client is not waited for. */
void server_stop(void);

/* Returns when each port that suspends the host has sent ResumeRuntime, or the server has stopped. */
void server_await_resume(void);
/* From any thread, at any time after a first start. */
void server_wake(void);

void server_before_fork(void);
/* A child lets go of the sockets, and leaves them as they are for its parent. */
void server_after_fork(bool in_child);

/* For commands. */
bool server_has_room_for_stream(const struct server *server);
void server_resume(struct server *server, struct port *port);

#endif
