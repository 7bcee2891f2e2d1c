/*
 * Finds the runtimes on a host and keeps their samples current, on one libevent loop and thread.
 *
 * Callbacks run from the loop, never from inside the call that set them up. They may subscribe,
 * unsubscribe, request and cancel, but not free the collector. Running out of memory for a small
 * object aborts. Ignore SIGPIPE, and allow three descriptors for each process. Whatever looks at a process
 * runs on other threads, or in another process, since it can hang.
 */
#ifndef PITCHPIPE_COLLECT_COLLECT_H
#define PITCHPIPE_COLLECT_COLLECT_H

#include "daemon/collect/host.h"
#include "daemon/collect/sample.h"
#include "proto/counters.h"

struct event_base;
struct collector;
struct collect_subscription;
struct collect_request;

enum runtime_kind { RUNTIME_CORECLR, RUNTIME_PITCHPIPE };

/* "coreclr" or "pitchpipe". */
const char *runtime_kind_name(enum runtime_kind kind);

enum totals_source {
	TOTALS_NONE,      /* none yet, or none to be had: see totals_problem */
	TOTALS_AGENT,     /* pushed by our agent */
	TOTALS_MEMORY,    /* read from outside */
	TOTALS_EVENTPIPE, /* the fallback: time is since the attach */
};

/* Valid from on_added until on_removed returns. Strings are valid UTF-8, never NULL, and untrusted. */
struct process {
	pid_t pid;
	pid_t namespace_pid;
	uid_t uid;            /* as last seen: see process_owner() */
	uint64_t start_ticks; /* with pid, names a process for good */
	uint64_t start_ns;    /* CLOCK_MONOTONIC */
	enum runtime_kind runtime;
	const char *name; /* the entry assembly's */
	const char *version;
	const char *container;    /* a short container id, or "" */
	const char *unit;         /* a systemd unit, or "" */
	const char *command_line; /* may hold secrets: not for HTTP */
	const char *unreachable;  /* why its diagnostics socket cannot be used now, or "" */
	enum totals_source totals_source;
	const char *totals_problem; /* why the totals are not read from outside, or "" */
	struct series_set series;
	void *user; /* the observer's own */
};

enum collect_log_level { COLLECT_DEBUG, COLLECT_INFO, COLLECT_WARNING };

/* Every member may be NULL. */
struct collect_observer {
	/* Whether to watch a process. Asked once it has a name; it has no series or user yet. */
	bool (*wants)(void *context, const struct process *process);
	void (*on_added)(void *context, struct process *process);
	void (*on_sample)(void *context, struct process *process);
	/* Comes after its last sample and its requests' callbacks. Its subscriptions end with it. */
	void (*on_removed)(void *context, struct process *process);
	/* Once: each process found by the first scan has its first values, or a reason for having none. */
	void (*on_settled)(void *context);
	/* For each GC suspension of a stock runtime, while some subscription asks for gc_events. */
	void (*on_suspension)(void *context, struct process *process, const struct gc_suspension *suspension);
	/* One line that may hold text from the process; process may be NULL. */
	void (*log)(void *context, enum collect_log_level level, const struct process *process,
	            const char *message);
	void *context;
};

enum collect_depth {
	COLLECT_WATCH,    /* follow processes as they come and go, and sample them each interval */
	COLLECT_SNAPSHOT, /* one scan and one sample of each; on_settled says when */
	COLLECT_IDENTIFY, /* one scan, names and /proc figures; never a session or a subscription */
};

struct collect_options {
	host_call_fn *host_call; /* host_serve, to run on threads of this process; or NULL, and then... */
	void *host_context;
	int host_socket;      /* ...a socket to host_start_workers() in another, which the collector takes */
	const char *scan_dir; /* the host's, if it has one: watched to see new sockets at once */
	enum collect_depth depth;
	pid_t only_pid;       /* 0 for all */
	unsigned interval_ms; /* 0 for 1000 */
	bool no_fallback;     /* never open a session just for the JIT totals */
	bool no_memory_reads; /* never read totals from outside */
	bool keep_suspended;  /* --resume-runtime false: leave runtimes waiting on the reverse port */
	struct collect_observer observer;
};

/* Raises the limit on descriptors as far as it goes. Children inherit that. */
void collect_allow_all_descriptors(void);

/* The first scan runs when the loop does. Options are copied. */
struct collector *collector_new(struct event_base *base, const struct collect_options *options);

/* Stops sessions properly, waiting a few seconds at most, and frees everything. No callback runs. */
void collector_free(struct collector *collector);

/* For a reloaded configuration: a new interval; and asking wants() again about every process. */
void collector_set_interval(struct collector *collector, unsigned interval_ms);
void collector_rescan(struct collector *collector);

