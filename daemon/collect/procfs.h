/* Reading /proc. `dir` is a descriptor from procfs_open(), which stays with one process for good.
 * Whatever takes a `dir` can hang for as long as the process likes, so the event loop must not call it. */
#ifndef PITCHPIPE_COLLECT_PROCFS_H
#define PITCHPIPE_COLLECT_PROCFS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct procfs_stat {
	char state;
	bool is_kernel_thread;
	unsigned threads;
	uint64_t start_ticks;
	uint64_t program; /* changes with exec, which lays the process out anew; 0 if we may not know */
	double cpu_seconds;
	uint64_t resident_bytes;
};

struct procfs_status {
	pid_t thread_group;
	pid_t namespace_pid;
	uid_t uid;
};

struct procfs_owner {
	uid_t uid;   /* effective */
	ino_t inode; /* of its folder: while that is held open, no later process with the pid has the same */
};

struct procfs_mapping {
	uint64_t start, end, offset, inode;
	bool executable;
	const char *path; /* "" if anonymous; without " (deleted)" */
};

/* Returns -1 and sets errno on failure, like all that open files here. */
int procfs_open(pid_t pid);
/* openat(), with O_CLOEXEC. */
int procfs_open_in(int dir, const char *name, int flags);

/* Never hangs. False, and the owner left alone, if there is no such process. */
bool procfs_read_owner(pid_t pid, struct procfs_owner *owner);

/*
 * Passes on the result of a call that makes a descriptor, as all here do, and remembers for this thread if
 * it failed for want of descriptors or memory. The second returns that errno value, or 0, and forgets it.
 */
int procfs_note_shortage(int descriptor);
int procfs_take_shortage(void);

/* Reads at most size - 1 bytes and adds a NUL. Returns their number, or -1. */
ssize_t procfs_read(int dir, const char *name, char *text, size_t size);

/* False for a process that has ended, reaped or not. */
bool procfs_read_stat(int dir, struct procfs_stat *stat);
bool procfs_read_status(int dir, struct procfs_status *status);

/* How far its clocks are ahead of ours, in a time namespace. */
struct procfs_clocks {
	int64_t monotonic_ns, boot_ns;
};
struct procfs_clocks procfs_read_clocks(int dir);
/* Its start time as it reads that itself, or a tick less. */
uint64_t procfs_own_start_ticks(int dir, uint64_t start_ticks);

unsigned procfs_count_threads(int dir, const char *name);

/* When a process started, on CLOCK_MONOTONIC. */
uint64_t procfs_start_ns(uint64_t start_ticks);

/* The variable's value at exec, which the caller frees; NULL if it is unset or cannot be read. */
char *procfs_getenv(int dir, const char *name);

/* False and errno if the mappings cannot be read. */
typedef void procfs_mapping_fn(void *context, const struct procfs_mapping *mapping);
bool procfs_each_mapping(int dir, procfs_mapping_fn *visit, void *context);

/* An O_PATH descriptor for a path as the process sees it. No link leads out of its root. */
int procfs_resolve(int dir, const char *path);

/* Opens an O_PATH descriptor's file for reading, if it is a regular file. Closes `handle`. */
int procfs_reopen_regular(int handle);

#endif
