/* Profiles between runs: the file that this run started from, and the one that it leaves. */
#pragma once

#include "jitcore/profile/set.h"
#include "jitcore/types/types.h"

/* Reads the setting profile-in, and checks that profile-out could be written. Before any compilation. */
bool saved_profiles_init(struct error *error);

/* What the file suggests for a method at its first call. */
enum first_step { CLIMB_AS_USUAL, OPTIMIZE_NOW, OPTIMIZE_IN_BACKGROUND };
enum first_step saved_profile_first_step(struct method *method);

/* The method's profile from the file, in compact form with vtables for classes; empty if none. False without
 * memory. */
bool saved_profile_copy(struct method *method, struct arena *arena, struct profile *copy);

/* The rest may be called from any thread, attached or not. */

struct saved_profile_counts {
	uint32_t used;  /* methods that the compiler has met, and whose IL is as it was */
	uint32_t stale; /* those whose IL has changed */
};
struct saved_profile_counts saved_profile_counts(void);

/* This run's profiles summed with the file's, as the bytes of a new file. The caller frees them. */
void *saved_profiles_encode(size_t *size, struct error *error);

/* Writes that to profile-out, if it is set. */
bool saved_profiles_write(struct error *error);
