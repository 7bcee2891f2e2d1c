#include "jitcore/runtime/handles.h"

#include "jitcore/runtime/heap.h"
#include "jitcore/runtime/marking.h"
#include "jitcore/runtime/throw.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

/* Chunk N has FIRST_CHUNK << N entries, so entries never move and few chunks cover every handle. */
enum { FIRST_CHUNK_BITS = 6, FIRST_CHUNK = 1 << FIRST_CHUNK_BITS, CHUNKS = 24, KIND_BITS = 2 };

struct entry {
	struct object *_Atomic target; /* stored with release order; NULL in a free entry */
	uint32_t next_free;
	bool is_used;
};

/*
 * A handle is an entry's number, counted from FIRST_CHUNK, then its kind. Each kind has a table, and only
 * those of strong handles are scanned. The lock covers taking and freeing entries; a collection does without
 * it, since it may have stopped the holder.
 */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct table {
	struct entry *_Atomic chunks[CHUNKS];
	_Atomic uint32_t count;
	uint32_t first_free;
} tables[1 << KIND_BITS];

static unsigned chunk_of(uint32_t number)
{
	return 31 - __builtin_clz(number) - FIRST_CHUNK_BITS;
}

static struct entry *entry_at(const struct table *table, uint32_t number)
{
	struct entry *chunk = number >= FIRST_CHUNK ? table->chunks[chunk_of(number)] : NULL;

	return chunk ? &chunk[number - (FIRST_CHUNK << chunk_of(number))] : NULL;
}

enum handle_kind handle_kind(uint32_t handle)
{
	return handle & ((1 << KIND_BITS) - 1);
}

static struct entry *entry_of(uint32_t handle)
{
	struct entry *entry = entry_at(&tables[handle_kind(handle)], handle >> KIND_BITS);

	return entry && entry->is_used ? entry : NULL;
}

/* Under the lock. 0 when memory has run out. */
static uint32_t take_entry(enum handle_kind kind)
{
	struct table *table = &tables[kind];
	uint32_t number = table->first_free;

	if (number) {
		table->first_free = entry_at(table, number)->next_free;
		return number;
	}
	unsigned chunk = chunk_of(FIRST_CHUNK + table->count);
	if (chunk < CHUNKS - 1 && !table->chunks[chunk]) {
		size_t size = (sizeof(struct entry) * FIRST_CHUNK) << chunk;

		table->chunks[chunk] = kind >= HANDLE_STRONG ? heap_root_new(size) : calloc(1, size);
	}
	return table->chunks[chunk] ? FIRST_CHUNK + table->count++ : 0;
}

uint32_t handle_new(struct object *object, enum handle_kind kind)
{
	pthread_mutex_lock(&lock);
	uint32_t number = take_entry(kind);
	if (number)
		entry_at(&tables[kind], number)->is_used = true;
	pthread_mutex_unlock(&lock);
	if (!number)
		throw_out_of_memory();
	handle_set_target(number << KIND_BITS | kind, object);
	return number << KIND_BITS | kind;
}

struct object *handle_target(uint32_t handle)
{
	struct entry *entry = entry_of(handle);

	return entry ? atomic_load_explicit(&entry->target, memory_order_acquire) : NULL;
}

void handle_set_target(uint32_t handle, struct object *object)
{
	struct entry *entry = entry_of(handle);

	if (entry)
		atomic_store_explicit(&entry->target, object, memory_order_release);
}

void handle_free(uint32_t handle)
{
	struct table *table = &tables[handle_kind(handle)];

	pthread_mutex_lock(&lock);
	struct entry *entry = entry_of(handle);
	if (entry) {
		atomic_store_explicit(&entry->target, NULL, memory_order_relaxed);
		entry->is_used = false;
		entry->next_free = table->first_free;
		table->first_free = handle >> KIND_BITS;
	}
	pthread_mutex_unlock(&lock);
}

void handles_clear_dead(enum handle_kind kind)
{
	const struct table *table = &tables[kind];

	for (uint32_t number = FIRST_CHUNK, end = FIRST_CHUNK + table->count; number < end; number++) {
		struct entry *entry = entry_at(table, number);
		struct object *target = atomic_load_explicit(&entry->target, memory_order_relaxed);

		if (target && !marking_is_alive(target))
			atomic_store_explicit(&entry->target, NULL, memory_order_relaxed);
	}
}
