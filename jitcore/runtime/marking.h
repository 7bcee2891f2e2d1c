/* Marking that follows libgc's own, while the world is still stopped: it has no call that resumes it. */
#pragma once

#include <stdbool.h>

/* Null and permanent objects count as alive. */
bool marking_is_alive(const void *pointer);

/* Marks all that `root` leads to. */
void marking_keep(const void *root);

/* Gives back the memory that a collection's marking took. */
void marking_end(void);
