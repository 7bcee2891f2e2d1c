/* What the operations of host.h share. All of this may run with privilege. */
#ifndef PITCHPIPE_COLLECT_HOST_INTERNAL_H
#define PITCHPIPE_COLLECT_HOST_INTERNAL_H

#include "daemon/collect/host.h"
#include "daemon/collect/procfs.h"
#include "daemon/collect/support.h"

#define HOST_CORECLR_LIBRARY "/libcoreclr.so"
#define HOST_DOUBLE_MAPPER "/memfd:doublemapper"

struct host {
	char *scan_dir;
	struct host_port *port;
	struct host_reading *readings; /* by pid */
	struct host_image *images;     /* by build id */
};

/* The process that a request names. */
struct host_subject {
	pid_t pid;
	int dir;
	struct procfs_stat stat;
};

/* An operation returns a descriptor or -1. `subject` is NULL for those that name no process. */
typedef int host_operation_fn(struct host *host, const struct host_subject *subject,
                              const struct host_request *request, struct host_reply *reply);
host_operation_fn host_inspect, host_read_totals, host_read_mappings, host_send_command, host_watch_port,
        host_poll_port;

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

/* Forgets the processes that have ended; or every process and library. */
void host_prune_readings(struct host *host);
void host_free_readings(struct host *host);

struct host_port *host_port_new(const char *path, mode_t mode, struct host_reply *reply);
void host_port_free(struct host_port *port);
/* Both take a NULL port. The second hands over the process's waiting connection, or returns -1. */
bool host_port_knows(const struct host_port *port, const struct host_subject *subject);
int host_port_take(struct host_port *port, pid_t pid);

#endif
