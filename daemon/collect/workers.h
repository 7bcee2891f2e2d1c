/*
 * Serves the calls of a channel (channel.h) on threads. Any look at a process can hang in the kernel, on its
 * locks or its mounts, so one thread is always kept free for the next call.
 */
#ifndef PITCHPIPE_COLLECT_WORKERS_H
#define PITCHPIPE_COLLECT_WORKERS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Goes before each request, and comes back before its reply. */
struct call_header {
	uint32_t tag;
	int32_t error; /* an errno value, if the reply's descriptor could not be sent */
};

enum { WORKERS_MAX = 512 };

struct workers_job {
	size_t request_size; /* at most */
	size_t reply_size;
	/* Runs on several threads at once. The reply starts zeroed. Returning false closes the channel. */
	bool (*serve)(void *context, const void *request, size_t size, void *reply, int *descriptor);
	void *context;
};

/* Takes the socket, which is of SOCK_SEQPACKET. */
struct workers *workers_start(int socket, const struct workers_job *job);
/* Starts no further call, and waits a moment for those under way. One that hangs is left behind. */
void workers_stop(struct workers *workers);

#endif
