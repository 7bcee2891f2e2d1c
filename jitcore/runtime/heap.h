/* The collector, libgc, as the runtime sets it up. */
#pragma once

#include "jitcore/runtime/object.h"

struct jitcore_counters;
struct jitcore_settings;

bool heap_init(const struct jitcore_settings *settings, struct error *error);
void heap_read_counters(struct jitcore_counters *counters);

/* Zeroed memory that is scanned for pointers until it is freed. NULL on failure. */
void *heap_root_new(size_t size);
void heap_root_free(void *root);

/* Free list N holds objects of N granules that are scanned; list N + HEAP_SMALL_GRANULES, those that are not.
 */
enum {
	HEAP_GRANULE = 2 * sizeof(void *),
	HEAP_SMALL_GRANULES = 24,
	HEAP_FREE_LISTS = 2 * HEAP_SMALL_GRANULES + 1,
};

/* Zeroed, or NULL. For attached threads. */
void *heap_alloc(size_t size, bool is_scanned);
