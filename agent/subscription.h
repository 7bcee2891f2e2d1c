/* The Subscribe command: a stream of protobuf samples. */
#ifndef AGENT_SUBSCRIPTION_H
#define AGENT_SUBSCRIPTION_H

#include "agent/commands.h"

void subscription_begin(struct request *request);

#endif
