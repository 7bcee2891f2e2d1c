/* A profile file for people and for scripts. */
#pragma once

#include "jitcore/profile/set.h"

/* Whether any call site has lost its sample. */
bool profile_view_is_compact(const struct profile_set *set);

/* To standard output. */
void profile_view_print(const struct profile_set *set, bool as_json);
