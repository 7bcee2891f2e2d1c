/* HTTP connections: TLS, deadlines and limits around libevent's server. Each has one request at a time. */
#ifndef PITCHPIPE_HTTP_SERVER_H
#define PITCHPIPE_HTTP_SERVER_H

#include <openssl/ssl.h>

#include "daemon/http/exchange.h"

struct http_server;

typedef void http_handler_fn(void *context, struct exchange *exchange);

/* Owns `socket`. */
struct http_server *http_server_new(struct event_base *base, int socket, struct health *health,
                                    http_handler_fn *handler, void *context);
/* For connections from now on. Owns `tls`, which is NULL for plain HTTP. */
void http_server_set_tls(struct http_server *server, SSL_CTX *tls);
void http_server_free(struct http_server *server);

#endif
