/*
 * The privileged half of tracing: it loads and attaches the BPF programs. Like the collector's host, it
 * trusts nothing in a request. The one descriptor that it gives out is the ring buffer's.
 */
#ifndef PITCHPIPE_BPF_PROBES_H
#define PITCHPIPE_BPF_PROBES_H

#include <pthread.h>

#include "daemon/collect/host.h"

enum probe_operation {
	PROBE_LOAD,        /* the descriptor is the ring buffer of struct trace_event */
	PROBE_WATCH_AGENT, /* attaches to its probes */
	PROBE_WATCH_STOCK, /* includes it in what the scheduler hooks report */
	PROBE_FORGET,
	PROBE_SCHEDULER_ON, /* the hooks that run for the whole host */
	PROBE_SCHEDULER_OFF,
	PROBE_COUNT_DROPS,
};

struct probe_request {
	uint32_t operation;
	pid_t pid;
	uint64_t start_ticks;
};

struct probe_reply {
	char problem[HOST_REASON_SIZE]; /* empty for success */
	bool is_shortage;               /* of descriptors or memory, so the request may succeed later */
	bool has_ended;                 /* the process has, which is what the problem comes to */
	uint64_t events_dropped;
};

/* Starts zeroed, but for the lock and the host, which says what is a runtime. Nothing outlasts the process.
 */
struct probes {
	struct host *host;
	pthread_mutex_t lock; /* for all below; never held while looking at a process */
	struct suspension_bpf *programs;
	struct attachment *attachments;
};

/* Runs on several threads. Always fills the reply. Returns a descriptor that the caller then owns, or -1. */
int probes_serve(struct probes *probes, const struct probe_request *request, struct probe_reply *reply);

#endif
