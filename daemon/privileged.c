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
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/log.h"

#define NO_ANSWER "no answer from the daemon's privileged part: %s"

enum { ANSWER_TIMEOUT_MS = 5000, FILE_SIZE_MAX = 4 << 20, CHANNEL_FD = 3 };
enum { START_ATTEMPTS = 40, START_PAUSE_US = 50000 };

enum call_kind { CALL_HOST, CALL_COPY_FILE, CALL_PROBES };

/* A request travels as its kind and then as much of its member as is in use. */
union request {
	struct host_request host;
	uint32_t file;
	struct probe_request probes;
};

struct file_reply {
	char error[CONFIG_ERROR_SIZE];
};

union reply {
	struct host_reply host;
	struct file_reply file;
	struct probe_reply probes;
};

struct privileged {
	pid_t child;
	int channel;
	bool answer_overdue; /* the next message answers a call that was given up */
};

union descriptor_space {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(sizeof(int))];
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

static void send_answer(const void *reply, size_t size, int descriptor)
{
	union descriptor_space space = {.header = {.cmsg_len = CMSG_LEN(sizeof(int)),
	                                           .cmsg_level = SOL_SOCKET,
	                                           .cmsg_type = SCM_RIGHTS}};
	memcpy(CMSG_DATA(&space.header), &descriptor, sizeof(descriptor));
	struct iovec part = {(void *)reply, size};
	struct msghdr message = {.msg_iov = &part,
	                         .msg_iovlen = 1,
	                         .msg_control = &space,
	                         .msg_controllen = descriptor >= 0 ? sizeof(space) : 0};
	sendmsg(CHANNEL_FD, &message, MSG_NOSIGNAL);
	if (descriptor >= 0)
		close(descriptor);
}

/* Ends when the daemon does, or at a request that a sound daemon would never send. */
static void serve(const struct arguments *arguments, struct host *host)
{
	static union request request;
	struct probes probes = {.host = host};
	uint32_t kind;
	struct iovec parts[] = {{&kind, sizeof(kind)}, {&request, sizeof(request)}};
	for (ssize_t received; (received = readv(CHANNEL_FD, parts, 2)) >= (ssize_t)sizeof(kind);) {
		size_t size = (size_t)received - sizeof(kind);
		union reply reply;
		memset(&reply, 0, sizeof(reply));
		if (kind == CALL_HOST && request.host.message_size <= HOST_MESSAGE_SIZE &&
		    size == host_request_size(&request.host))
			send_answer(&reply, sizeof(reply.host), host_serve(host, &request.host, &reply.host));
		else if (kind == CALL_COPY_FILE && size == sizeof(request.file))
			send_answer(&reply, sizeof(reply.file),
			            copy_file(arguments, request.file, reply.file.error));
		else if (kind == CALL_PROBES && size == sizeof(request.probes))
			send_answer(&reply, sizeof(reply.probes),
			            probes_serve(&probes, &request.probes, &reply.probes));
		else
			return;
	}
}

static int run_privileged(int channel, const struct arguments *arguments, const struct config *config,
                          const char *socket_to_remove)
{
	static const cap_value_t needed[] = {CAP_SYS_PTRACE, CAP_DAC_OVERRIDE, CAP_BPF, CAP_PERFMON,
	                                     CAP_SYS_ADMIN};
	/* It outlives the daemon's shutdown, which still has sessions to stop. */
	signal(SIGTERM, SIG_IGN);
	signal(SIGINT, SIG_IGN);
	signal(SIGHUP, SIG_IGN);
	prctl(PR_SET_NAME, "pitchpiped-priv", 0, 0, 0);
	dup2(channel, CHANNEL_FD);
	closefrom(CHANNEL_FD + 1);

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
			send_answer("", 1, -1);
			serve(arguments, host);
		}
		host_free(host);
	}
	/* A daemon that has started meanwhile has a socket of its own there. */
	if (removes && lstat(socket_to_remove, &now) == 0 && now.st_ino == ours.st_ino &&
	    memcmp(&now.st_mtim, &ours.st_mtim, sizeof(now.st_mtim)) == 0)
		unlink(socket_to_remove);
	return host ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* The daemon's side. */

