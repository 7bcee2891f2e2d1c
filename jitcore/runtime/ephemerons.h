/* The arrays behind ConditionalWeakTable: pairs whose value lives as long as its key does. */
#pragma once

#include "jitcore/runtime/object.h"

/* The collector does not scan arrays of this element type. */
bool ephemerons_is_pair(const struct type *type);

/* These throw. The tombstone is the key of a pair that has been dropped. */
void ephemerons_register(struct array *pairs);
struct object *ephemerons_tombstone(void);

/* Steps of a collection (marking.h). The first marks the values of live keys. */
void ephemerons_keep_values(void);
void ephemerons_drop_dead(void);
