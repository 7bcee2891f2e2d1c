/* Compiles again from a recording, with no program running. */
#pragma once

#include "jitcore/compiler/recording/recording.h"

struct recording {
	struct recording_header *header; /* the whole file; the caller frees it */
	size_t size;                     /* up to the end of the last whole compilation */
	bool is_cut_short;               /* as when the program was killed */
};

/*
 * Checks every compilation's checksum and sizes. What the answers say is trusted, as the runtime's are. The
 * bytes, aligned as by malloc(), become the header.
 */
bool recording_decode(void *bytes, size_t size, const char *label, struct recording *recording,
                      struct error *error);
bool recording_read(const char *path, struct recording *recording, struct error *error);

/* The first for NULL; NULL after the last. */
const struct recorded_compilation *recording_next(const struct recording *recording,
                                                  const struct recorded_compilation *previous);

enum replay_result {
	REPLAY_DONE,       /* the image is empty if the compiler refused the method */
	REPLAY_UNANSWERED, /* this compiler asks something that the recorded one did not */
};

/* The image lies in `scratch`. */
enum replay_result replay_compilation(const struct recording *recording,
                                      const struct recorded_compilation *compilation, struct arena *scratch,
                                      struct code_image *image);
