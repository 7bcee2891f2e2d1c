/* The profiles that instrumented code fills. A profile outlives its method's code, and is never freed. */
#pragma once

#include "jitcore/base/arena.h"
#include "jitcore/profile/profile.h"
#include "jitcore/types/types.h"

/* Returns the entry's words in low memory, zeroed when new; NULL without memory. Classes in them are vtables.
 */
uint32_t *profiles_entry(struct method *method, uint32_t il_offset, enum profile_kind kind, uint16_t count);

/* A snapshot in `arena`, empty if the method has no profile. False without memory. */
bool profiles_copy(struct method *method, struct arena *arena, struct profile *copy);
