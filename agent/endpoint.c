#include "agent/endpoint.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "agent/self.h"
#include "agent/status.h"
#include "proto/ipc.h"

static int new_socket(void)
{
	return socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

static bool bind_in_folder(const struct listener *listener, const char *folder)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	size_t room = sizeof(address.sun_path);
	if ((size_t)snprintf(address.sun_path, room, "%s/%s", folder, listener->name) >= room)
		snprintf(address.sun_path, room, "/proc/self/fd/%d/%s", listener->folder, listener->name);
	/* After an exec, the socket of the earlier program has this very name. */
	unlinkat(listener->folder, listener->name, 0);
	/* The file takes its mode from the socket, so it is never open to others and the umask is left alone.
	 */
	return fchmod(listener->fd, S_IRUSR | S_IWUSR) == 0 &&
	       bind(listener->fd, (struct sockaddr *)&address, sizeof(address)) == 0;
}

enum pitchpipe_status listener_open(struct listener *listener)
{
	*listener = LISTENER_CLOSED;
	unsigned long long key;
	if (!self_start_time(&key))
		return status_fail(PITCHPIPE_ERROR_SYSTEM,
		                   "cannot name the diagnostics socket: /proc/self/stat: %m");
	snprintf(listener->name, sizeof(listener->name), IPC_SOCKET_NAME_FORMAT, getpid(), key);
	const char *folder = secure_getenv("TMPDIR");
	if (!folder || !*folder)
		folder = "/tmp";

	listener->folder = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (listener->folder >= 0)
		listener->fd = new_socket();
	if (listener->fd >= 0 && bind_in_folder(listener, folder) && listen(listener->fd, SOMAXCONN) == 0) {
		listener_keep_spare(listener);
		return PITCHPIPE_OK;
	}
	enum pitchpipe_status status =
	        status_fail(PITCHPIPE_ERROR_SYSTEM, "cannot create the diagnostics socket in %s: %m", folder);
	listener_remove(listener);
	listener_close(listener);
	return status;
}

void listener_remove(const struct listener *listener)
{
	if (listener->folder >= 0)
		unlinkat(listener->folder, listener->name, 0);
}

void listener_close(struct listener *listener)
{
	if (listener->fd >= 0)
		close(listener->fd);
	if (listener->folder >= 0)
		close(listener->folder);
	if (listener->spare >= 0)
		close(listener->spare);
	listener->fd = listener->folder = listener->spare = -1;
}

void listener_keep_spare(struct listener *listener)
{
	if (listener->spare < 0 && listener->fd >= 0)
		listener->spare = fcntl(listener->folder, F_DUPFD_CLOEXEC, 0);
}

int listener_accept(struct listener *listener)
{
	int fd = accept4(listener->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
	if (fd >= 0 || errno != EMFILE || listener->spare < 0)
		return fd;
	close(listener->spare);
	listener->spare = -1;
	return listener_accept(listener);
}

int endpoint_dial(const char *path)
{
	int file = open(path, O_PATH | O_CLOEXEC);
	if (file < 0)
		return -1;
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d", file);
	int fd = new_socket();
	if (fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof(address)) != 0) {
		close(fd);
		fd = -1;
	}
	close(file);
	return fd;
}
