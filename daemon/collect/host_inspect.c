/* Whether a process is a runtime, and why it cannot be reached. */
#include "daemon/collect/host_internal.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define FRAMEWORK_FOLDER "/Microsoft.NETCore.App/"
/* The name of the diagnostics server's thread, and of one more for each session. */
#define EVENTPIPE_THREAD ".NET EventPipe"

/* A runtime loads early, so threads that start later are no reason to read a process's mappings again. */
#define STARTING_NS (30 * NS_PER_SECOND)

/* With a longer one, the socket's name no longer fits in an address. */
enum { LONGEST_SAFE_TMPDIR = 70 };

static void note_runtime(void *context, const struct procfs_mapping *mapping)
{
	struct host_identity *identity = context;
	if (strcmp(mapping->path, HOST_DOUBLE_MAPPER) == 0)
		identity->has_coreclr = true;
	if (*identity->version || !collect_has_suffix(mapping->path, HOST_CORECLR_LIBRARY))
		return;
	identity->has_coreclr = true;
	const char *folder = strstr(mapping->path, FRAMEWORK_FOLDER);
	if (folder) {
		const char *version = folder + strlen(FRAMEWORK_FOLDER);
		collect_copy_text(identity->version, sizeof(identity->version), version);
		*strchrnul(identity->version, '/') = '\0';
		if (!strchr(version, '/'))
			*identity->version = '\0';
	}
}

static void explain_missing_socket(const struct host *host, const struct host_subject *subject,
                                   struct host_reply *reply)
{
	static const char *const switches[] = {"DOTNET_EnableDiagnostics", "DOTNET_EnableDiagnostics_IPC",
	                                       "COMPlus_EnableDiagnostics"};
	for (size_t i = 0; i < LENGTH_OF(switches); i++) {
		SCOPED_TEXT value = procfs_getenv(subject->dir, switches[i]);
		if (value && strcmp(value, "0") == 0) {
			host_refuse(reply, 0, "its diagnostics are turned off by %s=0", switches[i]);
			return;
		}
	}
	if (host->scan_dir) {
		host_refuse(reply, 0, "it has no diagnostics socket in the scan directory %s",
		            host->scan_dir);
		return;
	}
	SCOPED_TEXT directory = procfs_getenv(subject->dir, "TMPDIR");
	SCOPED_FD handle = procfs_resolve(subject->dir, directory && *directory ? directory : "/tmp");
	if (handle < 0)
		host_refuse(reply, 0, "it has no diagnostics socket: cannot open its TMPDIR: %m");
	else if (directory && strlen(directory) > LONGEST_SAFE_TMPDIR)
		host_refuse(reply, 0, "it has no diagnostics socket: its TMPDIR is too long for one");
	else
		host_refuse(reply, 0,
		            "it has no diagnostics socket: it was deleted, or its TMPDIR is not writable");
}

static void explain_denial(struct host_reply *reply)
{
	host_refuse(reply, 0, "permission denied: it runs as uid %u", (unsigned)reply->identity.uid);
}

static bool may_connect(int socket_handle)
{
	SCOPED_TEXT path = collect_format("/proc/self/fd/%d", socket_handle);
	return faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) == 0;
}

static int refuse_other_program(struct host_reply *reply)
{
	return host_refuse(reply, ENOENT, "it runs neither .NET nor a Pitchpipe agent");
}

static int inspect_without_socket(const struct host *host, const struct host_subject *subject, bool search,
                                  struct host_reply *reply)
{
	struct host_identity *identity = &reply->identity;
	if (!search || subject->stat.threads == 1)
		return refuse_other_program(reply);
	bool readable = procfs_each_mapping(subject->dir, note_runtime, identity);
	if (readable && !identity->has_coreclr)
		return host_refuse(reply, ENOENT,
		                   "it runs neither .NET nor a Pitchpipe agent with a socket in %s",
		                   host->scan_dir ? host->scan_dir : "its TMPDIR");

	bool is_dotnet = host_describe(subject, identity);
	if (readable) {
		explain_missing_socket(host, subject, reply);
	} else {
		explain_denial(reply);
		identity->has_coreclr = is_dotnet;
	}
	if (host->scan_dir || !identity->has_coreclr)
		reply->error = ENOENT;
	return -1;
}

int host_inspect(struct host *host, const struct host_subject *subject, const struct host_request *request,
                 struct host_reply *reply)
{
	struct procfs_status status;
	if (subject->stat.is_kernel_thread || !procfs_read_status(subject->dir, &status))
		return refuse_other_program(reply);
	if (status.thread_group != subject->pid)
		return host_refuse(reply, ENOENT, "it is a thread of process %d", (int)status.thread_group);

	struct host_identity *identity = &reply->identity;
	identity->pid = subject->pid;
	identity->namespace_pid = status.namespace_pid;
	identity->uid = status.uid;
	identity->start_ticks = subject->stat.start_ticks;
	identity->program = subject->stat.program;

	SCOPED_FD socket_handle = host_find_socket(host, subject, status.namespace_pid);
	bool has_dialled = host_port_knows(host, subject);
	if (socket_handle < 0 && !has_dialled) {
		bool starting = collect_now_ns() - procfs_start_ns(identity->start_ticks) < STARTING_NS;
		bool search = (request->flags & HOST_SEARCH_MAPS) || (starting && !host->scan_dir);
		return inspect_without_socket(host, subject, search, reply);
	}
	bool readable = procfs_each_mapping(subject->dir, note_runtime, identity);
	if (host_describe(subject, identity) && !readable)
		identity->has_coreclr = true;
	if (identity->has_coreclr)
		identity->clock_offset_ns = procfs_read_clocks(subject->dir).monotonic_ns;
	identity->reachable = has_dialled || may_connect(socket_handle);
	if (!identity->reachable)
		explain_denial(reply);
	return -1;
}

static void count_code_mapping(void *context, const struct procfs_mapping *mapping)
{
	struct host_mappings *mappings = context;
	/* Code is anonymous memory where the runtime does not map it twice. */
	if (mapping->executable && (!*mapping->path || strcmp(mapping->path, HOST_DOUBLE_MAPPER) == 0)) {
		mappings->count++;
		mappings->bytes += mapping->end - mapping->start;
	}
}

int host_read(struct host *host, const struct host_subject *subject, const struct host_request *request,
              struct host_reply *reply)
{
	reply->figures.cpu_seconds = subject->stat.cpu_seconds;
	reply->figures.resident_bytes = subject->stat.resident_bytes;
	if (request->flags & HOST_WITH_TOTALS)
		host_read_totals(host, subject, reply);
	if (request->flags & HOST_WITH_MAPPINGS)
		procfs_each_mapping(subject->dir, count_code_mapping, &reply->figures.mappings);
	if (request->flags & HOST_WITH_SESSIONS)
		reply->figures.has_sessions = procfs_count_threads(subject->dir, EVENTPIPE_THREAD) > 1;
	/* After an exit or an exec in between, the mappings are cut short and a refusal means nothing. */
	struct host_subject after = *subject;
	if ((reply->error || (request->flags & HOST_WITH_MAPPINGS)) &&
	    host_check_subject(&after, &request->process, reply) && !after.stat.resident_bytes)
		host_refuse(reply, ESRCH, "the process has ended");
	return -1;
}
