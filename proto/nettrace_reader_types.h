/* Event types, as the reader builds them from a stream's metadata records. */
#ifndef PITCHPIPE_PROTO_NETTRACE_READER_TYPES_H
#define PITCHPIPE_PROTO_NETTRACE_READER_TYPES_H

#include "proto/bytes.h"
#include "proto/nettrace_reader.h"

struct nettrace_allocation;

/* Starts zeroed. */
struct nettrace_types {
	const struct nettrace_event_type **by_id;
	size_t capacity;
	struct nettrace_allocation *allocations;
	size_t allocated;
	const char *error;
};

/* Adds the type that a metadata record describes. On failure `error` has the cause. */
bool nettrace_types_add(struct nettrace_types *types, struct cursor record);
void nettrace_types_fini(struct nettrace_types *types);

static inline const struct nettrace_event_type *nettrace_types_find(const struct nettrace_types *types,
                                                                    uint64_t id)
{
	return id < types->capacity ? types->by_id[id] : NULL;
}

#endif
