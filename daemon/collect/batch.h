/*
 * Reads many slow streams together. Being woken for each sample of a thousand agents costs more than
 * decoding it, so after one turn the next comes no sooner than 50 ms later.
 */
#ifndef PITCHPIPE_COLLECT_BATCH_H
#define PITCHPIPE_COLLECT_BATCH_H

#include <event2/event.h>

struct batch;

struct batch *batch_new(struct event_base *base);
void batch_free(struct batch *batch);

/* Takes over watching a read event's descriptor, if it can. Remove the event before freeing it. */
void batch_add(struct batch *batch, struct event *readable);
void batch_remove(struct batch *batch, struct event *readable);

#endif
