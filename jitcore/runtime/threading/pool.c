/*
 * The thread pool's workers. The queues are the class library's, which asks for a worker whenever it has
 * work. Up to the minimum, workers start at once. Beyond it a supervisor adds them one at a time: quickly in
 * place of workers that wait, and slowly when no work is finishing.
 */
#include "jitcore/base/clock.h"
#include "jitcore/runtime/corlib.h"
#include "jitcore/runtime/icalls/tables.h"
#include "jitcore/runtime/invoke.h"
#include "jitcore/runtime/lifetime.h"
#include "jitcore/runtime/threading/threading.h"
#include "jitcore/runtime/threading/waiter.h"
#include "jitcore/runtime/throw.h"

#include <pthread.h>
#include <sched.h>
#include <sys/param.h>
#include <unistd.h>

enum {
	IDLE_MS = 20000, /* then a worker or the supervisor ends */
	TICK_MS = 10,
	STARVED_MS = 500,
	MOST_STAND_INS = 64,
	DEFAULT_MOST_WORKERS = sizeof(void *) == 8 ? 1000 : 200,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t work_arrived = PTHREAD_COND_INITIALIZER, backlog_arose = PTHREAD_COND_INITIALIZER;

static struct {
	int32_t requests, workers;
	int32_t idle; /* starting ones included */
	bool has_supervisor, supervisor_is_busy;
	struct limits {
		int32_t workers,
		        ports; /* there are no completion ports, so their limits are only remembered */
	} least, most;
} pool;

int32_t threading_processor_count(void)
{
	cpu_set_t allowed;

	if (sched_getaffinity(0, sizeof(allowed), &allowed) == 0)
		return CPU_COUNT(&allowed);
	return (int32_t)sysconf(_SC_NPROCESSORS_ONLN);
}

static void lock_pool(void)
{
	pthread_mutex_lock(&lock);
	if (pool.most.workers)
		return;
	pool.least.workers = pool.least.ports = threading_processor_count();
	pool.most.workers = pool.most.ports = MAX(DEFAULT_MOST_WORKERS, pool.least.workers);
}

/* False when the time ran out. */
static bool sleep_on(pthread_cond_t *condition, uint64_t deadline_ns)
{
	struct timespec deadline = {(time_t)(deadline_ns / NS_PER_SECOND),
	                            (long)(deadline_ns % NS_PER_SECOND)};

	thread_begin_blocking();
	int failure = pthread_cond_clockwait(condition, &lock, CLOCK_MONOTONIC, &deadline);
	thread_end_blocking();
	return !failure;
}

static void count_workers(int32_t change)
{
	pool.workers += change;
	pool.idle += change;
	runtime_counters.pool_threads = (uint64_t)pool.workers;
}

static void dispatch(void *unused)
{
	struct waiter *self = waiter_current();

	(void)unused;
	self->is_pool_worker = true;
	managed_thread_current();
	self->state |= STATE_BACKGROUND;
	self->name = NULL;
	invoke(CORLIB_METHOD("System.Threading", "_ThreadPoolWaitCallback", "PerformWaitCallback"), NULL,
	       NULL, NULL);
}

static void work(void *unused)
{
	lock_pool();
	for (;;) {
		uint64_t deadline_ns = clock_deadline(IDLE_MS);

		while (!pool.requests && sleep_on(&work_arrived, deadline_ns))
			;
		if (!pool.requests || pool.workers > pool.most.workers)
			break;
		pool.requests--;
		pool.idle--;
		pthread_mutex_unlock(&lock);
		struct object *exception = invoke_protected(dispatch, unused);
		if (exception)
			runtime_report_unhandled(exception);
		lock_pool();
		pool.idle++;
	}
	count_workers(-1);
	if (pool.requests)
		pthread_cond_signal(&work_arrived);
	pthread_mutex_unlock(&lock);
}

/* Drops the lock meanwhile. */
static bool start_thread(const char *name, void (*run)(void *))
{
	struct error error;

	pthread_mutex_unlock(&lock);
	bool started = thread_start(name, 0, run, NULL, &error);
	lock_pool();
	return started;
}

static void add_worker(void)
{
	count_workers(1);
	if (!start_thread("pool worker", work))
		count_workers(-1);
}

static bool has_backlog(void)
{
	return pool.requests > pool.idle;
}

static void serve_backlog(void)
{
	uint64_t completed = runtime_counters.pool_completed_items, starved_ns = clock_deadline(STARVED_MS);

	while (has_backlog()) {
		int32_t stand_ins = (int32_t)MIN(waiter_sleeping_workers, MOST_STAND_INS);
		bool is_starved = clock_ns() >= starved_ns;

		if (is_starved || completed != runtime_counters.pool_completed_items) {
			completed = runtime_counters.pool_completed_items;
			starved_ns = clock_deadline(STARVED_MS);
		}
		if (pool.workers < pool.most.workers &&
		    (is_starved || pool.workers < pool.least.workers + stand_ins))
			add_worker();
		for (uint64_t tick_ns = clock_deadline(TICK_MS); sleep_on(&backlog_arose, tick_ns);)
			;
	}
}

static void supervise(void *unused)
{
	(void)unused;
	lock_pool();
	do {
		pool.supervisor_is_busy = true;
		serve_backlog();
		pool.supervisor_is_busy = false;
	} while (sleep_on(&backlog_arose, clock_deadline(IDLE_MS)) || has_backlog());
	pool.has_supervisor = false;
	pthread_mutex_unlock(&lock);
}

static void alert_supervisor(void)
{
	if (!pool.has_supervisor) {
		pool.has_supervisor = true;
		if (!start_thread("pool supervisor", supervise))
			pool.has_supervisor = false;
	} else if (!pool.supervisor_is_busy) {
		pthread_cond_signal(&backlog_arose);
	}
}

/* The class library asks no more while enough of its requests are open, so a lost one must be taken back. */
static _Noreturn void refuse_request(void)
{
	struct object **queue =
	        corlib_static_address(CORLIB_TYPE("System.Threading", "ThreadPoolGlobals"), "workQueue");

	INVOKE(CORLIB_METHOD("System.Threading", "ThreadPoolWorkQueue", "MarkThreadRequestSatisfied"),
	       *queue);
	throw_new("System", "OutOfMemoryException", "The thread pool cannot start a thread.");
}

static bool request_worker(void)
{
	lock_pool();
	pool.requests++;
	if (has_backlog() && pool.workers < pool.least.workers)
		add_worker();
	if (has_backlog())
		alert_supervisor();
	bool is_lost = pool.requests && !pool.workers && !pool.has_supervisor;
	pool.requests -= is_lost;
	pthread_mutex_unlock(&lock);
	if (is_lost)
		refuse_request();
	pthread_cond_signal(&work_arrived);
	return true;
}

static bool item_completed(void)
{
	atomic_fetch_add_explicit(&runtime_counters.pool_completed_items, 1, memory_order_relaxed);
	return true;
}

static bool set_limits(struct limits *which, struct limits wanted)
{
	lock_pool();
	struct limits before = *which;
	*which = wanted;
	bool is_valid = pool.least.workers >= 0 && pool.least.ports >= 0 &&
	                pool.most.workers >= MAX(pool.least.workers, 1) &&
	                pool.most.ports >= pool.least.ports;
	if (!is_valid)
		*which = before;
	pthread_mutex_unlock(&lock);
	return is_valid;
}

static bool set_least(int32_t workers, int32_t ports)
{
	return set_limits(&pool.least, (struct limits){workers, ports});
}

static bool set_most(int32_t workers, int32_t ports)
{
	return set_limits(&pool.most, (struct limits){workers, ports});
}

static void get_limits(const struct limits *which, bool less_busy, int32_t *workers, int32_t *ports)
{
	lock_pool();
	struct limits limits = *which;
	int32_t busy = less_busy ? pool.workers - pool.idle : 0;
	pthread_mutex_unlock(&lock);
	*workers = MAX(limits.workers - busy, 0);
	*ports = limits.ports;
}

static void get_least(int32_t *workers, int32_t *ports)
{
	get_limits(&pool.least, false, workers, ports);
}

static void get_most(int32_t *workers, int32_t *ports)
{
	get_limits(&pool.most, false, workers, ports);
}

static void get_available(int32_t *workers, int32_t *ports)
{
	get_limits(&pool.most, true, workers, ports);
}

static void initialize(bool *tracks_workers)
{
	*tracks_workers = false;
}

static void post_completion(void)
{
	throw_new("System", "PlatformNotSupportedException", "There are no completion ports.");
}

const struct icall pool_icalls[] = {
        ICALL_TYPE("System.Threading.ThreadPool"),
        ICALL("InitializeVMTp", initialize),
        ICALL("RequestWorkerThread", request_worker),
        ICALL("NotifyWorkItemComplete", item_completed),
        ICALL("NotifyWorkItemProgressNative", item_completed),
        ICALL("NotifyWorkItemQueued", icall_ignore),
        ICALL("ReportThreadStatus", icall_ignore),
        ICALL("SetMinThreadsNative", set_least),
        ICALL("SetMaxThreadsNative", set_most),
        ICALL("GetMinThreadsNative", get_least),
        ICALL("GetMaxThreadsNative", get_most),
        ICALL("GetAvailableThreadsNative", get_available),
        ICALL("PostQueuedCompletionStatus", post_completion),
        ICALL_END,
};
