/* A bump allocator for objects that die together. The owner serialises access. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* All zero is an empty arena. */
struct arena {
	uint8_t *next, *end;
	struct arena_chunk *chunks;
};

void *arena_grow(struct arena *arena, size_t size);

/* Returns uninitialised memory aligned to 8 bytes, or NULL. */
static inline void *arena_take(struct arena *arena, size_t size)
{
	if (__builtin_expect(size >= (size_t)(arena->end - arena->next), 0))
		return arena_grow(arena, size);
	void *memory = arena->next;
	arena->next += (size + 7) & ~(size_t)7;
	return memory;
}

/* The same, zeroed. */
void *arena_alloc(struct arena *arena, size_t size);

/* Frees every object, and keeps the first chunk for reuse. */
void arena_reset(struct arena *arena);

/* Gives all memory back to the kernel. */
void arena_release(struct arena *arena);
