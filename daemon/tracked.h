/* What the daemon keeps for each process: the sessions that the configuration wants, and recent history. */
#ifndef PITCHPIPE_DAEMON_TRACKED_H
#define PITCHPIPE_DAEMON_TRACKED_H

#include "daemon/history.h"
#include "daemon/settings.h"

/* The interval that dotnet-monitor's increments cover. */
enum { DOTNET_MONITOR_SECONDS = 5 };

void tracked_add(struct process *process, const struct config *config);
/* Subscriptions that the new configuration still wants are left as they are. */
void tracked_reconfigure(struct process *process, const struct config *config);
/* Its subscriptions are the collector's to end. */
void tracked_remove(struct process *process);

struct history *tracked_history(const struct process *process);

/* False for what only a passing client's session brings, which is not for exporters to publish. */
bool series_is_exported(const struct process *process, const struct series *series);

#endif
