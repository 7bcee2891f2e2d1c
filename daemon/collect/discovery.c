/*
 * Finds new runtimes without walking /proc. The kernel hands out process and thread ids in order and
 * tells the latest in /proc/loadavg, and a runtime starts a thread once its socket listens. So only the
 * owners of new ids need a look, and a quiet host costs one read every quarter of a second. With a scan
 * directory even that is done only for a while after a socket has appeared in it.
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/collect/procfs.h"
#include "daemon/collect/target.h"

#define POLL_NS (250 * NS_PER_MS)
#define POLL_AFTER_NEW_SOCKET_NS (5 * NS_PER_SECOND)
#define FIRST_RESCAN_NS NS_PER_SECOND
#define LONGEST_RESCAN_NS (8 * NS_PER_SECOND)
#define SOCKET_PREFIX "dotnet-diagnostic-"

/* Past this many new ids, listing /proc is the shorter way. */
enum { MAX_IDS_TO_TRY = 4096, RECENT_OWNERS = 64 };

struct recheck {
	pid_t pid;
	uint64_t due_ns;
};

struct discovery {
	struct collector *collector;
	struct event *poll;
	struct event *directory; /* inotify on the scan directory */
	struct event *rescan;
	uint64_t rescan_ns; /* its last delay */
	uint64_t rescanned_ns;
	int load_average;
	char *scan_dir; /* or NULL */
	uint64_t poll_until_ns;
	struct builder rechecks; /* of struct recheck, earliest first */
	/* Each id is tried in two polls, since it is handed out before its /proc entry exists. */
	pid_t tried_twice, tried_once;
};

static void consider(struct collector *collector, pid_t pid, unsigned flags)
{
	if (!collector->options.only_pid || pid == collector->options.only_pid)
		inspection_start(collector, pid, flags);
}

/* One system call rules out most processes: the folder has a link for each thread, and two of its own. */
static bool has_several_threads(pid_t id)
{
	char path[32];
	struct stat folder;
	snprintf(path, sizeof(path), "/proc/%d/task", (int)id);
	return stat(path, &folder) == 0 && folder.st_nlink != 3;
}

static void scan_all(struct collector *collector, unsigned flags, bool threaded_only)
{
	if (collector->options.only_pid) {
		consider(collector, collector->options.only_pid, flags);
		return;
	}
	DIR *proc = opendir("/proc");
	if (!proc) {
		SCOPED_TEXT cause = collect_format("cannot list /proc: %m");
		collector_note_shortage(collector, cause);
		discovery_rescan_later(collector->discovery);
		return;
	}
	for (const struct dirent *entry; (entry = readdir(proc));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
		if (pid > 0 && (!threaded_only || has_several_threads(pid)))
			consider(collector, pid, flags);
	}
	closedir(proc);
}

/* 0 for another file. The name tells whose socket it is only in our own pid namespace. */
static pid_t pid_in_name(const char *name)
{
	return collect_has_prefix(name, SOCKET_PREFIX) ? (pid_t)strtol(name + strlen(SOCKET_PREFIX), NULL, 10)
	                                               : 0;
}

/* For a runtime that has its socket and no thread yet, since no poll may follow that would see one start. */
static bool scan_sockets(struct discovery *discovery)
{
	DIR *sockets = opendir(discovery->scan_dir);
	if (!sockets)
		return false;
	for (const struct dirent *entry; (entry = readdir(sockets));) {
		pid_t pid = pid_in_name(entry->d_name);
		if (pid > 0 && !has_several_threads(pid))
			consider(discovery->collector, pid, 0);
	}
	closedir(sockets);
	return true;
}

static void scan_thoroughly(struct discovery *discovery)
{
	/*
	 * In this order, one that starts its thread in between is met twice rather than never. The daemon's
	 * unprivileged part may be unable to list the directory.
	 */
	bool threaded_only =
	        !discovery->scan_dir || discovery->collector->options.only_pid || scan_sockets(discovery);
	scan_all(discovery->collector, discovery->scan_dir ? 0 : INSPECT_THOROUGHLY, threaded_only);
}

static void on_rescan(evutil_socket_t fd, short what, void *argument)
{
	(void)fd;
	(void)what;
	struct discovery *discovery = argument;
	discovery->rescanned_ns = collect_now_ns();
	scan_thoroughly(discovery);
}

void discovery_rescan_later(struct discovery *discovery)
{
	if (discovery->collector->options.depth != COLLECT_WATCH || evtimer_pending(discovery->rescan, NULL))
		return;
	/* Later each time, for as long as each scan is hindered too. */
	if (collect_now_ns() - discovery->rescanned_ns > LONGEST_RESCAN_NS)
		discovery->rescan_ns = 0;
	discovery->rescan_ns = MIN(MAX(2 * discovery->rescan_ns, FIRST_RESCAN_NS), LONGEST_RESCAN_NS);
	collect_arm(discovery->rescan, discovery->rescan_ns);
}

static void scan_ids(struct collector *collector, pid_t after, pid_t last)
{
	pid_t recent[RECENT_OWNERS] = {0};
	for (pid_t id = after + 1; id <= last; id++) {
		/* Unlike most of a process's files, its status takes none of its locks. */
		SCOPED_FD dir = has_several_threads(id) ? procfs_open(id) : -1;
		struct procfs_status status;
		if (dir < 0 || !procfs_read_status(dir, &status))
			continue;
		pid_t *slot = &recent[status.thread_group % RECENT_OWNERS];
		if (*slot != status.thread_group)
			consider(collector, status.thread_group, 0);
		*slot = status.thread_group;
	}
	if (procfs_take_shortage()) {
		collector_note_shortage(collector,
		                        "cannot look at new processes: out of descriptors or memory");
		discovery_rescan_later(collector->discovery);
	}
}

