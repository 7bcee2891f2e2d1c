/* The daemon's listening sockets. */
#ifndef PITCHPIPE_DAEMON_LISTEN_H
#define PITCHPIPE_DAEMON_LISTEN_H

#include "daemon/settings.h"

struct listeners {
	int control;
	int http;          /* -1 if that is off */
	bool owns_control; /* bound here rather than by systemd, so to be removed at exit */
};

/* Takes what systemd passes and binds the rest. Logs the cause of a failure. */
bool listeners_open(struct listeners *listeners, const struct config *config);

enum { SOCKET_TEXT_SIZE = 128 };

/* Its path, or its address and port. */
void socket_describe(int socket, char text[SOCKET_TEXT_SIZE]);

#endif
