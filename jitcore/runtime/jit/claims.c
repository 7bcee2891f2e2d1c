#include "jitcore/runtime/jit/claims.h"

#include "jitcore/runtime/thread.h"

#include <pthread.h>
#include <stdatomic.h>

/* Only for sleeping while another thread compiles the same method. */
static pthread_mutex_t wait_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t compiled = PTHREAD_COND_INITIALIZER;
static _Atomic unsigned waiters;

static void wait_for_compiler(struct entry_cell *cell)
{
	thread_begin_blocking();
	pthread_mutex_lock(&wait_lock);
	waiters++;
	while (cell->is_compiling)
		pthread_cond_wait(&compiled, &wait_lock);
	waiters--;
	pthread_mutex_unlock(&wait_lock);
	thread_end_blocking();
}

void claim_cell(struct entry_cell *cell)
{
	while (atomic_exchange(&cell->is_compiling, true))
		wait_for_compiler(cell);
}

/* Sequentially consistent, like the waiter's side: one of the two sees the other's store. */
void release_cell(struct entry_cell *cell)
{
	cell->is_compiling = false;
	if (!waiters)
		return;
	pthread_mutex_lock(&wait_lock);
	pthread_cond_broadcast(&compiled);
	pthread_mutex_unlock(&wait_lock);
}
