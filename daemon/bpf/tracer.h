/*
 * The unprivileged half of tracing: it turns the ring buffer's events into histograms and suspensions, and
 * decides when the scheduler is traced. Nothing is loaded into the kernel until a process needs it.
 */
#ifndef PITCHPIPE_BPF_TRACER_H
#define PITCHPIPE_BPF_TRACER_H

#include "daemon/health.h"
#include "daemon/privileged.h"
#include "daemon/service/service.h"

struct tracer;

/* Makes itself the service's suspension tracer. With no `privileged`, eBPF is turned off. */
struct tracer *tracer_new(struct event_base *base, struct service *service, struct privileged *privileged,
                          struct health *health);
/* After the service has been freed. */
void tracer_free(struct tracer *tracer);

/* From the collector's observer. */
void tracer_add(struct tracer *tracer, struct process *process);
void tracer_sample(struct tracer *tracer, struct process *process);
void tracer_remove(struct tracer *tracer, struct process *process);

#endif
