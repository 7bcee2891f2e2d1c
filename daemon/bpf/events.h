/* What the BPF programs and the daemon share. */
#ifndef PITCHPIPE_BPF_EVENTS_H
#define PITCHPIPE_BPF_EVENTS_H

#include <linux/types.h>

enum {
	TRACE_RING_SIZE = 1 << 20,
	TRACE_MAX_PROCESSES = 4096,
	TRACE_THREAD_NAME_SIZE = 16,
	TRACE_METHOD_SIZE = 256,
};

enum trace_kind {
	/* From an agent's probes. */
	TRACE_BEGIN,     /* value: the reason */
	TRACE_SIGNALLED, /* value: a thread that is asked to stop, by its id in the process's namespace */
	TRACE_PARKED,    /* on that thread */
	TRACE_STOPPED,   /* on the last thread to answer; a struct trace_stopped_event */
	TRACE_END,       /* value: the thread that never answered, or 0 */

	/* From the kernel's view of a stock runtime. */
	TRACE_INTERRUPTED, /* the thread was sent the runtime's suspension signal */
	TRACE_ASLEEP,      /* a thread that was sent it now waits on a futex */
};

enum trace_reason { TRACE_FOR_PITCH, TRACE_FOR_COLLECTION, TRACE_REASON_COUNT };

enum thread_state { THREAD_RUNNING, THREAD_WAITING, THREAD_BLOCKED, THREAD_STATE_COUNT };

/* Ids are those of the daemon's pid namespace, and times are CLOCK_MONOTONIC. */
struct trace_event {
	__u64 ns;
	/*
	 * How the thread's time divides, while the scheduler is traced: in an agent since the suspension
	 * began, and in a stock runtime since the first signal after it last slept.
	 */
	__u64 spent_ns[THREAD_STATE_COUNT];
	__u64 held_ns; /* of TRACE_END: the longest hold of a thread, by the runtime's clock */
	__u32 kind;
	__u32 pid;
	__u32 tid;
	__u32 inner_tid; /* in the process's own namespace */
	__u32 value;
	__u32 number; /* of an agent's suspension */
	char thread_name[TRACE_THREAD_NAME_SIZE];
};

struct trace_stopped_event {
	struct trace_event event;
	char method[TRACE_METHOD_SIZE];
};

/* A value of the map of watched processes, whose key is the pid. */
struct traced_process {
	__u64 begin_ns; /* of an agent's suspension, until every thread has stopped; otherwise 0 */
	__u32 is_stock;
};

/* The attach cookie of a probe site. One program serves every site. */
union site_cookie {
	__u64 bits;
	struct {
		__u32 pid;
		__u8 kind;
		__u8 registers[3]; /* the words of struct pt_regs that hold the probe's arguments */
	};
};

#endif
