#include "daemon/collect/procfs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "daemon/collect/support.h"

/* Fields of /proc/PID/stat, numbered as in proc(5). */
enum {
	STAT_STATE = 3,
	STAT_FLAGS = 9,
	STAT_USER_TIME = 14,
	STAT_SYSTEM_TIME = 15,
	STAT_THREADS = 20,
	STAT_START_TIME = 22,
	STAT_RESIDENT = 24,
	STAT_CODE_END = 27,
	STAT_STACK_START = 28,
};

enum { KERNEL_THREAD_FLAG = 0x00200000 };

static _Thread_local int shortage;

int procfs_note_shortage(int descriptor)
{
	if (descriptor < 0 && collect_is_shortage(errno))
		shortage = errno;
	return descriptor;
}

int procfs_take_shortage(void)
{
	int error = shortage;
	shortage = 0;
	return error;
}

int procfs_open_in(int dir, const char *name, int flags)
{
	return procfs_note_shortage(openat(dir, name, flags | O_CLOEXEC));
}

int procfs_open(pid_t pid)
{
	char path[32];
	snprintf(path, sizeof(path), "/proc/%d", (int)pid);
	return procfs_open_in(AT_FDCWD, path, O_PATH | O_DIRECTORY);
}

bool procfs_read_owner(pid_t pid, struct procfs_owner *owner)
{
	char path[32];
	struct stat folder;
	snprintf(path, sizeof(path), "/proc/%d", (int)pid);
	if (stat(path, &folder) != 0)
		return false;
	*owner = (struct procfs_owner){folder.st_uid, folder.st_ino};
	return true;
}

ssize_t procfs_read(int dir, const char *name, char *text, size_t size)
{
	SCOPED_FD fd = procfs_open_in(dir, name, O_RDONLY);
	ssize_t length = fd < 0 ? -1 : read(fd, text, size - 1);
	text[length < 0 ? 0 : length] = '\0';
	return length;
}

/* Passes each record, without its delimiter, until `visit` returns false. */
static bool each_record(int dir, const char *name, char delimiter, bool (*visit)(void *, char *),
                        void *context)
{
	int fd = procfs_open_in(dir, name, O_RDONLY);
	if (fd < 0)
		return false;
	FILE *file = collect_allocated(fdopen(fd, "r"));
	SCOPED_TEXT record = NULL;
	size_t capacity = 0;
	for (ssize_t length; (length = getdelim(&record, &capacity, delimiter, file)) > 0;) {
		if (record[length - 1] == delimiter)
			record[length - 1] = '\0';
		if (!visit(context, record))
			break;
	}
	fclose(file);
	return true;
}

bool procfs_read_stat(int dir, struct procfs_stat *stat)
{
	char text[1024];
	if (procfs_read(dir, "stat", text, sizeof(text)) < 0)
		return false;
	/* The name before the state may hold spaces and brackets. */
	char *at = strrchr(text, ')');
	if (!at || strlen(at) < strlen(") S "))
		return false;
	stat->state = at[2];
	at += strlen(") S");
	uint64_t fields[STAT_STACK_START + 1];
	for (int i = STAT_STATE + 1; i <= STAT_STACK_START; i++)
		fields[i] = strtoull(at, &at, 10);

	stat->is_kernel_thread = fields[STAT_FLAGS] & KERNEL_THREAD_FLAG;
	stat->threads = (unsigned)fields[STAT_THREADS];
	stat->start_ticks = fields[STAT_START_TIME];
	stat->program = fields[STAT_STACK_START] ? fields[STAT_STACK_START] ^ fields[STAT_CODE_END] << 16 : 0;
	stat->cpu_seconds =
	        (double)(fields[STAT_USER_TIME] + fields[STAT_SYSTEM_TIME]) / (double)sysconf(_SC_CLK_TCK);
	stat->resident_bytes = fields[STAT_RESIDENT] * (uint64_t)sysconf(_SC_PAGESIZE);
	errno = ESRCH;
	return stat->state != 'Z' && stat->state != 'X';
}

static bool parse_status_line(void *context, char *line)
{
	struct procfs_status *status = context;
	char *value = strchr(line, '\t');
	if (!value)
		return true;
	if (collect_has_prefix(line, "Tgid:")) {
		status->thread_group = status->namespace_pid = (pid_t)strtol(value, NULL, 10);
	} else if (collect_has_prefix(line, "Uid:")) {
		strtoul(value, &value, 10);
		status->uid = (uid_t)strtoul(value, NULL, 10);
	} else if (collect_has_prefix(line, "NSpid:")) {
		status->namespace_pid = (pid_t)strtol(strrchr(line, '\t'), NULL, 10);
		return false;
	}
	return true;
}

bool procfs_read_status(int dir, struct procfs_status *status)
{
	*status = (struct procfs_status){.uid = (uid_t)-1};
	return each_record(dir, "status", '\n', parse_status_line, status) && status->thread_group;
}

