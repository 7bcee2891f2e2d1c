#include "daemon/http/server.h"

#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <event2/event.h>
#include <event2/keyvalq_struct.h>
#include <openssl/err.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "daemon/http/connection.h"
#include "daemon/http/peer.h"
#include "daemon/listener.h"
#include "daemon/log.h"

enum {
	CONNECTIONS_MAX = 256,
	HEADERS_MAX = 16 << 10,
	BODY_MAX = 64 << 10,
	UNREAD_MAX = 2 * BODY_MAX,
	LINES_MAX = 256, /* of headers and chunks; libevent keeps about 100 bytes for each header */
};

static const struct timeval first_request_time = {.tv_sec = 10};

struct http_server {
	struct event_base *base;
	struct evhttp *http;
	SSL_CTX *tls;
	struct health *health;
	http_handler_fn *handler;
	void *context;
	struct listener listener;
	struct clients clients;
	struct connection *connections;
};

/* libevent 2.1 limits only the bytes of headers, and reads the size line of a chunk for as long as it lasts.
 */
static void on_input(struct evbuffer *input, const struct evbuffer_cb_info *change, void *context)
{
	struct connection *connection = context;
	connection->bytes_taken += change->n_deleted;
	/* It takes a line and its end apart. */
	if (change->n_deleted && ++connection->drains == 2 * LINES_MAX) {
		evhttp_connection_set_max_headers_size(connection->inner, 0);
		connection->bytes_taken += HEADERS_MAX;
	}
	if (evbuffer_get_length(input) > UNREAD_MAX) {
		connection->is_flooded = true;
		event_active(connection->timer, EV_TIMEOUT, 0);
	}
}

/* libevent refuses by itself what it cannot parse or hold, and says so only to the client. */
static void on_output(struct evbuffer *output, const struct evbuffer_cb_info *change, void *context)
{
	enum { STATUS_AT = sizeof("HTTP/1.1 ") - 1, DIGITS = 3 };
	struct connection *connection = context;
	const uint8_t *line = change->orig_size || connection->is_answering
	                              ? NULL
	                              : evbuffer_pullup(output, STATUS_AT + DIGITS);
	if (!line || memcmp(line + STATUS_AT, "100", DIGITS) == 0)
		return;
	size_t size =
	        connection->bytes_taken + evbuffer_get_length(bufferevent_get_input(connection->stream));
	if (size > HEADERS_MAX || memcmp(line + STATUS_AT, "413", DIGITS) == 0)
		connection->server->health->requests_oversized++;
	else
		connection->server->health->requests_malformed++;
}

static void connection_free(struct connection *connection)
{
	DL_DELETE(connection->server->connections, connection);
	evbuffer_remove_cb(bufferevent_get_input(connection->stream), on_input, connection);
	evbuffer_remove_cb(bufferevent_get_output(connection->stream), on_output, connection);
	connection_release_pieces(connection);
	seat_leave(&connection->seat);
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
	/* libevent sends no close_notify, without which a stream that ends with its connection looks cut
	 * short. */
	SSL *tls = bufferevent_openssl_get_ssl(connection->stream);
	if (tls && !exchange->request && !connection_backlog(connection) && SSL_is_init_finished(tls)) {
		SSL_shutdown(tls);
		ERR_clear_error();
	}
	connection_free(connection);
}

static void close_connection(void *connection)
{
	evhttp_connection_free(((struct connection *)connection)->inner);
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
	must(evbuffer_add_cb(bufferevent_get_input(connection->stream), on_input, connection));
	must(evbuffer_add_cb(bufferevent_get_output(connection->stream), on_output, connection));
	char name[CLIENT_NAME_SIZE];
	peer_name(bufferevent_getfd(connection->stream), name);
	connection->seat = (struct seat){.clients = &connection->server->clients,
	                                 .output = bufferevent_get_output(connection->stream),
	                                 .close = close_connection,
	                                 .connection = connection};
	seat_take(&connection->seat, name);
	connection->exchange.client = connection->seat.client;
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
	/* It lagged only while it took a long round, and the next is not due yet. */
	if (connection->seat.streaming && !connection->is_flooded && !connection->pieces.source &&
	    !exchange_lags(&connection->exchange))
		return;
	struct health *health = connection->server->health;
	bool is_idle = connection->exchange.peer && !connection_backlog(connection) &&
	               !connection->bytes_taken &&
	               !evbuffer_get_length(bufferevent_get_input(connection->stream));
	health->requests_oversized += connection->is_flooded;
	health->clients_dropped += !is_idle && !connection->is_flooded;
	close_connection(connection);
}

