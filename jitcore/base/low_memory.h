/*
 * Permanent data below 2 GB. Object headers, vtable slots and machine code name it in 32 bits, so code
 * is short, needs no relocation, and objects have the same 8-byte header on every CPU.
 */
#pragma once

#include "jitcore/base/error.h"

#include <stddef.h>
#include <stdint.h>

typedef uint32_t low_address;

enum low_area {
	LOW_PLAIN, /* not seen by the collector */
	LOW_ROOTS, /* scanned by the collector; contiguous */
};

bool low_memory_init(struct error *error);

/* Zeroed, aligned to 8 bytes, never freed. NULL when the area is full. Any thread. */
void *low_alloc(enum low_area area, size_t size);

/* The part of LOW_ROOTS in use. Takes no lock, so it may be called with the world stopped. */
void low_roots_extent(void **start, void **end);

static inline low_address to_low(const void *pointer)
{
	return (low_address)(uintptr_t)pointer;
}

static inline void *from_low(low_address address)
{
	return (void *)(uintptr_t)address;
}
