/* Pushes metrics to an OTLP/HTTP receiver, through a bounded queue and with the specification's retries. */
#ifndef PITCHPIPE_EXPORT_OTLP_H
#define PITCHPIPE_EXPORT_OTLP_H

#include "daemon/health.h"
#include "daemon/privileged.h"

/* Where to push, and how. */
struct otlp_target;
struct otlp;

/* `*target` is NULL if no endpoint is configured. Logs the cause of a failure. */
bool otlp_target_load(struct otlp_target **target, const struct otlp_settings *settings,
                      const struct file_copies *files);
void otlp_target_free(struct otlp_target *target);

struct otlp *otlp_new(struct event_base *base, struct collector *collector, struct health *health);
/* Owns `target`, which may be NULL. What is queued goes to the new one. */
void otlp_set_target(struct otlp *otlp, struct otlp_target *target);
/* Its values as they are now go with the next push: for the final totals of one that has ended. */
void otlp_add_process(struct otlp *otlp, const struct process *process);
/* Pushes once more, running the loop until that is done or has had a few seconds. */
void otlp_flush(struct otlp *otlp);
void otlp_free(struct otlp *otlp);

#endif
