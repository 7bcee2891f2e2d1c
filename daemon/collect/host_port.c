/*
 * The reverse port, which runtimes dial when DOTNET_DiagnosticPorts names it. Such a connection takes any
 * command, so it waits here until a listed one is sent on it. The runtime then dials again. Nothing here
 * looks at a process, so none can hold up the port.
 */
#include "daemon/collect/host_internal.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>
#include <uthash.h>
#include <utlist.h>

#include "proto/ipc.h"

/* One that is away for longer is reported again when it returns, and a second resume is harmless. */
#define LONGEST_ABSENCE_NS (10 * NS_PER_SECOND)
#define LAST_RESUMES_NS (250 * NS_PER_MS)

enum { STEPS_PER_POLL = 64 };

enum presence {
	SILENT, /* connected, but it has not advertised */
	PRESENT,
	AWAY, /* its connection was used, and it should dial again */
	PRESENCE_COUNT,
};

/* Past these the oldest goes; a runtime would dial again. */
static const size_t caller_limits[PRESENCE_COUNT] = {[SILENT] = 256, [PRESENT] = 16384, [AWAY] = 16384};

enum resumption { NOT_RESUMED, MUST_RESUME, RESUMING, RESUMED };

/* Processes outside our pid namespace all have pid 0, and only they are told apart by their cookies. */
struct caller_key {
	pid_t pid;
	uint8_t cookie[IPC_COOKIE_SIZE];
};

struct caller {
	struct caller_key key;
	uint8_t cookie[IPC_COOKIE_SIZE];
	int fd; /* -1 while it is away */
	enum presence presence;
	enum resumption resumption;
	uint64_t since_ns; /* of its presence */
	struct caller *prev, *next;
	UT_hash_handle hh;
};

struct host_port {
	char *path; /* set once the socket is ours to remove */
	int listener;
	int poller;
	struct caller *callers[PRESENCE_COUNT]; /* oldest first */
	size_t counts[PRESENCE_COUNT];
	struct caller *runtimes; /* those that have advertised, by key */
	pid_t newcomer;          /* the latest to dial for the first time, until it is reported */
};

static bool is_dead_socket(const struct sockaddr_un *address)
{
	struct stat file;
	SCOPED_FD probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	return lstat(address->sun_path, &file) == 0 && S_ISSOCK(file.st_mode) &&
	       connect(probe, (const struct sockaddr *)address, sizeof(*address)) != 0 &&
	       errno == ECONNREFUSED;
}

static bool listen_on(struct host_port *port, const char *path, mode_t mode)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	errno = ENAMETOOLONG;
	if (strlen(path) >= sizeof(address.sun_path))
		return false;
	memcpy(address.sun_path, path, strlen(path));
	if (is_dead_socket(&address))
		unlink(path);
	if (bind(port->listener, (struct sockaddr *)&address, sizeof(address)) != 0)
		return false;
	port->path = collect_allocated(strdup(path));
	struct epoll_event interest = {.events = EPOLLIN};
	return chmod(path, mode) == 0 && listen(port->listener, SOMAXCONN) == 0 &&
	       epoll_ctl(port->poller, EPOLL_CTL_ADD, port->listener, &interest) == 0;
}

struct host_port *host_port_new(const char *path, mode_t mode, struct host_reply *reply)
{
	struct host_port *port = collect_zeroed(sizeof(*port));
	port->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	port->poller = epoll_create1(EPOLL_CLOEXEC);
	if (port->listener >= 0 && port->poller >= 0 &&
	    listen_on(port, path, mode ? mode : S_IRUSR | S_IWUSR))
		return port;
	host_refuse(reply, errno, "cannot listen on the diagnostic port %s: %m", path);
	host_port_free(port);
	return NULL;
}

/* Takes it off its list. Unless it keeps its connection, returns that; or -1. */
static int unlist(struct host_port *port, struct caller *caller, bool keeps_connection)
{
	DL_DELETE(port->callers[caller->presence], caller);
	port->counts[caller->presence]--;
	int fd = keeps_connection ? -1 : caller->fd;
	if (fd >= 0) {
		epoll_ctl(port->poller, EPOLL_CTL_DEL, fd, NULL);
		caller->fd = -1;
	}
	return fd;
}

static void forget(struct host_port *port, struct caller *caller)
{
	int fd = unlist(port, caller, false);
	collect_close_scoped(&fd);
	if (caller->presence != SILENT)
		HASH_DEL(port->runtimes, caller);
	free(caller);
}

