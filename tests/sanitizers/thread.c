/*
 * Linked into every program of the TSan build. TSan delivers no signal to a thread that waits for a mutex, so
 * one that waited for libgc's lock could never be stopped for the collection that holds it.
 */
#include <errno.h>
#include <pthread.h>
#include <time.h>

int pthread_mutex_lock(pthread_mutex_t *mutex)
{
	int failure;

	while ((failure = pthread_mutex_trylock(mutex)) == EBUSY)
		nanosleep(&(struct timespec){.tv_nsec = 50000}, NULL);
	return failure;
}
