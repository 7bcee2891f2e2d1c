/*
 * Thumb-2 and VFPv3-D16 encodings. An instruction takes its 16-bit form where it can, and most of those set
 * the flags. A single lives in the lower half of a double register.
 */
#pragma once

#include "jitcore/compiler/backend/arm_conditions.h"
#include "jitcore/compiler/backend/emitter.h"

/* IP and LR are scratch, as are D14 and D15, which C's callers get back from the entry thunk. */
enum { R0, R1, R2, R3, R4, FP = 11, IP, SP, LR, PC };
enum { D0 = FIRST_FLOAT_REGISTER, D8 = D0 + 8, D14 = D0 + 14, D15 };

enum t_alu {
	ALU_AND,
	ALU_BIC,
	ALU_ORR,
	ALU_ORN,
	ALU_EOR,
	ALU_ADD = 8,
	ALU_ADC = 10,
	ALU_SBC,
	ALU_SUB = 13,
	ALU_RSB,
};

enum t_flags { FLAGS_KEEP, FLAGS_SET, FLAGS_ANY };
enum t_shift { SHIFT_LSL, SHIFT_LSR, SHIFT_ASR };

/* Whole 32-bit instructions, less their operands. */
enum t_opcode {
	T_MUL = 0xfb00f000,
	T_SMULL = 0xfb800000,
	T_UMULL = 0xfba00000,
	T_SDIV = 0xfb90f0f0,
	T_UDIV = 0xfbb0f0f0,
	T_LDREX = 0xe8500f00,
	T_STREX = 0xe8400000,
	T_READ_THREAD_POINTER = 0xee1d0f70,
	T_DMB_ISH = 0xf3bf8f5b,
	T_DMB_ISHST = 0xf3bf8f5a,
	T_VADD = 0xee300a00,
	T_VSUB = 0xee300a40,
	T_VMUL = 0xee200a00,
	T_VDIV = 0xee800a00,
	T_VMOV = 0xeeb00a40,
	T_VABS = 0xeeb00ac0,
	T_VNEG = 0xeeb10a40,
	T_VSQRT = 0xeeb10ac0,
	T_VCMP = 0xeeb40a40,
	T_VCVT_FLOAT = 0xeeb70ac0, /* from the type given to the other */
	T_VCVT_FROM_INT = 0xeeb80ac0,
	T_VCVT_TO_INT = 0xeebd0ac0,
	T_VMRS_FLAGS = 0xeef1fa10,
	T_VPUSH = 0xed2d0b00,
	T_VPOP = 0xecbd0b00,
};

enum { T_ADD_PC = 0x4487, T_BLX = 0x4780, T_NOP = 0xbf00, T_UNDEFINED = 0xdede };

/* Kinds of reference besides the conditions. */
enum {
	REFERENCE_TABLE_ENTRY = CC_ALWAYS + 1,
	REFERENCE_IF_ZERO, /* plus twice a register below R8; plus 1 for the opposite */
};

/* The number of the single in the lower half. */
static inline int t_single(int reg)
{
	return 2 * (reg - D0);
}

static inline void t_narrow(struct emitter *out, uint32_t code)
{
	memcpy(out->at, &(uint16_t){(uint16_t)code}, 2);
	out->at += 2;
}

static inline void t_wide(struct emitter *out, uint32_t code)
{
	t_narrow(out, code >> 16);
	t_narrow(out, code);
}

/* With registers in the fields at bits 16, 12, 8 and 0. */
static inline void t_fields(struct emitter *out, uint32_t opcode, int n, int t, int d, int m)
{
	t_wide(out, opcode | (uint32_t)(n << 16 | t << 12 | d << 8 | m));
}

/* `to` may be PC, for the flags alone of an addition or a subtraction; `left` may be PC, for a move. */
void t_alu(struct emitter *out, enum t_alu alu, enum t_flags flags, int to, int left, int right);
void t_alu_shifted(struct emitter *out, enum t_alu alu, enum t_flags flags, int to, int left, int right,
                   enum t_shift shift, unsigned count);
/* `spare` is overwritten if no instruction can hold the constant. It must not be `left`. */
void t_alu_constant(struct emitter *out, enum t_alu alu, enum t_flags flags, int to, int left,
                    int32_t constant, int spare);
void t_constant(struct emitter *out, enum t_flags flags, int to, int32_t constant);
void t_shift(struct emitter *out, enum t_shift shift, int to, int from, int count_register);
void t_shift_by(struct emitter *out, enum t_shift shift, int to, int from, unsigned count);
void t_extend(struct emitter *out, enum repr repr, int to, int from);
/* 1 or 0. */
void t_set_if(struct emitter *out, enum arm_condition condition, int to);

enum t_direction { T_STORE, T_LOAD };

bool t_offset_fits(enum repr repr, int32_t offset);
/* Neither changes the flags. A float's address must be a multiple of 4. */
void t_access(struct emitter *out, enum t_direction direction, enum repr repr, int reg, int base,
              int32_t offset);
void t_access_indexed(struct emitter *out, enum t_direction direction, enum repr repr, int reg, int base,
                      int index, unsigned scale);
void t_push(struct emitter *out, uint32_t registers);
void t_pop(struct emitter *out, uint32_t registers);

/* The operands are numbers of singles, even for a double. One that is not used is 0. */
void t_float(struct emitter *out, enum t_opcode opcode, enum ir_type type, int to, int left, int right);
/* T_LOAD copies the single to the integer register. */
void t_transfer(struct emitter *out, enum t_direction direction, int reg, int single);
void t_join_words(struct emitter *out, int to, int low, int high);

/* Short branches within one IR instruction. */
uint8_t *t_skip_if(struct emitter *out, enum arm_condition condition);
void t_skip_to_here(struct emitter *out, uint8_t *skip);
void t_repeat_while(struct emitter *out, enum arm_condition condition, const uint8_t *loop);

/* frame.c */
/* The register and offset that best reach a place given from the frame pointer. */
int t_frame_base(const struct emitter *out, int32_t *offset);
void t_lower_landing(struct emitter *out, const struct ins *ins);
void t_lower_end_filter(struct emitter *out, const struct ins *ins);
void t_lower_allocate_stack(struct emitter *out, const struct ins *ins);

/* memory.c */
void t_lower_memory(struct emitter *out, const struct ins *ins);
