/*
 * Finds new runtimes without walking /proc. The kernel hands out process and thread ids in order and
 * tells the latest in /proc/loadavg, and a runtime starts a thread once its socket listens. So only the
 * owners of new ids need a look, and a quiet host costs one read every quarter of a second.
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "daemon/collect/procfs.h"
#include "daemon/collect/target.h"

#define POLL_NS (250 * NS_PER_MS)
#define SOCKET_PREFIX "dotnet-diagnostic-"

/* Past this many new ids, listing /proc is the shorter way. */
enum { MAX_IDS_TO_TRY = 2048, RECENT_OWNERS = 64, CALLERS_PER_TURN = 32 };

struct discovery {
	struct collector *collector;
	struct event *poll;
	struct event *directory; /* inotify on the scan directory */
	struct event *port;
	struct event *port_pause;
	int load_average;
	bool has_scan_dir;
	/* Each id is tried in two polls, since it is handed out before its /proc entry exists. */
	pid_t tried_twice, tried_once;
};

static void consider(struct collector *collector, pid_t pid, uint32_t flags)
{
	if (!collector->options.only_pid || pid == collector->options.only_pid)
		target_inspect(collector, pid, flags);
}

static void scan_all(struct collector *collector, uint32_t flags)
{
	if (collector->options.only_pid) {
		consider(collector, collector->options.only_pid, flags);
		return;
	}
	DIR *proc = opendir("/proc");
	if (!proc) {
		collector_log(collector, COLLECT_WARNING, NULL, "cannot list /proc: %m");
		return;
	}
	for (const struct dirent *entry; (entry = readdir(proc));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
		if (pid > 0)
			consider(collector, pid, flags);
	}
	closedir(proc);
}

static void scan_ids(struct collector *collector, pid_t after, pid_t last)
{
	pid_t recent[RECENT_OWNERS] = {0};
	for (pid_t id = after + 1; id <= last; id++) {
		SCOPED_FD dir = procfs_open(id);
		struct procfs_status status;
		if (dir < 0 || !procfs_read_status(dir, &status))
			continue;
		pid_t *slot = &recent[status.thread_group % RECENT_OWNERS];
		if (*slot != status.thread_group)
			consider(collector, status.thread_group, 0);
		*slot = status.thread_group;
	}
}

/* 0 if it cannot be read. */
static pid_t latest_id(const struct discovery *discovery)
{
	char text[128] = "";
	const char *last_word =
	        pread(discovery->load_average, text, sizeof(text) - 1, 0) > 0 ? strrchr(text, ' ') : NULL;
	return last_word ? (pid_t)strtol(last_word, NULL, 10) : 0;
}

static void on_port(evutil_socket_t fd, short what, void *argument)
{
	(void)fd;
	(void)what;
	struct discovery *discovery = argument;
	struct host_reply reply = {0};
	for (int i = 0; i < CALLERS_PER_TURN && !reply.error; i++) {
		collector_call(discovery->collector, HOST_POLL_PORT, 0, (struct host_caller){0}, &reply);
		if (!reply.error)
			target_dialled(discovery->collector, reply.dialled);
	}
	if (!reply.error || reply.error == EAGAIN) {
		event_add(discovery->port, NULL);
		return;
	}
	collector_log(discovery->collector, COLLECT_WARNING, NULL, "%s", reply.reason);
	collect_arm(discovery->port_pause, NS_PER_SECOND);
}

static void on_poll(evutil_socket_t fd, short what, void *argument)
{
	(void)fd;
	(void)what;
	struct discovery *discovery = argument;
	struct collector *collector = discovery->collector;
	pid_t latest = latest_id(discovery);
	if (!collector->has_scanned) {
		scan_all(collector, discovery->has_scan_dir ? 0 : HOST_SEARCH_MAPS);
		discovery->tried_once = latest;
		collector->has_scanned = true;
		collector_check_settled(collector);
	} else if (collector->options.only_pid || !latest || latest < discovery->tried_twice ||
	           latest - discovery->tried_twice > MAX_IDS_TO_TRY) {
		scan_all(collector, 0);
	} else {
		scan_ids(collector, discovery->tried_twice, latest);
	}
	discovery->tried_twice = discovery->tried_once;
	discovery->tried_once = latest;
	if (collector->options.depth == COLLECT_WATCH)
		collect_arm(discovery->poll, POLL_NS);
}

/* A short cut: in our own pid namespace, a new socket's name tells whose it is. */
static void on_directory(evutil_socket_t fd, short what, void *argument)
{
	(void)what;
	const struct discovery *discovery = argument;
	_Alignas(struct inotify_event) char buffer[4096];
	ssize_t size = read(fd, buffer, sizeof(buffer));
	for (ssize_t at = 0; at < size;) {
		const struct inotify_event *event = (const void *)(buffer + at);
		if (event->len && collect_has_prefix(event->name, SOCKET_PREFIX))
			consider(discovery->collector,
			         (pid_t)strtol(event->name + strlen(SOCKET_PREFIX), NULL, 10), 0);
		at += (ssize_t)(sizeof(*event) + event->len);
	}
}

static struct event *watch(struct discovery *discovery, int fd, short options, event_callback_fn callback)
{
	if (fd < 0)
		return NULL;
	struct event *event = collect_allocated(
	        event_new(discovery->collector->base, fd, EV_READ | options, callback, discovery));
	event_add(event, NULL);
	return event;
}

struct discovery *discovery_new(struct collector *collector)
{
	struct discovery *discovery = collect_zeroed(sizeof(*discovery));
	const struct collect_options *options = &collector->options;
	discovery->collector = collector;
	discovery->has_scan_dir = options->scan_dir != NULL;
	discovery->load_average = open("/proc/loadavg", O_RDONLY | O_CLOEXEC);
	discovery->poll = collect_allocated(evtimer_new(collector->base, on_poll, discovery));
	discovery->port_pause = collect_allocated(evtimer_new(collector->base, on_port, discovery));
	collect_arm(discovery->poll, 0);

	struct host_reply reply;
	discovery->port = watch(
	        discovery, collector_call(collector, HOST_WATCH_PORT, 0, (struct host_caller){0}, &reply), 0,
	        on_port);
	if (options->scan_dir && options->depth == COLLECT_WATCH && !options->only_pid) {
		int fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
		inotify_add_watch(fd, options->scan_dir, IN_CREATE);
		discovery->directory = watch(discovery, fd, EV_PERSIST, on_directory);
	}
	return discovery;
}

void discovery_free(struct discovery *discovery)
{
	collect_close_event(discovery->directory);
	collect_close_event(discovery->port);
	event_free(discovery->port_pause);
	event_free(discovery->poll);
	collect_close_scoped(&discovery->load_average);
	free(discovery);
}