static void enlist(struct host_port *port, struct caller *caller, enum presence presence)
{
	if (port->counts[presence] == caller_limits[presence])
		forget(port, port->callers[presence]);
	caller->presence = presence;
	caller->since_ns = collect_now_ns();
	DL_APPEND(port->callers[presence], caller);
	port->counts[presence]++;
}

/* Returns its connection. */
static int send_away(struct host_port *port, struct caller *caller)
{
	int fd = unlist(port, caller, false);
	enlist(port, caller, AWAY);
	return fd;
}

static struct caller *find_runtime(struct host_port *port, struct caller_key key)
{
	while (port->callers[AWAY] && collect_now_ns() - port->callers[AWAY]->since_ns > LONGEST_ABSENCE_NS)
		forget(port, port->callers[AWAY]);
	struct caller *caller;
	HASH_FIND(hh, port->runtimes, &key, sizeof(key), caller);
	return caller;
}

/* The connection stays until the answer comes, since a runtime ignores a command on a closed one. */
static void resume_if_due(struct caller *caller)
{
	if (caller->resumption != MUST_RESUME || caller->presence != PRESENT)
		return;
	struct builder message = {0};
	if (ipc_write_message(&message, IPC_RESUME_RUNTIME, NULL) &&
	    send(caller->fd, message.data, message.size, MSG_NOSIGNAL) > 0)
		caller->resumption = RESUMING;
	builder_fini(&message);
}

static void take_advertisement(struct host_port *port, struct caller *caller, const uint8_t *cookie)
{
	memcpy(caller->cookie, cookie, IPC_COOKIE_SIZE);
	if (!caller->key.pid)
		memcpy(caller->key.cookie, cookie, IPC_COOKIE_SIZE);
	struct caller *earlier = find_runtime(port, caller->key);
	if (earlier && memcmp(earlier->cookie, cookie, IPC_COOKIE_SIZE) == 0) {
		caller->resumption = earlier->resumption == RESUMING ? RESUMED : earlier->resumption;
	} else {
		/* A process that cannot be seen cannot be watched either. */
		caller->resumption = caller->key.pid ? NOT_RESUMED : MUST_RESUME;
		port->newcomer = caller->key.pid;
	}
	if (earlier)
		forget(port, earlier);
	unlist(port, caller, true);
	enlist(port, caller, PRESENT);
	HASH_ADD(hh, port->runtimes, key, sizeof(caller->key), caller);
	resume_if_due(caller);
}

static void hear_caller(struct host_port *port, struct caller *caller, bool hung_up)
{
	uint8_t bytes[IPC_ADVERTISE_SIZE] = {0};
	struct cursor in = cursor_over(bytes, sizeof(bytes));
	struct ipc_advertisement advertisement;
	if (caller->resumption == RESUMING) {
		caller->resumption = RESUMED;
		close(send_away(port, caller));
		return;
	}
	/* A runtime leaves its waiting connection alone, until it exits or becomes another program. */
	bool is_gone = hung_up || caller->presence != SILENT;
	if (!is_gone && recv(caller->fd, bytes, sizeof(bytes), MSG_PEEK) < (ssize_t)sizeof(bytes))
		return;
	if (is_gone || recv(caller->fd, bytes, sizeof(bytes), 0) < 0 ||
	    !ipc_read_advertisement(&in, &advertisement))
		forget(port, caller);
	else
		take_advertisement(port, caller, advertisement.cookie);
}

