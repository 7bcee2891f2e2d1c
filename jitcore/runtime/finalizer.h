/* Finalization: unordered, on a thread that starts when the first object is due. */
#pragma once

#include "jitcore/runtime/object.h"

/*
 * Calls `release(context)` on the finalizer thread once `owner` is unreachable, even from objects that wait
 * for their own finalizers. For native resources of an object, such as a DynamicMethod's code.
 */
void finalizer_on_collected(struct object *owner, void (*release)(void *context), void *context);

/* After anything that may have collected, with no lock held: sets the finalizer thread to work if need be. */
void finalizer_poll(void);

/* GC.WaitForPendingFinalizers(). */
void finalizer_wait(void);
void finalizer_wait_until(uint64_t deadline_ns);

/* Changes whenever the finalizer thread has let go of an object. */
uint32_t finalizer_progress(void);