static struct bufferevent *new_stream(struct event_base *base, void *context)
{
	struct http_server *server = context;
	struct bufferevent *stream = must(
	        server->tls ? bufferevent_openssl_socket_new(base, -1, must(SSL_new(server->tls)),
	                                                     BUFFEREVENT_SSL_ACCEPTING, BEV_OPT_CLOSE_ON_FREE)
	                    : bufferevent_socket_new(base, -1, 0));
	listener_note_accepted(&server->listener);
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

static const struct evkeyval *first_header(const struct exchange *exchange)
{
	return evhttp_request_get_input_headers(exchange->request)->tqh_first;
}

static size_t count_headers(const struct exchange *exchange, const char *name)
{
	size_t count = 0;
	for (const struct evkeyval *each = first_header(exchange); each; each = each->next.tqe_next)
		count += strcasecmp(each->key, name) == 0;
	return count;
}

/* What libevent accepts and RFC 9112 does not: a proxy in front could take the request to end elsewhere. */
static const char *framing_problem(const struct exchange *exchange)
{
	size_t lengths = count_headers(exchange, "Content-Length"),
	       codings = count_headers(exchange, "Transfer-Encoding");
	for (const struct evkeyval *each = first_header(exchange); each; each = each->next.tqe_next)
		if (strpbrk(each->key, " \t"))
			return "a header's name holds no space";
	if (count_headers(exchange, "Host") > 1)
		return "a request has one Host header";
	if (lengths + codings > 1)
		return "a request has one Content-Length or one Transfer-Encoding";
	if (codings && strcasecmp(exchange_header(exchange, "Transfer-Encoding"), "chunked") != 0)
		return "the only Transfer-Encoding is chunked";
	if (evhttp_request_get_command(exchange->request) == EVHTTP_REQ_HEAD &&
	    (codings || (lengths && strcmp(exchange_header(exchange, "Content-Length"), "0") != 0)))
		return "a HEAD request has no body";
	return NULL;
}

static void on_answered(struct evhttp_request *request, void *connection)
{
	(void)request;
	((struct connection *)connection)->is_answering = false;
}

static void handle(struct connection *connection)
{
	struct http_server *server = connection->server;
	struct exchange *exchange = &connection->exchange;
	const char *problem = framing_problem(exchange);
	if (problem) {
		server->health->requests_malformed++;
		exchange_add_header(exchange, "Connection", "close");
		exchange_refuse(exchange, HTTP_BADREQUEST, problem);
	} else if (!seat_admit_request(&connection->seat)) {
		exchange_refuse(exchange, HTTP_TOO_MANY_REQUESTS, CLIENT_TOO_BUSY);
	} else {
		struct client *client = exchange->client;
		uint64_t began_ns = work_clock_ns();
		server->handler(server->context, exchange);
		allowance_charge_work(&client->requests, began_ns);
	}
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
	connection->is_answering = true;
	connection->bytes_taken = connection->drains = 0;
	evhttp_connection_set_max_headers_size(connection->inner, HEADERS_MAX);
	evhttp_request_set_on_complete_cb(request, on_answered, connection);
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
	handle(connection);
}

struct http_server *http_server_new(struct event_base *base, int socket, struct health *health,
                                    http_handler_fn *handler, void *context)
{
	struct http_server *server = must(malloc(sizeof(*server)));
	*server = (struct http_server){.base = base,
	                               .http = must(evhttp_new(base)),
	                               .health = health,
	                               .handler = handler,
	                               .context = context,
	                               .clients = {.health = health, .seats_max = CONNECTIONS_MAX}};
	evhttp_set_max_headers_size(server->http, HEADERS_MAX);
	evhttp_set_max_body_size(server->http, BODY_MAX);
	evhttp_set_bevcb(server->http, new_stream, server);
	evhttp_set_gencb(server->http, on_request, server);
	listener_init(&server->listener, base, socket, &server->clients);
	must(evhttp_bind_listener(server->http, server->listener.inner));
	return server;
}

void http_server_set_tls(struct http_server *server, SSL_CTX *tls)
{
	SSL_CTX_free(server->tls);
	server->tls = tls;
}

void http_server_free(struct http_server *server)
{
	clients_fini(&server->clients);
	listener_fini(&server->listener);
	evhttp_free(server->http);
	while (server->connections)
		connection_free(server->connections);
	SSL_CTX_free(server->tls);
	free(server);
}
