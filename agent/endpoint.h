/* Unix sockets by path, however long. Descriptors are non-blocking and closed on exec. */
#ifndef AGENT_ENDPOINT_H
#define AGENT_ENDPOINT_H

#include "agent/pitchpipe.h"

enum { LISTENER_NAME_SIZE = 64 };

/* The diagnostics socket, in TMPDIR. Its folder is held open, so the host may change its own. */
struct listener {
	int fd;
	int folder;
	char name[LISTENER_NAME_SIZE];
};

enum pitchpipe_status listener_open(struct listener *listener);
void listener_remove(const struct listener *listener);
/* Leaves the file in place: in a forked child it is the parent's. */
void listener_close(struct listener *listener);

/* Returns the connected socket, or -1. */
int endpoint_dial(const char *path);

#endif
