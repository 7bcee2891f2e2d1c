#include "daemon/collect/host_internal.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/collect/workers.h"

enum subject_rule { NO_SUBJECT, ANY_WITH_PID, SAME_PROCESS };

static const struct operation {
	host_operation_fn *run;
	enum subject_rule subject;
} operations[HOST_OPERATION_COUNT] = {
        [HOST_INSPECT] = {host_inspect, ANY_WITH_PID},
        [HOST_READ] = {host_read, SAME_PROCESS},
        [HOST_FORGET] = {host_forget, NO_SUBJECT},
        [HOST_SEND_COMMAND] = {host_send_command, SAME_PROCESS},
        [HOST_OPEN_REMOVALS] = {host_open_removals, NO_SUBJECT},
        [HOST_WATCH_SOCKET] = {host_watch_socket, SAME_PROCESS},
        [HOST_WATCH_PORT] = {host_watch_port, NO_SUBJECT},
        [HOST_POLL_PORT] = {host_poll_port, NO_SUBJECT},
        [HOST_RESUME] = {host_resume, NO_SUBJECT},
};

int host_refuse(struct host_reply *reply, int error, const char *format, ...)
{
	char reason[2 * HOST_REASON_SIZE];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(reason, sizeof(reason), format, arguments);
	va_end(arguments);
	collect_copy_text(reply->reason, sizeof(reply->reason), reason);
	reply->error = error;
	return -1;
}

struct host *host_lock(struct host *host)
{
	pthread_mutex_lock(&host->lock);
	return host;
}

void host_unlock(struct host *const *host)
{
	pthread_mutex_unlock(&(*host)->lock);
}

static unsigned count_users(struct host *host, int change)
{
	HOST_LOCKED(host);
	return host->users += (unsigned)change;
}

static void leave(struct host *host)
{
	if (count_users(host, -1))
		return;
	host_free_readings(host);
	collect_close_scoped(&host->removals);
	free(host->scan_dir);
	free(host);
}

bool host_check_subject(struct host_subject *subject, const struct host_process *expected,
                        struct host_reply *reply)
{
	const struct procfs_stat *stat = &subject->stat;
	bool alive = subject->dir >= 0 && procfs_read_stat(subject->dir, &subject->stat);
	if (!alive && errno != ENOENT && errno != ESRCH)
		host_refuse(reply, errno, "cannot read /proc/%d: %m", (int)subject->pid);
	else if (!alive ||
	         (expected &&
	          !host_process_equals(
	                  *expected, (struct host_process){subject->pid, stat->start_ticks, stat->program})))
		host_refuse(reply, ESRCH, expected ? "the process has ended" : "no such process");
	else
		return true;
	return false;
}

static int run(struct host *host, const struct host_request *request, struct host_reply *reply)
{
	const struct operation *operation = &operations[request->operation];
	if (operation->subject == NO_SUBJECT)
		return operation->run(host, NULL, request, reply);
	SCOPED_FD dir = procfs_open(request->process.pid);
	struct host_subject subject = {.pid = request->process.pid, .dir = dir};
	if (!host_check_subject(&subject, operation->subject == SAME_PROCESS ? &request->process : NULL,
	                        reply))
		return -1;
	return operation->run(host, &subject, request, reply);
}

int host_serve(void *host, const struct host_request *request, struct host_reply *reply)
{
	memset(reply, 0, sizeof(*reply));
	if (request->operation >= HOST_OPERATION_COUNT || request->message_size > HOST_MESSAGE_SIZE)
		return host_refuse(reply, EINVAL, "the request is malformed");
	count_users(host, 1);
	procfs_take_shortage();
	int descriptor = run(host, request, reply);
	leave(host);
	/* A file that could not be opened looks like one that is not there, and would give a wrong verdict.
	 */
	int shortage = procfs_take_shortage();
	if (shortage && descriptor < 0)
		host_refuse(reply, shortage, "cannot look at process %d: %s", (int)request->process.pid,
		            strerror(shortage));
	return descriptor;
}

struct host *host_new(const struct host_options *options, char reason[HOST_REASON_SIZE])
{
	struct host *host = collect_zeroed(sizeof(*host));
	pthread_mutex_init(&host->lock, NULL);
	host->users = 1;
	host->removals = -1;
	struct host_reply failure = {0};
	if (options->scan_dir && *options->scan_dir && !(host->scan_dir = realpath(options->scan_dir, NULL)))
		host_refuse(&failure, errno, "cannot use the scan directory %s: %m", options->scan_dir);
	else if (options->reverse_port)
		host->port = host_port_new(options->reverse_port, options->reverse_port_mode, &failure);
	if (!failure.error)
		return host;
	memcpy(reason, failure.reason, HOST_REASON_SIZE);
	host_free(host);
	return NULL;
}

void host_close_port(struct host *host)
{
	HOST_LOCKED(host);
	host_port_free(host->port);
	host->port = NULL;
}

void host_free(struct host *host)
{
	if (!host)
		return;
	host_close_port(host);
	leave(host);
}

static bool serve_whole(void *context, const void *bytes, size_t size, void *reply, int *descriptor)
{
	const struct host_server *server = context;
	const struct host_request *request = bytes;
	if (size < offsetof(struct host_request, message) || request->message_size > HOST_MESSAGE_SIZE ||
	    size != host_request_size(request))
		return false;
	*descriptor = server->call(server->context, request, reply);
	return true;
}

struct workers *host_start_workers(int socket, struct host_server *server)
{
	return workers_start(socket, &(struct workers_job){sizeof(struct host_request),
	                                                   sizeof(struct host_reply), serve_whole, server});
}
