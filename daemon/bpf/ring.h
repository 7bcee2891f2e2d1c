/* The reading end of the BPF ring buffer, which takes no privilege. */
#ifndef PITCHPIPE_BPF_RING_H
#define PITCHPIPE_BPF_RING_H

#include <stddef.h>

struct ring;

typedef void ring_event_fn(void *context, const void *event, size_t size);

/* Takes over the descriptor. Returns NULL with errno set. */
struct ring *ring_open(int descriptor);
void ring_close(struct ring *ring);
/* Stops after a ringful, so that a flood cannot hold the caller. Returns the number of events. */
size_t ring_drain(struct ring *ring, ring_event_fn *on_event, void *context);

#endif
