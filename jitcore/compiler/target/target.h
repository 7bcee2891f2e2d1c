/* What the compiler needs of a CPU: its registers, its calling convention and its encodings. */
#pragma once

#include "jitcore/compiler/ir.h"

struct emitter;

/* Registers are numbered below 64, the floating-point ones from here. A set of them is a bit mask. */
enum { FIRST_FLOAT_REGISTER = 32, REGISTER_COUNT = 64 };
#define REGISTER_BIT(reg) (UINT64_C(1) << (reg))
#define INTEGER_REGISTERS (REGISTER_BIT(FIRST_FLOAT_REGISTER) - 1)

struct target_registers {
	uint64_t caller_saved, callee_saved; /* those that may be allocated */
	/* Never allocated, and free between instructions. Indexed by whether they are for floats. */
	int8_t scratch[2], second_scratch[2];
	int8_t result[2];
	int8_t cell; /* holds the entry cell at a call; never allocated, and not `second_scratch` */
};

extern const struct target_registers target_registers;

/* All zero before the first argument. */
struct argument_cursor {
	uint32_t integers, floats, stack_size;
};

struct argument_place {
	int8_t reg;            /* or NO_REGISTER */
	bool is_upper_half;    /* a single that shares `reg` with an earlier one */
	uint32_t stack_offset; /* from the stack pointer at the call */
};

/* On a 32-bit CPU, IR_I64 takes `reg` and the next. IR_VOID only aligns, for a pair of IR_I32 that follows.
 */
struct argument_place target_next_argument(struct argument_cursor *cursor, enum ir_type type);

/* Bytes below the frame pointer in which the prologue saves these callee-saved registers. */
uint32_t target_save_area_size(uint64_t registers);

/* Only a 32-bit CPU is asked. */
bool target_can_divide(void);

/* How far a branch reaches, in bytes. */
enum { MAX_CODE_SIZE = sizeof(void *) == 8 ? 128 << 20 : 16 << 20 };

enum frame_base { FROM_FRAME_POINTER, FROM_STACK_POINTER };

void target_emit_prologue(struct emitter *out);
/* Ends with a return or, for a tail call, with a jump through the cell register. */
void target_emit_epilogue(struct emitter *out, bool is_tail_call);
void target_emit_move(struct emitter *out, enum ir_type type, int to, int from);
void target_emit_constant(struct emitter *out, enum ir_type type, int to, int64_t constant);
void target_emit_reload(struct emitter *out, enum ir_type type, int to, enum frame_base base, int32_t offset);
void target_emit_spill(struct emitter *out, enum ir_type type, int from, enum frame_base base,
                       int32_t offset);
void target_emit_call(struct emitter *out);
void target_emit_jump(struct emitter *out, uint32_t label);
/* For a block that ends in a BRANCH or a COUNTDOWN. With `is_negated`, goes where the condition fails. */
void target_emit_branch(struct emitter *out, const struct ins *ins, bool is_negated, uint32_t label);
void target_emit_switch(struct emitter *out, const struct block *block);
/* Any instruction but those above, a CONSTANT, a MOVE, PARAMETERS, a CALL or a RETURN. UNREACHABLE traps. */
void target_emit(struct emitter *out, const struct ins *ins);

/* References to labels, whose `kind` is the target's own. The distance is from the reference's first byte. */
uint32_t target_reference_size(unsigned kind, int64_t distance); /* never larger for a shorter distance */
void target_write_reference(uint8_t *code, unsigned kind, uint32_t size, int64_t distance);
void target_write_padding(uint8_t *code, uint32_t size);
