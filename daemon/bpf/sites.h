/* Finds an agent's USDT probe sites in an ELF file, which is untrusted. */
#ifndef PITCHPIPE_BPF_SITES_H
#define PITCHPIPE_BPF_SITES_H

#include <stddef.h>
#include <stdint.h>

#include "daemon/bpf/events.h"

enum { SITES_MAX = 64 };

/* Three parallel arrays, as the kernel takes them. Offsets are in the file; a semaphore's may be 0. */
struct sites {
	size_t count;
	uint64_t offsets[SITES_MAX];
	uint64_t semaphore_offsets[SITES_MAX];
	union site_cookie cookies[SITES_MAX]; /* without the pid */
};

/* Returns NULL, also for a file that has no such sites, or why those that it has cannot be used. */
const char *sites_read(int file, struct sites *sites);

#endif
