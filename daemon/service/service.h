/*
 * Answers control requests from a collector. The daemon serves it on its socket and over HTTP, and the
 * client runs one of its own when there is no daemon. It lives on the collector's loop and thread.
 */
#ifndef PITCHPIPE_SERVICE_SERVICE_H
#define PITCHPIPE_SERVICE_SERVICE_H

#include "daemon/collect/collect.h"
#include "daemon/health.h"
#include "daemon/service/allowance.h"
#include "proto/control.pb-c.h"

struct service;
struct service_call;

/* What a caller may do. */
struct caller {
	uid_t uid;
	bool sees_all; /* otherwise only the processes of uid */
	bool sees_command_line;
	bool may_act; /* pitch, change a budget, open a session, read methods' names or a profile */
	struct allowance *allowance; /* pays for the work done for it; or NULL */
};

#define CALLER_UNRESTRICTED ((struct caller){.sees_all = true, .sees_command_line = true, .may_act = true})

/* Makes the collector too. The options' observer is still called, but process->user is the service's. */
struct service *service_new(struct event_base *base, const struct collect_options *options);
/* Calls still open end without a reply. */
void service_free(struct service *service);
struct collector *service_collector(const struct service *service);
/* Where to count what the service refuses or holds back. */
void service_set_health(struct service *service, struct health *health);
void service_set_interval(struct service *service, unsigned interval_ms);
/* What the observer has in place of process->user. */
void **service_process_slot(const struct process *process);

/* The reply is borrowed. The call is over once a reply has `last`. */
typedef void service_reply_fn(void *context, const Pp__Reply *reply);

/* Copies the caller and the request. Replies come from the loop, never from inside this function. */
struct service_call *service_call(struct service *service, const struct caller *caller,
                                  const Pp__Request *request, service_reply_fn *on_reply, void *context);
/* Ends a call that is not over; also from inside its callback. */
void service_cancel(struct service_call *call);

/* Whether replies go on until the caller or the target leaves. */
bool request_has_many_replies(const Pp__Request *request);
/* Whether a request changes its target, and so belongs in an audit log. */
bool request_changes_target(const Pp__Request *request);
/* Whether it is refused without may_act. */
bool request_needs_authority(const Pp__Request *request);

/*
 * Takes suspensions from a better source than the runtime's own events. on_interest says when the first
 * PAUSES call starts to follow a process and when the last one ends.
 */
struct suspension_tracer {
	void (*on_interest)(void *context, struct process *process, bool interested);
	/* Reports what has not been reported yet, before a PAUSES call is answered. */
	void (*refresh)(void *context, struct process *process);
	/* May add the late thread to a stock runtime's suspension. Its strings must last until the next call.
	 */
	void (*explain)(void *context, struct process *process, const struct gc_suspension *event,
	                Pp__Suspension *suspension);
	void *context;
};

void service_set_tracer(struct service *service, const struct suspension_tracer *tracer);
/* `source` is static. It is "runtime" until set. */
void service_set_suspension_source(struct process *process, const char *source);
/* Copies it, keeps it while it is in progress or among the worst, and sends it to followers. */
void service_report_suspension(struct process *process, const Pp__Suspension *suspension);

#endif
