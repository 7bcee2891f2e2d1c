#include "daemon/collect/workers.h"

#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#include "daemon/collect/support.h"

#define LAST_CALLS_NS (500 * NS_PER_MS)

enum { IDLE_MAX = 3, STACK_SIZE = 512 << 10 };

struct workers {
	int socket;
	struct workers_job job;
	pthread_mutex_t lock; /* for all below */
	pthread_cond_t left;
	unsigned threads;
	unsigned idle;
	bool is_stopping;
	bool is_abandoned; /* the last thread frees it */
};

static void *work(void *argument);

/* With the lock held. */
static void add_thread(struct workers *workers)
{
	pthread_attr_t attributes;
	sigset_t all;
	sigfillset(&all);
	pthread_attr_init(&attributes);
	pthread_attr_setsigmask_np(&attributes, &all);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	pthread_t thread;
	if (workers->threads < WORKERS_MAX && pthread_create(&thread, &attributes, work, workers) == 0) {
		workers->threads++;
		workers->idle++;
	}
	pthread_attr_destroy(&attributes);
}

static void unlock_and_free_if(struct workers *workers, bool is_last)
{
	pthread_mutex_unlock(&workers->lock);
	if (!is_last)
		return;
	close(workers->socket);
	free(workers);
}

static void answer(const struct workers *workers, struct call_header header, void *reply, int descriptor)
{
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(int))];
	} space = {.header = {.cmsg_len = CMSG_LEN(sizeof(int)),
	                      .cmsg_level = SOL_SOCKET,
	                      .cmsg_type = SCM_RIGHTS}};
	memcpy(CMSG_DATA(&space.header), &descriptor, sizeof(descriptor));
	struct iovec parts[] = {{&header, sizeof(header)}, {reply, workers->job.reply_size}};
	struct msghdr message = {.msg_iov = parts,
	                         .msg_iovlen = LENGTH_OF(parts),
	                         .msg_control = &space,
	                         .msg_controllen = descriptor >= 0 ? sizeof(space) : 0};
	/* The caller waits for every answer, and descriptors in transit have a limit of their own. */
	if (TEMP_FAILURE_RETRY(sendmsg(workers->socket, &message, MSG_NOSIGNAL)) < 0) {
		header.error = errno == ETOOMANYREFS ? EMFILE : errno;
		message.msg_controllen = 0;
		sendmsg(workers->socket, &message, MSG_NOSIGNAL);
	}
	collect_close_scoped(&descriptor);
}

/* Takes and releases the lock around the call. Returns whether the thread should stay. */
static bool serve_one(struct workers *workers, void *request, void *reply)
{
	const struct workers_job *job = &workers->job;
	struct call_header header;
	struct iovec parts[] = {{&header, sizeof(header)}, {request, job->request_size}};
	pthread_mutex_unlock(&workers->lock);
	ssize_t size = TEMP_FAILURE_RETRY(readv(workers->socket, parts, LENGTH_OF(parts)));
	pthread_mutex_lock(&workers->lock);
	workers->idle--;
	if (size < (ssize_t)sizeof(header) || workers->is_stopping) {
		/* This may be the last thread that listens, and a caller must not wait for nobody. */
		shutdown(workers->socket, SHUT_RDWR);
		return false;
	}
	if (!workers->idle)
		add_thread(workers);
	pthread_mutex_unlock(&workers->lock);

	int descriptor = -1;
	memset(reply, 0, job->reply_size);
	if (job->serve(job->context, request, (size_t)size - sizeof(header), reply, &descriptor))
		answer(workers, header, reply, descriptor);
	else
		shutdown(workers->socket, SHUT_RDWR);

	pthread_mutex_lock(&workers->lock);
	if (workers->idle == IDLE_MAX)
		return false;
	workers->idle++;
	return true;
}

static void *work(void *argument)
{
	struct workers *workers = argument;
	void *request = collect_allocated(malloc(workers->job.request_size));
	void *reply = collect_allocated(malloc(workers->job.reply_size));
	pthread_mutex_lock(&workers->lock);
	while (serve_one(workers, request, reply))
		continue;
	free(request);
	free(reply);
	workers->threads--;
	pthread_cond_signal(&workers->left);
	unlock_and_free_if(workers, workers->is_abandoned && !workers->threads);
	return NULL;
}

struct workers *workers_start(int socket, const struct workers_job *job)
{
	mallopt(M_ARENA_MAX, 1); /* The threads allocate little, and an arena for each would stay for good. */
	struct workers *workers = collect_allocated(malloc(sizeof(*workers)));
	*workers = (struct workers){.socket = socket,
	                            .job = *job,
	                            .lock = PTHREAD_MUTEX_INITIALIZER,
	                            .left = PTHREAD_COND_INITIALIZER};
	pthread_mutex_lock(&workers->lock);
	add_thread(workers);
	if (!workers->threads)
		shutdown(socket, SHUT_RDWR);
	pthread_mutex_unlock(&workers->lock);
	return workers;
}

void workers_stop(struct workers *workers)
{
	uint64_t until = collect_now_ns() + LAST_CALLS_NS;
	struct timespec deadline = {(time_t)(until / NS_PER_SECOND), (long)(until % NS_PER_SECOND)};
	pthread_mutex_lock(&workers->lock);
	workers->is_stopping = true;
	shutdown(workers->socket, SHUT_RDWR);
	while (workers->threads &&
	       pthread_cond_clockwait(&workers->left, &workers->lock, CLOCK_MONOTONIC, &deadline) == 0)
		continue;
	workers->is_abandoned = true;
	unlock_and_free_if(workers, !workers->threads);
}
