/* Each class's table of what has been looked up for it, from one low address to another. */
#pragma once

#include "jitcore/runtime/object.h"

#include <stdatomic.h>

/* 0 if the key is absent. Takes no lock. */
static inline low_address dispatch_find(const struct vtable *vtable, low_address key)
{
	const struct dispatch_table *table = atomic_load_explicit(&vtable->dispatch, memory_order_acquire);

	for (uint32_t i = key >> 3;; i++) {
		const struct dispatch_entry *entry = &table->entries[i & table->mask];
		low_address found = atomic_load_explicit(&entry->key, memory_order_acquire);

		if (found == key || !found)
			return found ? atomic_load_explicit(&entry->value, memory_order_relaxed) : 0;
	}
}

/* The table is a cache: without memory, the entry is left out. */
void dispatch_insert(struct vtable *vtable, low_address key, low_address value);
