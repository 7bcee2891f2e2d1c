/*
 * Calls to workers (workers.h), in this process or in a privileged one, that never hold up the event loop.
 *
 * The calls about one process run one at a time and in order. A few run at once; one that is slow gives up
 * its place to the next, and a user whose processes hang can tie up only a share of the workers.
 */
#ifndef PITCHPIPE_COLLECT_CHANNEL_H
#define PITCHPIPE_COLLECT_CHANNEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

struct event_base;
struct channel_call;

enum { CHANNEL_STALL_SECONDS = 2 };

struct channel_type {
	size_t reply_size;
	unsigned slow_ms; /* a call is slow after this, which should be well above the usual */
	/* Fills a zeroed reply for a call that failed on the way, with an errno value. */
	void (*make_failure)(void *reply, int error);
	/* Each may be NULL. The first sees every reply, the second each call that has stalled, once. */
	void (*on_reply)(void *context, const void *reply);
	void (*on_stall)(void *context, pid_t pid);
};

/* Runs from the loop, or inside channel_wait(). It owns the descriptor, which may be -1. */
typedef void channel_answer_fn(void *context, const void *reply, int descriptor);

struct channel_request {
	const void *bytes;
	size_t size;
	pid_t pid;             /* 0 for a call that looks at no process */
	bool gives_descriptor; /* it is not sent unless there is room for that */
	channel_answer_fn *on_answer;
	void *context;
};

/* Takes the socket. With -1 and errno, every call fails for that cause. */
struct channel *channel_new(struct event_base *base, int socket, const struct channel_type *type,
                            void *context);
/* Cancels all calls. */
void channel_free(struct channel *channel);

/* `*handle` holds the call until it is answered or cancelled, and NULL after. Without one, nobody listens. */
void channel_send(struct channel *channel, struct channel_call **handle,
                  const struct channel_request *request);
/* No callback follows, but a call that has gone out still runs. The handle may hold NULL. */
void channel_cancel(struct channel_call **handle);
bool channel_has_sent(const struct channel_call *call);
/* Blocks until the call is answered or the moment has come, and tells which. No other callback runs. */
bool channel_wait(struct channel_call **handle, uint64_t until_ns);

#endif
