/* Commands that may take seconds. Each runs on a thread of its own, so that other clients do not wait. */
#ifndef AGENT_JOBS_H
#define AGENT_JOBS_H

#include "agent/commands.h"

/* `message` is the request's, or NULL. */
typedef void job_function(const void *message, struct builder *reply);

/* Takes `message`. A job whose client leaves runs to its end all the same. */
void job_start(struct request *request, job_function *run, ProtobufCMessage *message);
/* Hands the replies of finished jobs to their connections. */
void jobs_deliver(struct server *server);

#endif
