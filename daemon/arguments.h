/* The daemon's command line. */
#ifndef PITCHPIPE_DAEMON_ARGUMENTS_H
#define PITCHPIPE_DAEMON_ARGUMENTS_H

#include <stdio.h>

#include "daemon/setting_table.h"

enum { CONFIG_ERROR_SIZE = 640 };

enum daemon_action { ACTION_RUN, ACTION_CHECK_CONFIG, ACTION_HELP, ACTION_VERSION };

/* What the command line says. It borrows from argv. */
struct arguments {
	enum daemon_action action;
	const char *config_path;
	const char *values[SETTINGS_MAX]; /* by row of the table of settings */
};

bool arguments_parse(struct arguments *arguments, int argc, char **argv, char error[CONFIG_ERROR_SIZE]);
/* NULL if none was named and the default one does not exist. */
const char *arguments_config_path(const struct arguments *arguments);
void arguments_print_help(FILE *out);

#endif
