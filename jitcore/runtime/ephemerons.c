#include "jitcore/runtime/ephemerons.h"

#include "jitcore/runtime/alloc.h"
#include "jitcore/runtime/heap.h"
#include "jitcore/runtime/lifetime.h"
#include "jitcore/runtime/throw.h"

#include <gc/gc.h>
#include <gc/gc_mark.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

struct pair {
	struct object *key, *value;
};

/* In memory that is not scanned. libgc clears `pairs` when the array is freed. */
struct table {
	struct table *next;
	struct array *pairs;
};

/* Under libgc's lock. */
static struct table *tables;
static size_t table_count, count_to_prune;

static struct object tombstone;

/* Marked objects that have yet to be scanned. It is mapped, since a stopped thread may hold malloc's lock. */
struct worklist {
	void **objects;
	size_t count, bytes;
};

enum { FIRST_WORKLIST_BYTES = 64 << 10 };

bool ephemerons_is_pair(const struct type *type)
{
	return type->is_value_type && type->assembly == assembly_corlib() && !strcmp(type->name, "Ephemeron");
}

struct object *ephemerons_tombstone(void)
{
	tombstone.vtable = to_low(vtable_require(type_primitive(TYPE_OBJECT)));
	return &tombstone;
}

static void prune_tables(void)
{
	for (struct table **link = &tables, *table; (table = *link);) {
		if (table->pairs) {
			link = &table->next;
			continue;
		}
		*link = table->next;
		table_count--;
		free(table);
	}
	count_to_prune = 2 * table_count;
}

void ephemerons_register(struct array *pairs)
{
	struct table *table = malloc(sizeof *table);

	if (table)
		table->pairs = pairs;
	if (!table || GC_register_long_link((void **)&table->pairs, pairs) != GC_SUCCESS) {
		free(table);
		throw_out_of_memory();
	}
	GC_alloc_lock();
	table->next = tables;
	tables = table;
	if (++table_count > count_to_prune)
		prune_tables();
	GC_alloc_unlock();
}

/* Null and permanent objects count as alive. */
static bool is_alive(void *pointer)
{
	void *base = GC_base(pointer);

	return !base || GC_is_marked(base);
}

static void mark(struct worklist *work, void *pointer)
{
	if (is_alive(pointer))
		return;
	if (work->count * sizeof(void *) == work->bytes) {
		size_t bytes = work->bytes ? 2 * work->bytes : FIRST_WORKLIST_BYTES;

		work->objects = work->bytes ? mremap(work->objects, work->bytes, bytes, MREMAP_MAYMOVE)
		                            : mmap(NULL, bytes, PROT_READ | PROT_WRITE,
		                                   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		if (work->objects == MAP_FAILED)
			runtime_fatal("Out of memory.");
		work->bytes = bytes;
	}
	work->objects[work->count] = GC_base(pointer);
	GC_set_mark_bit(work->objects[work->count++]);
}

/* libgc has no call that resumes its own marking. */
static void mark_reachable(struct worklist *work, void *root)
{
	for (mark(work, root); work->count;) {
		void **words = work->objects[--work->count];

		for (size_t i = 0, count = heap_scanned_size(words) / sizeof *words; i < count; i++)
			mark(work, words[i]);
	}
}

/* Returns whether it marked anything, which may have brought more keys and tables to life. */
static bool mark_values(struct worklist *work)
{
	bool has_marked = false;

	for (const struct table *table = tables; table; table = table->next) {
		if (!table->pairs || !is_alive(table->pairs))
			continue;
		for (size_t i = 0; i < table->pairs->length; i++) {
			const struct pair *pair = &ARRAY_AT(table->pairs, struct pair, i);

			if (is_alive(pair->key) && !is_alive(pair->value)) {
				mark_reachable(work, pair->value);
				has_marked = true;
			}
		}
	}
	return has_marked;
}

void ephemerons_settle(void)
{
	struct worklist work = {0};

	while (mark_values(&work))
		continue;
	if (work.bytes)
		munmap(work.objects, work.bytes);
	/* Unreachable tables too, since a finalizer may still look at one. */
	for (const struct table *table = tables; table; table = table->next) {
		for (size_t i = 0; table->pairs && i < table->pairs->length; i++) {
			struct pair *pair = &ARRAY_AT(table->pairs, struct pair, i);

			if (!is_alive(pair->key) || !is_alive(pair->value))
				*pair = (struct pair){&tombstone, NULL};
		}
	}
}
