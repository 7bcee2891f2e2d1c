#include "daemon/collect/host_internal.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum subject_rule { NO_SUBJECT, ANY_WITH_PID, SAME_PROCESS };

static const struct operation {
	host_operation_fn *run;
	enum subject_rule subject;
} operations[HOST_OPERATION_COUNT] = {
        [HOST_INSPECT] = {host_inspect, ANY_WITH_PID},
        [HOST_READ_TOTALS] = {host_read_totals, SAME_PROCESS},
        [HOST_READ_MAPPINGS] = {host_read_mappings, SAME_PROCESS},
        [HOST_SEND_COMMAND] = {host_send_command, SAME_PROCESS},
        [HOST_WATCH_PORT] = {host_watch_port, NO_SUBJECT},
        [HOST_POLL_PORT] = {host_poll_port, NO_SUBJECT},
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

int host_serve(void *host, const struct host_request *request, struct host_reply *reply)
{
	memset(reply, 0, sizeof(*reply));
	if (request->operation >= HOST_OPERATION_COUNT || request->message_size > HOST_MESSAGE_SIZE)
		return host_refuse(reply, EINVAL, "the request is malformed");
	const struct operation *operation = &operations[request->operation];
	if (operation->subject == NO_SUBJECT)
		return operation->run(host, NULL, request, reply);

	SCOPED_FD dir = procfs_open(request->pid);
	struct host_subject subject = {.pid = request->pid, .dir = dir};
	bool alive = dir >= 0 && procfs_read_stat(dir, &subject.stat);
	if (!alive && errno != ENOENT && errno != ESRCH)
		return host_refuse(reply, errno, "cannot read /proc/%d: %m", (int)request->pid);
	if (alive && (operation->subject == ANY_WITH_PID || subject.stat.start_ticks == request->start_ticks))
		return operation->run(host, &subject, request, reply);
	if (request->operation == HOST_READ_TOTALS)
		host_prune_readings(host);
	return host_refuse(reply, ESRCH,
	                   operation->subject == SAME_PROCESS ? "the process has ended" : "no such process");
}

struct host *host_new(const struct host_options *options, char reason[HOST_REASON_SIZE])
{
	struct host *host = collect_zeroed(sizeof(*host));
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

void host_free(struct host *host)
{
	if (!host)
		return;
	host_free_readings(host);
	host_port_free(host->port);
	free(host->scan_dir);
	free(host);
}
