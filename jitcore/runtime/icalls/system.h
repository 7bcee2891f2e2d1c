/* What the internal calls that reach the operating system share. */
#pragma once

#include "jitcore/base/clock.h"
#include "jitcore/runtime/thread.h"

#include <errno.h>
#include <stdbool.h>
#include <unistd.h>

/* Makes a system call that may wait outside managed mode, again if a signal interrupts it. Gives an int. */
#define BLOCKING(call)                                        \
	({                                                    \
		thread_begin_blocking();                      \
		int outcome_ = (int)TEMP_FAILURE_RETRY(call); \
		thread_end_blocking();                        \
		outcome_;                                     \
	})

/* Windows file times are ticks since 1601. */
static inline int64_t file_time_now(void)
{
	return INT64_C(11644473600) * TICKS_PER_SECOND +
	       (int64_t)(clock_read_ns(CLOCK_REALTIME) / NS_PER_TICK);
}

/* The "NAME=value" list that managed code sees, ended by NULL. Valid while the caller points to it. */
char **managed_environment(void);

/* `path` ends in a zero. The result is collected. */
char *path_to_utf8(const uint16_t *path);

/* The Windows error number, a MonoIOError, that stands for an errno. */
int32_t windows_error(int error_number);

/* For calls whose other failures mean "there is none": throws if the errno says that something has run out.
 */
void throw_if_exhausted(int error_number, const char *reading);

/* System.IO.FileMode and FileAccess. */
enum file_mode {
	MODE_CREATE_NEW = 1,
	MODE_CREATE,
	MODE_OPEN,
	MODE_OPEN_OR_CREATE,
	MODE_TRUNCATE,
	MODE_APPEND
};
enum file_access { ACCESS_READ = 1, ACCESS_WRITE, ACCESS_READ_WRITE };

/* Waits outside managed code. Truncates nothing, whatever the mode. Returns -1 and sets errno on failure. */
int open_file(const char *path, enum file_mode mode, enum file_access access, unsigned permissions);
