/* Pitching idle code when the process's cgroup (version 2) runs short of memory. */
#include "jitcore/pitch/automatic.h"

#include "jitcore/pitch/pitch.h"
#include "jitcore/runtime/thread.h"
#include "jitcore/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LEAST_GAP_MS = 1000 };

/* 100 ms of stalls in 2 s, which is the shortest window that needs no privilege. */
static const char stall_trigger[] = "some 100000 2000000";

static struct pollfd source;

/* A file of pressure stalls takes a trigger. A FIFO reports pressure whenever it is written to. */
static bool open_stall_file(const char *path)
{
	struct stat status;

	source.fd = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC | O_NOCTTY);
	if (source.fd < 0)
		return false;
	bool is_fifo = fstat(source.fd, &status) == 0 && S_ISFIFO(status.st_mode);
	source.events = is_fifo ? POLLIN : POLLPRI;
	/* The kernel's files have no size. Any other file must not be written over. */
	errno = EINVAL;
	if (is_fifo || (status.st_size == 0 && write(source.fd, stall_trigger, sizeof(stall_trigger)) > 0))
		return true;
	close(source.fd);
	return false;
}

static void drain(void)
{
	char buffer[512];

	lseek(source.fd, 0, SEEK_SET);
	while (read(source.fd, buffer, sizeof(buffer)) == sizeof(buffer))
		;
}

static bool open_own_cgroup(char path[PATH_MAX])
{
	char line[PATH_MAX - 64], folder[PATH_MAX - 64] = "";
	FILE *groups = fopen("/proc/self/cgroup", "re");

	while (groups && fgets(line, sizeof(line), groups)) {
		if (strncmp(line, "0::", 3) == 0)
			snprintf(folder, sizeof(folder), "%.*s", (int)strcspn(line + 3, "\n"), line + 3);
	}
	if (groups)
		fclose(groups);
	snprintf(path, PATH_MAX, "/sys/fs/cgroup%s/memory.pressure", folder);
	if (open_stall_file(path))
		return true;
	/* In a container the cgroup is read-only. This file changes each time that a limit is hit. */
	snprintf(path, PATH_MAX, "/sys/fs/cgroup%s/memory.events", folder);
	source = (struct pollfd){.fd = open(path, O_RDONLY | O_CLOEXEC), .events = POLLPRI};
	if (source.fd >= 0)
		drain();
	return source.fd >= 0;
}

static void *watch(void *unused)
{
	while (poll(&source, 1, -1) > 0 && source.revents & source.events && !automatic_is_stopped()) {
		drain();
		pitch_cycle((struct pitch_request){0});
		poll(NULL, 0, (int)MAX(LEAST_GAP_MS, jit_settings.pitch_interval));
	}
	return unused;
}

bool pressure_watch(struct error *error)
{
	/* systemd's MemoryPressureWatch= sets this, to /dev/null for "off". */
	const char *given = secure_getenv("MEMORY_PRESSURE_WATCH");
	char path[PATH_MAX];

	if (given && strcmp(given, "/dev/null") == 0)
		return true;
	if (given && !open_stall_file(given))
		return error_set(error, ERROR_SYSTEM, "pitch-on-pressure cannot watch %s: %s", given,
		                 strerror(errno));
	if (!given && !open_own_cgroup(path))
		return error_set(error, ERROR_SYSTEM,
		                 "pitch-on-pressure needs the memory controller of cgroup version 2: %s: %s",
		                 path, strerror(errno));
	return thread_start_native("pitch-pressure", watch, NULL, error);
}
