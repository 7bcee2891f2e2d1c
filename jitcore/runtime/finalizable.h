/* The objects that have finalizers, and which of them are due. Nothing here takes a lock or allocates. */
#pragma once

#include "jitcore/runtime/object.h"

/* Of an instance with a finalizer. It must be scanned, since its record lies after its fields. */
size_t finalizable_size(const struct vtable *vtable);

/* object_new() registers. An object that is registered twice is finalized once. */
void finalizable_register(struct object *object);
void finalizable_suppress(struct object *object);

/* Steps of a collection (marking.h). The second makes the unmarked objects due, and marks them. */
void finalizable_keep_due(void);
void finalizable_find_due(void);

bool finalizable_has_due(void);

/* The rest is for the finalizer thread. A chain of due objects lives as long as its first one does. */
struct object *finalizable_take_due(void);
struct object *finalizable_pop(struct object **chain);
void finalizable_push(struct object **chain, struct object *object);

/* Forgets an object that has been popped. False if its finalizer has been suppressed meanwhile. */
bool finalizable_finish(struct object *object);
