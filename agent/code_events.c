#include "agent/code_events.h"

#include <unistd.h>

#include "agent/self.h"
#include "agent/server.h"

#define BATCH_TIME (10 * MILLISECOND)

enum { QUEUE_LIMIT = 8 << 20 };

/* The lock guards the rest. `sessions` may be read without it, as a hint. */
static struct queue {
	pthread_mutex_t lock;
	_Atomic unsigned sessions;
	struct builder events;
	uint32_t dropped;
	uint64_t due;
} queue = {.lock = PTHREAD_MUTEX_INITIALIZER, .due = NEVER};

void code_events_join(void)
{
	queue.sessions++;
}

void code_events_leave(void)
{
	/* Once this returns, no thread is about to wake a server that may be closing. */
	pthread_mutex_lock(&queue.lock);
	queue.sessions--;
	pthread_mutex_unlock(&queue.lock);
}

bool code_events_wanted(void)
{
	return queue.sessions != 0;
}

static void append(struct code_event *event, const struct builder *payload)
{
	event->monotonic_ns = self_now();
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

void code_events_post(bool is_load, const struct builder *payload)
{
	struct code_event event = {
	        .thread = (uint32_t)gettid(), .size = (uint32_t)payload->size, .is_load = is_load};
	pthread_mutex_lock(&queue.lock);
	if (queue.sessions)
		append(&event, payload);
	pthread_mutex_unlock(&queue.lock);
}

uint64_t code_events_take(uint64_t now, struct builder *events, uint32_t *dropped)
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

void code_events_forget(void)
{
	queue = (struct queue){.lock = PTHREAD_MUTEX_INITIALIZER, .due = NEVER};
}
