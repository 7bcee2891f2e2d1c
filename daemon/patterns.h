/* Which processes a configuration's patterns select. */
#ifndef PITCHPIPE_DAEMON_PATTERNS_H
#define PITCHPIPE_DAEMON_PATTERNS_H

#include "daemon/settings.h"

/* A pattern is a glob on the name, or on what follows "unit:", "container:", "uid:" or "runtime:". */
bool pattern_matches(const char *pattern, const struct process *process);
bool config_watches(const struct config *config, const struct process *process);

#endif
