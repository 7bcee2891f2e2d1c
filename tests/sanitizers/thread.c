/* Linked into every program of the TSan build, in place of the C library's functions. */
#include <errno.h>
#include <pthread.h>
#include <time.h>

/*
 * TSan delivers no signal to a thread that waits for a mutex, so one that waited for libgc's lock could never
 * be stopped for the collection that holds it.
 */
int pthread_mutex_lock(pthread_mutex_t *mutex)
{
	int failure;

	while ((failure = pthread_mutex_trylock(mutex)) == EBUSY)
		nanosleep(&(struct timespec){.tv_nsec = 50000}, NULL);
	return failure;
}

/* TSan knows only the older ways to join a thread. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int pthread_clockjoin_np(pthread_t thread, void **result, clockid_t clock, const struct timespec *deadline)
{
	struct timespec now, by_day;

	clock_gettime(clock, &now);
	clock_gettime(CLOCK_REALTIME, &by_day);
	by_day.tv_sec += deadline->tv_sec - now.tv_sec;
	return pthread_timedjoin_np(thread, result, &by_day);
}
