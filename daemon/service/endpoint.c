#include "daemon/service/endpoint.h"

#include <arpa/inet.h>
#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <openssl/err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool host_is_address(const char *host)
{
	struct in6_addr address;
	return inet_pton(AF_INET, host, &address) == 1 || inet_pton(AF_INET6, host, &address) == 1;
}

bool host_is_loopback(const char *host)
{
	struct in6_addr address;
	if (inet_pton(AF_INET, host, &address) == 1)
		return address.s6_addr[0] == IN_LOOPBACKNET;
	if (inet_pton(AF_INET6, host, &address) == 1)
		return IN6_IS_ADDR_LOOPBACK(&address) ||
		       (IN6_IS_ADDR_V4MAPPED(&address) && address.s6_addr[12] == IN_LOOPBACKNET);
	return strcasecmp(host, "localhost") == 0;
}

static const char *tls_error(unsigned long error)
{
	const char *text =
	        ERR_SYSTEM_ERROR(error) ? strerror(ERR_GET_REASON(error)) : ERR_reason_error_string(error);
	ERR_clear_error();
	return text ? text : "TLS failed";
}

const char *tls_use_identity(SSL_CTX *tls, const char *certificate_file, const char *key_file)
{
	/* An empty passphrase, so that an encrypted key is an error rather than a prompt. */
	SSL_CTX_set_default_passwd_cb_userdata(tls, (void *)"");
	if (SSL_CTX_use_certificate_chain_file(tls, certificate_file) == 1 &&
	    SSL_CTX_use_PrivateKey_file(tls, key_file, SSL_FILETYPE_PEM) == 1 &&
	    SSL_CTX_check_private_key(tls) == 1)
		return NULL;
	return tls_error(ERR_get_error());
}

static bool prepare_tls(struct endpoint *endpoint, const char *ca_file)
{
	SSL_CTX *tls = endpoint->tls = SSL_CTX_new(TLS_client_method());
	if (!tls)
		return false;
	SSL_CTX_set_min_proto_version(tls, TLS1_2_VERSION);
	SSL_CTX_set_verify(tls, SSL_VERIFY_PEER, NULL);
	X509_VERIFY_PARAM *expected = SSL_CTX_get0_param(tls);
	int named = host_is_address(endpoint->host)
	                    ? X509_VERIFY_PARAM_set1_ip_asc(expected, endpoint->host)
	                    : X509_VERIFY_PARAM_set1_host(expected, endpoint->host, 0);
	return named &&
	       (ca_file ? SSL_CTX_load_verify_file(tls, ca_file) : SSL_CTX_set_default_verify_paths(tls));
}

static bool take_parts(struct endpoint *endpoint, const struct evhttp_uri *uri, bool secure)
{
	const char *host = evhttp_uri_get_host(uri);
	const char *query = evhttp_uri_get_query(uri);
	int port = evhttp_uri_get_port(uri);
	endpoint->port = port >= 0 ? (unsigned)port : secure ? 443 : 80;
	endpoint->host = *host == '[' ? strndup(host + 1, strlen(host) - 2) : strdup(host);
	return endpoint->host &&
	       asprintf(&endpoint->authority, port >= 0 ? "%s:%d" : "%s", host, port) >= 0 &&
	       asprintf(&endpoint->path, "%s%s%s", evhttp_uri_get_path(uri), query ? "?" : "",
	                query ? query : "") >= 0;
}

bool endpoint_init(struct endpoint *endpoint, const char *url, const char *ca_file,
                   char reason[ENDPOINT_REASON_SIZE])
{
	*endpoint = (struct endpoint){0};
	struct evhttp_uri *uri = evhttp_uri_parse(url);
	const char *scheme = uri && evhttp_uri_get_scheme(uri) ? evhttp_uri_get_scheme(uri) : "";
	bool secure = strcasecmp(scheme, "https") == 0;
	*reason = '\0';
	if ((!secure && strcasecmp(scheme, "http") != 0) || !evhttp_uri_get_host(uri) ||
	    !*evhttp_uri_get_host(uri))
		snprintf(reason, ENDPOINT_REASON_SIZE, "'%.150s' is not an http:// or https:// URL", url);
	else if (evhttp_uri_get_userinfo(uri))
		snprintf(reason, ENDPOINT_REASON_SIZE, "a URL may not hold a user name or password");
	else if (!take_parts(endpoint, uri, secure))
		snprintf(reason, ENDPOINT_REASON_SIZE, "out of memory");
	else if (secure && !prepare_tls(endpoint, ca_file))
		snprintf(reason, ENDPOINT_REASON_SIZE, "cannot load the certificates to trust: %s",
		         tls_error(ERR_get_error()));
	if (uri)
		evhttp_uri_free(uri);
	if (*reason)
		endpoint_fini(endpoint);
	return !*reason;
}

void endpoint_fini(struct endpoint *endpoint)
{
	free(endpoint->host);
	free(endpoint->authority);
	free(endpoint->path);
	SSL_CTX_free(endpoint->tls);
	*endpoint = (struct endpoint){0};
}

struct evhttp_connection *endpoint_connection(const struct endpoint *endpoint, struct event_base *base,
                                              struct evdns_base *dns)
{
	struct bufferevent *stream = NULL;
	if (endpoint->tls) {
		SSL *session = SSL_new(endpoint->tls);
		if (!session)
			return NULL;
		if (!host_is_address(endpoint->host))
			SSL_set_tlsext_host_name(session, endpoint->host);
		stream = bufferevent_openssl_socket_new(base, -1, session, BUFFEREVENT_SSL_CONNECTING,
		                                        BEV_OPT_CLOSE_ON_FREE | BEV_OPT_DEFER_CALLBACKS);
		if (!stream)
			return NULL;
		bufferevent_openssl_set_allow_dirty_shutdown(stream, 1);
	}
	return evhttp_connection_base_bufferevent_new(base, dns, stream, endpoint->host,
	                                              (uint16_t)endpoint->port);
}

const char *endpoint_problem(struct evhttp_connection *connection)
{
	struct bufferevent *stream = evhttp_connection_get_bufferevent(connection);
	int dns_error = bufferevent_socket_get_dns_error(stream);
	if (dns_error)
		return evutil_gai_strerror(dns_error);
	/* The queue starts with SSL_get_error()'s small code; the library's own errors follow. */
	for (unsigned long error; (error = bufferevent_get_openssl_error(stream));)
		if (ERR_GET_LIB(error) == ERR_LIB_SSL)
			return tls_error(error);
	return "the connection was refused or lost, or timed out";
}
