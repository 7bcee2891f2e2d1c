/* Method load and unload events on their way from the threads that cause them to the server's. */
#ifndef AGENT_EVENT_QUEUE_H
#define AGENT_EVENT_QUEUE_H

#include "proto/bytes.h"

/* Followed in the queue by `size` bytes: the payload of .NET's MethodLoadVerbose or MethodUnloadVerbose. */
struct queued_event {
	uint64_t monotonic_ns;
	uint32_t thread;
	uint32_t size;
	bool is_load;
};

/* Events are queued only while some session has joined. */
void event_queue_join(void);
void event_queue_leave(void);
bool event_queue_is_wanted(void);

/* From any thread. When the queue is full, the event is dropped and counted. */
void event_queue_post(bool is_load, const struct builder *payload);

/*
 * Hands over the queue, and the count dropped, once its oldest event has waited long enough to be worth
 * a write; a `now` of NEVER takes it at once. Returns when to ask again.
 */
uint64_t event_queue_take(uint64_t now, struct builder *events, uint32_t *dropped);

/* In a forked child, which has no sessions. */
void event_queue_forget(void);

#endif
