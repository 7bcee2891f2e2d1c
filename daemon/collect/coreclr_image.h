/*
 * Recognises where a CoreCLR binary keeps its three JIT totals. The layout is private to the runtime, so
 * anything but the known shape is refused. The file is untrusted, and is read in small pieces.
 */
#ifndef PITCHPIPE_COLLECT_CORECLR_IMAGE_H
#define PITCHPIPE_COLLECT_CORECLR_IMAGE_H

#include <stdbool.h>
#include <stdint.h>

enum coreclr_total { CORECLR_IL_BYTES, CORECLR_METHODS, CORECLR_TICKS, CORECLR_TOTAL_COUNT };

/* Zero-padded, so that it can be compared and hashed as a whole. */
struct build_id {
	uint8_t bytes[32];
};

struct coreclr_layout {
	uint64_t totals[CORECLR_TOTAL_COUNT]; /* from the load address */
};

/* Reads the ELF image that starts at `base` in `fd`: a file with base 0, or a process's memory. */
bool coreclr_read_build_id(int fd, uint64_t base, struct build_id *id);

/* Returns NULL, or why the file is refused. */
const char *coreclr_recognise(int fd, struct coreclr_layout *layout);

#endif
