/* The record of who asked to change a process, and of what came of it. */
#ifndef PITCHPIPE_DAEMON_AUDIT_H
#define PITCHPIPE_DAEMON_AUDIT_H

#include "proto/control.pb-c.h"

/* Empty for a request that changes nothing, or once the outcome is logged. */
struct audit {
	char subject[400];
};

void audit_begin(struct audit *audit, const char *who, const Pp__Request *request);
void audit_reply(struct audit *audit, const Pp__Reply *reply);
/* For a request that never reached its target. A flood of these is kept out of the log. */
void audit_refusal(struct audit *audit, const char *cause);
/* For a call that may not have been answered. */
void audit_abandon(struct audit *audit);

#endif
