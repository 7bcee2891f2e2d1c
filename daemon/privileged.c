#include "daemon/privileged.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <pwd.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/capability.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/collect/support.h"
#include "daemon/collect/workers.h"
#include "daemon/log.h"

#define ANSWER_TIMEOUT_NS (5 * NS_PER_SECOND)

enum { FILE_SIZE_MAX = 4 << 20, START_ATTEMPTS = 40, START_PAUSE_US = 50000, END_TIMEOUT_MS = 3000 };
/* Probes wait for RCU grace periods, and more threads at once would only cost memory. */
enum { SLOW_PROBE_MS = 1000 };

/* Each has its own workers, so that attaching probes never holds up the collector. */
enum socket_role { FOR_COLLECTOR, FOR_DAEMON, SOCKET_COUNT };
enum { FIRST_SOCKET_FD = 3 };

enum call_kind { CALL_PING, CALL_COPY_FILE, CALL_PROBES };

struct request {
	uint32_t kind;
	uint32_t file;
	struct probe_request probes;
};

struct reply {
	struct probe_reply probes; /* first, for privileged_probe_send() */
	char file_error[CONFIG_ERROR_SIZE];
};

struct privileged {
	pid_t child;
	int sockets[SOCKET_COUNT]; /* until they are connected */
	struct channel *channel;
	struct channel_call *ping;
};

/* Both sides. */

/* Returns a copy of the file in memory, or -1: with no error if that file is not configured. */
static int copy_file(const struct arguments *arguments, uint32_t file, char error[CONFIG_ERROR_SIZE])
{
	*error = '\0';
	struct config *config =
	        file == FILE_CONFIG || file >= FILE_COUNT ? NULL : config_load(arguments, NULL, error);
	const char *path = config                ? config_file_path(config, file)
	                   : file == FILE_CONFIG ? arguments_config_path(arguments)
	                                         : NULL;
	int source = path ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY) : -1;
	int copy = source >= 0 ? memfd_create("configuration", MFD_CLOEXEC) : -1;
	ssize_t size = -1;
	char block[4096];
	for (size_t total = 0; copy >= 0 && (size = read(source, block, sizeof(block))) > 0;) {
		errno = EFBIG;
		if ((total += (size_t)size) > FILE_SIZE_MAX || write(copy, block, (size_t)size) != size)
			break;
	}
	if (path && size) {
		snprintf(error, CONFIG_ERROR_SIZE, "%s: %s", path, strerror(errno));
		close(copy);
		copy = -1;
	}
	close(source);
	config_free(config);
	return copy;
}

static bool set_capabilities(const cap_value_t *wanted, size_t count)
{
	cap_t held = must(cap_get_proc());
	cap_t kept = must(cap_init());
	bool had_any = cap_compare(held, kept) != 0;
	for (size_t i = 0; i < count; i++) {
		cap_flag_value_t permitted = CAP_CLEAR;
		cap_get_flag(held, wanted[i], CAP_PERMITTED, &permitted);
		cap_set_flag(kept, CAP_PERMITTED, 1, &wanted[i], permitted);
		cap_set_flag(kept, CAP_EFFECTIVE, 1, &wanted[i], permitted);
	}
	/* Not dumpable: other processes of the same user may not read the token or borrow what is kept. */
	bool done = cap_set_proc(kept) == 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
	            (!had_any || prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) == 0);
	cap_free(held);
	cap_free(kept);
	return done || log_failure("cannot give up capabilities: %s", strerror(errno));
}

/* The privileged side. */

struct server {
	const struct arguments *arguments;
	struct probes probes;
};

static bool serve_daemon(void *context, const void *bytes, size_t size, void *answer, int *descriptor)
{
	struct server *server = context;
	const struct request *request = bytes;
	struct reply *reply = answer;
	if (size != sizeof(*request) || request->kind > CALL_PROBES)
		return false;
	if (request->kind == CALL_COPY_FILE)
		*descriptor = copy_file(server->arguments, request->file, reply->file_error);
	else if (request->kind == CALL_PROBES)
		*descriptor = probes_serve(&server->probes, &request->probes, &reply->probes);
	return true;
}

/* Ends when the daemon does, or at a request that a sound daemon would never send. */
static void serve(const struct arguments *arguments, struct host *host)
{
	/* A call that hangs may return when this function has. */
	static struct host_server host_server;
	static struct server server;
	host_server = (struct host_server){host_serve, host};
	server = (struct server){arguments, {.host = host, .lock = PTHREAD_MUTEX_INITIALIZER}};
	struct workers_job job = {sizeof(struct request), sizeof(struct reply), serve_daemon, &server};
	struct workers *for_collector = host_start_workers(FIRST_SOCKET_FD + FOR_COLLECTOR, &host_server);
	struct workers *for_daemon = workers_start(FIRST_SOCKET_FD + FOR_DAEMON, &job);
	struct pollfd ends[] = {{.fd = FIRST_SOCKET_FD + FOR_COLLECTOR},
	                        {.fd = FIRST_SOCKET_FD + FOR_DAEMON}};
	TEMP_FAILURE_RETRY(poll(ends, SOCKET_COUNT, -1));
	workers_stop(for_collector);
	workers_stop(for_daemon);
}

