/* What the operations of host.h share. All of this may run with privilege. */
#ifndef PITCHPIPE_COLLECT_HOST_INTERNAL_H
#define PITCHPIPE_COLLECT_HOST_INTERNAL_H

#include <pthread.h>

#include "daemon/collect/host.h"
#include "daemon/collect/procfs.h"
#include "daemon/collect/support.h"

#define HOST_CORECLR_LIBRARY "/libcoreclr.so"
#define HOST_DOUBLE_MAPPER "/memfd:doublemapper"

struct host {
	char *scan_dir;
	pthread_mutex_t lock; /* for all below; never held while looking at a process */
	unsigned users;       /* its owner, and each call under way */
	struct host_port *port;
	int removals; /* an inotify queue, or -1 until it is opened; then constant */

	struct host_reading *readings; /* by pid */
	struct host_image *images;     /* by build id */
};

/* Holds the host's lock until the end of the scope. */
#define HOST_LOCKED(host) \
	__attribute__((cleanup(host_unlock), unused)) struct host *locked_host = host_lock(host)
struct host *host_lock(struct host *host);
void host_unlock(struct host *const *host);

/* The process that a request names. */
struct host_subject {
	pid_t pid;
	int dir;
	struct procfs_stat stat;
};

/* An operation returns a descriptor or -1. `subject` is NULL for those that name no process. */
typedef int host_operation_fn(struct host *host, const struct host_subject *subject,
                              const struct host_request *request, struct host_reply *reply);
host_operation_fn host_inspect, host_read, host_forget, host_send_command, host_open_removals,
        host_watch_socket, host_watch_port, host_poll_port, host_resume;

/* Reads the subject's state afresh. Refuses, and returns false, unless it is that process. */
bool host_check_subject(struct host_subject *subject, const struct host_process *expected,
                        struct host_reply *reply);

/* Sets the reply's error and reason, and returns -1. */
int host_refuse(struct host_reply *reply, int error, const char *format, ...)
        __attribute__((format(printf, 3, 4)));

/* An O_PATH descriptor for the process's diagnostics socket, or -1. */
int host_find_socket(const struct host *host, const struct host_subject *subject, pid_t namespace_pid);
/* Connects to such a descriptor's socket if this very process listens on it. */
int host_connect(int socket_handle, pid_t pid, struct host_reply *reply);
/* Who is at the other end of a socket; 0 if that is outside our pid namespace. */
pid_t host_peer_pid(int connection);

/* Fills in the name, command line, container and unit. Returns whether the program is `dotnet`. */
bool host_describe(const struct host_subject *subject, struct host_identity *identity);
/* Takes the container and the unit from the text of /proc/PID/cgroup, which it overwrites. */
void host_parse_cgroups(char *cgroups, struct host_identity *identity);

/* Returns NULL, or why a message may not be sent to a runtime. */
const char *host_check_command(const uint8_t *message, size_t size);

void host_read_totals(struct host *host, const struct host_subject *subject, struct host_reply *reply);
void host_free_readings(struct host *host);

struct host_port *host_port_new(const char *path, mode_t mode, struct host_reply *reply);
void host_port_free(struct host_port *port);
/* Whether a connection of the process is waiting. */
bool host_port_knows(struct host *host, const struct host_subject *subject);
/* Hands that connection over; or returns -1, with EAGAIN if the process should dial again soon. */
int host_port_take(struct host *host, const struct host_subject *subject);

#endif
