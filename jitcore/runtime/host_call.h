/* The embedder's calls: finding a method by name, and converting its arguments and result. */
#pragma once

#include "jitcore/jitcore.h"
#include "jitcore/types/types.h"

/* Refuses a name that fits several overloads, and lists them. */
struct method *host_find_method(struct type *type, const char *name, struct error *error);

struct host_call {
	struct method *method;
	const struct jitcore_value *arguments;
	unsigned count;
	struct jitcore_value *result; /* may be NULL */
};

/* Takes a struct host_call, and throws. */
void host_call(void *argument);
