/* Method load and unload events on their way from the threads that cause them to the server's. */
#ifndef AGENT_CODE_EVENTS_H
#define AGENT_CODE_EVENTS_H

#include "proto/bytes.h"

/* Followed in the queue by `size` bytes: the payload of .NET's MethodLoadVerbose or MethodUnloadVerbose. */
struct code_event {
	uint64_t monotonic_ns;
	uint32_t thread;
	uint32_t size;
	bool is_load;
};

/* Events are queued only while some session has joined. For the server's thread, like code_events_take(). */
void code_events_join(void);
void code_events_leave(void);
bool code_events_wanted(void);

/* From any thread. When the queue is full, the event is dropped and counted. */
void code_events_post(bool is_load, const struct builder *payload);

/*
 * Hands over the queue, and the count dropped, once its oldest event has waited long enough to be worth
 * a write; a `now` of NEVER takes it at once. Returns when to ask again.
 */
uint64_t code_events_take(uint64_t now, struct builder *events, uint32_t *dropped);

/* In a forked child, which has no sessions. */
void code_events_forget(void);

#endif
