/* The collector's own state. */
#ifndef PITCHPIPE_COLLECT_COLLECTOR_H
#define PITCHPIPE_COLLECT_COLLECTOR_H

#include <event2/event.h>

#include "daemon/collect/channel.h"
#include "daemon/collect/collect.h"
#include "daemon/collect/support.h"

struct target;
struct discovery;

struct collector {
	struct event_base *base;
	struct collect_options options;
	struct collect_statistics statistics;
	struct target *targets;  /* a hash table by pid, in order of discovery */
	struct channel *channel; /* to the host */
	struct host_server server;
	struct workers *workers; /* NULL if the host is in another process */
	struct discovery *discovery;
	struct callers *callers;
	struct inspection *inspections; /* a hash table by pid */
	struct collect_request *explanations;
	struct {
		struct channel_call *call;
		struct event *removals; /* NULL until the host has given its queue */
		struct target *targets; /* a hash table by watch */
	} endings;
	struct batch *batch;
	struct event *tick;   /* pending only while a stock runtime is watched */
	struct event *settle; /* reports that the first scan's processes have settled */
	size_t unsettled;
	size_t stream_bytes;       /* that all event streams hold */
	uint64_t hurried_until_ns; /* process_refresh() does not wait, since that has just been in vain */
	uint64_t shortage_logged_ns;
	bool has_scanned;
	bool has_settled;
	/* Scratch space, for one callback at a time. */
	struct host_request request;
	uint8_t input[65536];
	_Alignas(max_align_t) uint8_t unpacked[1 << 19];
};

/* Starts an operation of host.h, as channel_send() does. The answer is a struct host_reply. */
struct host_call {
	enum host_operation operation;
	uint32_t flags;
	struct host_process process;
	const struct builder *message; /* to send, with its deadline */
	uint64_t deadline_ns;
	channel_answer_fn *on_answer;
	void *context;
};
void collector_call(struct collector *collector, struct channel_call **handle, struct host_call call);
/* Whether a call failed for trouble of our own, which says nothing about the process. */
bool collector_was_hindered(const struct host_reply *reply);

/* Counts a step that failed for want of descriptors or memory, and logs one now and then. */
void collector_note_shortage(struct collector *collector, const char *cause);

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

enum inspection_flag {
	INSPECT_THOROUGHLY = 1, /* see HOST_SEARCH_MAPS */
	INSPECT_AFRESH = 2,     /* even if the pid is known, since another program may have it now */
	INSPECT_CALLER = 4,     /* it has dialled the reverse port */
};

/* inspection.c: makes a target of the process, in a moment, if it is a runtime. */
void inspection_start(struct collector *collector, pid_t pid, unsigned flags);
/* The first scan waits no longer for this one. */
void inspection_give_up(struct collector *collector, pid_t pid);
void inspection_free_all(struct collector *collector);

/* endings.c: hears of the stock runtimes that begin to shut down. */
void endings_start(struct collector *collector);
void endings_stop(struct collector *collector);

/* callers.c: follows the reverse port, if there is one. Freeing it resumes all who wait. */
struct callers *callers_new(struct collector *collector);
void callers_free(struct callers *callers);
void callers_resume(struct callers *callers, pid_t pid);

struct discovery *discovery_new(struct collector *collector);
void discovery_free(struct discovery *discovery);
/* Has another look at a pid in a moment. */
void discovery_recheck(struct discovery *discovery, pid_t pid);
/* Has another look at every process later, since one could not be inspected. */
void discovery_rescan_later(struct discovery *discovery);

#endif
