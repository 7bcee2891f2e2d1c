/* What clients have asked of a target. */
#ifndef PITCHPIPE_COLLECT_SUBSCRIPTION_H
#define PITCHPIPE_COLLECT_SUBSCRIPTION_H

#include "daemon/collect/collect.h"
#include "daemon/collect/selection.h"

struct target;

struct collect_subscription {
	struct collect_subscription *prev, *next;
	struct target *target;
	struct collect_wish wish; /* with defaults filled in; its text is in `selection` */
	struct selection selection;
	bool has_left; /* it wants nothing now, and is freed when no callback can be running */
};

/* Whether any subscription's selection covers the metric. */
bool subscription_covers(const struct target *target, const struct metric *metric);

/* Looks up which of the selected providers are Meters. */
void subscription_note_meters(struct target *target);
void subscription_publish(struct target *target);
void subscription_notify(struct target *target, bool is_error, const char *message);

/* Frees those that have left; or all. */
void subscription_sweep(struct target *target);
void subscription_free_all(struct target *target);

#endif