static void keep_only(const int sockets[SOCKET_COUNT])
{
	int moved[SOCKET_COUNT];
	for (int i = 0; i < SOCKET_COUNT; i++)
		moved[i] = fcntl(sockets[i], F_DUPFD, FIRST_SOCKET_FD + SOCKET_COUNT);
	for (int i = 0; i < SOCKET_COUNT; i++)
		dup2(moved[i], FIRST_SOCKET_FD + i);
	closefrom(FIRST_SOCKET_FD + SOCKET_COUNT);
}

static int run_privileged(const int sockets[SOCKET_COUNT], const struct arguments *arguments,
                          const struct config *config, const char *socket_to_remove)
{
	static const cap_value_t needed[] = {CAP_SYS_PTRACE, CAP_DAC_OVERRIDE, CAP_BPF, CAP_PERFMON,
	                                     CAP_SYS_ADMIN};
	/* It outlives the daemon's shutdown, which still has sessions to stop. */
	signal(SIGTERM, SIG_IGN);
	signal(SIGINT, SIG_IGN);
	signal(SIGHUP, SIG_IGN);
	prctl(PR_SET_NAME, "pitchpiped-priv", 0, 0, 0);
	keep_only(sockets);

	struct stat ours, now;
	bool removes = socket_to_remove && lstat(socket_to_remove, &ours) == 0;
	char reason[HOST_REASON_SIZE];
	struct host_options options = {.scan_dir = config->scan_dir,
	                               .reverse_port = config->reverse_port,
	                               .reverse_port_mode = 0666};
	struct host *host;
	/* The privileged part of a daemon that was just killed may hold the reverse port a moment longer. */
	for (int attempt = 1; !(host = host_new(&options, reason)) && attempt < START_ATTEMPTS; attempt++)
		usleep(START_PAUSE_US);
	if (!host) {
		log_line(LOG_ERR, "%s", reason);
	} else {
		if (set_capabilities(needed, sizeof(needed) / sizeof(*needed))) {
			send(FIRST_SOCKET_FD + FOR_DAEMON, "", 1, MSG_NOSIGNAL);
			serve(arguments, host);
		}
		/* Not freed: an attach that has hung would ask it again on its return. */
		host_close_port(host);
	}
	/* A daemon that has started meanwhile has a socket of its own there. */
	if (removes && lstat(socket_to_remove, &now) == 0 && now.st_ino == ours.st_ino &&
	    memcmp(&now.st_mtim, &ours.st_mtim, sizeof(now.st_mtim)) == 0)
		unlink(socket_to_remove);
	return host ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* The daemon's side. */

static void make_failure(void *answer, int error)
{
	struct reply *reply = answer;
	snprintf(reply->probes.problem, sizeof(reply->probes.problem),
	         "no answer from the daemon's privileged part: %s", strerror(error));
	reply->probes.is_shortage = collect_is_shortage(error);
	snprintf(reply->file_error, sizeof(reply->file_error), "cannot read the configuration: %s",
	         strerror(error));
}

struct awaited {
	struct reply reply;
	int descriptor;
};

static void on_awaited(void *awaited, const void *reply, int descriptor)
{
	if (awaited)
		*(struct awaited *)awaited = (struct awaited){*(const struct reply *)reply, descriptor};
}

static struct awaited call(struct privileged *privileged, struct request request)
{
	struct awaited awaited = {.descriptor = -1};
	struct channel_call *pending;
	channel_send(privileged->channel, &pending,
	             &(struct channel_request){&request, sizeof(request), .on_answer = on_awaited,
	                                       .context = &awaited});
	if (!channel_wait(&pending, collect_now_ns() + ANSWER_TIMEOUT_NS))
		make_failure(&awaited.reply, ETIMEDOUT);
	channel_cancel(&pending);
	return awaited;
}

bool privileged_is_responsive(struct privileged *privileged)
{
	if (privileged->ping)
		return false;
	channel_send(privileged->channel, &privileged->ping,
	             &(struct channel_request){&(struct request){.kind = CALL_PING}, sizeof(struct request),
	                                       .on_answer = on_awaited});
	return true;
}

void privileged_probe_send(struct privileged *privileged, struct channel_call **handle,
                           const struct probe_request *request, channel_answer_fn *on_answer, void *context)
{
	struct request whole = {.kind = CALL_PROBES, .probes = *request};
	channel_send(privileged->channel, handle,
	             &(struct channel_request){&whole, sizeof(whole), request->pid, .on_answer = on_answer,
	                                       .context = context});
}

int privileged_probe_call(struct privileged *privileged, const struct probe_request *request,
                          struct probe_reply *reply)
{
	struct awaited awaited = call(privileged, (struct request){.kind = CALL_PROBES, .probes = *request});
	*reply = awaited.reply.probes;
	return awaited.descriptor;
}

struct privileged *privileged_start(const struct arguments *arguments, const struct config *config,
                                    const char *socket_to_remove)
{
	int first[2], second[2];
	bool paired = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, first) == 0 &&
	              socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, second) == 0;
	pid_t child = paired ? fork() : -1;
	if (child < 0) {
		log_line(LOG_ERR, "cannot start the privileged part: %s", strerror(errno));
		return NULL;
	}
	if (child == 0) {
		close(first[0]);
		close(second[0]);
		_exit(run_privileged((int[]){first[1], second[1]}, arguments, config, socket_to_remove));
	}
	close(first[1]);
	close(second[1]);
	struct privileged *privileged = must(malloc(sizeof(*privileged)));
	*privileged = (struct privileged){.child = child, .sockets = {first[0], second[0]}};
	char ready;
	if (TEMP_FAILURE_RETRY(read(privileged->sockets[FOR_DAEMON], &ready, 1)) == 1)
		return privileged;
	privileged_stop(privileged);
	return NULL;
}

