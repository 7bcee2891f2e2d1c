/* What the files of the service share. */
#ifndef PITCHPIPE_SERVICE_INTERNAL_H
#define PITCHPIPE_SERVICE_INTERNAL_H

#include "daemon/service/convert.h"
#include "daemon/service/listing.h"
#include "daemon/service/service.h"
#include "proto/bytes.h"

enum { WORST_KEPT = 16 };

/* What a call asks of its target. Each kind has its own allowance, so that readers cannot hold up a pitch. */
enum burden {
	BURDEN_NONE,
	BURDEN_SAMPLE,
	BURDEN_QUESTION,
	BURDEN_LISTING,
	BURDEN_CHANGE,
	BURDEN_SESSION,
	BURDEN_COUNT
};

struct service {
	struct event_base *base;
	struct collector *collector;
	struct collect_observer observer;
	struct suspension_tracer tracer;
	struct health *health;
	struct health unread_health; /* until it is given another */
	unsigned interval_ms;
	bool discovers; /* processes may still appear after the first scan */
	bool settled;
	struct service_call *calls;
};

/* Behind process->user. */
struct watched {
	struct service *service;
	void *slot;
	const char *suspension_source;
	struct allowance allowances[BURDEN_COUNT];
	unsigned followers;
	Pp__Suspension *in_progress; /* or NULL */
	size_t worst_count;
	Pp__Suspension *worst[WORST_KEPT + 1];
};

enum call_state { CALL_NEW, CALL_AWAITING, CALL_RUNNING, CALL_OVER };

struct service_call {
	struct service *service;
	struct caller caller;
	Pp__Request *request;
	service_reply_fn *on_reply;
	service_listing_fn *on_listing; /* or NULL */
	void *context;
	enum call_state state;
	struct event *wake; /* starts it, paces it, and frees it once it is over */
	struct process *target;
	struct collect_subscription *subscription;
	struct collect_request *pending;
	enum burden burden;
	bool has_turn;       /* it has waited for the one that it was given */
	uint64_t session_ns; /* when it began to share an event session, or 0 */
	bool following;
	bool selects;               /* the subscription decides which series are sent, and when */
	struct builder gathered;    /* the chunks of an agent's answer */
	struct builder chunk_sizes; /* of those that hold methods */
	struct listing *listing;    /* still being written; or NULL */
	uint64_t listing_work_ns;   /* what the one before took */
	struct service_call *prev, *next;
};

static inline struct watched *watched_of(const struct process *process)
{
	return process->user;
}

/* call.c */
void call_free(struct service_call *call);
void call_wake_after(struct service_call *call, uint64_t delay_ms);
void call_set_following(struct service_call *call, bool following);
bool caller_may_see(const struct caller *caller, struct process *process);
/* `selection` is as for convert_process(). */
Pp__Process *caller_describe(struct obstack *arena, const struct caller *caller,
                             const struct process *process, const struct collect_subscription *selection,
                             bool with_distributions);
/* These do nothing once the call is over, and a reply with `last` ends it. */
void call_send(struct service_call *call, Pp__Reply *reply);
void call_send_with_target(struct service_call *call, Pp__Reply *reply);
void call_send_target(struct service_call *call, bool last);
void call_send_list(struct service_call *call, bool last);
void call_send_notice(struct service_call *call, const char *notice);
__attribute__((format(printf, 3, 4))) void call_fail(struct service_call *call, Pp__Error__Code code,
                                                     const char *format, ...);

/* dispatch.c: starts the calls that were waiting for this process. */
void dispatch_awaiting(struct service *service, struct process *process);

/* listing.c: sends a reply with the processes, or with the methods that the call has gathered. */
void listing_send(struct service_call *call, const Pp__Reply *ending);
void listing_detach(struct service_call *call);

/* pace.c: whether the call may go to its target now. If not, it has been answered or will be woken. */
bool pace_admit(struct service_call *call, struct process *target);
void pace_release(const struct service_call *call);

/* command.c: one answer from the call's target. */
void command_start(struct service_call *call);

/* watch.c */
void watch_all(struct service_call *call);
void watch_target(struct service_call *call);
/* Sends the target's new sample, unless the caller has used up its share of the loop's time. */
void watch_send_round(struct service_call *call);

/* suspensions.c */
void suspensions_add_collection(struct process *process, const struct gc_suspension *event);
void suspensions_describe(struct obstack *arena, const struct service_call *call, Pp__Process *message);
void suspensions_forget(struct watched *watched);

#endif
