/*
 * The reverse port, which runtimes dial when DOTNET_DiagnosticPorts names it. Such a connection takes any
 * command, so it waits here until a listed one is sent on it. The runtime then dials again.
 */
#include "daemon/collect/host_internal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>
#include <utlist.h>

#include "proto/ipc.h"

enum { MAX_CONNECTIONS = 2048, REMEMBERED_RUNTIMES = 2048, STEPS_PER_POLL = 64 };

struct caller {
	int fd;
	pid_t pid;
	uint64_t start_ticks; /* 0 until it has advertised, and for one that cannot be seen */
	bool has_advertised;
	bool must_report_again;
	struct caller *prev, *next;
};

struct runtime {
	pid_t pid;
	uint64_t start_ticks;
	uint8_t cookie[IPC_COOKIE_SIZE];
};

struct host_port {
	char *path; /* set once the socket is ours to remove */
	int listener;
	int poller;
	struct caller *callers; /* oldest first */
	size_t caller_count;
	/* The latest to dial. One that drops out is reported again, and a second resume is harmless. */
	struct runtime runtimes[REMEMBERED_RUNTIMES];
	size_t runtime_count;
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
	if (listen_on(port, path, mode ? mode : S_IRUSR | S_IWUSR))
		return port;
	host_refuse(reply, errno, "cannot listen on the diagnostic port %s: %m", path);
	host_port_free(port);
	return NULL;
}

/* Returns the caller's descriptor. */
static int release(struct host_port *port, struct caller *caller)
{
	int fd = caller->fd;
	epoll_ctl(port->poller, EPOLL_CTL_DEL, fd, NULL);
	DL_DELETE(port->callers, caller);
	port->caller_count--;
	free(caller);
	return fd;
}

void host_port_free(struct host_port *port)
{
	if (!port)
		return;
	while (port->callers)
		close(release(port, port->callers));
	if (port->path)
		unlink(port->path);
	collect_close_scoped(&port->listener);
	collect_close_scoped(&port->poller);
	free(port->path);
	free(port);
}

static struct caller *find_caller(const struct host_port *port, pid_t pid)
{
	struct caller *caller;
	DL_SEARCH_SCALAR(port->callers, caller, pid, pid);
	return caller;
}

/* With a NULL cookie, any runtime that the process has had will do. */
static bool remembers(const struct host_port *port, pid_t pid, uint64_t start_ticks, const uint8_t *cookie)
{
	for (size_t i = 0; i < port->runtime_count && i < REMEMBERED_RUNTIMES; i++) {
		const struct runtime *runtime = &port->runtimes[i];
		if (runtime->pid == pid && runtime->start_ticks == start_ticks &&
		    (!cookie || memcmp(runtime->cookie, cookie, IPC_COOKIE_SIZE) == 0))
			return true;
	}
	return false;
}

bool host_port_knows(const struct host_port *port, const struct host_subject *subject)
{
	if (!port)
		return false;
	const struct caller *caller = find_caller(port, subject->pid);
	return (caller && caller->has_advertised) ||
	       remembers(port, subject->pid, subject->stat.start_ticks, NULL);
}

int host_port_take(struct host_port *port, pid_t pid)
{
	struct caller *caller = port ? find_caller(port, pid) : NULL;
	return caller && caller->has_advertised ? release(port, caller) : -1;
}

