#include "daemon/http/server.h"

#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <event2/event.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "daemon/gzip.h"
#include "daemon/listen.h"
#include "daemon/log.h"
#include "daemon/service/json.h"

enum {
	CONNECTIONS_MAX = 256,
	STREAMS_MAX = 64,
	HEADERS_MAX = 16 << 10,
	BODY_MAX = 64 << 10,
	STREAM_BACKLOG_MAX = 256 << 10,
	TOTAL_BACKLOG_MAX = 32 << 20,
	LEAST_TO_COMPRESS = 512,
};

static const struct timeval first_request_time = {.tv_sec = 10};
/* To take a response and send another request. Longer than usual scrape intervals. */
static const struct timeval next_request_time = {.tv_sec = 90};

struct http_server {
	struct event_base *base;
	struct evhttp *http;
	SSL_CTX *tls;
	struct health *health;
	http_handler_fn *handler;
	void *context;
	struct connection *connections; /* the longest unused first */
};

struct connection {
	struct exchange exchange; /* first, so that one converts to the other */
	struct http_server *server;
	struct bufferevent *stream;
	struct evhttp_connection *inner; /* NULL until adopted */
	struct event *timer;             /* adopts it, and then is its deadline */
	bool streaming;
	struct connection *prev, *next;
};

static struct connection *connection_of(const struct exchange *exchange)
{
	return (struct connection *)exchange;
}

static size_t backlog(const struct connection *connection)
{
	return evbuffer_get_length(bufferevent_get_output(connection->stream));
}

static void connection_free(struct connection *connection)
{
	DL_DELETE(connection->server->connections, connection);
	bufferevent_decref(connection->stream);
	evbuffer_free(connection->exchange.body);
	event_free(connection->timer);
	free(connection);
}

static void on_close(struct evhttp_connection *inner, void *context)
{
	(void)inner;
	struct connection *connection = context;
	struct exchange *exchange = &connection->exchange;
	if (exchange->request && exchange->on_abandoned)
		exchange->on_abandoned(exchange->context);
	/* After an error libevent leaves an unanswered request to us. */
	if (exchange->request && !evhttp_request_get_connection(exchange->request))
		evhttp_request_free(exchange->request);
	connection_free(connection);
}

/* At a limit the idlest connections go, so that stalled clients cannot keep out a scrape. */
static void shed_load(struct http_server *server, const struct connection *spared)
{
	size_t count = 0, unsent = 0;
	for (const struct connection *connection = server->connections; connection;
	     connection = connection->next) {
		count += connection->inner != NULL;
		unsent += backlog(connection);
	}
	for (struct connection *connection = server->connections, *next; connection; connection = next) {
		next = connection->next;
		bool in_the_way = (count > CONNECTIONS_MAX && !connection->streaming) ||
		                  (unsent > TOTAL_BACKLOG_MAX && backlog(connection));
		if (!in_the_way || connection == spared || !connection->inner)
			continue;
		count--;
		unsent -= backlog(connection);
		server->health->clients_dropped++;
		evhttp_connection_free(connection->inner);
	}
}

/* libevent 2.1 has no callback for a new connection, but makes it the argument of its stream's callbacks. */
static void adopt(struct connection *connection)
{
	void *inner;
	bufferevent_getcb(connection->stream, NULL, NULL, NULL, &inner);
	if (!inner) {
		connection_free(connection);
		return;
	}
	connection->inner = inner;
	evhttp_connection_set_closecb(inner, on_close, connection);
	evtimer_add(connection->timer, &first_request_time);
	shed_load(connection->server, connection);
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
	(void)fd;
	(void)what;
	struct connection *connection = context;
	if (!connection->inner) {
		adopt(connection);
		return;
	}
	connection->server->health->clients_dropped += !connection->exchange.peer || backlog(connection);
	evhttp_connection_free(connection->inner);
}

static struct bufferevent *new_stream(struct event_base *base, void *context)
{
	struct http_server *server = context;
	struct bufferevent *stream = must(
	        server->tls ? bufferevent_openssl_socket_new(base, -1, must(SSL_new(server->tls)),
	                                                     BUFFEREVENT_SSL_ACCEPTING, BEV_OPT_CLOSE_ON_FREE)
	                    : bufferevent_socket_new(base, -1, 0));
	bufferevent_setwatermark(stream, EV_READ, 0, 2 * BODY_MAX);
	bufferevent_set_max_single_write(stream, 1 << 20);
	bufferevent_incref(stream);
	struct connection *connection = must(malloc(sizeof(*connection)));
	*connection =
	        (struct connection){.exchange = {.body = must(evbuffer_new()), .encrypted = server->tls},
	                            .server = server,
	                            .stream = stream,
	                            .timer = must(evtimer_new(base, on_timer, connection))};
	DL_APPEND(server->connections, connection);
	event_active(connection->timer, EV_TIMEOUT, 0);
	return stream;
}

