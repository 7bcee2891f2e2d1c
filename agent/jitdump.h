/* A jitdump file, from which `perf inject --jit` learns which method had which address, and when. */
#ifndef AGENT_JITDUMP_H
#define AGENT_JITDUMP_H

#include "agent/pitchpipe.h"

/* Creates jit-PID.dump in `folder`, for the rest of the process's life. */
enum pitchpipe_status jitdump_open(const char *folder);
bool jitdump_is_open(void);
/* From any thread, before the code first runs. A later load at the same address replaces this one. */
void jitdump_write_load(const char *name, const void *code, size_t size);

#endif
