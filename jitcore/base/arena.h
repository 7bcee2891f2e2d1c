/* A bump allocator for objects that die together. The owner serialises access. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Under AddressSanitizer only the objects themselves may be touched, and a gap follows each. */
#ifdef __has_feature
#if __has_feature(address_sanitizer)
#define ARENA_IS_CHECKED 1
#endif
#endif
#if defined(ARENA_IS_CHECKED) || defined(__SANITIZE_ADDRESS__)
#include <sanitizer/asan_interface.h>
enum { ARENA_GAP = 16 };
#else
#define ASAN_POISON_MEMORY_REGION(start, size) ((void)(start), (void)(size))
#define ASAN_UNPOISON_MEMORY_REGION(start, size) ((void)(start), (void)(size))
enum { ARENA_GAP = 0 };
#endif

/* All zero is an empty arena. */
struct arena {
	uint8_t *next, *end;
	struct arena_chunk *chunks;
};

void *arena_grow(struct arena *arena, size_t size);

static inline void *arena_advance(struct arena *arena, size_t size)
{
	void *memory = arena->next;

	arena->next += (size + ARENA_GAP + 7) & ~(size_t)7;
	ASAN_UNPOISON_MEMORY_REGION(memory, size);
	return memory;
}

/* Returns uninitialised memory aligned to 8 bytes, or NULL. */
static inline void *arena_take(struct arena *arena, size_t size)
{
	size_t room = (uintptr_t)arena->end - (uintptr_t)arena->next;

	if (__builtin_expect(size >= room || size + ARENA_GAP >= room, 0))
		return arena_grow(arena, size);
	return arena_advance(arena, size);
}

/* The same, zeroed. */
void *arena_alloc(struct arena *arena, size_t size);

/* Frees every object, and keeps the first chunk for reuse. */
void arena_reset(struct arena *arena);

/* Gives all memory back to the kernel. */
void arena_release(struct arena *arena);
