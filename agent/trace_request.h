/* What a CollectTracing command asks for, in any of its five versions. */
#ifndef AGENT_TRACE_REQUEST_H
#define AGENT_TRACE_REQUEST_H

#include "agent/event_counters.h"
#include "proto/ipc.h"

#define CLR_PROVIDER "Microsoft-Windows-DotNETRuntime"

enum { KEYWORD_JIT = 0x10, LEVEL_INFORMATIONAL = 4, METHOD_LOAD_VERBOSE = 143, METHOD_UNLOAD_VERBOSE = 144 };

struct trace_request {
	uint32_t buffer_mb;
	struct counter_feed *feeds;
	size_t feed_count;
	bool wants_method_event[2]; /* by is_load */
	bool wants_rundown;         /* the code held at the end, by which tools name earlier compilations */
};

/* Returns an error code, or 0. Either way, trace_request_fini() follows. */
uint32_t trace_request_read(struct trace_request *request, uint16_t command, struct cursor payload);
void trace_request_fini(struct trace_request *request);

#endif