static void run_rechecks(struct discovery *discovery)
{
	const struct recheck *rechecks = (const void *)discovery->rechecks.data;
	size_t done = 0;
	while (done < discovery->rechecks.size / sizeof(*rechecks) &&
	       rechecks[done].due_ns <= collect_now_ns())
		consider(discovery->collector, rechecks[done++].pid, 0);
	builder_consume(&discovery->rechecks, done * sizeof(*rechecks));
}

/* 0 if it cannot be read. */
static pid_t latest_id(const struct discovery *discovery)
{
	char text[128] = "";
	const char *last_word =
	        pread(discovery->load_average, text, sizeof(text) - 1, 0) > 0 ? strrchr(text, ' ') : NULL;
	return last_word ? (pid_t)strtol(last_word, NULL, 10) : 0;
}

static bool has_all_it_wants(const struct collector *collector)
{
	const struct process *only =
	        collector->options.only_pid ? collector_find(collector, collector->options.only_pid) : NULL;
	return only && !*only->unreachable;
}

static void on_poll(evutil_socket_t fd, short what, void *argument)
{
	(void)fd;
	(void)what;
	struct discovery *discovery = argument;
	struct collector *collector = discovery->collector;
	pid_t latest = latest_id(discovery);
	if (!collector->has_scanned) {
		scan_thoroughly(discovery);
		discovery->tried_once = latest;
		collector->has_scanned = true;
		collector_check_settled(collector);
	} else if (collector->options.only_pid || !latest || latest < discovery->tried_twice ||
	           latest - discovery->tried_twice > MAX_IDS_TO_TRY) {
		scan_all(collector, 0, true);
	} else {
		scan_ids(collector, discovery->tried_twice, latest);
	}
	run_rechecks(discovery);
	discovery->tried_twice = discovery->tried_once;
	discovery->tried_once = latest;
	if (collector->options.depth == COLLECT_WATCH &&
	    (discovery->rechecks.size ||
	     (collect_now_ns() < discovery->poll_until_ns && !has_all_it_wants(collector))))
		collect_arm(discovery->poll, POLL_NS);
}

static void poll_for(struct discovery *discovery, uint64_t until_ns)
{
	if (until_ns > discovery->poll_until_ns)
		discovery->poll_until_ns = until_ns;
	if (!evtimer_pending(discovery->poll, NULL))
		collect_arm(discovery->poll, POLL_NS);
}

void discovery_recheck(struct discovery *discovery, pid_t pid)
{
	if (discovery->collector->options.depth != COLLECT_WATCH)
		return;
	builder_bytes(&discovery->rechecks, &(struct recheck){pid, collect_now_ns() + POLL_NS},
	              sizeof(struct recheck));
	poll_for(discovery, 0);
}

static void take_change(struct discovery *discovery, const struct inotify_event *event)
{
	/* Without a name, events were lost or the directory has gone. */
	if (!event->len)
		poll_for(discovery, UINT64_MAX);
	pid_t pid = event->len ? pid_in_name(event->name) : 0;
	if (pid <= 0)
		return;
	consider(discovery->collector, pid, INSPECT_AFRESH);
	poll_for(discovery, collect_now_ns() + POLL_AFTER_NEW_SOCKET_NS);
}

static void on_directory(evutil_socket_t fd, short what, void *argument)
{
	(void)what;
	struct discovery *discovery = argument;
	_Alignas(struct inotify_event) char buffer[4096];
	ssize_t size = read(fd, buffer, sizeof(buffer));
	for (ssize_t at = 0; at < size;) {
		const struct inotify_event *event = (const void *)(buffer + at);
		take_change(discovery, event);
		at += (ssize_t)(sizeof(*event) + event->len);
	}
}

struct discovery *discovery_new(struct collector *collector)
{
	struct discovery *discovery = collect_zeroed(sizeof(*discovery));
	const struct collect_options *options = &collector->options;
	discovery->collector = collector;
	discovery->poll_until_ns = UINT64_MAX;
	discovery->scan_dir = options->scan_dir ? collect_allocated(strdup(options->scan_dir)) : NULL;
	discovery->load_average = open("/proc/loadavg", O_RDONLY | O_CLOEXEC);
	discovery->poll = collect_allocated(evtimer_new(collector->base, on_poll, discovery));
	discovery->rescan = collect_allocated(evtimer_new(collector->base, on_rescan, discovery));
	collect_arm(discovery->poll, 0);

	bool follows = options->scan_dir && options->depth == COLLECT_WATCH && !options->only_pid;
	int fd = follows ? inotify_init1(IN_NONBLOCK | IN_CLOEXEC) : -1;
	if (fd >= 0) {
		if (inotify_add_watch(fd, options->scan_dir, IN_CREATE | IN_MOVED_TO | IN_MOVE_SELF) >= 0)
			discovery->poll_until_ns = 0;
		discovery->directory = collect_allocated(
		        event_new(collector->base, fd, EV_READ | EV_PERSIST, on_directory, discovery));
		event_add(discovery->directory, NULL);
	}
	return discovery;
}

void discovery_free(struct discovery *discovery)
{
	collect_close_event(discovery->directory);
	event_free(discovery->rescan);
	event_free(discovery->poll);
	collect_close_scoped(&discovery->load_average);
	builder_fini(&discovery->rechecks);
	free(discovery->scan_dir);
	free(discovery);
}
