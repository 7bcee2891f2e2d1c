/* One compilation's state, all of it in the scratch arena. */
#pragma once

#include "jitcore/compiler/compiler.h"
#include "jitcore/compiler/ir.h"

#include <setjmp.h>
#include <string.h>

enum { MAX_REFUSALS = 8 };

/* What an attempt found out half way through. The compilation then starts again. */
struct refusals {
	handle methods[MAX_REFUSALS]; /* unfit for inlining */
	unsigned count;
	bool is_too_complex; /* for the optimizer */
};

struct unit {
	const struct compile_request *request;
	const struct runtime_layout *layout;
	struct compiler_host *host;
	struct arena *arena;
	struct error *error;
	jmp_buf *failure; /* a unit owns nothing but arena memory, so a failure can simply leave */
	bool is_optimizing;
	struct refusals *refusals;
	int64_t steps_left; /* see unit_spend() */

	uint32_t il_size;
	struct block *first_block, *last_block;
	uint32_t block_count;
	struct vreg_info *vregs; /* moves as it grows */
	uint32_t vreg_count, vreg_capacity;
	struct slot *slots;
	uint32_t slot_count, slot_capacity;
	struct ir_clause *clauses;
	uint32_t clause_count;
	bool allocates_stack;

	/* From the register allocator. */
	uint64_t used_registers;
	uint64_t saved_registers; /* around any call */
	uint32_t outgoing_size;   /* bytes of arguments on the stack */
};

_Noreturn void unit_fail(struct unit *unit, enum error_kind kind, const char *format, ...)
        __attribute__((format(printf, 3, 4), cold));
_Noreturn void unit_fail_out_of_memory(struct unit *unit) __attribute__((cold));

/* Empties a unit of all but its surroundings. */
void unit_begin(struct unit *unit, const struct compile_request *request);

/*
 * Work that can grow faster than the IL is counted, in steps of a simple loop, against an allowance that
 * grows only as fast. Past it the optimizer leaves the method to the baseline tier, and that refuses it.
 */
enum { COST_OF_INSTRUCTION = 32 };
void unit_allow_for(struct unit *unit, size_t il_size);
_Noreturn void unit_fail_too_complex(struct unit *unit) __attribute__((cold));

static inline void unit_spend(struct unit *unit, uint64_t steps)
{
	if ((unit->steps_left -= (int64_t)steps) < 0)
		unit_fail_too_complex(unit);
}

/* Uninitialised. */
static inline void *unit_take(struct unit *unit, size_t size)
{
	void *memory = arena_take(unit->arena, size);

	if (!memory)
		unit_fail_out_of_memory(unit);
	return memory;
}

static inline void *unit_alloc(struct unit *unit, size_t size)
{
	return memset(unit_take(unit, size), 0, size);
}

/* Returns a copy of a full array with room for more, and raises `capacity`. */
void *unit_grow(struct unit *unit, void *items, uint32_t *capacity, size_t item_size);

static inline vreg unit_new_vreg(struct unit *unit, enum ir_type type)
{
	if (unit->vreg_count == unit->vreg_capacity)
		unit->vregs = unit_grow(unit, unit->vregs, &unit->vreg_capacity, sizeof(*unit->vregs));
	unit->vregs[unit->vreg_count] = (struct vreg_info){.type = type, .reg = NO_REGISTER};
	return unit->vreg_count++;
}

static inline struct ins *unit_new_ins(struct unit *unit, enum ir_op op, enum ir_type type)
{
	struct ins *ins = unit_take(unit, sizeof(*ins));

	*ins = (struct ins){.op = op, .type = type};
	return ins;
}

uint32_t unit_new_slot(struct unit *unit, uint32_t size);
struct vreg_list *unit_new_list(struct unit *unit, uint32_t count);
/* The block is in no order until it is appended. */
struct block *unit_new_block(struct unit *unit, int32_t clause, float weight);
void unit_append_block(struct unit *unit, struct block *block);

static inline void unit_enter_phase(struct unit *unit, enum compiler_phase phase)
{
	if (unit->host->enter_phase)
		unit->host->enter_phase(unit->host, phase);
}

/* ask_NAME() returns 0, or the handle of an error to throw when the code that asked is reached. */
#define AS_FUNCTION(name, answer_type, spans)                                        \
	static inline handle ask_##name(struct unit *unit, struct question question, \
	                                __typeof__(answer_type) *answer)             \
	{                                                                            \
		memset(answer, 0, sizeof(*answer));                                  \
		return unit->host->ask(unit->host, QUERY_##name, &question, answer); \
	}
QUERIES(AS_FUNCTION)
#undef AS_FUNCTION
