/* x86-64 instruction encodings. */
#pragma once

#include "jitcore/compiler/backend/emitter.h"

enum { RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, R8, R9, R10, R11, R12, R13, R14, R15 };
enum { XMM0 = FIRST_FLOAT_REGISTER, XMM14 = XMM0 + 14, XMM15 };

/* The low byte is the opcode. The rest says what comes before it. */
enum {
	X_0F = 0x100,
	X_WIDE = 0x200,
	X_BYTE_REGISTER = 0x400, /* sil and dil need a REX prefix */
	X_66 = 0x660000,
	X_F2 = 0xf20000,
	X_F3 = 0xf30000,
	X_LOCK = 0xf00000,
};

enum x_opcode {
	X_MOVSXD = 0x63 | X_WIDE,
	X_IMUL_IMMEDIATE = 0x69,
	X_IMUL_IMMEDIATE8 = 0x6b,
	X_TEST8 = 0x84,
	X_TEST = 0x85,
	X_XCHG = 0x87,
	X_STORE8 = 0x88 | X_BYTE_REGISTER,
	X_STORE = 0x89,
	X_LOAD = 0x8b,
	X_LEA = 0x8d,
	X_SHIFT_IMMEDIATE = 0xc1,
	X_STORE8_IMMEDIATE = 0xc6,
	X_STORE_IMMEDIATE = 0xc7,
	X_SHIFT_CL = 0xd3,
	X_UNARY = 0xf7,
	X_INDIRECT = 0xff,
	X_FLOAT_LOAD = 0x10 | X_0F,
	X_FLOAT_STORE = 0x11 | X_0F,
	X_MOVAPS = 0x28 | X_0F,
	X_INT_TO_FLOAT = 0x2a | X_0F,
	X_FLOAT_TO_INT = 0x2c | X_0F,
	X_UCOMIS = 0x2e | X_0F,
	X_SQRT = 0x51 | X_0F,
	X_ANDPS = 0x54 | X_0F,
	X_XORPS = 0x57 | X_0F,
	X_FLOAT_ADD = 0x58 | X_0F,
	X_FLOAT_MUL = 0x59 | X_0F,
	X_FLOAT_TO_FLOAT = 0x5a | X_0F,
	X_FLOAT_SUB = 0x5c | X_0F,
	X_FLOAT_DIV = 0x5e | X_0F,
	X_MOVD_TO_XMM = 0x6e | X_0F | X_66,
	X_SETCC = 0x90 | X_0F | X_BYTE_REGISTER,
	X_IMUL = 0xaf | X_0F,
	X_CMPXCHG = 0xb1 | X_0F | X_LOCK,
	X_MOVZX8 = 0xb6 | X_0F | X_BYTE_REGISTER,
	X_MOVZX16 = 0xb7 | X_0F,
	X_MOVSX8 = 0xbe | X_0F | X_BYTE_REGISTER,
	X_MOVSX16 = 0xbf | X_0F,
	X_XADD = 0xc1 | X_0F | X_LOCK,
};

/* What goes in the register field of an opcode that takes one operand. */
enum x_alu { ALU_ADD = 0, ALU_OR = 1, ALU_AND = 4, ALU_SUB = 5, ALU_XOR = 6, ALU_CMP = 7 };
enum { SHIFT_LEFT = 4, SHIFT_RIGHT = 5, SHIFT_ARITHMETIC = 7 };
enum { UNARY_NOT = 2, UNARY_NEG, UNARY_MUL, UNARY_IMUL, UNARY_DIV, UNARY_IDIV };
enum { INDIRECT_INC, INDIRECT_DEC, INDIRECT_CALL, INDIRECT_JUMP = 4 };

/* Condition codes, which are also the kinds of reference, with two more. The low bit negates. */
enum x_condition {
	CC_O,
	CC_NO,
	CC_B,
	CC_AE,
	CC_E,
	CC_NE,
	CC_BE,
	CC_A,
	CC_S,
	CC_NS,
	CC_P,
	CC_NP,
	CC_L,
	CC_GE,
	CC_LE,
	CC_G,
	REFERENCE_JUMP,
	REFERENCE_TABLE_ENTRY,
};

/* A register, or memory at base + (index << scale) + displacement. */
struct x_operand {
	bool is_register;
	int8_t base, index; /* either may be NO_REGISTER */
	uint8_t scale;
	int32_t displacement;
};

static inline struct x_operand x_register(int reg)
{
	return (struct x_operand){.is_register = true, .base = (int8_t)reg, .index = NO_REGISTER};
}

static inline struct x_operand x_memory(int base, int32_t displacement)
{
	return (struct x_operand){.base = (int8_t)base, .index = NO_REGISTER, .displacement = displacement};
}

static inline struct x_operand x_place(const struct emitter *out, vreg value)
{
	const struct vreg_info *place = place_of(out, value);

	return place->reg == NO_REGISTER ? x_memory(RBP, place->frame_offset) : x_register(place->reg);
}

static inline uint32_t x_width(enum ir_type type)
{
	return type == IR_I64 ? X_WIDE : 0;
}

/* The prefix that selects the scalar form of an SSE opcode. */
static inline uint32_t x_scalar(enum ir_type type)
{
	return type == IR_F32 ? X_F3 : X_F2;
}

static inline void x_byte(struct emitter *out, unsigned byte)
{
	*out->at++ = (uint8_t)byte;
}

static inline void x_immediate(struct emitter *out, int64_t value, unsigned size)
{
	memcpy(out->at, &value, sizeof(value));
	out->at += size;
}

void x_op(struct emitter *out, uint32_t opcode, int reg, struct x_operand operand);
/* An opcode with the register in its low three bits. */
void x_short_op(struct emitter *out, uint32_t opcode, int reg);
void x_alu(struct emitter *out, enum x_alu alu, enum ir_type type, int reg, struct x_operand operand);
void x_alu_immediate(struct emitter *out, enum x_alu alu, enum ir_type type, struct x_operand operand,
                     int32_t value);
/* Narrow integers are extended to 32 bits. */
void x_load(struct emitter *out, enum repr repr, int reg, struct x_operand operand);
void x_store(struct emitter *out, enum repr repr, int reg, struct x_operand operand);

/* A short forward jump within one instruction of the IR, which must not span a reference. */
uint8_t *x_skip_if(struct emitter *out, enum x_condition condition);
void x_skip_to_here(struct emitter *out, uint8_t *skip);

/* frame.c, for lower.c. */
void x_lower_landing(struct emitter *out, const struct ins *ins);
void x_lower_end_filter(struct emitter *out, const struct ins *ins);
void x_lower_allocate_stack(struct emitter *out, const struct ins *ins);
