#include "daemon/http/guard.h"

#include <fnmatch.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "daemon/log.h"
#include "daemon/service/endpoint.h"
#include "daemon/service/token_file.h"

static const struct rate guess_rate = {.spacing_ms = 1000, .burst = 10};
/* A script may go through every process of a full host. Each process has its own, lower limit. */
static const struct rate change_rate = {.spacing_ms = 200, .burst = 1200};

bool token_load(struct token *token, const char *path, const char *name)
{
	*token = (struct token){.configured = path};
	char text[TOKEN_SIZE];
	const char *problem = path ? token_file_read(path, text) : NULL;
	if (problem)
		return log_failure("%s: %s", name, problem);
	if (path)
		SHA256((const uint8_t *)text, strlen(text), token->digest);
	explicit_bzero(text, sizeof(text));
	return true;
}

/*
 * Another site can point a name of its own at this host, and so read it as its own origin. That takes a
 * name in the public DNS, so addresses and names with no dot are safe, and under TLS all are.
 */
static bool host_is_ours(const struct guard *guard, const char *authority)
{
	char host[HOST_REASON_SIZE], own[HOST_NAME_MAX + 1];
	snprintf(host, sizeof(host), "%.*s", (int)strcspn(authority, ":"), authority);
	if (*host == '[' || !strchr(host, '.') || host_is_address(host) ||
	    (gethostname(own, sizeof(own)) == 0 && strcasecmp(host, own) == 0))
		return true;
	const struct text_list *allowed = guard->allowed_hosts;
	while (allowed && fnmatch(allowed->text, host, FNM_CASEFOLD) != 0)
		allowed = allowed->next;
	return allowed;
}

struct refusal guard_check_site(const struct guard *guard, const struct exchange *exchange,
                                bool is_front_page)
{
	const char *host = exchange_header(exchange, "Host");
	if (!exchange->encrypted && !host_is_ours(guard, host))
		return (struct refusal){HTTP_DENIED,
		                        "this host name is not among the daemon's allowed-hosts"};

	const char *origin = exchange_header(exchange, "Origin");
	const char *origin_host = strstr(origin, "://");
	const char *site = exchange_header(exchange, "Sec-Fetch-Site");
	bool foreign_origin = *origin && (!origin_host || strcasecmp(origin_host + 3, host) != 0);
	bool foreign_site = *site && strcmp(site, "same-origin") != 0 && strcmp(site, "none") != 0;
	if (foreign_origin || (foreign_site && !is_front_page))
		return (struct refusal){HTTP_DENIED, "requests from other web sites are refused"};
	return (struct refusal){0};
}

static bool holds_token(const struct token *token, const char *authorization)
{
	static const char scheme[] = "Bearer ";
	if (strncasecmp(authorization, scheme, strlen(scheme)) != 0)
		return false;
	const char *offered = authorization + strlen(scheme);
	offered += strspn(offered, " ");
	uint8_t digest[SHA256_DIGEST_LENGTH];
	SHA256((const uint8_t *)offered, strlen(offered), digest);
	return CRYPTO_memcmp(digest, token->digest, sizeof(digest)) == 0;
}

struct refusal guard_check_token(const struct guard *guard, const struct exchange *exchange,
                                 bool changes_target)
{
	struct client *client = exchange->client;
	const char *authorization = exchange_header(exchange, "Authorization");
	if (!guard->token.configured)
		return (struct refusal){HTTP_DENIED,
		                        "this needs a token, and the daemon has none: give it a token-file"};
	if (!exchange->encrypted && !host_is_loopback(exchange->peer))
		return (struct refusal){HTTP_DENIED, "this needs TLS from anywhere but loopback"};
	if (!*authorization)
		return (struct refusal){HTTP_UNAUTHORIZED, "this needs the token"};
	if (allowance_wait_ms(&client->guesses, guess_rate))
		return (struct refusal){HTTP_TOO_MANY_REQUESTS, "too many wrong tokens from this client"};
	if (!holds_token(&guard->token, authorization)) {
		allowance_spend(&client->guesses, guess_rate);
		return (struct refusal){HTTP_UNAUTHORIZED, "the token is wrong"};
	}
	if (changes_target && !allowance_take(&client->changes, change_rate))
		return (struct refusal){HTTP_TOO_MANY_REQUESTS,
		                        "too many pitches and budget changes from this client"};
	return (struct refusal){0};
}
