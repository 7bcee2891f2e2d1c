/*
 * Everything in collecting that needs privilege, as one table of operations.
 *
 * Requests and replies hold no pointers, so a privileged process can serve them over a socket: it calls
 * host_serve() on what it receives and sends back the reply and the descriptor, if any. host_serve()
 * trusts nothing in a request, and gives out only values and streams on which a listed command has already
 * been sent. It never waits for a target's answer, but can hang in the kernel: several threads may run it.
 */
#ifndef PITCHPIPE_COLLECT_HOST_H
#define PITCHPIPE_COLLECT_HOST_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define HOST_NAME_SIZE 256
#define HOST_REASON_SIZE 256
#define HOST_COMMAND_LINE_SIZE 1024
#define HOST_MESSAGE_SIZE 16384

enum host_operation {
	HOST_INSPECT,       /* is this pid a runtime, and which? */
	HOST_READ,          /* its figures from /proc, and what the flags add */
	HOST_FORGET,        /* closes what reading its totals has kept open */
	HOST_SEND_COMMAND,  /* sends one listed IPC command; the descriptor carries the answer */
	HOST_OPEN_REMOVALS, /* the descriptor is an inotify queue, always the same */
	HOST_WATCH_SOCKET,  /* that queue will tell, once, that its socket has been removed */
	HOST_WATCH_PORT,    /* the descriptor is readable when HOST_POLL_PORT has work */
	HOST_POLL_PORT,     /* the next process that has newly dialled the reverse port; EAGAIN if none */
	HOST_RESUME,        /* lets a runtime on the port start, as soon as it can be told; pid 0 for all */
	HOST_OPERATION_COUNT,
};

enum host_flag {
	HOST_SEARCH_MAPS = 1,   /* inspect: without a socket, look for a runtime among the mappings */
	HOST_WITH_TOTALS = 2,   /* read: the three JIT totals of a CoreCLR, from its memory */
	HOST_WITH_MAPPINGS = 4, /* read: size and number of its JIT code mappings */
	HOST_WITH_SESSIONS = 8, /* read: whether it has EventPipe sessions, which shows from .NET 8 */
};

/* Names one program in one process: not a later process with its pid, and not what it becomes by exec. */
struct host_process {
	pid_t pid;
	uint64_t start_ticks;
	uint64_t program; /* see struct procfs_stat */
};

static inline bool host_process_equals(struct host_process a, struct host_process b)
{
	return a.pid == b.pid && a.start_ticks == b.start_ticks &&
	       (a.program == b.program || !a.program || !b.program);
}

struct host_request {
	uint32_t operation;
	uint32_t flags;
	struct host_process process; /* inspect and resume use only the pid */
	uint64_t deadline_ns;        /* send: not after this, when nobody expects the command any more */
	uint32_t message_size;
	uint8_t message[HOST_MESSAGE_SIZE];
};

/* Only this many bytes of a request need to travel. */
static inline size_t host_request_size(const struct host_request *request)
{
	return offsetof(struct host_request, message) + request->message_size;
}

/* Text is NUL-terminated, valid UTF-8 and otherwise untrusted; it is empty where it does not apply. */
struct host_identity {
	pid_t pid;
	pid_t namespace_pid;
	uid_t uid; /* effective */
	uint64_t start_ticks;
	uint64_t program;
	int64_t clock_offset_ns; /* of a CoreCLR's CLOCK_MONOTONIC from ours */
	bool has_coreclr;
	bool name_is_certain; /* otherwise it is a guess from the command line */
	bool reachable;       /* if not, the reply's reason says why */
	char name[HOST_NAME_SIZE];
	char version[64];
	char container[72];
	char unit[HOST_NAME_SIZE];
	char command_line[HOST_COMMAND_LINE_SIZE];
};

struct host_totals {
	uint64_t il_bytes;
	uint64_t methods;
	uint64_t ticks; /* of 100 ns */
};

struct host_mappings {
	uint64_t count;
	uint64_t bytes;
};

/* The reply's error is about the totals, if it is not ESRCH. What could not be read is 0. */
struct host_figures {
	double cpu_seconds;
	uint64_t resident_bytes;
	struct host_totals totals;
	struct host_mappings mappings;
	bool has_sessions;
};

struct host_reply {
	int error;                     /* 0 or an errno value; ESRCH if the process is gone */
	char reason[HOST_REASON_SIZE]; /* the cause in words */
	union {
		struct host_identity identity;
		struct host_figures figures;
		pid_t dialled;
		int watch; /* in the inotify queue; never 0 */
	};
};

/* Always fills the reply. Returns a descriptor that the caller then owns, or -1. */
typedef int host_call_fn(void *context, const struct host_request *request, struct host_reply *reply);

struct host_server {
	host_call_fn *call;
	void *context;
};

/* Serves a channel's calls, until workers_stop(); `server` must last as long. Takes the socket. */
struct workers *host_start_workers(int socket, struct host_server *server);

struct host_options {
	const char *scan_dir;     /* NULL: each process's own root and TMPDIR */
	const char *reverse_port; /* a path to listen on for DOTNET_DiagnosticPorts, or NULL */
	mode_t reverse_port_mode; /* 0 for 0600 */
};

struct host;

/* Returns NULL and the cause if the scan directory or the reverse port cannot be used. */
struct host *host_new(const struct host_options *options, char reason[HOST_REASON_SIZE]);
void host_close_port(struct host *host);
/* Closes the port now, and frees the rest when the last call that hangs has returned. */
void host_free(struct host *host);

/* A host_call_fn whose context is a struct host. */
int host_serve(void *host, const struct host_request *request, struct host_reply *reply);

#endif
