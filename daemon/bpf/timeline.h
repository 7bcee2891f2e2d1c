/* Puts one process's trace events together into suspensions. It does no I/O and reads no clock. */
#ifndef PITCHPIPE_BPF_TIMELINE_H
#define PITCHPIPE_BPF_TIMELINE_H

#include "daemon/bpf/events.h"
#include "proto/bytes.h"

/* The last thread to stop. */
struct late_thread {
	uint32_t tid; /* 0 if none is known */
	char name[TRACE_THREAD_NAME_SIZE];
	uint64_t spent_ns[THREAD_STATE_COUNT]; /* of use only if the scheduler was traced throughout */
};

/* An agent's current or latest suspension. Starts zeroed. Text in it may be any bytes. */
struct agent_timeline {
	bool is_open;
	uint32_t number;
	enum trace_reason reason;
	uint64_t begin_ns;
	uint64_t stopped_ns; /* 0 while a thread is awaited */
	uint64_t held_ns;    /* once it is over */
	struct late_thread late;
	uint32_t unanswered; /* the inner id of a thread that never stopped, or 0 */
	char method[TRACE_METHOD_SIZE];
	struct builder signalled, parked; /* inner ids */
};

/* True when the event completes a suspension. `method` follows a TRACE_STOPPED event. */
bool agent_timeline_feed(struct agent_timeline *timeline, const struct trace_event *event,
                         const char *method);
/* The inner id of a thread that was asked to stop and has not, or 0. */
uint32_t agent_timeline_awaited(const struct agent_timeline *timeline);
void agent_timeline_fini(struct agent_timeline *timeline);

/* The runtime's account of a suspension comes about 100 ms after the kernel's, which waits here. */
enum { STOCK_EVENTS_KEPT = 4096 };

struct stock_timeline {
	uint64_t first, end; /* counts of events; each one's place is that modulo STOCK_EVENTS_KEPT */
	struct trace_event events[STOCK_EVENTS_KEPT];
};

/* False if that pushed out an event which may still have been of use. */
bool stock_timeline_feed(struct stock_timeline *timeline, const struct trace_event *event);
/* Infers the late thread of the suspension between those times, and forgets what is older. */
struct late_thread stock_timeline_explain(struct stock_timeline *timeline, uint64_t begin_ns,
                                          uint64_t stopped_ns);

#endif
