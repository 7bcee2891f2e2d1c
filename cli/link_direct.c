#include <stdlib.h>

#include "cli/base.h"
#include "cli/link.h"

struct direct_link {
	struct link link;
	struct host *host;
	struct service *service;
};

static void close_link(struct link *base)
{
	struct direct_link *link = (struct direct_link *)base;
	service_free(link->service);
	host_free(link->host);
	free(link);
}

/* The least that answers the request, so that no process is touched without need. */
static enum collect_depth depth_for(const Pp__Request *request)
{
	switch (request->verb) {
	case PP__REQUEST__VERB__WATCH:
	case PP__REQUEST__VERB__PAUSES:
		return COLLECT_WATCH;
	case PP__REQUEST__VERB__SNAPSHOT:
		return COLLECT_SNAPSHOT;
	default:
		return COLLECT_IDENTIFY;
	}
}

static bool has_wanted_name(void *name, const struct process *process)
{
	return !strcmp(process->name, name);
}

struct link *link_direct(const struct link_call *call, const char *scan_dir, const char *reverse_port)
{
	const Pp__Request *request = call->request;
	struct direct_link *link = allocated(malloc(sizeof(*link)));
	link->link.close = close_link;

	/* A launched command keeps the limit that it would have had without us. */
	if (!call->options->command)
		collect_allow_all_descriptors();

	char reason[HOST_REASON_SIZE];
	link->host =
	        host_new(&(struct host_options){.scan_dir = scan_dir, .reverse_port = reverse_port}, reason);
	if (!link->host)
		die(EXIT_REFUSED, "%s", reason);

	struct collect_options options = {
	        .host_call = host_serve,
	        .host_context = link->host,
	        .scan_dir = scan_dir,
	        .depth = depth_for(request),
	        .only_pid = (pid_t)request->pid,
	        .interval_ms = 1000 * request->interval_seconds,
	        /* Without a target, the fallback would open sessions in processes that nobody asked about. */
	        .no_fallback = !request->pid && !*request->name,
	        .observer = {.wants = *request->name ? has_wanted_name : NULL, .context = request->name},
	        .keep_suspended = !call->options->resume_runtime,
	};
	link->service = allocated(service_new(call->base, &options));
	service_call(link->service, &CALLER_UNRESTRICTED, request, call->on_reply, call->context);
	return &link->link;
}
