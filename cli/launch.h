/* Runs a command whose runtime dials a diagnostic port and waits there, so that nothing is missed. */
#ifndef CLI_LAUNCH_H
#define CLI_LAUNCH_H

#include <stdbool.h>

/* A path in a folder that only we can enter. Both are removed at exit. */
const char *launch_port(void);

enum child_output { CHILD_OUTPUT_KEPT, CHILD_OUTPUT_TO_STDERR, CHILD_OUTPUT_DROPPED };

/* One command at most. It is ended at exit, if it still runs. */
void launch_start(char **command, enum child_output output);
/* Whether it has ended. If so, `status` is what a shell would report. */
bool launch_ended(int *status);
/* The same, after giving a process that is on its way out some time. */
bool launch_await_end(int *status);

#endif
