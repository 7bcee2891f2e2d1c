/* Reading /proc. `dir` is a descriptor from procfs_open(), which stays with one process for good. */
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
	double cpu_seconds;
	uint64_t resident_bytes;
};

struct procfs_status {
	pid_t thread_group;
	pid_t namespace_pid;
	uid_t uid;
};

struct procfs_mapping {
	uint64_t start, end, offset, inode;
	bool executable;
	const char *path; /* "" if anonymous; without " (deleted)" */
};

/* Returns -1 and sets errno on failure, like the two functions that open files below. */
int procfs_open(pid_t pid);

/* Reads at most size - 1 bytes and adds a NUL. Returns their number, or -1. */
ssize_t procfs_read(int dir, const char *name, char *text, size_t size);

/* False for a process that has ended, reaped or not. */
bool procfs_read_stat(int dir, struct procfs_stat *stat);
bool procfs_read_status(int dir, struct procfs_status *status);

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
