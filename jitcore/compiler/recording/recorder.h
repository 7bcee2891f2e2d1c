/* Writes a recording: a wrapper round a compilation's host. */
#pragma once

#include "jitcore/compiler/recording/recording.h"

#include <stdio.h>

/* For one compilation. Its members are private. */
struct recorder {
	struct compiler_host outer, *inner;
	FILE *queries;
	char *query_bytes;
	size_t query_size;
	uint32_t query_count;
};

/* Starts the process's one recording. */
bool recorder_open(const char *path, const struct runtime_layout *layout, struct error *error);

/* False, with the cause, if a compilation could not be written. The recording ends at the first such. */
bool recorder_check(struct error *error);

/* Returns the host to give the compiler. */
struct compiler_host *recorder_begin(struct recorder *recorder, struct compiler_host *inner);

/* `image` is NULL for a compilation that failed. */
void recorder_end(struct recorder *recorder, const char *name, const struct compile_request *request,
                  const struct code_image *image);
