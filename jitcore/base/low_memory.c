#include "jitcore/base/low_memory.h"

#include <stdatomic.h>
#include <sys/mman.h>

/* Only address space is taken: a page costs nothing until it is touched. */
#define MEGABYTE ((uintptr_t)1 << 20)
#define PLAIN_BYTES ((sizeof(void *) == 8 ? 256 : 32) * MEGABYTE)
#define ROOTS_BYTES ((sizeof(void *) == 8 ? 128 : 16) * MEGABYTE)

/* Small integers should not look like these addresses, and an executable's heap starts lower down. */
#define HIGHEST_END (2047 * MEGABYTE)
#define LOWEST_START (64 * MEGABYTE)
#define SEARCH_STEP (32 * MEGABYTE)

static struct area {
	uint8_t *start;
	size_t size;
	_Atomic size_t used;
} areas[2];

static uint8_t *reserve(size_t size)
{
	for (uintptr_t address = HIGHEST_END - size; address >= LOWEST_START; address -= SEARCH_STEP) {
		void *memory = mmap((void *)address, size, PROT_READ | PROT_WRITE,
		                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

		if (memory == MAP_FAILED)
			return NULL;
		if ((uintptr_t)memory <= HIGHEST_END - size)
			return memory;
		munmap(memory, size);
	}
	return NULL;
}

bool low_memory_init(struct error *error)
{
	if (areas[LOW_PLAIN].start)
		return true;
	uint8_t *memory = reserve(PLAIN_BYTES + ROOTS_BYTES);
	if (!memory)
		return error_set(error, ERROR_OUT_OF_MEMORY, "cannot reserve %u MB of addresses below 2 GB",
		                 (unsigned)((PLAIN_BYTES + ROOTS_BYTES) / MEGABYTE));
	madvise(memory, PLAIN_BYTES + ROOTS_BYTES, MADV_NOHUGEPAGE);
	areas[LOW_PLAIN].start = memory;
	areas[LOW_PLAIN].size = PLAIN_BYTES;
	areas[LOW_ROOTS].start = memory + PLAIN_BYTES;
	areas[LOW_ROOTS].size = ROOTS_BYTES;
	return true;
}

void *low_alloc(enum low_area area, size_t size)
{
	struct area *from = &areas[area];
	size_t used = atomic_load_explicit(&from->used, memory_order_relaxed);

	do {
		if (size >= from->size - used)
			return NULL;
	} while (!atomic_compare_exchange_weak(&from->used, &used, used + ((size + 7) & ~(size_t)7)));
	return from->start + used;
}

void low_roots_extent(void **start, void **end)
{
	*start = areas[LOW_ROOTS].start;
	*end = areas[LOW_ROOTS].start + areas[LOW_ROOTS].used;
}
