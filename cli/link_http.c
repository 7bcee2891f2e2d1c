#include <jansson.h>
#include <stdlib.h>

#include "cli/link.h"
#include "daemon/service/endpoint.h"
#include "daemon/service/token_file.h"

enum { ERROR_BODY_MAX = 4096, HEADERS_MAX = 65536 };

struct http_link {
	struct link link;
	struct reply_reader reader;
	struct endpoint endpoint;
	struct evhttp_connection *connection;
	struct evbuffer *body;
	int status; /* 0 until the headers have come */
};

static int on_headers(struct evhttp_request *request, void *context)
{
	struct http_link *link = context;
	link->status = evhttp_request_get_response_code(request);
	return 0;
}

static _Noreturn void die_with_status(const struct http_link *link)
{
	json_t *body = json_loadb((const char *)evbuffer_pullup(link->body, -1),
	                          evbuffer_get_length(link->body), 0, NULL);
	const char *cause = json_string_value(json_object_get(body, "error"));
	char shown[1024];
	snprintf(shown, sizeof(shown), "%s", cause ? cause : "is pitchpiped listening there?");
	json_decref(body);
	die(EXIT_REFUSED, "%s answered %d: %s", link->reader.call.options->url, link->status, shown);
}

static void on_chunk(struct evhttp_request *request, void *context)
{
	struct http_link *link = context;
	evbuffer_add_buffer(link->body, evhttp_request_get_input_buffer(request));
	if (link->status == HTTP_OK)
		reply_reader_feed(&link->reader, link->body);
	else if (evbuffer_get_length(link->body) > ERROR_BODY_MAX)
		die_with_status(link);
}

static void on_done(struct evhttp_request *request, void *context)
{
	(void)request;
	struct http_link *link = context;
	const char *url = link->reader.call.options->url;
	if (link->status == HTTP_OK)
		reply_reader_fail(&link->reader, "the daemon at %s has gone away", url);
	else if (link->status)
		die_with_status(link);
	else
		die(EXIT_REFUSED, "cannot reach the daemon at %s: %s", url,
		    endpoint_problem(link->connection));
}

static void add_header(struct evhttp_request *request, const char *name, char *owned_value)
{
	evhttp_add_header(evhttp_request_get_output_headers(request), name, owned_value);
	free(owned_value);
}

static void send_request(struct http_link *link, const char *token)
{
	const struct endpoint *endpoint = &link->endpoint;
	struct evhttp_request *request = allocated(evhttp_request_new(on_done, link));
	evhttp_request_set_header_cb(request, on_headers);
	evhttp_request_set_chunked_cb(request, on_chunk);
	add_header(request, "Host", text_printf("%s", endpoint->authority));
	add_header(request, "Content-Type", text_printf("%s", CONTROL_MEDIA_TYPE));
	if (token)
		add_header(request, "Authorization", text_printf("Bearer %s", token));
	if (!wire_write_request(evhttp_request_get_output_buffer(request), link->reader.call.request))
		die(EXIT_BAD_ARGUMENT, "the request is too long");

	const char *prefix = endpoint->path;
	size_t length = strlen(prefix);
	char *path = text_printf("%s%sapi/v1/call", prefix, length && prefix[length - 1] == '/' ? "" : "/");
	if (evhttp_make_request(link->connection, request, EVHTTP_REQ_POST, path) != 0)
		die(EXIT_REFUSED, "cannot reach the daemon at %s", link->reader.call.options->url);
	free(path);
}

static void close_link(struct link *base)
{
	struct http_link *link = (struct http_link *)base;
	evhttp_connection_free(link->connection);
	endpoint_fini(&link->endpoint);
	evbuffer_free(link->body);
	builder_fini(&link->reader.pieces);
	free(link);
}

struct link *link_http(const struct link_call *call)
{
	const struct options *options = call->options;
	struct http_link *link = allocated(malloc(sizeof(*link)));
	*link = (struct http_link){
	        .link.close = close_link, .reader.call = *call, .body = allocated(evbuffer_new())};

	char reason[ENDPOINT_REASON_SIZE];
	char *url = text_printf("%s%s", strstr(options->url, "://") ? "" : "http://", options->url);
	if (!endpoint_init(&link->endpoint, url, options->ca_file, reason))
		die(EXIT_BAD_ARGUMENT, "--url: %s", reason);
	free(url);
	if (options->token_file && !link->endpoint.tls && !host_is_loopback(link->endpoint.host))
		die(EXIT_BAD_ARGUMENT, "the token is not sent to another host over plain HTTP; use https://");
	char token[TOKEN_SIZE];
	const char *problem = options->token_file ? token_file_read(options->token_file, token) : NULL;
	if (problem)
		die(EXIT_BAD_ARGUMENT, "--token-file %s: %s", options->token_file, problem);

	bool is_stream = request_has_many_replies(call->request);
	link->connection = allocated(endpoint_connection(&link->endpoint, call->base, NULL));
	evhttp_connection_set_max_headers_size(link->connection, HEADERS_MAX);
	evhttp_connection_set_max_body_size(link->connection, is_stream ? -1 : CONTROL_REPLY_MAX);
	evhttp_connection_set_timeout(link->connection, INT32_MAX); /* The caller keeps the time. */
	send_request(link, options->token_file ? token : NULL);
	return &link->link;
}
