/* Starts a child process as a ProcessStartInfo describes it. */
#pragma once

#include "jitcore/runtime/object.h"

#include <sys/types.h>

/*
 * `variables` holds "NAME=value" strings, or is NULL for the program's own. `streams` are the descriptors of
 * the child's input, output and errors. Returns -1 and sets errno on failure.
 */
pid_t spawn(struct object *start_info, struct array *variables, const int streams[3]);
