/* Preloaded: each reading of the time of day is $STEP_SECONDS on from the last. */
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int clock_gettime(clockid_t clock, struct timespec *now)
{
	static _Atomic long readings;
	int result = (int)syscall(SYS_clock_gettime, clock, now);

	if (clock == CLOCK_REALTIME)
		now->tv_sec += ++readings * strtol(getenv("STEP_SECONDS"), NULL, 10);
	return result;
}
