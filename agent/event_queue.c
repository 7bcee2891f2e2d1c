#include "agent/event_queue.h"

#include <unistd.h>

#include "agent/self.h"
#include "agent/server.h"

#define BATCH_TIME (10 * MILLISECOND)

enum { QUEUE_LIMIT = 8 << 20 };

/* The lock guards all but `sessions`. */
static struct queue {
	pthread_mutex_t lock;
	_Atomic unsigned sessions;
	struct builder events;
	uint32_t dropped;
	uint64_t due;
} queue = {.lock = PTHREAD_MUTEX_INITIALIZER, .due = NEVER};

void event_queue_join(void)
{
	queue.sessions++;
}

void event_queue_leave(void)
{
	queue.sessions--;
}

bool event_queue_is_wanted(void)
{
	return queue.sessions != 0;
}

static void append(struct queued_event *event, const struct builder *payload)
{
	event->monotonic_ns = clock_ns();
	uint8_t *room = NULL;
	if (!payload->failed && queue.events.size < QUEUE_LIMIT)
		room = builder_extend(&queue.events, sizeof(*event) + payload->size);
	if (room)
		memcpy(mempcpy(room, event, sizeof(*event)), payload->data, payload->size);
	else
		queue.dropped++;
	if (queue.due == NEVER) {
		queue.due = event->monotonic_ns + BATCH_TIME;
		server_wake();
	}
}

void event_queue_post(bool is_load, const struct builder *payload)
{
	struct queued_event event = {
	        .thread = (uint32_t)gettid(), .size = (uint32_t)payload->size, .is_load = is_load};
	pthread_mutex_lock(&queue.lock);
	append(&event, payload);
	pthread_mutex_unlock(&queue.lock);
}

uint64_t event_queue_take(uint64_t now, struct builder *events, uint32_t *dropped)
{
	*events = (struct builder){0};
	*dropped = 0;
	pthread_mutex_lock(&queue.lock);
	if (queue.due <= now) {
		*events = queue.events;
		*dropped = queue.dropped;
		queue.events = (struct builder){0};
		queue.dropped = 0;
		queue.due = NEVER;
	}
	uint64_t due = queue.due;
	pthread_mutex_unlock(&queue.lock);
	return due;
}

void event_queue_forget(void)
{
	queue = (struct queue){.lock = PTHREAD_MUTEX_INITIALIZER, .due = NEVER};
}