static bool accept_caller(struct host_port *port)
{
	int fd = accept4(port->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
	if (fd < 0)
		return errno == EAGAIN || errno == ECONNABORTED;
	pid_t pid = host_peer_pid(fd);
	/* One connection for each process. Past the limit the oldest goes; a runtime would dial again. */
	struct caller *displaced = pid ? find_caller(port, pid) : NULL;
	if (displaced || port->caller_count == MAX_CONNECTIONS)
		close(release(port, displaced ? displaced : port->callers));

	struct caller *caller = collect_zeroed(sizeof(*caller));
	caller->fd = fd;
	caller->pid = pid;
	DL_APPEND(port->callers, caller);
	port->caller_count++;
	struct epoll_event interest = {.events = EPOLLIN | EPOLLRDHUP | EPOLLET, .data.ptr = caller};
	return epoll_ctl(port->poller, EPOLL_CTL_ADD, fd, &interest) == 0;
}

/*
 * For a process that cannot be watched, such as one outside our pid namespace. The connection stays until
 * the answer comes, since a runtime ignores a command on one that has been closed.
 */
static void resume_unseen(const struct caller *caller)
{
	struct builder message = {0};
	if (ipc_write_message(&message, IPC_RESUME_RUNTIME, NULL))
		send(caller->fd, message.data, message.size, MSG_NOSIGNAL);
	builder_fini(&message);
}

/* Returns whether this is a runtime's first call, and then which process it is. */
static bool hear_caller(struct host_port *port, struct caller *caller, bool hung_up, struct host_reply *reply)
{
	uint8_t bytes[IPC_ADVERTISE_SIZE] = {0};
	struct cursor in = cursor_over(bytes, sizeof(bytes));
	struct ipc_advertisement advertisement;
	if (!hung_up && recv(caller->fd, bytes, sizeof(bytes), MSG_PEEK) < (ssize_t)sizeof(bytes))
		return false;
	if (hung_up || caller->has_advertised || recv(caller->fd, bytes, sizeof(bytes), 0) < 0 ||
	    !ipc_read_advertisement(&in, &advertisement)) {
		close(release(port, caller));
		return false;
	}
	caller->has_advertised = true;

	SCOPED_FD dir = procfs_open(caller->pid);
	struct procfs_stat stat;
	bool visible = dir >= 0 && procfs_read_stat(dir, &stat);
	struct runtime runtime = {.pid = caller->pid, .start_ticks = visible ? stat.start_ticks : 0};
	caller->start_ticks = runtime.start_ticks;
	if (remembers(port, runtime.pid, runtime.start_ticks, advertisement.cookie))
		return false;
	memcpy(runtime.cookie, advertisement.cookie, IPC_COOKIE_SIZE);
	port->runtimes[port->runtime_count++ % REMEMBERED_RUNTIMES] = runtime;
	if (!visible)
		resume_unseen(caller);
	reply->dialled = (struct host_caller){runtime.pid, runtime.start_ticks};
	return visible;
}

static bool report_again(const struct host_port *port, bool starts_over, struct host_reply *reply)
{
	struct caller *caller;
	for (caller = port->callers; starts_over && caller; caller = caller->next)
		caller->must_report_again = caller->start_ticks != 0;
	DL_SEARCH_SCALAR(port->callers, caller, must_report_again, true);
	if (!caller)
		return false;
	caller->must_report_again = false;
	reply->dialled = (struct host_caller){caller->pid, caller->start_ticks};
	return true;
}

int host_watch_port(struct host *host, const struct host_subject *subject, const struct host_request *request,
                    struct host_reply *reply)
{
	(void)subject;
	(void)request;
	/* An epoll descriptor tells that something has happened, and gives no access to what it watches. */
	int fd = host->port ? fcntl(host->port->poller, F_DUPFD_CLOEXEC, 0) : -1;
	return fd >= 0 ? fd : host_refuse(reply, ENOENT, "there is no diagnostic port");
}

int host_poll_port(struct host *host, const struct host_subject *subject, const struct host_request *request,
                   struct host_reply *reply)
{
	(void)subject;
	if (host->port && report_again(host->port, request->flags & HOST_REPORT_AGAIN, reply))
		return -1;
	struct epoll_event event;
	for (int step = 0;
	     host->port && step < STEPS_PER_POLL && epoll_wait(host->port->poller, &event, 1, 0) == 1;
	     step++) {
		if (!event.data.ptr && !accept_caller(host->port))
			return host_refuse(reply, errno, "cannot accept on the diagnostic port: %m");
		if (event.data.ptr && hear_caller(host->port, event.data.ptr, event.events & ~EPOLLIN, reply))
			return -1;
	}
	return host_refuse(reply, EAGAIN, "nobody new has dialled");
}