int privileged_connect(struct privileged *privileged, struct event_base *base)
{
	static const struct channel_type type = {sizeof(struct reply), SLOW_PROBE_MS,
	                                         .make_failure = make_failure};
	int for_collector = privileged->sockets[FOR_COLLECTOR];
	privileged->channel = channel_new(base, privileged->sockets[FOR_DAEMON], &type, NULL);
	memset(privileged->sockets, -1, sizeof(privileged->sockets));
	return for_collector;
}

void privileged_disconnect(struct privileged *privileged)
{
	channel_free(privileged->channel);
}

void privileged_stop(struct privileged *privileged)
{
	for (int i = 0; i < SOCKET_COUNT; i++)
		collect_close_scoped(&privileged->sockets[i]);
	/* A thread that hangs in the kernel can keep it from ending. */
	SCOPED_FD child = (int)syscall(SYS_pidfd_open, privileged->child, 0);
	if (child >= 0 && !privileged_has_ended(privileged) &&
	    TEMP_FAILURE_RETRY(poll(&(struct pollfd){child, POLLIN, 0}, 1, END_TIMEOUT_MS)) == 1)
		waitpid(privileged->child, NULL, 0);
	free(privileged);
}

bool privileged_has_ended(struct privileged *privileged)
{
	return waitpid(privileged->child, NULL, WNOHANG) != 0;
}

/* Root with no capabilities would still own the system's files, so it becomes someone else. */
static bool leave_root(const char *user)
{
	const struct passwd *account = getpwnam(user ? user : "pitchpipe");
	if (!account && !user)
		account = getpwnam("nobody");
	if (account && setgroups(0, NULL) == 0 && setgid(account->pw_gid) == 0 &&
	    setuid(account->pw_uid) == 0)
		return true;
	const char *cause = account ? strerror(errno) : "no such user";
	if (user)
		return log_failure("cannot become user %s: %s", user, cause);
	log_line(LOG_WARNING,
	         "staying uid 0, without capabilities: cannot become user pitchpipe or nobody: %s", cause);
	return true;
}

bool privileges_drop(const char *user)
{
	return (geteuid() != 0 || leave_root(user)) && set_capabilities(NULL, 0);
}

bool file_copies_fetch(struct file_copies *copies, struct privileged *privileged,
                       const struct arguments *arguments)
{
	struct awaited copy = {0};
	char *error = copy.reply.file_error;
	memset(copies->descriptors, -1, sizeof(copies->descriptors));
	for (uint32_t file = 0; file < FILE_COUNT && !*error; file++) {
		if (privileged)
			copy = call(privileged, (struct request){.kind = CALL_COPY_FILE, .file = file});
		else
			copy.descriptor = copy_file(arguments, file, error);
		copies->descriptors[file] = copy.descriptor;
		snprintf(copies->paths[file], sizeof(copies->paths[file]), "/proc/self/fd/%d",
		         copy.descriptor);
	}
	if (*error)
		file_copies_release(copies);
	return !*error || log_failure("%s", error);
}

const char *file_copy_path(const struct file_copies *copies, enum config_file file)
{
	return copies->descriptors[file] >= 0 ? copies->paths[file] : NULL;
}

void file_copies_release(struct file_copies *copies)
{
	for (size_t file = 0; file < FILE_COUNT; file++)
		if (copies->descriptors[file] >= 0)
			close(copies->descriptors[file]);
}
