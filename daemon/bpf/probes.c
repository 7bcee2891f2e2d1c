#include "daemon/bpf/probes.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <uthash.h>

#include "daemon/bpf/sites.h"
#include "daemon/bpf/suspension.skel.h"
#include "daemon/collect/procfs.h"
#include "daemon/collect/support.h"

#define INITIAL_PID_NAMESPACE 0xEFFFFFFCU
#define KERNEL_BTF "/sys/kernel/btf/vmlinux"

enum {
	ATTACH_UPROBE_MULTI = 48, /* Linux 6.6; newer than the headers of libbpf 1.1 */
	FILES_SEARCHED_MAX = 1024,
};

struct attachment {
	pid_t pid;
	int link; /* for all sites, or -1 */
	struct bpf_link *site_links[SITES_MAX];
	bool is_busy; /* watch() has let go of the lock, and frees it if it is forgotten meanwhile */
	bool is_forgotten;
	UT_hash_handle hh;
};

__attribute__((format(printf, 2, 3))) static int refuse(struct probe_reply *reply, const char *format, ...)
{
	va_list arguments;
	reply->is_shortage |= collect_is_shortage(errno) || procfs_take_shortage();
	va_start(arguments, format);
	vsnprintf(reply->problem, sizeof(reply->problem), format, arguments);
	va_end(arguments);
	return -1;
}

static int share_ring(const struct probes *probes, struct probe_reply *reply)
{
	int ring = fcntl(bpf_map__fd(probes->programs->maps.pp_events), F_DUPFD_CLOEXEC, 0);
	return ring >= 0 ? ring : refuse(reply, "its ring buffer cannot be shared: %m");
}

static int load(struct probes *probes, struct probe_reply *reply)
{
	if (probes->programs)
		return share_ring(probes, reply);
	struct stat namespace;
	if (access(KERNEL_BTF, R_OK) != 0)
		return refuse(reply, "it needs a kernel built with CONFIG_DEBUG_INFO_BTF (%s: %m)",
		              KERNEL_BTF);
	if (stat("/proc/self/ns/pid", &namespace) != 0)
		return refuse(reply, "it needs /proc/self/ns/pid: %m");
	libbpf_set_print(NULL);
	struct suspension_bpf *programs = suspension_bpf__open();
	if (!programs)
		return refuse(reply, "the programs cannot be opened: %m");
	programs->rodata->daemon_pid_namespace =
	        namespace.st_ino == INITIAL_PID_NAMESPACE ? 0 : namespace.st_ino;
	programs->rodata->stock_suspension_signal = SIGRTMIN;
	programs->rodata->futex_system_call = SYS_futex;
	bpf_program__set_expected_attach_type(programs->progs.pp_site_multi,
	                                      (enum bpf_attach_type)ATTACH_UPROBE_MULTI);
	int error = -suspension_bpf__load(programs);
	malloc_trim(0); /* The kernel's BTF took megabytes. */
	if (!error) {
		probes->programs = programs;
		return share_ring(probes, reply);
	}
	suspension_bpf__destroy(programs);
	errno = error;
	if (error == EPERM)
		return refuse(reply, "it needs CAP_BPF and CAP_PERFMON");
	return refuse(reply, "it needs Linux 5.15 or later, and this kernel refused the programs: %s",
	              strerror(error));
}

static int create_link(const struct probes *probes, const char *path, pid_t pid, const struct sites *sites)
{
	struct {
		uint32_t program, target, attach_type, flags;
		uint64_t path, offsets, semaphore_offsets, cookies;
		uint32_t count, uprobe_flags, pid, padding;
	} attributes = {
	        .program = bpf_program__fd(probes->programs->progs.pp_site_multi),
	        .attach_type = ATTACH_UPROBE_MULTI,
	        .path = (uintptr_t)path,
	        .offsets = (uintptr_t)sites->offsets,
	        .semaphore_offsets = (uintptr_t)sites->semaphore_offsets,
	        .cookies = (uintptr_t)sites->cookies,
	        .count = sites->count,
	        .pid = pid,
	};
	return (int)syscall(SYS_bpf, BPF_LINK_CREATE, &attributes, sizeof(attributes));
}

/*
 * One link for all sites, which unlike a perf event needs no CAP_SYS_ADMIN. Fails with EINVAL on a kernel
 * that has no such links, and on one whose links fire only on a process's first thread. The change in 6.10
 * that mended that, and was backported, also made a negative pid invalid.
 */
static int link_all_sites(const struct probes *probes, const char *path, pid_t pid, const struct sites *sites)
{
	if (create_link(probes, path, -1, sites) < 0 && errno == ESRCH) {
		errno = EINVAL;
		return -1;
	}
	return create_link(probes, path, pid, sites);
}

static bool link_each_site(const struct probes *probes, const char *path, const struct sites *sites,
                           struct attachment *attachment)
{
	for (size_t i = 0; i < sites->count; i++) {
		struct bpf_uprobe_opts options = {.sz = sizeof(options),
		                                  .ref_ctr_offset = sites->semaphore_offsets[i],
		                                  .bpf_cookie = sites->cookies[i].bits};
		attachment->site_links[i] =
		        bpf_program__attach_uprobe_opts(probes->programs->progs.pp_site_perf, attachment->pid,
		                                        path, sites->offsets[i], &options);
		if (!attachment->site_links[i])
			return false;
	}
	return true;
}

struct search {
	int process_dir;
	unsigned files_searched;
	int file; /* the first with our probes, or -1 */
	struct sites sites;
	const char *problem;
};

