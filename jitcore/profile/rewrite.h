/*
 * New profiles from old. Results lie in `arena`, belong to the caller, and have their words in the schema's
 * order with no gaps. The functions fail only when memory runs out.
 */
#pragma once

#include "jitcore/base/arena.h"
#include "jitcore/profile/profile.h"

/* The words in an entry of that kind. */
uint16_t profile_word_count(enum profile_kind kind);

static inline bool profile_word_is_class(enum profile_kind kind, uint32_t word)
{
	return kind == PROFILE_CLASSES ? word > 0 : kind == PROFILE_LIKELY_CLASS && word == 0;
}

static inline uint32_t profile_add_counts(uint32_t a, uint32_t b)
{
	return a > UINT32_MAX - b ? UINT32_MAX : a + b;
}

/* Negative when `a` comes first in a schema. */
int profile_compare_entries(const struct profile_entry *a, const struct profile_entry *b);

/*
 * Adds counts, and mixes samples in proportion to the calls that they stand for. A compact site cannot be
 * mixed: of two, the first profile's stands. `sum` may be either of the others.
 */
bool profile_sum(const struct profile *a, const struct profile *b, struct arena *arena, struct profile *sum);

/* Keeps of each call site only what profile_likely_class() gives. */
bool profile_compact(const struct profile *full, struct arena *arena, struct profile *compact);
