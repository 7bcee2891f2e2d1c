/* The bridge to the CIL runtime: its settings, its start and its state. */
#ifndef AGENT_RUNTIME_H
#define AGENT_RUNTIME_H

#include "agent/pitchpipe.h"
#include "jitcore/base/error.h"

/* False before the start, and in a forked child. */
bool bridge_has_runtime(void);
/* The same as a status. */
enum pitchpipe_status bridge_require_runtime(void);
/* Makes one of the runtime's errors the calling thread's last. */
enum pitchpipe_status bridge_fail(const struct error *error);

/* Ends automatic cycles and writes the profile. Only the first call with a runtime does anything. */
enum pitchpipe_status bridge_finish(void);

/* The callers of these take turns. */
enum pitchpipe_status bridge_read_environment(void);
enum pitchpipe_status bridge_set(const char *name, const char *value);
enum pitchpipe_status bridge_start(void);
void bridge_after_fork_in_child(void);

#endif
