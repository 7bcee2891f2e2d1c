/* Writes to standard error from a thread, so that a reader or a disk that stalls holds up nothing else. */
#ifndef PITCHPIPE_DAEMON_LOG_QUEUE_H
#define PITCHPIPE_DAEMON_LOG_QUEUE_H

#include <stddef.h>
#include <stdint.h>

/*
 * Until then lines are written directly. The thread inherits the caller's capabilities and blocked signals.
 * Lines that are lost are counted in `lost`, from within log_queue_add().
 */
void log_queue_start(uint64_t *lost);
/* Waits a second at most for what is queued. Nothing more is counted. */
void log_queue_flush(void);

/* One whole line. It has been written on return, unless standard error is slow. For any thread. */
void log_queue_add(const char *line, size_t size);

#endif
