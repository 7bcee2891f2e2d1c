/* The daemon's listening sockets. */
#ifndef PITCHPIPE_DAEMON_LISTEN_H
#define PITCHPIPE_DAEMON_LISTEN_H

#include <event2/listener.h>

#include "daemon/settings.h"

struct listeners {
	int control;
	int http;          /* -1 if that is off */
	bool owns_control; /* bound here rather than by systemd, so to be removed at exit */
};

/* Takes what systemd passes and binds the rest. Logs the cause of a failure. */
bool listeners_open(struct listeners *listeners, const struct config *config);

/* Accepts on `socket`, which it then owns. It rests for a while when descriptors run out. */
struct evconnlistener *listener_new(struct event_base *base, int socket, evconnlistener_cb on_accept,
                                    void *context);

#endif
