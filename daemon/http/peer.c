#include "daemon/http/peer.h"

#include <arpa/inet.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <stdio.h>

#include "daemon/collect/support.h"
#include "daemon/service/endpoint.h"

union address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

/* An address as sock_diag takes it. */
struct end {
	uint8_t family;
	uint16_t port;
	uint32_t words[4];
};

static struct end end_of(const union address *address)
{
	if (address->any.sa_family != AF_INET6)
		return (struct end){AF_INET, address->v4.sin_port, {address->v4.sin_addr.s_addr}};
	struct end end = {AF_INET6, address->v6.sin6_port, {0}};
	memcpy(end.words, &address->v6.sin6_addr, sizeof(end.words));
	return IN6_IS_ADDR_V4MAPPED(&address->v6.sin6_addr) ? (struct end){AF_INET, end.port, {end.words[3]}}
	                                                    : end;
}

/* Asks the kernel about the peer's own socket. One that has been closed has no inode, and no owner. */
static bool find_owner(struct end peer, struct end own, uid_t *uid)
{
	struct {
		struct nlmsghdr header;
		struct inet_diag_req_v2 body;
	} question = {{.nlmsg_len = sizeof(question),
	               .nlmsg_type = SOCK_DIAG_BY_FAMILY,
	               .nlmsg_flags = NLM_F_REQUEST},
	              {.sdiag_family = peer.family,
	               .sdiag_protocol = IPPROTO_TCP,
	               .id = {.idiag_sport = peer.port,
	                      .idiag_dport = own.port,
	                      .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}}};
	memcpy(question.body.id.idiag_src, peer.words, sizeof(peer.words));
	memcpy(question.body.id.idiag_dst, own.words, sizeof(own.words));
	struct {
		struct nlmsghdr header;
		struct inet_diag_msg body;
	} answer;
	SCOPED_FD kernel = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_SOCK_DIAG);
	if (send(kernel, &question, sizeof(question), 0) < 0 ||
	    recv(kernel, &answer, sizeof(answer), 0) != (ssize_t)sizeof(answer) ||
	    answer.header.nlmsg_type != SOCK_DIAG_BY_FAMILY)
		return false;
	*uid = answer.body.idiag_uid;
	return answer.body.idiag_inode && answer.body.id.idiag_dport == own.port;
}

void peer_name(int socket, char name[CLIENT_NAME_SIZE])
{
	union address theirs = {.v6 = {0}}, ours = {.v6 = {0}};
	getpeername(socket, &theirs.any, &(socklen_t){sizeof(theirs)});
	getsockname(socket, &ours.any, &(socklen_t){sizeof(ours)});
	struct end peer = end_of(&theirs);
	inet_ntop(peer.family, peer.words, name, CLIENT_NAME_SIZE);
	uid_t uid;
	if (!host_is_loopback(name))
		inet_ntop(peer.family, (uint32_t[4]){peer.words[0], peer.words[1]}, name, CLIENT_NAME_SIZE);
	else if (find_owner(peer, end_of(&ours), &uid))
		client_name_user(name, uid);
	else
		snprintf(name, CLIENT_NAME_SIZE, "loopback");
}
