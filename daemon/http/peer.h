/* Who is at the other end of a TCP connection. */
#ifndef PITCHPIPE_HTTP_PEER_H
#define PITCHPIPE_HTTP_PEER_H

#include "daemon/clients.h"

/*
 * All local users share the loopback address, so there the name is the user's. An IPv6 host can take any
 * address of its /64, so there it is the network's. It is for sharing out limits, and grants nothing.
 */
void peer_name(int socket, char name[CLIENT_NAME_SIZE]);

#endif