/* Returns 0 or an errno value. */
static int receive_answer(struct privileged *privileged, int timeout_ms, void *reply, size_t size,
                          int *descriptor)
{
	struct pollfd readable = {.fd = privileged->channel, .events = POLLIN};
	*descriptor = -1;
	privileged->answer_overdue = TEMP_FAILURE_RETRY(poll(&readable, 1, timeout_ms)) != 1;
	if (privileged->answer_overdue)
		return ETIMEDOUT;
	union descriptor_space space;
	struct iovec part = {reply, size};
	struct msghdr message = {
	        .msg_iov = &part, .msg_iovlen = 1, .msg_control = &space, .msg_controllen = sizeof(space)};
	if (recvmsg(privileged->channel, &message, MSG_CMSG_CLOEXEC) <= 0)
		return EPIPE;
	if (CMSG_FIRSTHDR(&message))
		memcpy(descriptor, CMSG_DATA(&space.header), sizeof(*descriptor));
	return message.msg_flags & MSG_CTRUNC ? EMFILE : 0;
}

bool privileged_is_responsive(struct privileged *privileged)
{
	union reply late;
	int descriptor = -1;
	if (privileged->answer_overdue)
		receive_answer(privileged, 0, &late, sizeof(late), &descriptor);
	if (descriptor >= 0)
		close(descriptor);
	return !privileged->answer_overdue;
}

/* A read of a target's memory can hang in the kernel; calls then fail at once until it is over. */
static int call(struct privileged *privileged, uint32_t kind, const void *request, size_t request_size,
                void *reply, size_t reply_size, int *descriptor)
{
	*descriptor = -1;
	if (!privileged_is_responsive(privileged))
		return ETIMEDOUT;
	struct iovec parts[] = {{&kind, sizeof(kind)}, {(void *)request, request_size}};
	if (writev(privileged->channel, parts, 2) < 0)
		return errno;
	return receive_answer(privileged, ANSWER_TIMEOUT_MS, reply, reply_size, descriptor);
}

int privileged_host_call(void *privileged, const struct host_request *request, struct host_reply *reply)
{
	int descriptor;
	int error = call(privileged, CALL_HOST, request, host_request_size(request), reply, sizeof(*reply),
	                 &descriptor);
	if (error) {
		*reply = (struct host_reply){.error = error};
		snprintf(reply->reason, sizeof(reply->reason), NO_ANSWER, strerror(error));
	}
	return descriptor;
}

int privileged_probe_call(void *privileged, const struct probe_request *request, struct probe_reply *reply)
{
	int descriptor;
	int error =
	        call(privileged, CALL_PROBES, request, sizeof(*request), reply, sizeof(*reply), &descriptor);
	if (error) {
		*reply = (struct probe_reply){0};
		snprintf(reply->problem, sizeof(reply->problem), NO_ANSWER, strerror(error));
	}
	return descriptor;
}

struct privileged *privileged_start(const struct arguments *arguments, const struct config *config,
                                    const char *socket_to_remove)
{
	int ends[2], none;
	pid_t child = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0 ? fork() : -1;
	if (child < 0) {
		log_line(LOG_ERR, "cannot start the privileged part: %s", strerror(errno));
		return NULL;
	}
	if (child == 0)
		_exit(run_privileged(ends[1], arguments, config, socket_to_remove));
	close(ends[1]);
	struct privileged *privileged = must(malloc(sizeof(*privileged)));
	*privileged = (struct privileged){.child = child, .channel = ends[0]};
	char ready;
	if (receive_answer(privileged, -1, &ready, sizeof(ready), &none) == 0)
		return privileged;
	privileged_stop(privileged);
	return NULL;
}

void privileged_stop(struct privileged *privileged)
{
	close(privileged->channel);
	if (!privileged->answer_overdue)
		TEMP_FAILURE_RETRY(waitpid(privileged->child, NULL, 0));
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
	struct file_reply reply = {""};
	memset(copies->descriptors, -1, sizeof(copies->descriptors));
	for (uint32_t file = 0; file < FILE_COUNT && !*reply.error; file++) {
		int *copy = &copies->descriptors[file];
		int error = 0;
		if (privileged)
			error = call(privileged, CALL_COPY_FILE, &file, sizeof(file), &reply, sizeof(reply),
			             copy);
		else
			*copy = copy_file(arguments, file, reply.error);
		if (error)
			snprintf(reply.error, sizeof(reply.error), "cannot read the configuration: %s",
			         strerror(error));
		snprintf(copies->paths[file], sizeof(copies->paths[file]), "/proc/self/fd/%d", *copy);
	}
	if (*reply.error)
		file_copies_release(copies);
	return !*reply.error || log_failure("%s", reply.error);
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
