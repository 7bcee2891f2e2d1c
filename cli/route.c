#include "cli/route.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "cli/launch.h"

static struct link *attach(const struct link_call *call, const char *scan_dir, const char *reverse_port)
{
	return (request_may_open_session(call->request) ? link_thread : link_direct)(call, scan_dir,
	                                                                             reverse_port);
}

/* Not the pid in the socket's name, which is the one that the process has in its own namespace. */
static uint32_t socket_owner(const char *path)
{
	struct ucred peer;
	int descriptor = connect_to_socket(path);
	if (descriptor < 0 ||
	    getsockopt(descriptor, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) != 0)
		die(EXIT_REFUSED, "cannot connect to %s: %s", path, strerror(errno));
	close(descriptor);
	if (!peer.pid)
		die(EXIT_REFUSED, "%s belongs to a process outside this pid namespace", path);
	return (uint32_t)peer.pid;
}

static struct link *by_own_socket(const struct link_call *call, Pp__Request *request, const char *path)
{
	static const char prefix[] = "dotnet-diagnostic-";
	char real[PATH_MAX];
	if (!realpath(path, real))
		die(EXIT_REFUSED, "cannot connect to %s: %s", path, strerror(errno));
	if (strncmp(strrchr(real, '/') + 1, prefix, strlen(prefix)) != 0)
		die(EXIT_BAD_ARGUMENT,
		    "--diagnostic-port: connect takes a runtime's own socket, %sPID-KEY-socket", prefix);
	request->pid = socket_owner(real);
	return attach(call, dirname(real), NULL);
}

struct link *route_open(const struct link_call *call, Pp__Request *request)
{
	const struct options *options = call->options;
	if (options->url)
		return link_http(call);
	if (options->connects_to_port)
		return by_own_socket(call, request, options->diagnostic_port);
	if (options->diagnostic_port || options->command) {
		/* With a scan directory that can hold no socket, only what dials the port is seen. */
		request->await_target = true;
		struct link *link = attach(call, "/proc/self",
		                           options->command ? launch_port() : options->diagnostic_port);
		if (options->diagnostic_port)
			notice("waiting for a runtime started with DOTNET_DiagnosticPorts=%s",
			       options->diagnostic_port);
		return link;
	}
	const char *scan_dir =
	        options->scan_dir ? options->scan_dir : environment("PITCHPIPE_SCAN_DIR", NULL);
	/* The host's own daemon would show, and pitch, processes outside the scan directory. */
	bool may_ask_daemon = !scan_dir || options->socket || environment("PITCHPIPE_SOCKET", NULL);
	struct link *link = may_ask_daemon && !options->direct ? link_socket(call) : NULL;
	return link ? link : attach(call, scan_dir, NULL);
}
