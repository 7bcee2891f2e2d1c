#include "daemon/listen.h"

#include <errno.h>
#include <event2/util.h>
#include <libgen.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "daemon/log.h"
#include "daemon/service/wire.h"
#include "daemon/values.h"

enum { STREAM = SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK };

/* Replaces a socket that a dead daemon left, but neither a live one nor any other file. */
static bool clear_path(const struct sockaddr_un *address)
{
	struct stat status;
	if (lstat(address->sun_path, &status) != 0)
		return true;
	if (!S_ISSOCK(status.st_mode))
		return log_failure("%s exists and is not a socket", address->sun_path);
	int probe = socket(AF_UNIX, STREAM, 0);
	bool dead = connect(probe, (const struct sockaddr *)address, sizeof(*address)) != 0 &&
	            errno == ECONNREFUSED;
	close(probe);
	if (dead)
		unlink(address->sun_path);
	return dead || log_failure("another daemon is listening on %s", address->sun_path);
}

static bool bind_control(struct listeners *listeners, const char *path)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	if (strlen(path) >= sizeof(address.sun_path))
		return log_failure("%s: a socket's path has at most %zu bytes", path,
		                   sizeof(address.sun_path) - 1);
	strcpy(address.sun_path, path);
	if (!clear_path(&address))
		return false;
	/* Anyone may connect: each request is judged by its sender's credentials. */
	mode_t mask = umask(0);
	if (strcmp(path, CONTROL_DEFAULT_SOCKET) == 0)
		mkdir(dirname((char[]){CONTROL_DEFAULT_SOCKET}), 0755);
	umask(0111);
	listeners->control = socket(AF_UNIX, STREAM, 0);
	listeners->owns_control =
	        bind(listeners->control, (struct sockaddr *)&address, sizeof(address)) == 0 &&
	        listen(listeners->control, SOMAXCONN) == 0;
	umask(mask);
	return listeners->owns_control ||
	       log_failure("cannot listen on %s: %s; choose a path with --socket", path, strerror(errno));
}

static bool bind_http(struct listeners *listeners, const char *where)
{
	char host[HOST_REASON_SIZE];
	unsigned port;
	value_host_port(where, host, sizeof(host), &port);
	struct addrinfo wanted = {.ai_flags = AI_PASSIVE, .ai_socktype = SOCK_STREAM}, *found;
	int error = getaddrinfo(*host ? host : NULL, strrchr(where, ':') + 1, &wanted, &found);
	if (error)
		return log_failure("cannot listen on %s: %s", where, gai_strerror(error));
	int http = listeners->http = socket(found->ai_family, STREAM, 0);
	bool bound = http >= 0 && evutil_make_listen_socket_reuseable(http) == 0 &&
	             bind(http, found->ai_addr, found->ai_addrlen) == 0 && listen(http, SOMAXCONN) == 0;
	if (!bound)
		log_line(LOG_ERR, "cannot listen on %s: %s", where, strerror(errno));
	freeaddrinfo(found);
	return bound;
}

/* A socket that was passed and never served would keep its clients waiting for good. */
static bool take_passed(struct listeners *listeners)
{
	int passed = sd_listen_fds(true);
	if (passed < 0)
		return log_failure("cannot take the sockets that systemd passed: %s", strerror(-passed));
	for (int fd = SD_LISTEN_FDS_START; fd < SD_LISTEN_FDS_START + passed; fd++) {
		int *role = sd_is_socket(fd, AF_UNIX, SOCK_STREAM, true) > 0             ? &listeners->control
		            : sd_is_socket_inet(fd, AF_UNSPEC, SOCK_STREAM, true, 0) > 0 ? &listeners->http
		                                                                         : NULL;
		if (!role || *role >= 0)
			return log_failure("the socket unit may have one ListenStream= with a path and one "
			                   "with a port, and nothing else");
		evutil_make_socket_nonblocking(fd);
		*role = fd;
	}
	return true;
}

void socket_describe(int socket, char text[SOCKET_TEXT_SIZE])
{
	union {
		struct sockaddr any;
		struct sockaddr_un local;
		struct sockaddr_storage room;
	} address = {.room = {0}};
	socklen_t size = sizeof(address);
	getsockname(socket, &address.any, &size);
	char host[64] = "", port[8] = "";
	getnameinfo(&address.any, size, host, sizeof(host), port, sizeof(port),
	            NI_NUMERICHOST | NI_NUMERICSERV);
	if (address.any.sa_family == AF_UNIX)
		snprintf(text, SOCKET_TEXT_SIZE, "%.*s", (int)sizeof(address.local.sun_path),
		         address.local.sun_path);
	else
		snprintf(text, SOCKET_TEXT_SIZE, strchr(host, ':') ? "[%s]:%s" : "%s:%s", host, port);
}

bool listeners_open(struct listeners *listeners, const struct config *config)
{
	*listeners = (struct listeners){.control = -1, .http = -1};
	if (!take_passed(listeners))
		return false;
	if (listeners->http < 0 && config->listen && !bind_http(listeners, config->listen))
		return false;
	/* Connections inherit these: no response waits for a delayed ACK, and no silent stream outlives its
	 * peer. */
	if (listeners->http >= 0) {
		setsockopt(listeners->http, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
		setsockopt(listeners->http, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
	}
	return listeners->control >= 0 || bind_control(listeners, config->socket);
}
