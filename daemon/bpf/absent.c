/* What a build --without-bpf has in place of libbpf's users: loading fails, so no ring is ever opened. */
#include <errno.h>

#include "daemon/bpf/probes.h"
#include "daemon/bpf/ring.h"

int probes_serve(struct probes *probes, const struct probe_request *request, struct probe_reply *reply)
{
	(void)probes, (void)request;
	*reply = (struct probe_reply){.problem = "it needs a build configured --with-bpf"};
	return -1;
}

struct ring *ring_open(int descriptor)
{
	(void)descriptor;
	errno = ENOSYS;
	return NULL;
}

void ring_close(struct ring *ring)
{
	(void)ring;
}

size_t ring_drain(struct ring *ring, ring_event_fn *on_event, void *context)
{
	(void)ring, (void)on_event, (void)context;
	return 0;
}
