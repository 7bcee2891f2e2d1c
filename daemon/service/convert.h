/* From the sample model to messages. A message lives in its arena and borrows the model's strings. */
#ifndef PITCHPIPE_SERVICE_CONVERT_H
#define PITCHPIPE_SERVICE_CONVERT_H

#include <obstack.h>

#include "daemon/collect/collect.h"
#include "proto/control.pb-c.h"

/* Running out of memory in an arena ends the program. */
void arena_init(struct obstack *arena);
#define ARENA_ARRAY(arena, type, count) ((type *)obstack_alloc(arena, (int)(sizeof(type) * (count))))
/* A message with its default values. */
void *arena_message(struct obstack *arena, const ProtobufCMessageDescriptor *type);
/* A deep copy, outside any arena. The caller frees it with its free_unpacked(). */
void *message_copy(const ProtobufCMessage *message);

uint64_t monotonic_now_ns(void);
/* A moment of the monotonic clock, by the wall clock as that is set now. */
uint64_t unix_ns_at(uint64_t monotonic_ns);

/* Of its JIT totals or, if it has none, of its latest sample. */
double process_sample_age(const struct process *process);
const char *totals_source_name(enum totals_source source);

/* Whether a series is there for everyone who may see its process, rather than for whoever asked for it. */
bool series_is_standing(const struct process *process, const struct series *series);

/* With the series that `selection` selects or, if that is NULL, the standing ones. */
Pp__Process *convert_process(struct obstack *arena, const struct process *process,
                             const struct collect_subscription *selection, bool with_distributions);

#endif
