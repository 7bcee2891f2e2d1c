/* How the library tells its host things: the calling thread's last error, and the host's message handler. */
#ifndef AGENT_STATUS_H
#define AGENT_STATUS_H

#include "agent/pitchpipe.h"

/* Sets the calling thread's last error and returns `status`. The format may use %m. */
enum pitchpipe_status status_fail(enum pitchpipe_status status, const char *format, ...)
        __attribute__((format(printf, 2, 3)));

enum pitchpipe_status status_null_argument(const char *function);
enum pitchpipe_status status_no_memory(void);

/* Passes one line to the host's handler, if it has set one. */
void status_message(const char *line);

#endif
