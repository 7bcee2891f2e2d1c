#include "agent/admission.h"

#include <sys/param.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "agent/self.h"

#define REQUEST_COST MILLISECOND
#define BURST (2 * SECOND)

enum { DESCRIPTORS_PER_CLIENT = 8, CLIENTS_LEAST = 4, BACKLOG_TOTAL_MAX = 32 << 20 };

static struct peer_rate *rate_of(struct request_rates *rates, pid_t pid)
{
	struct peer_rate *quietest = rates->peers;
	for (struct peer_rate *peer = rates->peers; peer < rates->peers + RATED_PEERS; peer++) {
		if (peer->pid == pid)
			return peer;
		if (peer->paid_until < quietest->paid_until)
			quietest = peer;
	}
	*quietest = (struct peer_rate){.pid = pid};
	return quietest;
}

bool admission_allows_request(struct request_rates *rates, const struct connection *connection, uint64_t now)
{
	struct ucred peer = {0};
	getsockopt(connection->fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)});
	struct peer_rate *rate = rate_of(rates, peer.pid);
	if (rate->paid_until >= now + BURST)
		return false;
	rate->paid_until = MAX(rate->paid_until, now) + REQUEST_COST;
	return true;
}

size_t admission_client_limit(void)
{
	struct rlimit descriptors = {0};
	getrlimit(RLIMIT_NOFILE, &descriptors);
	return (size_t)MIN(MAX(descriptors.rlim_cur / DESCRIPTORS_PER_CLIENT, CLIENTS_LEAST), CLIENTS_MAX);
}

struct connection *admission_idlest(struct connection *const *connections, size_t count)
{
	struct connection *answered = NULL;
	for (size_t i = 0; i < count; i++) {
		if (connections[i]->state == CONNECTION_READING && !connections[i]->port)
			return connections[i];
		if (connections[i]->state == CONNECTION_DRAINING && !answered)
			answered = connections[i];
	}
	return answered;
}

struct connection *admission_slowest(struct connection *const *connections, size_t count)
{
	struct connection *slowest = NULL;
	size_t total = 0;
	size_t largest = 0;
	for (size_t i = 0; i < count; i++) {
		size_t backlog =
		        connections[i]->state == CONNECTION_DONE ? 0 : connection_backlog(connections[i]);
		total += backlog;
		largest = MAX(largest, backlog);
		if (backlog && (!slowest || connections[i]->blocked_at < slowest->blocked_at))
			slowest = connections[i];
	}
	/* One reply may have any size, so that even the largest program can be listed. */
	return total - largest > BACKLOG_TOTAL_MAX ? slowest : NULL;
}
