#include "daemon/bpf/ring.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/bpf/events.h"
#include "daemon/collect/support.h"

struct ring {
	int descriptor;
	struct ring_buffer *buffer;
	ring_event_fn *on_event;
	void *context;
	size_t taken;
};

static int take(void *context, void *event, size_t size)
{
	struct ring *ring = context;
	ring->on_event(ring->context, event, size);
	return ++ring->taken < TRACE_RING_SIZE / sizeof(struct trace_event) ? 0 : -EAGAIN;
}

struct ring *ring_open(int descriptor)
{
	struct ring *ring = collect_zeroed(sizeof(*ring));
	ring->descriptor = descriptor;
	libbpf_set_print(NULL);
	ring->buffer = ring_buffer__new(descriptor, take, ring, NULL);
	if (ring->buffer)
		return ring;
	ring_close(ring);
	return NULL;
}

void ring_close(struct ring *ring)
{
	ring_buffer__free(ring->buffer);
	close(ring->descriptor);
	free(ring);
}

size_t ring_drain(struct ring *ring, ring_event_fn *on_event, void *context)
{
	ring->on_event = on_event;
	ring->context = context;
	ring->taken = 0;
	ring_buffer__consume(ring->buffer);
	return ring->taken;
}
