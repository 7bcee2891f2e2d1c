/* Work that may take seconds. Each job runs on a thread of its own, so that other clients do not wait. */
#ifndef AGENT_JOBS_H
#define AGENT_JOBS_H

#include "agent/server.h"

/* What it writes to `reply` follows what the connection has sent by then, and ends it. */
typedef void job_function(void *argument, struct builder *reply);

struct job_spec {
	job_function *run;
	void *argument;
	void (*release)(void *argument); /* on either thread */
	bool ends_stream; /* then an error frame has no place, and the agent's stop waits for it */
};

/*
 * Makes the job the connection's stream, in place of any other, and takes its argument. False, with nothing
 * changed, when there is no room. A job whose client leaves runs to its end all the same.
 */
bool job_start(struct connection *connection, const struct job_spec *spec);
/* Hands the replies of finished jobs to their connections. */
void jobs_deliver(struct server *server);

#endif
