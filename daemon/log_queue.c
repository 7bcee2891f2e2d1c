#include "daemon/log_queue.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <utlist.h>

#include "daemon/collect/support.h"

enum { QUEUED_MAX = 256 << 10, PATIENCE_MS = 250, FLUSH_PATIENCE_MS = 1000 };

struct line {
	struct line *prev, *next;
	uint64_t lost_before; /* for want of room */
	size_t size;
	char text[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;

/* Under the lock. */
static struct {
	bool has_thread;
	bool is_slow;       /* the latest line took long to write */
	struct line *lines; /* the first is being written */
	size_t size;
	uint64_t lost_since_last;
	uint64_t lost;
	uint64_t *published_lost;
} queue;

/* Standard error is shared with other programs, one of which may have made it non-blocking. */
static bool write_whole(const char *text, size_t size)
{
	static bool is_mid_line;
	if (is_mid_line && write(STDERR_FILENO, "\n", 1) != 1)
		return false;
	size_t done = 0;
	while (done < size) {
		ssize_t written = write(STDERR_FILENO, text + done, size - done);
		if (written > 0)
			done += (size_t)written;
		else if (errno == EAGAIN || errno == EINTR)
			poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, -1);
		else
			break;
	}
	is_mid_line = done && done < size;
	return done == size;
}

static bool write_loss(uint64_t count)
{
	char text[80];
	return write_whole(text,
	                   (size_t)snprintf(text, sizeof(text),
	                                    "pitchpiped: %" PRIu64 " lines of the log were lost\n", count));
}

static void *write_lines(void *unused)
{
	(void)unused;
	pthread_mutex_lock(&lock);
	for (uint64_t untold = 0;;) {
		while (!queue.lines)
			pthread_cond_wait(&changed, &lock);
		struct line *line = queue.lines;
		pthread_mutex_unlock(&lock);
		uint64_t began_ns = collect_now_ns();
		untold += line->lost_before;
		if (untold && write_loss(untold))
			untold = 0;
		bool is_lost = !write_whole(line->text, line->size);
		untold += is_lost;
		pthread_mutex_lock(&lock);
		queue.is_slow = collect_now_ns() - began_ns > PATIENCE_MS * NS_PER_MS / 10;
		queue.lost += is_lost;
		queue.size -= line->size;
		DL_DELETE(queue.lines, line);
		free(line);
		pthread_cond_broadcast(&changed);
	}
	return NULL;
}

static void await_empty(uint64_t patience_ms)
{
	uint64_t until_ns = collect_now_ns() + patience_ms * NS_PER_MS;
	struct timespec until = {(time_t)(until_ns / NS_PER_SECOND), (long)(until_ns % NS_PER_SECOND)};
	while (queue.lines && pthread_cond_clockwait(&changed, &lock, CLOCK_MONOTONIC, &until) == 0)
		continue;
}

void log_queue_start(uint64_t *lost)
{
	pthread_t thread;
	pthread_mutex_lock(&lock);
	queue.published_lost = lost;
	queue.has_thread =
	        pthread_create(&thread, NULL, write_lines, NULL) == 0 && pthread_detach(thread) == 0;
	pthread_mutex_unlock(&lock);
}

void log_queue_flush(void)
{
	pthread_mutex_lock(&lock);
	queue.published_lost = NULL;
	await_empty(FLUSH_PATIENCE_MS);
	pthread_mutex_unlock(&lock);
}

static void enqueue(const char *text, size_t size)
{
	struct line *line = queue.size + size <= QUEUED_MAX ? malloc(sizeof(*line) + size) : NULL;
	if (!line) {
		queue.lost++;
		queue.lost_since_last++;
		return;
	}
	/* A log that keeps up is waited for, so that an action is on record before its answer goes out. */
	bool keeps_up = !queue.lines && !queue.is_slow &&
	                poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, 0) == 1;
	*line = (struct line){.lost_before = queue.lost_since_last, .size = size};
	memcpy(line->text, text, size);
	DL_APPEND(queue.lines, line);
	queue.size += size;
	queue.lost_since_last = 0;
	pthread_cond_broadcast(&changed);
	if (keeps_up)
		await_empty(PATIENCE_MS);
}

void log_queue_add(const char *line, size_t size)
{
	pthread_mutex_lock(&lock);
	if (queue.has_thread)
		enqueue(line, size);
	else
		write_whole(line, size);
	if (queue.published_lost)
		*queue.published_lost = queue.lost;
	pthread_mutex_unlock(&lock);
}
