/* What pitchpipe-run can write at exit. */
#ifndef AGENT_RUN_REPORTS_H
#define AGENT_RUN_REPORTS_H

#include <stdbool.h>
#include <stdio.h>

/* The JSON of `pitchpipe snapshot`, with the JIT report added. Closes the file; false, with errno, if any of
 * it failed. */
bool run_write_stats(FILE *file, const char *name);
void run_print_jit_report(FILE *file);

#endif
