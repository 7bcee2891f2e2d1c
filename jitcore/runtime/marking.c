#include "jitcore/runtime/marking.h"

#include "jitcore/runtime/heap.h"
#include "jitcore/runtime/lifetime.h"

#include <gc/gc.h>
#include <gc/gc_mark.h>
#include <sys/mman.h>

enum { FIRST_WORKLIST_BYTES = 64 << 10 };

/* Marked objects that have yet to be scanned. It is mapped, since a stopped thread may hold malloc's lock. */
static struct {
	void **objects;
	size_t count, bytes;
} work;

/* Open addressing, at most half full, and mapped for the same reason. */
static struct {
	struct tie {
		const void *key, *value;
	} * slots;
	size_t size;
} ties;

static void *map(size_t bytes)
{
	return mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

/* The start of the object, if `pointer` leads into one that is not marked. */
static void *unmarked_object(const void *pointer)
{
	if (pointer < GC_least_plausible_heap_addr || pointer > GC_greatest_plausible_heap_addr)
		return NULL;
	void *base = GC_base((void *)pointer);
	return base && !GC_is_marked(base) ? base : NULL;
}

bool marking_is_alive(const void *pointer)
{
	return !unmarked_object(pointer);
}

static void grow_worklist(void)
{
	size_t bytes = work.bytes ? 2 * work.bytes : FIRST_WORKLIST_BYTES;

	work.objects = work.bytes ? mremap(work.objects, work.bytes, bytes, MREMAP_MAYMOVE) : map(bytes);
	if (work.objects == MAP_FAILED)
		runtime_fatal("Out of memory.");
	work.bytes = bytes;
}

static void mark(const void *pointer)
{
	void *object = unmarked_object(pointer);

	if (!object)
		return;
	if (work.count * sizeof(void *) == work.bytes)
		grow_worklist();
	work.objects[work.count++] = object;
	GC_set_mark_bit(object);
}

static size_t first_slot(const void *key)
{
	return (size_t)((uintptr_t)key * UINT64_C(0x9e3779b97f4a7c15) >> 32) % ties.size;
}

static void drop_ties(void)
{
	if (ties.size)
		munmap(ties.slots, ties.size * sizeof *ties.slots);
	ties.size = 0;
}

bool marking_begin_ties(size_t most)
{
	drop_ties();
	ties.slots = map((2 * most + 1) * sizeof *ties.slots);
	ties.size = ties.slots == MAP_FAILED ? 0 : 2 * most + 1;
	return ties.size;
}

void marking_tie(const void *key, const void *value)
{
	size_t slot = first_slot(key);

	while (ties.slots[slot].key)
		slot = (slot + 1) % ties.size;
	ties.slots[slot] = (struct tie){key, value};
}

static void mark_tied_values(const void *key)
{
	for (size_t slot = first_slot(key); ties.slots[slot].key; slot = (slot + 1) % ties.size)
		if (ties.slots[slot].key == key)
			mark(ties.slots[slot].value);
}

void marking_keep(const void *root)
{
	for (mark(root); work.count;) {
		void **words = work.objects[--work.count];

		for (size_t i = 0, count = heap_scanned_size(words) / sizeof *words; i < count; i++)
			mark(words[i]);
		if (ties.size)
			mark_tied_values(words);
	}
}

void marking_end(void)
{
	drop_ties();
	/* The first size is kept, so that a collection short of memory can still finalize. */
	if (work.bytes > FIRST_WORKLIST_BYTES) {
		munmap((char *)work.objects + FIRST_WORKLIST_BYTES, work.bytes - FIRST_WORKLIST_BYTES);
		work.bytes = FIRST_WORKLIST_BYTES;
	}
}
