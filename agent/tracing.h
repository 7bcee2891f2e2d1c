/* EventPipe sessions: the nettrace streams that .NET's tools ask for. */
#ifndef AGENT_TRACING_H
#define AGENT_TRACING_H

#include "agent/commands.h"

void tracing_collect(struct request *request);
void tracing_stop(struct request *request);

/* Writes the method events that are due (all, if `now` is NEVER) to the sessions. Returns when more will be.
 */
uint64_t tracing_deliver_code_events(struct server *server, uint64_t now);

#endif
