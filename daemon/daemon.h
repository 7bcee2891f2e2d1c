/* Puts the daemon's parts together, reloads them and takes them apart. Both functions give an exit status. */
#ifndef PITCHPIPE_DAEMON_DAEMON_H
#define PITCHPIPE_DAEMON_DAEMON_H

#include "daemon/settings.h"

int daemon_run(const struct arguments *arguments);
int daemon_check_config(const struct arguments *arguments);

#endif
