#include "daemon/http/exchange.h"

#include <event2/event.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/collect/support.h"
#include "daemon/gzip.h"
#include "daemon/http/connection.h"
#include "daemon/log.h"
#include "daemon/service/json.h"

enum {
	STREAMS_MAX = 128,
	STREAMS_PER_CLIENT_MAX = 64,
	STREAM_BACKLOG_MAX = 256 << 10,
	MESSAGE_SIZE = 2048,
	LEAST_TO_COMPRESS = 512,
	LEAST_CHUNK = 32 << 10,
};

/* To take a response and send another request. Longer than usual scrape intervals. */
static const struct timeval next_request_time = {.tv_sec = 90};

static struct connection *connection_of(const struct exchange *exchange)
{
	return (struct connection *)exchange;
}

void connection_release_pieces(struct connection *connection)
{
	if (!connection->pieces.source)
		return;
	connection->pieces.release(connection->pieces.source);
	seat_hold(&connection->seat, 0);
	connection->pieces = (struct pieces){0};
	free(connection->gzip);
	connection->gzip = NULL;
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

double exchange_weight(const struct exchange *exchange, const char *header, const char *choice)
{
	const char *found = strcasestr(exchange_header(exchange, header), choice);
	const char *weight = found ? memmem(found, strcspn(found, ","), "q=", 2) : NULL;
	return weight ? strtod(weight + 2, NULL) : found != NULL;
}

bool exchange_accepts(const struct exchange *exchange, const char *header, const char *choice)
{
	return exchange_weight(exchange, header, choice) > 0;
}

/* Sending may close the connection, so the exchange lets go of its request first. */
static struct evhttp_request *release_request(struct exchange *exchange)
{
	struct connection *connection = connection_of(exchange);
	struct evhttp_request *request = exchange->request;
	exchange->request = NULL;
	connection->seat.streaming = false;
	evtimer_add(connection->timer, &next_request_time);
	return request;
}

/* NULL for one that libevent knows. */
static const char *reason_phrase(int status)
{
	return status == HTTP_TOO_MANY_REQUESTS ? "Too Many Requests"
	       : status == HTTP_UNPROCESSABLE   ? "Unprocessable Content"
	                                        : NULL;
}

/* A client that has closed its side, as nc does, still wants the response. Each send undoes this. */
static void stop_reading(const struct connection *connection)
{
	bufferevent_disable(connection->stream, EV_READ);
}

void exchange_respond(struct exchange *exchange, int status, const char *media_type)
{
	struct evbuffer *body = exchange->body;
	seat_make_room(&connection_of(exchange)->seat);
	exchange_add_header(exchange, "Content-Type", media_type);
	if (evhttp_request_get_command(exchange->request) == EVHTTP_REQ_HEAD)
		evbuffer_drain(body, evbuffer_get_length(body));
	if (evbuffer_get_length(body) >= LEAST_TO_COMPRESS &&
	    exchange_accepts(exchange, "Accept-Encoding", "gzip")) {
		exchange_add_header(exchange, "Content-Encoding", "gzip");
		gzip_in_place(body);
	}
	evhttp_send_reply(release_request(exchange), status, reason_phrase(status), body);
	stop_reading(connection_of(exchange));
}

static void start_chunks(struct exchange *exchange, const char *media_type)
{
	/* For HTTP/1.0 with keep-alive, libevent would announce a length of 0. */
	if (exchange_accepts(exchange, "Connection", "keep-alive"))
		evhttp_remove_header(evhttp_request_get_input_headers(exchange->request), "Connection");
	exchange_add_header(exchange, "Content-Type", media_type);
	evhttp_send_reply_start(exchange->request, HTTP_OK, NULL);
}

/* The deadline runs from the last chunk that was sent, so a reader that lags for good is dropped. */
static void set_stream_deadline(struct connection *connection)
{
	if (connection->pieces.source || exchange_lags(&connection->exchange))
		evtimer_add(connection->timer, &next_request_time);
	else
		evtimer_del(connection->timer);
}

static void on_chunk_sent(struct evhttp_connection *inner, void *context);

static void send_chunk(struct connection *connection)
{
	struct exchange *exchange = &connection->exchange;
	struct evbuffer *chunk = connection->gzip ? must(evbuffer_new()) : exchange->body;
	bool more = true;
	while (more && evbuffer_get_length(chunk) < LEAST_CHUNK) {
		more = connection->pieces.write(connection->pieces.source, exchange->body);
		if (connection->gzip)
			gzip_add(connection->gzip, exchange->body, !more, chunk);
	}
	evhttp_send_reply_chunk_with_cb(exchange->request, chunk, more ? on_chunk_sent : NULL, connection);
	if (connection->gzip)
		evbuffer_free(chunk);
	bool stays_open = connection_backlog(connection) > 0;
	if (!more)
		connection_release_pieces(connection);
	if (connection->is_round) {
		set_stream_deadline(connection);
		return;
	}
	if (!more)
		exchange_end_stream(exchange);
	if (stays_open)
		stop_reading(connection);
}

static void on_chunk_sent(struct evhttp_connection *inner, void *context)
{
	(void)inner;
	struct connection *connection = context;
	/* Streams of the list have a limit of their own. */
	struct allowance *payer = connection->is_round ? NULL : &connection->exchange.client->requests;
	uint64_t began_ns = work_clock_ns();
	send_chunk(connection);
	allowance_charge_work(payer, began_ns);
}

static void take_pieces(struct connection *connection, struct pieces pieces, bool is_round)
{
	connection->pieces = pieces;
	connection->is_round = is_round;
	seat_hold(&connection->seat, pieces.held_bytes);
	seat_make_room(&connection->seat);
	evtimer_add(connection->timer, &next_request_time);
}

void exchange_respond_in_pieces(struct exchange *exchange, const char *media_type, struct pieces pieces)
{
	struct connection *connection = connection_of(exchange);
	struct evhttp_request *request = exchange->request;
	if (evhttp_request_get_command(request) == EVHTTP_REQ_HEAD ||
	    !pieces.write(pieces.source, exchange->body)) {
		pieces.release(pieces.source);
		exchange_respond(exchange, HTTP_OK, media_type);
		return;
	}
	take_pieces(connection, pieces, false);
	if (exchange_accepts(exchange, "Accept-Encoding", "gzip")) {
		exchange_add_header(exchange, "Content-Encoding", "gzip");
		connection->gzip = gzip_new();
	}
	start_chunks(exchange, media_type);
	send_chunk(connection);
}

void exchange_add_json(struct exchange *exchange, json_t *value)
{
	json_write(value, exchange->body);
	evbuffer_add(exchange->body, "\n", 1);
}

void exchange_refuse(struct exchange *exchange, int status, const char *message)
{
	if (status == HTTP_TOO_MANY_REQUESTS || status == HTTP_SERVUNAVAIL)
		exchange_add_header(exchange, "Retry-After", "1");
	SCOPED_TEXT text = collect_keep_text(message, MESSAGE_SIZE);
	exchange_add_json(exchange, json_pack("{s:s}", "error", text));
	exchange_respond(exchange, status, "application/json");
}

bool exchange_start_stream(struct exchange *exchange, const char *media_type)
{
	struct clients *clients = connection_of(exchange)->seat.clients;
	size_t streams = 0, own = 0;
	for (const struct seat *other = clients->seats; other; other = other->next) {
		streams += other->streaming;
		own += other->streaming && other->client == exchange->client;
	}
	if (streams >= STREAMS_MAX || own >= STREAMS_PER_CLIENT_MAX) {
		clients->health->connections_refused++;
		exchange_refuse(exchange, HTTP_SERVUNAVAIL, "the daemon is serving too many streams");
		return false;
	}
	connection_of(exchange)->seat.streaming = true;
	start_chunks(exchange, media_type);
	return true;
}

bool exchange_lags(const struct exchange *exchange)
{
	return connection_backlog(connection_of(exchange)) > STREAM_BACKLOG_MAX;
}

void exchange_flush(struct exchange *exchange)
{
	seat_make_room(&connection_of(exchange)->seat);
	evhttp_send_reply_chunk(exchange->request, exchange->body);
	set_stream_deadline(connection_of(exchange));
}

void exchange_stream_pieces(struct exchange *exchange, struct pieces pieces, bool then_end)
{
	take_pieces(connection_of(exchange), pieces, !then_end);
	send_chunk(connection_of(exchange));
}

static bufferevent_data_cb libevent_on_drained;

static void on_drained(struct bufferevent *stream, void *inner)
{
	if (!evbuffer_get_length(bufferevent_get_output(stream)))
		libevent_on_drained(stream, inner);
}

/*
 * Under TLS libevent 2.1 defers the news that a write is done. News of the chunk before would pass for
 * news of the last, which would then never be sent.
 */
void exchange_end_stream(struct exchange *exchange)
{
	struct connection *connection = connection_of(exchange);
	struct bufferevent *stream = connection->stream;
	bool stays_open = connection_backlog(connection) > 0;
	evhttp_send_reply_end(release_request(exchange));
	if (!stays_open)
		return;
	bufferevent_event_cb on_event;
	bufferevent_getcb(stream, NULL, &libevent_on_drained, &on_event, NULL);
	bufferevent_setcb(stream, NULL, on_drained, on_event, connection->inner);
}
