/* Exceptions and errors as text for the embedder. */
#pragma once

#include "jitcore/runtime/object.h"

#define FAILURE_EXITED "The program called Environment.Exit."

struct jitcore_failure;

/* Describes what left a call from C. After the outermost call, this also ends the thread's abandonment. */
void failure_from_exception(struct object *exception, struct jitcore_failure *failure);
void failure_from_error(const struct error *error, struct jitcore_failure *failure); /* any thread */
