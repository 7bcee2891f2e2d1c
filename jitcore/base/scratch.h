/* The compiler's working memory: arenas that are kept between compilations, and given back by each cycle. */
#pragma once

#include "jitcore/base/arena.h"

/* An empty arena, for the caller alone until it is given back. */
struct arena scratch_take(void);
void scratch_give_back(struct arena *arena);

/* Returns the memory of every arena that is not in use to the kernel. */
void scratch_trim(void);
