/* The calling thread's managed frames, from C that managed code called. */
#pragma once

#include "jitcore/runtime/object.h"

struct stack_frame {
	struct method *method;
	int32_t il_offset; /* or NO_IL_OFFSET */
};

/* Innermost first, across calls from C, without the runtime's stubs. Stops when `visit` returns false. */
void stack_walk(bool (*visit)(const struct stack_frame *frame, void *context), void *context);

/* The method `skip` frames out from the one that made the internal call, or NULL. */
struct method *stack_caller(unsigned skip);

/* Whether walks and traces show the method's frames. */
static inline bool stack_shows(const struct method *method)
{
	return !method->dynamic || !method->dynamic->is_stub;
}
