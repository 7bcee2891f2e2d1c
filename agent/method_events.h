/* Tells jitdump and EventPipe sessions of code that comes and goes. */
#ifndef AGENT_METHOD_EVENTS_H
#define AGENT_METHOD_EVENTS_H

#include "proto/bytes.h"

enum { METHOD_NAME_SIZE = 1024 };

/* Before the runtime starts. */
void method_events_listen(void);

/* Gives the payload of a method event for each body held now. */
void method_events_replay(void (*visit)(void *context, const struct builder *payload), void *context);

#endif
