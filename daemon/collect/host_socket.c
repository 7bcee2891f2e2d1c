/* Finding a process's diagnostics socket, to send one command on it or to watch for its removal. */
#include "daemon/collect/host_internal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "proto/ipc.h"

#define LONGEST_SOCKET_PATH (sizeof((struct sockaddr_un){0}.sun_path) - 1)

pid_t host_peer_pid(int connection)
{
	struct ucred peer = {0};
	socklen_t size = sizeof(peer);
	getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size);
	return peer.pid;
}

int host_connect(int socket_handle, pid_t pid, struct host_reply *reply)
{
	/* Going through the descriptor keeps the address short, however long the path is. */
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d", socket_handle);
	int connection = procfs_note_shortage(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
	if (connection < 0 || connect(connection, (struct sockaddr *)&address, sizeof(address)) != 0)
		host_refuse(reply, errno, "cannot connect to its diagnostics socket: %s",
		            errno == EAGAIN ? "its backlog is full" : strerror(errno));
	else if (host_peer_pid(connection) != pid)
		host_refuse(reply, ECONNREFUSED, "another process listens on its diagnostics socket");
	else
		return connection;
	collect_close_scoped(&connection);
	return -1;
}

static int open_socket(const struct host *host, const struct host_subject *subject, const char *path)
{
	int handle = host->scan_dir ? -1 : procfs_resolve(subject->dir, path);
	/* Without access to its root, ours is the best guess. The peer is checked in any case. */
	if (host->scan_dir || (handle < 0 && errno == EACCES))
		handle = procfs_open_in(AT_FDCWD, path, O_PATH | O_NOFOLLOW);
	struct stat file;
	if (handle >= 0 && fstat(handle, &file) == 0 && S_ISSOCK(file.st_mode))
		return handle;
	collect_close_scoped(&handle);
	return -1;
}

static int find_named(const struct host *host, const struct host_subject *subject, pid_t namespace_pid,
                      uint64_t start_ticks, const char *directory)
{
	SCOPED_TEXT path = collect_format("%s%s" IPC_SOCKET_NAME_FORMAT, directory,
	                                  collect_has_suffix(directory, "/") ? "" : "/", (int)namespace_pid,
	                                  (unsigned long long)start_ticks);
	int handle = open_socket(host, subject, path);
	if (handle >= 0 || strlen(path) <= LONGEST_SOCKET_PATH || subject->stat.threads == 1)
		return handle;

	/* A runtime binds what fits of an overlong path. That stump may lack the pid, so ask whose it is. */
	path[LONGEST_SOCKET_PATH] = '\0';
	handle = open_socket(host, subject, path);
	struct host_reply ignored;
	SCOPED_FD connection = handle < 0 ? -1 : host_connect(handle, subject->pid, &ignored);
	if (connection >= 0)
		return handle;
	collect_close_scoped(&handle);
	return -1;
}

static int find_in(const struct host *host, const struct host_subject *subject, pid_t namespace_pid,
                   const char *directory)
{
	uint64_t ticks = subject->stat.start_ticks;
	int handle = find_named(host, subject, namespace_pid, ticks, directory);
	/* In a time namespace, a runtime names its socket after another start time than we see. */
	uint64_t own = handle >= 0 || subject->stat.threads == 1
	                       ? ticks
	                       : procfs_own_start_ticks(subject->dir, ticks);
	for (uint64_t rounding = 0; own != ticks && handle < 0 && rounding <= 1; rounding++)
		handle = find_named(host, subject, namespace_pid, own + rounding, directory);
	return handle;
}

int host_find_socket(const struct host *host, const struct host_subject *subject, pid_t namespace_pid)
{
	if (host->scan_dir)
		return find_in(host, subject, namespace_pid, host->scan_dir);
	SCOPED_TEXT directory = procfs_getenv(subject->dir, "TMPDIR");
	int handle = directory && *directory ? find_in(host, subject, namespace_pid, directory) : -1;
	return handle >= 0 ? handle : find_in(host, subject, namespace_pid, "/tmp");
}

static int find_own_socket(const struct host *host, const struct host_subject *subject)
{
	struct procfs_status status;
	return procfs_read_status(subject->dir, &status)
	               ? host_find_socket(host, subject, status.namespace_pid)
	               : -1;
}

int host_open_removals(struct host *host, const struct host_subject *subject,
                       const struct host_request *request, struct host_reply *reply)
{
	(void)subject;
	(void)request;
	HOST_LOCKED(host);
	if (host->removals < 0)
		host->removals = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	int queue = fcntl(host->removals, F_DUPFD_CLOEXEC, 0);
	return queue >= 0 ? queue : host_refuse(reply, ENOTSUP, "there is no inotify queue to be had");
}

static int removals_queue(struct host *host)
{
	HOST_LOCKED(host);
	return host->removals;
}

int host_watch_socket(struct host *host, const struct host_subject *subject,
                      const struct host_request *request, struct host_reply *reply)
{
	(void)request;
	SCOPED_FD handle = find_own_socket(host, subject);
	SCOPED_TEXT path = collect_format("/proc/self/fd/%d", handle);
	/* An unlink changes the count of links. Once only, or a process could keep us reading with chmod. */
	reply->watch = inotify_add_watch(removals_queue(host), path, IN_ATTRIB | IN_ONESHOT);
	return reply->watch > 0 ? -1
	                        : host_refuse(reply, ENOTSUP, "its diagnostics socket cannot be watched");
}

/* It would accept a command now, and carry it out when nobody expects that any more. */
static bool is_too_late(const struct host_subject *subject, const struct host_request *request,
                        struct host_reply *reply)
{
	if (subject->stat.state == 'T' || subject->stat.state == 't')
		host_refuse(reply, EBUSY, "the process is stopped");
	else if (collect_now_ns() > request->deadline_ns)
		host_refuse(reply, ETIMEDOUT, "its diagnostics socket could not be reached in time");
	else
		return false;
	return true;
}

static int open_connection(struct host *host, const struct host_subject *subject,
                           const struct host_request *request, struct host_reply *reply)
{
	SCOPED_FD handle = find_own_socket(host, subject);

	/* The search may have hung, and the socket may be that of the program's successor by now. */
	struct host_subject after = *subject;
	if (!host_check_subject(&after, &request->process, reply) || is_too_late(&after, request, reply))
		return -1;
	int connection = handle < 0 ? host_refuse(reply, ENOENT, "it has no diagnostics socket")
	                            : host_connect(handle, subject->pid, reply);
	if (connection >= 0)
		return connection;
	connection = host_port_take(host, subject);
	if (connection >= 0)
		*reply = (struct host_reply){0};
	else if (errno == EAGAIN)
		host_refuse(reply, EAGAIN, "it has not dialled the diagnostic port again");
	return connection;
}

int host_send_command(struct host *host, const struct host_subject *subject,
                      const struct host_request *request, struct host_reply *reply)
{
	const char *refusal = host_check_command(request->message, request->message_size);
	if (refusal)
		return host_refuse(reply, EINVAL, "the command is not allowed: %s", refusal);
	int connection = open_connection(host, subject, request, reply);
	if (connection < 0)
		return -1;
	/* In one piece: a runtime serves nobody else while it waits for the rest of a command. */
	if (send(connection, request->message, request->message_size, MSG_NOSIGNAL) ==
	    (ssize_t)request->message_size)
		return connection;
	host_refuse(reply, EIO, "cannot send to its diagnostics socket: %m");
	close(connection);
	return -1;
}
