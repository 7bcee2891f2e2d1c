#include "daemon/audit.h"

#include <inttypes.h>
#include <stdio.h>

#include "daemon/log.h"
#include "daemon/service/service.h"

void audit_begin(struct audit *audit, const char *who, const Pp__Request *request)
{
	*audit->subject = '\0';
	if (!request_changes_target(request))
		return;
	char target[160], action[64];
	if (request->pid)
		snprintf(target, sizeof(target), "pid %u", request->pid);
	else
		snprintf(target, sizeof(target), "'%.128s'", request->name);
	if (request->verb == PP__REQUEST__VERB__BUDGET)
		snprintf(action, sizeof(action), "a budget of %" PRIu64 " bytes for", request->budget->bytes);
	else
		snprintf(action, sizeof(action), "a %s%spitch of",
		         request->pitch && request->pitch->dry_run ? "dry " : "",
		         request->pitch && request->pitch->all ? "full " : "");
	snprintf(audit->subject, sizeof(audit->subject), "%s asked for %s %s", who, action, target);
}

static void audit_outcome(struct audit *audit, const char *outcome)
{
	if (*audit->subject)
		log_line(LOG_NOTICE, "%s: %s", audit->subject, outcome);
	*audit->subject = '\0';
}

void audit_refusal(struct audit *audit, const char *cause)
{
	static const struct rate rate = {.spacing_ms = 1000, .burst = 100};
	static struct allowance lines;
	if (*audit->subject && allowance_take(&lines, rate))
		log_line(LOG_NOTICE, "%s: refused: %s", audit->subject, cause);
	*audit->subject = '\0';
}

void audit_reply(struct audit *audit, const Pp__Reply *reply)
{
	if (reply->error && reply->error->code != PP__ERROR__CODE__FAILED)
		audit_refusal(audit, reply->error->message);
	char outcome[512];
	if (reply->error)
		snprintf(outcome, sizeof(outcome), "failed: %s", reply->error->message);
	else if (reply->pitch && reply->pitch->unresponsive_thread)
		snprintf(outcome, sizeof(outcome), "nothing freed: thread %u did not stop",
		         reply->pitch->unresponsive_thread);
	else if (reply->pitch)
		snprintf(outcome, sizeof(outcome),
		         "%" PRIu64 " methods and %" PRIu64 " bytes pitched from '%s' (%u)",
		         reply->pitch->methods_pitched, reply->pitch->bytes_pitched,
		         reply->processes[0]->name, reply->processes[0]->pid);
	else if (reply->budget)
		snprintf(outcome, sizeof(outcome), "changed from %" PRIu64 " bytes",
		         reply->budget->previous_bytes);
	else
		return;
	audit_outcome(audit, outcome);
}

void audit_abandon(struct audit *audit)
{
	audit_outcome(audit, "the caller left before the answer; it may have taken effect");
}
