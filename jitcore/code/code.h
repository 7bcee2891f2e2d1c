/* Compiled bodies: installing them in the code heaps, linking them to cells, and finding them by address. */
#pragma once

#include "jitcore/code/cell.h"

#include <stddef.h>

/*
 * What the compiler made: position-independent code, then its tables at the next multiple of 8 bytes.
 * A cycle may copy it elsewhere, as a new body of the same cell.
 */
struct code_image {
	const uint8_t *bytes;
	uint32_t code_size, size;
	uint32_t il_size;
	enum tier tier;
	uint64_t compile_ticks;
};

/* Immutable in these members. It stays valid while any thread's stack or registers point into its code. */
struct code_body {
	const uint8_t *start; /* aligned to 16 bytes */
	uint32_t code_size, size;
	struct entry_cell *cell;
	uint32_t il_size;
	uint32_t compile_ticks;
	uint8_t tier;
};

/* Added to an address that is called or returned to. On 32-bit ARM it says that the code is Thumb. */
#ifdef __arm__
enum { CODE_ADDRESS_TAG = 1 };
#else
enum { CODE_ADDRESS_TAG = 0 };
#endif

static inline const void *code_entry(const struct code_body *body)
{
	return body->start + CODE_ADDRESS_TAG;
}

/* `unlinked_entry` is stored in a method's cell to unlink its body. */
bool code_init(const void *unlinked_entry, struct error *error);

/*
 * Copies the image into a heap and links it. A body that the cell had before is freed by a later cycle.
 * Returns the entry address, which counts as running for as long as the caller holds it, or NULL.
 */
const void *code_install(struct entry_cell *cell, const struct code_image *image, struct error *error);

/* Links the cell's body again and cancels its pitch. Returns as code_install() does; NULL if it has none. */
const void *code_relink(struct entry_cell *cell);

/* Whether a budget keeps pitching the cell's code, so that an expensive body would not pay for itself. */
bool code_is_thrashing(const struct entry_cell *cell);

/* The body that holds `pc`, or NULL. `pc` must be running or outside the heaps. Async-signal-safe. */
struct code_body *code_find(const void *pc);

enum { CODE_NAME_BYTES = 128 };

/* "Space.Type.Method", cut to fit. Async-signal-safe, unlike method_format(). */
void code_short_name(const struct code_body *body, char name[CODE_NAME_BYTES]);
