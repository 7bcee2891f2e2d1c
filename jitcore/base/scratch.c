#include "jitcore/base/scratch.h"

#include <stdatomic.h>

/* A spare arena is described at the start of its own memory. There is no lock for a fork to inherit. */
enum { SPARE_COUNT = 8 };
static struct arena *_Atomic spares[SPARE_COUNT];

struct arena scratch_take(void)
{
	for (unsigned i = 0; i < SPARE_COUNT; i++) {
		struct arena *spare = spares[i] ? atomic_exchange(&spares[i], NULL) : NULL;

		if (spare) {
			struct arena arena = *spare;

			ASAN_POISON_MEMORY_REGION(spare, sizeof(*spare));
			return arena;
		}
	}
	return (struct arena){0};
}

void scratch_give_back(struct arena *arena)
{
	arena_reset(arena);
	struct arena *spare = (struct arena *)arena->next;
	if (!spare)
		return;
	ASAN_UNPOISON_MEMORY_REGION(spare, sizeof(*spare));
	*spare = *arena;
	for (unsigned i = 0; i < SPARE_COUNT; i++) {
		struct arena *none = NULL;

		if (atomic_compare_exchange_strong(&spares[i], &none, spare)) {
			*arena = (struct arena){0};
			return;
		}
	}
	arena_release(arena);
}

void scratch_trim(void)
{
	for (unsigned i = 0; i < SPARE_COUNT; i++) {
		struct arena arena = scratch_take();

		arena_release(&arena);
	}
}
