/* The collector's own state. */
#ifndef PITCHPIPE_COLLECT_COLLECTOR_H
#define PITCHPIPE_COLLECT_COLLECTOR_H

#include <event2/event.h>

#include "daemon/collect/collect.h"
#include "daemon/collect/support.h"

struct target;
struct discovery;

struct collector {
	struct event_base *base;
	struct collect_options options;
	struct collect_statistics statistics;
	struct target *targets; /* a hash table by pid, in order of discovery */
	struct discovery *discovery;
	struct batch *batch;
	struct event *tick;   /* pending only while a stock runtime is watched */
	struct event *settle; /* reports that the first scan's processes have settled */
	size_t unsettled;
	bool has_scanned;
	bool has_settled;
	/* Scratch space, for one callback at a time. */
	struct host_request request;
	uint8_t input[65536];
	_Alignas(max_align_t) uint8_t unpacked[1 << 19];
};

/* Runs an operation of host.h on a process. Returns its descriptor, or -1. */
int collector_call(struct collector *collector, enum host_operation operation, uint32_t flags,
                   struct host_caller process, struct host_reply *reply);
int collector_send(struct collector *collector, uint32_t flags, struct host_caller process,
                   const uint8_t *message, size_t size, struct host_reply *reply);
/* Whether a call failed for trouble of our own, which says nothing about the process. */
bool collector_was_hindered(const struct host_reply *reply);

void collector_log(const struct collector *collector, enum collect_log_level level,
                   const struct process *process, const char *format, ...)
        __attribute__((format(printf, 4, 5)));

/* Starts the sampling timer, unless it runs. */
void collector_start_ticking(struct collector *collector);
/* To be called when has_scanned or unsettled has changed. */
void collector_check_settled(struct collector *collector);

/* Starts or restarts an event's timeout. */
void collect_arm(struct event *event, uint64_t delay_ns);

/* Frees an event, which may be NULL, and closes its descriptor. */
void collect_close_event(struct event *event);

struct discovery *discovery_new(struct collector *collector);
void discovery_free(struct discovery *discovery);
/* Has another look at a pid in a moment. */
void discovery_recheck(struct discovery *discovery, pid_t pid);
/* Has another look at every process later, since one could not be inspected. */
void discovery_rescan_later(struct discovery *discovery);

#endif
