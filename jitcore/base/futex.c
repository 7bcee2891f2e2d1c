#include "jitcore/base/futex.h"

#include "jitcore/base/clock.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

bool futex_wait(_Atomic uint32_t *word, uint32_t expected, uint64_t deadline_ns)
{
	/* SYS_futex takes longs whatever the width of time_t. */
	uint64_t seconds = deadline_ns / NS_PER_SECOND;
	long deadline[2] = {(long)seconds, (long)(deadline_ns % NS_PER_SECOND)};
	int saved_errno = errno;
	bool timed_out = syscall(SYS_futex, word, FUTEX_WAIT_BITSET_PRIVATE, expected,
	                         seconds > INT32_MAX ? NULL : deadline, NULL, FUTEX_BITSET_MATCH_ANY) < 0 &&
	                 errno == ETIMEDOUT;

	errno = saved_errno;
	return !timed_out;
}

void futex_wake_all(_Atomic uint32_t *word)
{
	int saved_errno = errno;

	syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX);
	errno = saved_errno;
}
