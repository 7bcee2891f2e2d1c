/* Who may do what over HTTP. See docs/security.md. */
#ifndef PITCHPIPE_HTTP_GUARD_H
#define PITCHPIPE_HTTP_GUARD_H

#include <openssl/sha.h>

#include "daemon/http/exchange.h"
#include "daemon/settings.h"

/* Only its digest is kept, which also makes comparing take the same time for any guess. */
struct token {
	bool configured;
	uint8_t digest[SHA256_DIGEST_LENGTH];
};

/* `path` is NULL for none, and `name` is what to call it. Logs the cause of a failure. */
bool token_load(struct token *token, const char *path, const char *name);

/* Starts zeroed. */
struct guard {
	struct token token;
	const struct text_list *allowed_hosts;
};

struct refusal {
	int status; /* 0 for none */
	const char *message;
};

/* Refuses what a page of another site could make a browser send. */
struct refusal guard_check_site(const struct guard *guard, const struct exchange *exchange,
                                bool is_front_page);

/* Refuses unless the request holds the token, on a safe transport and within the limits on rate. */
struct refusal guard_check_token(const struct guard *guard, const struct exchange *exchange,
                                 bool changes_target);

#endif
