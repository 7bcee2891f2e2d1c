/*
 * Entry cells: the only way into machine code. Every call loads a cell's address into the target's cell
 * register and calls through `code`. Vtable slots, delegates and `ldftn` results are cell addresses, so
 * one store unlinks a body from every caller.
 */
#pragma once

#include "jitcore/base/error.h"

#include <stdint.h>

struct method;

enum cell_kind {
	CELL_METHOD,   /* `code` is a compiled body or the resolve thunk */
	CELL_NATIVE,   /* `code` is the exit thunk, which jumps to `function` */
	CELL_DISPATCH, /* `code` is the dispatch thunk, which looks `method` up in the receiver's class */
	CELL_SLOT,     /* stands in a vtable slot not yet filled; `code` is the resolve thunk */
};

/* In low memory. The thunks and compiled code know the offsets of the first three members. */
struct entry_cell {
	const void *_Atomic code;
	union {
		void (*function)(void); /* CELL_NATIVE */
		struct code_body *body; /* CELL_METHOD: the latest; private to code/ */
		unsigned slot;          /* CELL_SLOT */
	};
	int32_t countdown; /* calls and loop turns left until the next tier; racy on purpose */
	uint8_t kind;      /* enum cell_kind */
	uint8_t next_tier; /* enum tier that the next compilation uses */
	_Atomic bool is_compiling;
	_Atomic bool is_dead;           /* since cell_free() */
	struct method *method;          /* NULL for helpers and slots */
	struct method_tiering *tiering; /* made once the method is warm; outlives its bodies */
};

enum tier { TIER_BASELINE, TIER_INSTRUMENTED, TIER_OPTIMIZED, TIER_COUNT };

static inline const char *tier_name(enum tier tier)
{
	static const char *const names[TIER_COUNT] = {"baseline", "instrumented", "optimized"};

	return names[tier];
}

/* Any thread. `code` is where the cell leads while it has no linked body. */
struct entry_cell *cell_new(enum cell_kind kind, struct method *method, const void *code,
                            struct error *error);

/*
 * For a method that can no longer be called: the cell and its code are reused once no stack holds them.
 * Its method must stay valid until then, when `release`, unless NULL, is called on some thread that may
 * not be attached.
 */
void cell_free(struct entry_cell *cell, void (*release)(struct entry_cell *cell));
