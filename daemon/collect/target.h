/*
 * A process that the collector knows. Callbacks only note what has happened and call target_wake();
 * one function then brings everything about the target up to date, from the event loop.
 */
#ifndef PITCHPIPE_COLLECT_TARGET_H
#define PITCHPIPE_COLLECT_TARGET_H

#include <uthash.h>

#include "daemon/collect/collector.h"
#include "daemon/collect/series.h"

#define TARGET_STALLED "looking at it hangs in the kernel, as on a stalled mount"

enum target_state {
	TARGET_IDENTIFYING,
	TARGET_WATCHED,
	TARGET_IGNORED, /* kept, so that it is not identified again */
};

struct target {
	struct process process; /* first, for target_of() */
	struct collector *collector;
	UT_hash_handle hh, by_watch;
	enum target_state state;
	uint64_t program; /* see struct host_process */
	uint64_t owner_read_ns;
	bool was_passed_over; /* discovery met its pid again, which may have been a successor */
	struct event *exit;   /* on its pidfd */
	struct event *alarm;
	uint64_t alarm_ns; /* 0 while the alarm is not set */
	bool is_ending;
	bool must_reconsider;
	bool is_settled;       /* it has its first values, or a reason for having none */
	bool is_of_first_scan; /* counted in the collector's `unsettled` */

	bool has_socket;
	bool has_coreclr;
	bool has_answered; /* any command */
	bool is_identified;
	bool has_failed_to_identify;
	bool is_waiting;        /* on the reverse port, to be resumed */
	unsigned major_version; /* of a stock runtime; 0 if unknown */
	struct link *links;
	struct link *probe;
	struct channel_call *review;
	bool is_reviewed; /* since its last failure */

	uint64_t retry_ns; /* nothing new is tried before this */
	uint64_t back_off_ns;
	uint64_t report_ns; /* when to report `trouble`; 0 if that is done */
	char *trouble;
	bool trouble_is_error;

	struct series_store store;
	struct collect_subscription *subscriptions;
	struct collect_request *requests;

	struct {
		struct link *link;
		unsigned interval_ms;
		bool is_flowing;    /* the link has brought a sample */
		uint64_t latest_ns; /* by the agent's clock */
	} agent;
	struct {
		struct channel_call *call; /* the reading under way */
		uint32_t flags;            /* of that reading */
		uint64_t started_ns;       /* of the latest reading */
		uint64_t read_ns; /* when the latest that has been answered started; 0 before the first */
		int hindrance;    /* an errno value, if trouble of our own spoiled that one */
		bool owes_round;
		bool owes_reading; /* the one under way may have begun too early */
		bool had_sessions; /* when it was first read, and we have stopped none since */
		int64_t clock_offset_ns;
		struct host_totals totals;
		uint64_t mappings_due_ns;
		uint64_t dialled_ns; /* 0 unless it has dialled the reverse port */
	} stock;
	struct {
		struct channel_call *call;
		bool has_asked;
		int watch; /* 0 for none */
	} ending;
	struct tracing *tracing; /* NULL until it needs a session */
};

static inline struct target *target_of(struct process *process)
{
	return (struct target *)process;
}

static inline struct host_process target_key(const struct target *target)
{
	return (struct host_process){target->process.pid, target->process.start_ticks, target->program};
}

struct target *target_find(const struct collector *collector, pid_t pid);
/* Brings the pid's target in line with an inspection that found a runtime. NULL if none can be made. */
struct target *target_adopt(struct collector *collector, const struct host_reply *reply,
                            bool is_of_first_scan);
/* Runs no callback. */
void target_free(struct target *target);

/* Has the target brought up to date after the delay, or earlier. */
void target_wake(struct target *target, uint64_t delay_ns);
/* Removes it, from the event loop. */
void target_end(struct target *target);
void target_settle(struct target *target);
/* Ends a round, and tells the observer and the subscribers. */
void target_publish(struct target *target);

/* Replaces one of the process's strings. */
void target_set_text(const char **field, const char *text);

/* Delays the next attempt, longer each time, and reports the cause unless the process turns out to be
 * exiting. */
void target_fail(struct target *target, bool is_error, const char *what, const char *cause);
/* For when no further attempt will be made: replaces the cause of the last failure with what holds now. */
void target_review_reach(struct target *target);
/* If the delay has not passed or the moment not come, these arrange a wake for then. */
bool target_has_come(struct target *target, uint64_t moment_ns);
bool target_may_retry(struct target *target);

/* identify.c: sends the next question about what the process is, if one is open. */
void identify_advance(struct target *target);

/* agent_feed.c: keeps the subscription to an agent as it should be. */
void agent_feed_advance(struct target *target);
/* The command that subscribes; an interval of 0 asks for one sample. */
struct builder agent_feed_request(unsigned interval_ms);
/* Takes a packed Sample into the series. False if it is malformed. */
bool agent_feed_take(struct target *target, struct cursor sample);

/* stock.c: what is read of a process from outside. */
void stock_read(struct target *target);      /* unless a reading is under way; its answer wakes the target */
void stock_read_last(struct target *target); /* as quickly as can be */
void stock_sample(struct target *target);
void stock_advance(struct target *target);
bool stock_needs_fallback(const struct target *target);

/* endings.c: has stock_read_last() called when the runtime begins to shut down. */
void endings_follow(struct target *target);
void endings_forget(struct target *target);

/* request.c: answers the requests that wait for nothing; with a cause, fails all of them. */
void request_advance(struct target *target);
void request_fail_all(struct target *target, const char *cause);
/* Withdraws them, since the process has changed its user. They fail when it next wakes. */
void request_disown_all(struct target *target);
void request_free_all(struct target *target);

#endif
