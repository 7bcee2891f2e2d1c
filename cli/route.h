/* Chooses the link that the options and the environment call for. */
#ifndef CLI_ROUTE_H
#define CLI_ROUTE_H

#include "cli/link.h"

/* `request` is the call's, and gets the target that a diagnostic port or a command implies. */
struct link *route_open(const struct link_call *call, Pp__Request *request);

#endif