static bool accept_caller(struct host_port *port)
{
	int fd = accept4(port->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
	if (fd < 0)
		return errno == EAGAIN || errno == ECONNABORTED;
	struct caller *caller = collect_zeroed(sizeof(*caller));
	caller->fd = fd;
	caller->key.pid = host_peer_pid(fd);
	enlist(port, caller, SILENT);
	struct epoll_event interest = {.events = EPOLLIN | EPOLLRDHUP | EPOLLET, .data.ptr = caller};
	return epoll_ctl(port->poller, EPOLL_CTL_ADD, fd, &interest) == 0;
}

/* Handles one event. Returns 0, EAGAIN if there was none, or why a caller could not be accepted. */
static int step(struct host_port *port)
{
	struct epoll_event event;
	if (epoll_wait(port->poller, &event, 1, 0) != 1)
		return EAGAIN;
	if (!event.data.ptr)
		return accept_caller(port) ? 0 : errno;
	hear_caller(port, event.data.ptr, event.events & ~EPOLLIN);
	return 0;
}

static bool owes_a_resume(const struct host_port *port)
{
	const struct caller *caller = port->runtimes;
	while (caller && caller->resumption != MUST_RESUME && caller->resumption != RESUMING)
		caller = caller->hh.next;
	return caller;
}

void host_port_free(struct host_port *port)
{
	if (!port)
		return;
	for (uint64_t until = collect_now_ns() + LAST_RESUMES_NS, now;
	     owes_a_resume(port) && (now = collect_now_ns()) < until;) {
		if (poll(&(struct pollfd){port->poller, POLLIN, 0}, 1, (int)((until - now) / NS_PER_MS)) <
		            1 ||
		    step(port))
			break;
	}
	for (enum presence presence = 0; presence < PRESENCE_COUNT; presence++)
		while (port->callers[presence])
			forget(port, port->callers[presence]);
	if (port->path)
		unlink(port->path);
	collect_close_scoped(&port->listener);
	collect_close_scoped(&port->poller);
	free(port->path);
	free(port);
}

/* With the host's lock held. A connection can outlive its process, in a child, while the pid is reused. */
static struct caller *find_subject(const struct host *host, const struct host_subject *subject)
{
	struct caller *caller =
	        host->port ? find_runtime(host->port, (struct caller_key){.pid = subject->pid}) : NULL;
	if (!caller || caller->since_ns < procfs_start_ns(subject->stat.start_ticks))
		return NULL;
	bool is_gone = caller->presence == PRESENT && caller->resumption != RESUMING &&
	               poll(&(struct pollfd){caller->fd, POLLIN, 0}, 1, 0) == 1;
	return is_gone ? NULL : caller;
}

bool host_port_knows(struct host *host, const struct host_subject *subject)
{
	HOST_LOCKED(host);
	const struct caller *caller = find_subject(host, subject);
	return caller && caller->presence == PRESENT;
}

int host_port_take(struct host *host, const struct host_subject *subject)
{
	HOST_LOCKED(host);
	struct caller *caller = find_subject(host, subject);
	errno = caller ? EAGAIN : ENOENT;
	return caller && caller->presence == PRESENT && caller->resumption != RESUMING
	               ? send_away(host->port, caller)
	               : -1;
}

int host_watch_port(struct host *host, const struct host_subject *subject, const struct host_request *request,
                    struct host_reply *reply)
{
	(void)subject;
	(void)request;
	HOST_LOCKED(host);
	if (!host->port)
		return host_refuse(reply, ENOENT, "there is no diagnostic port");
	/* Not the poller itself, whose holder could add events with pointers that step() would follow. */
	int bell = epoll_create1(EPOLL_CLOEXEC);
	if (bell >= 0 &&
	    epoll_ctl(bell, EPOLL_CTL_ADD, host->port->poller, &(struct epoll_event){.events = EPOLLIN}) == 0)
		return bell;
	collect_close_scoped(&bell);
	return host_refuse(reply, errno, "cannot watch the diagnostic port: %m");
}

int host_poll_port(struct host *host, const struct host_subject *subject, const struct host_request *request,
                   struct host_reply *reply)
{
	(void)subject;
	(void)request;
	HOST_LOCKED(host);
	struct host_port *port = host->port;
	/* An error comes after the other events, which a listener that stays ready would keep waiting. */
	int error = 0;
	for (int i = 0, result = 0; port && !port->newcomer && i < STEPS_PER_POLL && result != EAGAIN; i++)
		if ((result = step(port)) && result != EAGAIN)
			error = result;
	if (!port || !port->newcomer)
		return error ? host_refuse(reply, error, "cannot accept on the diagnostic port: %s",
		                           strerror(error))
		             : host_refuse(reply, EAGAIN, "nobody new has dialled");
	reply->dialled = port->newcomer;
	port->newcomer = 0;
	return -1;
}

static void resume(struct caller *caller)
{
	if (caller->resumption == NOT_RESUMED)
		caller->resumption = MUST_RESUME;
	resume_if_due(caller);
}

int host_resume(struct host *host, const struct host_subject *subject, const struct host_request *request,
                struct host_reply *reply)
{
	(void)subject;
	(void)reply;
	HOST_LOCKED(host);
	pid_t pid = request->process.pid;
	struct caller *caller = !host->port ? NULL
	                        : pid       ? find_runtime(host->port, (struct caller_key){.pid = pid})
	                                    : host->port->runtimes;
	for (; caller; caller = pid ? NULL : caller->hh.next)
		resume(caller);
	return -1;
}
