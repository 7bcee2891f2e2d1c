/* The daemon's log: lines on standard error, with priorities when that is the journal. */
#ifndef PITCHPIPE_DAEMON_LOG_H
#define PITCHPIPE_DAEMON_LOG_H

#include <stdbool.h>
#include <syslog.h>

void log_set_verbose(bool verbose);

/* `priority` is syslog's. Control characters are escaped, so that no text can forge a line. */
__attribute__((format(printf, 2, 3))) void log_line(int priority, const char *format, ...);

/* Logs an error and gives false. */
#define log_failure(...) (log_line(LOG_ERR, __VA_ARGS__), false)

/* Returns its argument, or ends the daemon if an allocation gave NULL. */
void *must(void *allocated);

#endif
