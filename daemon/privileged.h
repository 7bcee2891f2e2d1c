/*
 * The privilege split. A small child process keeps the capabilities and answers a fixed set of calls, which
 * give values, streams already started and copies of the configured files. The daemon itself keeps none.
 */
#ifndef PITCHPIPE_DAEMON_PRIVILEGED_H
#define PITCHPIPE_DAEMON_PRIVILEGED_H

#include "daemon/bpf/probes.h"
#include "daemon/collect/channel.h"
#include "daemon/settings.h"

struct privileged;

/* Logs the cause of a failure. The child removes `socket_to_remove`, if not NULL, when it ends. */
struct privileged *privileged_start(const struct arguments *arguments, const struct config *config,
                                    const char *socket_to_remove);
/* Before any call below. Returns the socket for the collector's host_socket. */
int privileged_connect(struct privileged *privileged, struct event_base *base);
/* Before the loop is freed. */
void privileged_disconnect(struct privileged *privileged);
/* Waits a few seconds at most for the child to end. */
void privileged_stop(struct privileged *privileged);
bool privileged_has_ended(struct privileged *privileged);
/* Whether it has answered since this was last asked. A process that hangs one of its threads is no matter. */
bool privileged_is_responsive(struct privileged *privileged);

/* Gives up root, for `user` or a default, and every capability, for good. Logs the cause of a failure. */
bool privileges_drop(const char *user);

/* As channel_send(), for a request about a process. The answer is a struct probe_reply. */
void privileged_probe_send(struct privileged *privileged, struct channel_call **handle,
                           const struct probe_request *request, channel_answer_fn *on_answer, void *context);
/* Waits for the answer, so only for requests about no process. Returns a descriptor that the caller owns, or
 * -1. */
int privileged_probe_call(struct privileged *privileged, const struct probe_request *request,
                          struct probe_reply *reply);

/* Copies of the configuration file and of those that it names, as they are now. */
struct file_copies {
	int descriptors[FILE_COUNT];
	char paths[FILE_COUNT][32];
};

/* With no `privileged`, this process reads them. Logs the cause of a failure, which needs no release. */
bool file_copies_fetch(struct file_copies *copies, struct privileged *privileged,
                       const struct arguments *arguments);
/* NULL for a file that is not configured. */
const char *file_copy_path(const struct file_copies *copies, enum config_file file);
void file_copies_release(struct file_copies *copies);

#endif
