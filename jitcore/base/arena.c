#include "jitcore/base/arena.h"

#include <string.h>
#include <sys/mman.h>

/* Chunks are mapped directly: untouched pages cost nothing, and released ones really go back. */
enum { CHUNK_BYTES = 256 * 1024 };

struct arena_chunk {
	struct arena_chunk *older;
	size_t size;
	_Alignas(8) uint8_t bytes[];
};

static void use_chunk(struct arena *arena, struct arena_chunk *chunk)
{
	arena->chunks = chunk;
	arena->next = chunk->bytes;
	arena->end = (uint8_t *)chunk + chunk->size;
	ASAN_POISON_MEMORY_REGION(arena->next, (size_t)(arena->end - arena->next));
}

void *arena_grow(struct arena *arena, size_t size)
{
	if (size > PTRDIFF_MAX / 2)
		return NULL;
	size_t mapped =
	        (size + ARENA_GAP + sizeof(struct arena_chunk) + CHUNK_BYTES) / CHUNK_BYTES * CHUNK_BYTES;
	struct arena_chunk *chunk =
	        mmap(NULL, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (chunk == MAP_FAILED)
		return NULL;
	*chunk = (struct arena_chunk){.older = arena->chunks, .size = mapped};
	use_chunk(arena, chunk);
	return arena_advance(arena, size);
}

void *arena_alloc(struct arena *arena, size_t size)
{
	void *memory = arena_take(arena, size);

	return memory ? memset(memory, 0, size) : NULL;
}

static void drop_newest_chunk(struct arena *arena)
{
	struct arena_chunk *chunk = arena->chunks;

	arena->chunks = chunk->older;
	ASAN_UNPOISON_MEMORY_REGION(chunk, chunk->size);
	munmap(chunk, chunk->size);
}

void arena_reset(struct arena *arena)
{
	while (arena->chunks && (arena->chunks->older || arena->chunks->size > CHUNK_BYTES))
		drop_newest_chunk(arena);
	if (arena->chunks)
		use_chunk(arena, arena->chunks);
	else
		*arena = (struct arena){0};
}

void arena_release(struct arena *arena)
{
	while (arena->chunks)
		drop_newest_chunk(arena);
	*arena = (struct arena){0};
}
