/* The collector, libgc, as the runtime sets it up. */
#pragma once

#include "jitcore/runtime/object.h"

struct jitcore_counters;

/* Also starts the threads (thread.h), which start libgc. */
bool heap_init(struct error *error);
void heap_read_counters(struct jitcore_counters *counters);

/* Zeroed memory that is scanned for pointers until it is freed. NULL on failure. */
void *heap_root_new(size_t size);
void heap_root_free(void *root);

/* Free list N holds scanned objects of N granules, and list N + HEAP_SMALL_GRANULES the unscanned ones. */
enum {
	HEAP_GRANULE = 2 * sizeof(void *),
	HEAP_SMALL_GRANULES = 24,
	HEAP_FREE_LISTS = 2 * HEAP_SMALL_GRANULES + 1,
};

/* A larger object, up to half of one of libgc's blocks, has a list by how many of it fit in one. */
enum {
	HEAP_BLOCK_BYTES = 4096,
	HEAP_MEDIUM_LISTS = HEAP_BLOCK_BYTES / (HEAP_SMALL_GRANULES * HEAP_GRANULE) + 1,
};

/* The free list for objects of that size, or 0 for large ones. */
static inline unsigned heap_free_list(uint64_t size, bool is_scanned)
{
	if (size > HEAP_SMALL_GRANULES * HEAP_GRANULE)
		return 0;
	return ((unsigned)size + HEAP_GRANULE - 1) / HEAP_GRANULE + (is_scanned ? 0 : HEAP_SMALL_GRANULES);
}

/* Of a list that is not empty. */
static inline void *free_list_take(void **list)
{
	void **memory = *list;

	*list = *memory;
	/* A collection between these stores must find the rest of the list from one of them. */
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	*memory = NULL;
	return memory;
}

/* Zeroed, or NULL. `size` is not 0. For attached threads, when their free list has nothing. */
void *heap_alloc(size_t size, bool is_scanned);

/* Scanned memory for reporting a failure, which may go a little past the heap's limit; or NULL. */
void *heap_alloc_urgent(size_t size);

/* Between these, each of the thread's allocations may go that far. They nest. */
void heap_open_reserve(void);
void heap_close_reserve(void);

/* How many bytes of an object in the heap may hold references. */
size_t heap_scanned_size(const void *object);

void heap_collect(void);
