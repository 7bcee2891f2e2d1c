/*
 * The one seam between the verbs and their source: a request goes in and replies come out, whether through
 * the daemon's socket, over HTTP, or from a collector in this process. A link that cannot be made
 * ends the program; one that breaks gives an error reply.
 */
#ifndef CLI_LINK_H
#define CLI_LINK_H

#include <event2/event.h>

#include "cli/base.h"
#include "cli/options.h"
#include "daemon/service/service.h"
#include "daemon/service/wire.h"

struct link_call {
	struct event_base *base;
	const struct options *options;
	const Pp__Request *request;
	service_reply_fn *on_reply; /* not called again after a reply that has `last` */
	void *context;
};

/* The first member of each kind of link. */
struct link {
	void (*close)(struct link *link);
};

/* NULL if there is no daemon for us, and none was asked for. */
struct link *link_socket(const struct link_call *call);
struct link *link_http(const struct link_call *call);
/* Either path may be NULL. */
struct link *link_direct(const struct link_call *call, const char *scan_dir, const char *reverse_port);
/* The same on a thread of its own, for a request that may open a session. */
struct link *link_thread(const struct link_call *call, const char *scan_dir, const char *reverse_port);
/* Reads replies from a non-blocking socket, which it takes. `peer` names the other end in errors. */
struct link *link_over(const struct link_call *call, int descriptor, const char *peer);

/* A non-blocking connection to a Unix socket, or -1 with errno set. */
int connect_to_socket(const char *path);

/* Turns a daemon's bytes into replies. */
struct reply_reader {
	struct link_call call;
	struct builder pieces;
	bool finished;
};

void reply_reader_feed(struct reply_reader *reader, struct evbuffer *in);
/* Ends the replies with an error, unless they have ended. */
void reply_reader_fail(struct reply_reader *reader, const char *format, ...) PRINTF_LIKE(2);

static inline bool request_may_open_session(const Pp__Request *request)
{
	return request->verb == PP__REQUEST__VERB__WATCH || request->verb == PP__REQUEST__VERB__PAUSES ||
	       request->verb == PP__REQUEST__VERB__SNAPSHOT;
}

#endif
