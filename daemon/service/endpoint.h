/* An HTTP or HTTPS server to call with libevent: the OTLP receiver, or a daemon given by --url. */
#ifndef PITCHPIPE_SERVICE_ENDPOINT_H
#define PITCHPIPE_SERVICE_ENDPOINT_H

#include <event2/http.h>
#include <openssl/ssl.h>
#include <stdbool.h>

enum { ENDPOINT_REASON_SIZE = 256 };

struct endpoint {
	char *host;      /* without the brackets of an IPv6 address */
	char *authority; /* for the Host header */
	char *path;      /* with any query; may be empty */
	unsigned port;
	SSL_CTX *tls; /* NULL for http:// */
};

/* The server's certificate must chain to ca_file or, if that is NULL, to the system's authorities. */
bool endpoint_init(struct endpoint *endpoint, const char *url, const char *ca_file,
                   char reason[ENDPOINT_REASON_SIZE]);
void endpoint_fini(struct endpoint *endpoint);

/* Connects at its first request, and is good for one connection. With no `dns`, resolving blocks. */
struct evhttp_connection *endpoint_connection(const struct endpoint *endpoint, struct event_base *base,
                                              struct evdns_base *dns);
/* Why a request on that connection got no response. */
const char *endpoint_problem(struct evhttp_connection *connection);

/* For "localhost" and for addresses that cannot leave this host. */
bool host_is_loopback(const char *host);
bool host_is_address(const char *host);

/* Gives `tls` a certificate chain and its key, from PEM files. Returns NULL, or the cause of a failure. */
const char *tls_use_identity(SSL_CTX *tls, const char *certificate_file, const char *key_file);

#endif
