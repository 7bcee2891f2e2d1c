/*
 * The memory that holds code. One file is mapped twice, to be run and to be written, so no page allows
 * both at one address. A block carries a 32-bit tag that any address inside it leads to.
 */
#pragma once

#include "jitcore/base/error.h"

#include <stddef.h>
#include <stdint.h>

/* New code mostly dies soon. Keeping it apart from code that has lasted lets whole pages empty. */
enum code_placement {
	PLACE_YOUNG,
	PLACE_OLD,
	PLACE_PACKED, /* old, and only in pages that were empty */
};

struct code_heap {
	const uint8_t *start;
	size_t size, page_size;
	_Atomic uint64_t budget; /* near this resident size, any gap comes before a new page; 0 for none */
	_Atomic size_t used;     /* bytes in blocks */
	_Atomic size_t resident; /* bytes in pages that the file holds */
};

extern struct code_heap code_heap;

bool code_heap_init(struct error *error);

/* What a block for `size` bytes takes from the heap. */
size_t code_heap_block_size(size_t size);

/* Whether a block of that size, which may be 0, would leave the resident size within the budget. */
bool code_heap_fits_budget(size_t block_size);

/* NULL when the heap is full. The budget is not enforced here. */
const uint8_t *code_heap_allocate(size_t size, enum code_placement placement);

/* Fills a new block and makes it runnable. What the tag stands for must be ready to be found. */
void code_heap_fill(const uint8_t *block, const void *bytes, size_t size, uint32_t tag);

/*
 * The tag of the block that holds `address`. For an address in a block that is not filled yet, it may be
 * another block's. Takes no lock, and is async-signal-safe.
 */
bool code_heap_find(const void *address, uint32_t *tag);

/* The rest are for one thread at a time. A freed block is not reused until code_heap_recycle(). */
void code_heap_free(const uint8_t *block, size_t size, bool fill_with_traps);

/* Synchronises every core, then lets freed blocks be used again. */
void code_heap_recycle(void);

/* Gives empty pages back to the kernel, and returns their size. */
size_t code_heap_return_pages(void);

/* Bytes in use in the emptiest page that the block touches. */
size_t code_heap_least_page_use(const uint8_t *block, size_t size);

/* Overwrites freed code with instructions that trap. Each target defines it. */
void arch_fill_with_traps(void *code, size_t size);