static void search_mapping(void *context, const struct procfs_mapping *mapping)
{
	struct search *search = context;
	if (search->file >= 0 || search->problem || !mapping->executable || *mapping->path != '/' ||
	    search->files_searched++ >= FILES_SEARCHED_MAX)
		return;
	int file = procfs_reopen_regular(procfs_resolve(search->process_dir, mapping->path));
	struct stat status;
	/* After an upgrade the path names another file, whose probes would never fire in this process. */
	if (file >= 0 && fstat(file, &status) == 0 && status.st_ino == mapping->inode) {
		search->problem = sites_read(file, &search->sites);
		if (search->sites.count && !search->problem) {
			search->file = file;
			return;
		}
	}
	close(file);
}

static int attach_to_agent(const struct probes *probes, struct attachment *attachment,
                           struct probe_reply *reply)
{
	SCOPED_FD process_dir = procfs_open(attachment->pid);
	struct search search = {.process_dir = process_dir, .file = -1};
	if (process_dir < 0 || !procfs_each_mapping(process_dir, search_mapping, &search))
		return refuse(reply, "its mappings cannot be read without CAP_SYS_PTRACE: %m");
	SCOPED_FD file = search.file;
	if (file < 0)
		return refuse(reply, "%s",
		              search.problem ? search.problem
		                             : "no file that it has mapped holds the probes, or that file "
		                               "has been replaced since");
	for (size_t i = 0; i < search.sites.count; i++)
		search.sites.cookies[i].pid = attachment->pid;

	SCOPED_TEXT path = collect_format("/proc/self/fd/%d", file);
	attachment->link = link_all_sites(probes, path, attachment->pid, &search.sites);
	if (attachment->link >= 0 ||
	    (errno == EINVAL && link_each_site(probes, path, &search.sites, attachment)))
		return -1;
	return refuse(reply, "its probes cannot be attached: %m%s",
	              errno == EACCES || errno == EPERM ? " (before Linux 6.10 that may need CAP_SYS_ADMIN)"
	                                                : "");
}

/* Takes the lock held, and lets go of it for a while: closing a link waits for an RCU grace period. */
static void release(struct probes *probes, struct attachment *attachment)
{
	pthread_mutex_unlock(&probes->lock);
	close(attachment->link);
	for (size_t i = 0; i < SITES_MAX; i++)
		bpf_link__destroy(attachment->site_links[i]);
	free(attachment);
	pthread_mutex_lock(&probes->lock);
}

static void forget(struct probes *probes, pid_t pid)
{
	struct attachment *attachment;
	HASH_FIND_INT(probes->attachments, &pid, attachment);
	if (!attachment)
		return;
	HASH_DEL(probes->attachments, attachment);
	bpf_map_delete_elem(bpf_map__fd(probes->programs->maps.pp_processes), &pid);
	attachment->is_forgotten = true;
	if (!attachment->is_busy)
		release(probes, attachment);
}

static bool is_runtime(const struct probes *probes, const struct probe_request *request)
{
	struct host_request question = {.operation = HOST_INSPECT, .process.pid = request->pid};
	struct host_reply answer;
	host_serve(probes->host, &question, &answer);
	errno = answer.error;
	return !answer.error && answer.identity.start_ticks == request->start_ticks;
}

static int watch(struct probes *probes, const struct probe_request *request, struct probe_reply *reply)
{
	forget(probes, request->pid);
	struct attachment *attachment = collect_allocated(malloc(sizeof(*attachment)));
	*attachment = (struct attachment){.pid = request->pid, .link = -1, .is_busy = true};
	HASH_ADD_INT(probes->attachments, pid, attachment);
	struct traced_process process = {.is_stock = request->operation == PROBE_WATCH_STOCK};

	pthread_mutex_unlock(&probes->lock);
	if (request->pid <= 0 || !is_runtime(probes, request))
		refuse(reply, "it has ended");
	else if (!process.is_stock)
		attach_to_agent(probes, attachment, reply);
	reply->has_ended = *reply->problem && !is_runtime(probes, request);
	pthread_mutex_lock(&probes->lock);

	attachment->is_busy = false;
	if (attachment->is_forgotten) {
		release(probes, attachment);
		return refuse(reply, "it has ended");
	}
	if (!*reply->problem && bpf_map_update_elem(bpf_map__fd(probes->programs->maps.pp_processes),
	                                            &request->pid, &process, BPF_ANY))
		refuse(reply, "%d processes are traced already", TRACE_MAX_PROCESSES);
	if (*reply->problem)
		forget(probes, request->pid);
	return -1;
}

static int serve(struct probes *probes, const struct probe_request *request, struct probe_reply *reply)
{
	if (request->operation != PROBE_LOAD && !probes->programs)
		return refuse(reply, "the request is out of order");
	switch (request->operation) {
	case PROBE_LOAD:
		return load(probes, reply);
	case PROBE_WATCH_AGENT:
	case PROBE_WATCH_STOCK:
		return watch(probes, request, reply);
	case PROBE_FORGET:
		forget(probes, request->pid);
		return -1;
	case PROBE_SCHEDULER_ON:
		/* The skeleton attaches the tracepoints alone, since the probe programs name no file. */
		if (suspension_bpf__attach(probes->programs) == 0)
			return -1;
		refuse(reply, "the scheduler cannot be traced: %m");
		__attribute__((fallthrough));
	case PROBE_SCHEDULER_OFF:
		suspension_bpf__detach(probes->programs);
		return -1;
	case PROBE_COUNT_DROPS:
		reply->events_dropped = probes->programs->bss->events_dropped;
		return -1;
	default:
		return refuse(reply, "the request is malformed");
	}
}

int probes_serve(struct probes *probes, const struct probe_request *request, struct probe_reply *reply)
{
	memset(reply, 0, sizeof(*reply));
	errno = 0;
	pthread_mutex_lock(&probes->lock);
	int descriptor = serve(probes, request, reply);
	pthread_mutex_unlock(&probes->lock);
	return descriptor;
}