static void on_request(struct evhttp_request *request, void *context)
{
	struct http_server *server = context;
	struct connection *connection;
	DL_SEARCH_SCALAR(server->connections, connection, inner, evhttp_request_get_connection(request));
	if (!connection) {
		evhttp_send_error(request, HTTP_SERVUNAVAIL, NULL);
		return;
	}
	DL_DELETE(server->connections, connection);
	DL_APPEND(server->connections, connection);
	evtimer_del(connection->timer);
	server->health->http_requests++;

	char *peer;
	evhttp_connection_get_peer(connection->inner, &peer, &(ev_uint16_t){0});
	connection->exchange.peer = peer;
	connection->exchange.request = request;
	connection->exchange.on_abandoned = NULL;
	exchange_add_header(&connection->exchange, "Cache-Control", "no-store");
	exchange_add_header(&connection->exchange, "X-Content-Type-Options", "nosniff");
	exchange_add_header(&connection->exchange, "Cross-Origin-Resource-Policy", "same-origin");
	server->handler(server->context, &connection->exchange);
}

struct http_server *http_server_new(struct event_base *base, int socket, struct health *health,
                                    http_handler_fn *handler, void *context)
{
	struct http_server *server = must(malloc(sizeof(*server)));
	*server = (struct http_server){.base = base,
	                               .http = must(evhttp_new(base)),
	                               .health = health,
	                               .handler = handler,
	                               .context = context};
	evhttp_set_max_headers_size(server->http, HEADERS_MAX);
	evhttp_set_max_body_size(server->http, BODY_MAX);
	evhttp_set_bevcb(server->http, new_stream, server);
	evhttp_set_gencb(server->http, on_request, server);
	must(evhttp_bind_listener(server->http, listener_new(base, socket, NULL, NULL)));
	return server;
}

void http_server_set_tls(struct http_server *server, SSL_CTX *tls)
{
	SSL_CTX_free(server->tls);
	server->tls = tls;
}

void http_server_free(struct http_server *server)
{
	evhttp_free(server->http);
	while (server->connections)
		connection_free(server->connections);
	SSL_CTX_free(server->tls);
	free(server);
}

const char *exchange_header(const struct exchange *exchange, const char *name)
{
	const char *value = evhttp_find_header(evhttp_request_get_input_headers(exchange->request), name);
	return value ? value : "";
}

void exchange_add_header(struct exchange *exchange, const char *name, const char *value)
{
	evhttp_add_header(evhttp_request_get_output_headers(exchange->request), name, value);
}

bool exchange_accepts(const struct exchange *exchange, const char *header, const char *choice)
{
	const char *found = strcasestr(exchange_header(exchange, header), choice);
	const char *weight = found ? memmem(found, strcspn(found, ","), "q=", 2) : NULL;
	return found && (!weight || strtod(weight + 2, NULL) > 0);
}

/* Sending may close the connection, so the exchange lets go of its request first. */
static struct evhttp_request *release_request(struct exchange *exchange)
{
	struct connection *connection = connection_of(exchange);
	struct evhttp_request *request = exchange->request;
	exchange->request = NULL;
	connection->streaming = false;
	evtimer_add(connection->timer, &next_request_time);
	return request;
}

void exchange_respond(struct exchange *exchange, int status, const char *media_type)
{
	struct evbuffer *body = exchange->body;
	shed_load(connection_of(exchange)->server, connection_of(exchange));
	exchange_add_header(exchange, "Content-Type", media_type);
	if (evhttp_request_get_command(exchange->request) == EVHTTP_REQ_HEAD)
		evbuffer_drain(body, evbuffer_get_length(body));
	if (evbuffer_get_length(body) >= LEAST_TO_COMPRESS &&
	    exchange_accepts(exchange, "Accept-Encoding", "gzip")) {
		exchange_add_header(exchange, "Content-Encoding", "gzip");
		gzip_in_place(body);
	}
	evhttp_send_reply(release_request(exchange), status, NULL, body);
}

static int append_to_buffer(const char *text, size_t size, void *buffer)
{
	return evbuffer_add(buffer, text, size);
}

void exchange_add_json(struct exchange *exchange, json_t *value)
{
	json_dump_callback(value, append_to_buffer, exchange->body, JSON_LINE_FLAGS);
	evbuffer_add(exchange->body, "\n", 1);
	json_decref(value);
}

void exchange_refuse(struct exchange *exchange, int status, const char *message)
{
	exchange_add_json(exchange, json_pack("{s:o?}", "error", json_string(message)));
	exchange_respond(exchange, status, "application/json");
}

bool exchange_start_stream(struct exchange *exchange, const char *media_type)
{
	struct http_server *server = connection_of(exchange)->server;
	size_t streams = 0;
	for (const struct connection *other = server->connections; other; other = other->next)
		streams += other->streaming;
	if (streams >= STREAMS_MAX) {
		server->health->connections_refused++;
		exchange_refuse(exchange, HTTP_SERVUNAVAIL, "the daemon is serving too many streams");
		return false;
	}
	connection_of(exchange)->streaming = true;
	exchange_add_header(exchange, "Content-Type", media_type);
	evhttp_send_reply_start(exchange->request, HTTP_OK, NULL);
	return true;
}

bool exchange_lags(const struct exchange *exchange)
{
	return backlog(connection_of(exchange)) > STREAM_BACKLOG_MAX;
}

/* The deadline runs from the last chunk that was sent, so a reader that lags for good is dropped. */
void exchange_flush(struct exchange *exchange)
{
	evhttp_send_reply_chunk(exchange->request, exchange->body);
	if (exchange_lags(exchange))
		evtimer_add(connection_of(exchange)->timer, &next_request_time);
	else
		evtimer_del(connection_of(exchange)->timer);
}

void exchange_end_stream(struct exchange *exchange)
{
	evhttp_send_reply_end(release_request(exchange));
}
