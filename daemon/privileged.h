/*
 * The privilege split. A small child process keeps the capabilities and answers a fixed set of calls, which
 * give values, streams already started and copies of the configured files. The daemon itself keeps none.
 */
#ifndef PITCHPIPE_DAEMON_PRIVILEGED_H
#define PITCHPIPE_DAEMON_PRIVILEGED_H

#include "daemon/bpf/probes.h"
#include "daemon/settings.h"

struct privileged;

/* Logs the cause of a failure. The child removes `socket_to_remove`, if not NULL, when it ends. */
struct privileged *privileged_start(const struct arguments *arguments, const struct config *config,
                                    const char *socket_to_remove);
/* Waits for the child to end. */
void privileged_stop(struct privileged *privileged);
bool privileged_has_ended(struct privileged *privileged);
/* False while a call that was given up is still unanswered. */
bool privileged_is_responsive(struct privileged *privileged);

/* Gives up root, for `user` or a default, and every capability, for good. Logs the cause of a failure. */
bool privileges_drop(const char *user);

/* A host_call_fn whose context is a struct privileged. */
int privileged_host_call(void *privileged, const struct host_request *request, struct host_reply *reply);
/* The same for a probe_call_fn. */
int privileged_probe_call(void *privileged, const struct probe_request *request, struct probe_reply *reply);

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
