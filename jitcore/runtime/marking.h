/* Marking that follows libgc's own, while the world is still stopped: it has no call that resumes it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Null and permanent objects count as alive. */
bool marking_is_alive(const void *pointer);

/* Marks all that `root` leads to. */
void marking_keep(const void *root);

/* Forgets all ties, and makes room for `most`. False without the memory. */
bool marking_begin_ties(size_t most);
/* From now on, `key` leads to `value`. */
void marking_tie(const void *key, const void *value);

/* Gives back the memory that a collection's marking took. */
void marking_end(void);
