#include "jitcore/runtime/dispatch.h"

#include <pthread.h>

static pthread_mutex_t insert_lock = PTHREAD_MUTEX_INITIALIZER;

static void put(struct dispatch_table *table, low_address key, low_address value)
{
	uint32_t i = key >> 3;

	while (table->entries[i & table->mask].key)
		i++;
	atomic_store_explicit(&table->entries[i & table->mask].value, value, memory_order_relaxed);
	atomic_store_explicit(&table->entries[i & table->mask].key, key, memory_order_release);
	table->used++;
}

/* Other threads may still be reading the old table, so it is kept: together they are at most twice the size.
 */
static struct dispatch_table *grown(const struct dispatch_table *old)
{
	uint32_t size = old->mask ? 2 * (old->mask + 1) : 8;
	struct dispatch_table *table =
	        low_alloc(LOW_PLAIN, sizeof(*table) + size * sizeof(struct dispatch_entry));

	if (!table)
		return NULL;
	table->mask = size - 1;
	for (uint32_t i = 0; i <= old->mask; i++)
		if (old->entries[i].key)
			put(table, old->entries[i].key, old->entries[i].value);
	return table;
}

void dispatch_insert(struct vtable *vtable, low_address key, low_address value)
{
	pthread_mutex_lock(&insert_lock);
	struct dispatch_table *table = vtable->dispatch;
	if (!dispatch_find(vtable, key) && (2 * table->used < table->mask || (table = grown(table)))) {
		put(table, key, value);
		atomic_store_explicit(&vtable->dispatch, table, memory_order_release);
	}
	pthread_mutex_unlock(&insert_lock);
}
