/* What the server needs to know of the CIL runtime. */
#ifndef AGENT_RUNTIME_H
#define AGENT_RUNTIME_H

#include "agent/reading.h"

static inline bool bridge_has_runtime(void)
{
	return false;
}

static inline void bridge_read_counters(struct reading *reading)
{
	(void)reading;
}

#endif
