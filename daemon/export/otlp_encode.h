/* A process as OTLP: one resource, with cumulative sums. */
#ifndef PITCHPIPE_EXPORT_OTLP_ENCODE_H
#define PITCHPIPE_EXPORT_OTLP_ENCODE_H

#include <event2/buffer.h>
#include <event2/keyvalq_struct.h>

#include "daemon/collect/collect.h"

struct otlp_encoding {
	const struct evkeyvalq *attributes; /* for every resource; a process's own come first */
	uint64_t unix_offset_ns;            /* from the monotonic clock to the wall clock */
};

/* Appends a whole export request. Requests that are joined are one request. */
void otlp_encode(const struct otlp_encoding *encoding, const struct process *process, struct evbuffer *out);

#endif
