/* What clients may take of the host: descriptors, memory and requests. docs/limits.md lists the values. */
#ifndef AGENT_ADMISSION_H
#define AGENT_ADMISSION_H

#include <sys/types.h>

#include "agent/connection.h"

enum { CLIENTS_MAX = 128, RATED_PEERS = 32 };

/* Starts zeroed. Each client process has its own allowance, so that a busy one cannot use up another's. */
struct request_rates {
	struct peer_rate {
		pid_t pid;
		uint64_t paid_until; /* when its requests so far would have come at the allowed rate */
	} peers[RATED_PEERS];
};

/* False if the request is one too many. Otherwise it is charged to the process at the other end. */
bool admission_allows_request(struct request_rates *rates, const struct connection *connection, uint64_t now);

/* How many clients may be connected: CLIENTS_MAX, or fewer where the host is allowed few descriptors. */
size_t admission_client_limit(void);

/* Whom to drop for a newcomer: the oldest that has asked nothing, or else that is being answered; or NULL. */
struct connection *admission_idlest(struct connection *const *connections, size_t count);
/* Whom to drop because too much waits to be sent, or NULL. */
struct connection *admission_slowest(struct connection *const *connections, size_t count);

#endif
