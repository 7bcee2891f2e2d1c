#include "daemon/collect/batch.h"

#include <stdlib.h>
#include <sys/epoll.h>

#include "daemon/collect/collector.h"

#define PAUSE_NS (50 * NS_PER_MS)

enum { STREAMS_PER_TURN = 256 };

struct batch {
	int poller;
	struct event *ready;
	struct event *pause;
};

static void on_turn(evutil_socket_t fd, short what, void *argument)
{
	(void)fd;
	(void)what;
	const struct batch *batch = argument;
	struct epoll_event streams[STREAMS_PER_TURN];
	int count = epoll_wait(batch->poller, streams, STREAMS_PER_TURN, 0);
	for (int i = 0; i < count; i++)
		event_active(streams[i].data.ptr, EV_READ, 0);
	if (count > 0)
		collect_arm(batch->pause, count == STREAMS_PER_TURN ? 0 : PAUSE_NS);
	else
		event_add(batch->ready, NULL);
}

struct batch *batch_new(struct event_base *base)
{
	struct batch *batch = collect_zeroed(sizeof(*batch));
	batch->poller = epoll_create1(EPOLL_CLOEXEC);
	batch->ready = collect_allocated(event_new(base, batch->poller, EV_READ, on_turn, batch));
	batch->pause = collect_allocated(evtimer_new(base, on_turn, batch));
	collect_arm(batch->pause, PAUSE_NS);
	return batch;
}

void batch_free(struct batch *batch)
{
	collect_close_event(batch->ready);
	event_free(batch->pause);
	free(batch);
}

void batch_add(struct batch *batch, struct event *readable)
{
	struct epoll_event interest = {.events = EPOLLIN, .data.ptr = readable};
	if (epoll_ctl(batch->poller, EPOLL_CTL_ADD, event_get_fd(readable), &interest) == 0)
		event_del(readable);
}

void batch_remove(struct batch *batch, struct event *readable)
{
	epoll_ctl(batch->poller, EPOLL_CTL_DEL, event_get_fd(readable), NULL);
}
