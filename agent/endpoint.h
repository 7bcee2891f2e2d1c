/* Unix sockets by path, however long. Descriptors are non-blocking and closed on exec. */
#ifndef AGENT_ENDPOINT_H
#define AGENT_ENDPOINT_H

#include "agent/pitchpipe.h"

enum { LISTENER_NAME_SIZE = 64 };

/* The diagnostics socket, in TMPDIR. Its folder is held open, so the host may change its own. */
struct listener {
	int fd;
	int spare; /* a descriptor to give up for a client when the host has none left, or -1 */
	int folder;
	char name[LISTENER_NAME_SIZE];
};

#define LISTENER_CLOSED ((struct listener){.fd = -1, .spare = -1, .folder = -1})

enum pitchpipe_status listener_open(struct listener *listener);
/* A client's descriptor, which may be the spare one; or -1. */
int listener_accept(struct listener *listener);
/* Takes a spare descriptor again, if the host has one free. */
void listener_keep_spare(struct listener *listener);
void listener_remove(const struct listener *listener);
/* Leaves the file in place: in a forked child it is the parent's. */
void listener_close(struct listener *listener);

/* Returns the connected socket, or -1. */
int endpoint_dial(const char *path);

#endif