static int64_t offset_of(const char *offsets, const char *clock)
{
	char *at = strstr(offsets, clock);
	if (!at)
		return 0;
	int64_t seconds = strtoll(at + strlen(clock), &at, 10);
	return seconds * (int64_t)NS_PER_SECOND + strtoll(at, NULL, 10);
}

struct procfs_clocks procfs_read_clocks(int dir)
{
	char its[128], ours[128];
	if (procfs_read(dir, "timens_offsets", its, sizeof(its)) <= 0)
		return (struct procfs_clocks){0};
	procfs_read(AT_FDCWD, "/proc/self/timens_offsets", ours, sizeof(ours));
	return (struct procfs_clocks){offset_of(its, "monotonic") - offset_of(ours, "monotonic"),
	                              offset_of(its, "boottime") - offset_of(ours, "boottime")};
}

static uint64_t tick_ns(void)
{
	return NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
}

uint64_t procfs_own_start_ticks(int dir, uint64_t start_ticks)
{
	return (start_ticks * tick_ns() + (uint64_t)procfs_read_clocks(dir).boot_ns) / tick_ns();
}

unsigned procfs_count_threads(int dir, const char *name)
{
	int fd = procfs_open_in(dir, "task", O_RDONLY | O_DIRECTORY);
	if (fd < 0)
		return 0;
	DIR *threads = collect_allocated(fdopendir(fd));
	unsigned count = 0;
	for (const struct dirent *entry; (entry = readdir(threads));) {
		char text[32];
		SCOPED_TEXT path = collect_format("%s/comm", entry->d_name);
		count += *entry->d_name != '.' &&
		         procfs_read(fd, path, text, sizeof(text)) == (ssize_t)strlen(name) + 1 &&
		         collect_has_prefix(text, name);
	}
	closedir(threads);
	return count;
}

uint64_t procfs_start_ns(uint64_t start_ticks)
{
	struct timespec boot;
	clock_gettime(CLOCK_BOOTTIME, &boot);
	uint64_t age =
	        (uint64_t)boot.tv_sec * NS_PER_SECOND + (uint64_t)boot.tv_nsec - start_ticks * tick_ns();
	uint64_t now = collect_now_ns();
	return age < now ? now - age : 0;
}

struct variable {
	const char *name;
	char *value;
};

static bool match_variable(void *context, char *entry)
{
	struct variable *variable = context;
	size_t length = strlen(variable->name);
	if (collect_has_prefix(entry, variable->name) && entry[length] == '=')
		variable->value = collect_allocated(strdup(entry + length + 1));
	return !variable->value;
}

char *procfs_getenv(int dir, const char *name)
{
	struct variable variable = {name, NULL};
	each_record(dir, "environ", '\0', match_variable, &variable);
	return variable.value;
}

struct mapping_visitor {
	procfs_mapping_fn *visit;
	void *context;
};

/* start-end permissions offset device inode path */
static bool parse_mapping(void *context, char *line)
{
	const struct mapping_visitor *visitor = context;
	if (collect_has_suffix(line, " (deleted)"))
		*strrchr(line, ' ') = '\0';
	char *range = strsep(&line, " ");
	const char *permissions = strsep(&line, " ");
	const char *offset = strsep(&line, " ");
	strsep(&line, " ");
	const char *inode = strsep(&line, " ");
	if (!inode)
		return false;
	struct procfs_mapping mapping = {
	        .offset = strtoull(offset, NULL, 16),
	        .inode = strtoull(inode, NULL, 10),
	        .executable = strchr(permissions, 'x'),
	        .path = line ? line + strspn(line, " ") : "",
	};
	mapping.start = strtoull(range, &range, 16);
	mapping.end = strtoull(range + 1, NULL, 16);
	visitor->visit(visitor->context, &mapping);
	return true;
}

bool procfs_each_mapping(int dir, procfs_mapping_fn *visit, void *context)
{
	struct mapping_visitor visitor = {visit, context};
	return each_record(dir, "maps", '\n', parse_mapping, &visitor);
}

int procfs_resolve(int dir, const char *path)
{
	bool absolute = path[0] == '/';
	SCOPED_FD start = procfs_open_in(dir, absolute ? "root" : "cwd", O_PATH | O_DIRECTORY);
	struct open_how how = {
	        .flags = O_PATH | O_CLOEXEC,
	        .resolve = RESOLVE_NO_MAGICLINKS | (absolute ? RESOLVE_IN_ROOT : RESOLVE_BENEATH),
	};
	return start < 0 ? -1
	                 : procfs_note_shortage((int)syscall(SYS_openat2, start, path, &how, sizeof(how)));
}

int procfs_reopen_regular(int handle)
{
	SCOPED_FD owned = handle;
	struct stat file;
	if (owned < 0 || fstat(owned, &file) != 0)
		return -1;
	SCOPED_TEXT path = collect_format("/proc/self/fd/%d", owned);
	errno = EINVAL;
	return S_ISREG(file.st_mode) ? procfs_open_in(AT_FDCWD, path, O_RDONLY | O_NONBLOCK) : -1;
}
