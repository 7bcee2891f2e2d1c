/* Accepts connections: a batch at a time, and also when descriptors run out. */
#ifndef PITCHPIPE_DAEMON_LISTENER_H
#define PITCHPIPE_DAEMON_LISTENER_H

#include <event2/listener.h>

#include "daemon/clients.h"

struct listener {
	struct evconnlistener *inner; /* its user frees this, after listener_fini() */
	struct clients *clients;
	struct event *resume;
	unsigned accepted;
	struct allowance warnings;
	struct listener *next;
};

/* `inner` owns the socket. */
void listener_init(struct listener *listener, struct event_base *base, int socket, struct clients *clients);
void listener_fini(struct listener *listener);
/* For each connection: libevent would go on accepting for as long as they come, and serve nobody. */
void listener_note_accepted(struct listener *listener);

#endif
