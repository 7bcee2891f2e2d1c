/* The command line of pitchpipe-run. */
#ifndef AGENT_RUN_OPTIONS_H
#define AGENT_RUN_OPTIONS_H

#include <stdbool.h>

#define RUN_NAME "pitchpipe-run"

enum { RUN_EXIT_USAGE = 2 };

struct run_options {
	const char *stats_path;
	bool jit_report;
	const char *program;
	int argument_count;
	const char *const *arguments;
};

/* Passes each setting to the library. It exits after --help, --version or a mistake. */
void run_options_parse(struct run_options *options, int argc, char **argv);

#endif
