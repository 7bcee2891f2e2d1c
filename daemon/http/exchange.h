/* One HTTP request and its response: whole, in pieces or as a stream. */
#ifndef PITCHPIPE_HTTP_EXCHANGE_H
#define PITCHPIPE_HTTP_EXCHANGE_H

#include <event2/http.h>
#include <jansson.h>
#include <stdbool.h>

#include "daemon/clients.h"

/* Statuses that libevent has no name for. */
enum {
	HTTP_UNAUTHORIZED = 401,
	HTTP_DENIED = 403,
	HTTP_CONFLICT = 409,
	HTTP_UNPROCESSABLE = 422,
	HTTP_TOO_MANY_REQUESTS = 429,
	HTTP_BAD_GATEWAY = 502,
};

/* A request, valid until it is answered, its stream is ended or on_abandoned has run. */
struct exchange {
	struct evhttp_request *request;
	struct evbuffer *body; /* of the response */
	const char *peer;      /* its address */
	struct client *client;
	bool encrypted;
	/* Set by a handler that answers later. */
	void (*on_abandoned)(void *context);
	void *context;
};

/* Of the request; "" if absent. */
const char *exchange_header(const struct exchange *exchange, const char *name);
/* What an Accept or Accept-Encoding header gives `choice`; 0 if it does not list that. */
double exchange_weight(const struct exchange *exchange, const char *header, const char *choice);
/* Whether that weight is above 0. */
bool exchange_accepts(const struct exchange *exchange, const char *header, const char *choice);
void exchange_add_header(struct exchange *exchange, const char *name, const char *value);
/* Adds one line to `body`, and takes the reference. */
void exchange_add_json(struct exchange *exchange, json_t *value);

/* Sends `body`, compressed if the client accepts that. */
void exchange_respond(struct exchange *exchange, int status, const char *media_type);

/* A long body that is made only as fast as the client takes it. */
struct pieces {
	bool (*write)(void *source, struct evbuffer *out); /* appends one; returns whether more follow */
	void (*release)(void *source);
	void *source;
	size_t held_bytes; /* by the source */
};

/* Like exchange_respond() with HTTP_OK. Owns the source. */
void exchange_respond_in_pieces(struct exchange *exchange, const char *media_type, struct pieces pieces);

/* Responds with {"error": message}. */
void exchange_refuse(struct exchange *exchange, int status, const char *message);

/* False at the limit on streams, when it has refused the request instead. */
bool exchange_start_stream(struct exchange *exchange, const char *media_type);
/* Whether the reader has so much still to take that it should miss a round. */
bool exchange_lags(const struct exchange *exchange);
/* Sends `body` as the stream's next chunk. */
void exchange_flush(struct exchange *exchange);
/* Sends `body` and then the pieces, before which nothing else may be sent. Owns the source. */
void exchange_stream_pieces(struct exchange *exchange, struct pieces pieces, bool then_end);
void exchange_end_stream(struct exchange *exchange);

#endif
