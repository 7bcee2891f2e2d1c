/* What the server and its exchanges share. */
#ifndef PITCHPIPE_HTTP_CONNECTION_H
#define PITCHPIPE_HTTP_CONNECTION_H

#include <event2/bufferevent.h>

#include "daemon/http/exchange.h"

struct connection {
	struct exchange exchange; /* first, so that one converts to the other */
	struct http_server *server;
	struct bufferevent *stream;
	struct evhttp_connection *inner; /* NULL until adopted */
	struct event *timer;             /* adopts it, and then is its deadline */
	struct seat seat;
	bool is_answering; /* from when a request reaches us until its response has been sent */
	bool is_flooded;
	size_t bytes_taken, drains; /* by libevent's parser, for the request that it is reading */
	struct pieces pieces;       /* of the response under way, or zeroed */
	bool is_round;              /* they are one round of a stream, which goes on after them */
	struct gzip *gzip;          /* for them, or NULL */
	struct connection *prev, *next;
};

static inline size_t connection_backlog(const struct connection *connection)
{
	return evbuffer_get_length(bufferevent_get_output(connection->stream));
}

void connection_release_pieces(struct connection *connection);

#endif