/* In order of discovery: pass NULL for the first. */
struct process *collector_next(const struct collector *collector, const struct process *previous);
struct process *collector_find(const struct collector *collector, pid_t pid);

/* Says in one line why collector_find() has nothing for a pid: no such process, no runtime in it... */
typedef void collect_explain_fn(void *context, const char *reason);
struct collect_request *collector_explain(struct collector *collector, pid_t pid, collect_explain_fn *done,
                                          void *context);

/* Its effective user now, for deciding who may see it. If that has changed, its requests fail. */
uid_t process_owner(struct process *process);

/* Reads now what needs no answer from the process (/proc, totals from outside), if that is quick. */
void process_refresh(struct process *process);

/* Adds a duration that was measured elsewhere to one of its histograms. It goes out with the next round. */
void process_observe(struct process *process, enum histogram_id id, const char *reason, double seconds);

/* Reads a stock runtime afresh, or asks an agent for a sample. Then done runs, with error NULL or the cause.
 */
typedef void collect_done_fn(void *context, struct process *process, const char *error);
struct collect_request *process_snapshot(struct process *process, collect_done_fn *done, void *context);

/*
 * Sends an agent one command of the protobuf set (pitch, budget, methods, profile) with its packed
 * request. The callback gets each packed chunk of the reply, or as the last an error in
 * words: a stock runtime cannot pitch, the process ended, no answer in time.
 */
typedef void collect_reply_fn(void *context, const char *error, const uint8_t *reply, size_t size, bool last);
struct collect_request *process_request(struct process *process, uint16_t command, const uint8_t *request,
                                        size_t size, collect_reply_fn *on_reply, void *context);

/* Only before its last callback. A command already sent still takes effect. */
void collect_request_cancel(struct collect_request *request);

/* What one client, or the configuration, wants of a process beyond the defaults. */
struct collect_wish {
	const char *counters;      /* dotnet-counters' syntax, "System.Runtime[a,b],Other"; NULL for none */
	unsigned interval_seconds; /* 0 for 1 */
	unsigned max_histograms;   /* 0 for dotnet-counters' defaults */
	unsigned max_time_series;
	bool gc_events;
	/* For a standing wish: keeps to what leaves dotnet-counters working for other people, where it can.
	 */
	bool in_background;
	/* Each may be NULL. on_sample: a round updated series that this wish selects. */
	void (*on_sample)(void *context, struct process *process);
	/* What the user should know: a failed session (is_error), a limit reached, settings adopted. */
	void (*on_notice)(void *context, struct process *process, bool is_error, const char *message);
	void *context;
};

/* Checks a counter selection without subscribing. */
bool collect_selection_check(const char *counters, char reason[HOST_REASON_SIZE]);

/*
 * All subscriptions to a stock runtime share one EventPipe session, at the shortest interval asked for;
 * it stops, and its series go, with the last of them. On an agent they only shorten the interval.
 * Rounds may so come faster than asked: take a rate from the totals. Subscribing inside on_added
 * starts the session before a runtime that waits on the reverse port is resumed.
 * Returns NULL and the cause for a bad wish.
 */
struct collect_subscription *process_subscribe(struct process *process, const struct collect_wish *wish,
                                               char reason[HOST_REASON_SIZE]);
void collect_unsubscribe(struct collect_subscription *subscription);

/*
 * Whether dotnet-counters would show this series for the wish: a Meter hides the EventCounters of the
 * same name unless they are asked for by prefix. On an agent, System.Runtime selects its counters.
 */
bool collect_subscription_selects(const struct collect_subscription *subscription,
                                  const struct series *series);

/* Running totals for the daemon's own health. */
#define COLLECT_STATISTICS(X)                                                      \
	X(processes_seen, "Runtimes found")                                        \
	X(samples, "Rounds of samples taken or received")                          \
	X(samples_lost, "Samples that agents could not deliver")                   \
	X(sessions_started, "EventPipe sessions started")                          \
	X(events, "EventPipe events decoded")                                      \
	X(events_lost, "EventPipe events that runtimes dropped")                   \
	X(stream_errors, "Streams that were damaged, refused or silent")           \
	X(streams_shed, "Event streams given up at the limit of their memory")     \
	X(command_timeouts, "Diagnostics commands that got no answer in time")     \
	X(reads_stalled, "Looks at a process that hung in the kernel for seconds") \
	X(shortages, "Steps put off for want of descriptors or memory")            \
	X(series_dropped, "Values dropped at a limit, or as impossible totals")

struct collect_statistics {
#define AS_FIELD(name, help) uint64_t name;
	COLLECT_STATISTICS(AS_FIELD)
#undef AS_FIELD
};

const struct collect_statistics *collector_statistics(const struct collector *collector);

#endif
