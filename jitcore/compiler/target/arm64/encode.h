/* AArch64 instruction encodings. */
#pragma once

#include "jitcore/compiler/backend/arm_conditions.h"
#include "jitcore/compiler/backend/emitter.h"

enum {
	X0,
	X14 = 14, /* scratch for the atomics */
	X15,      /* scratch, and the cell */
	X16,      /* second scratch */
	X17,      /* for far offsets, within one function of this file */
	X19 = 19,
	FP = 29,
	LR,
	SP,
	ZR = SP,
	V0 = FIRST_FLOAT_REGISTER,
	V8 = V0 + 8,
	V16 = V0 + 16,
	V30 = V0 + 30,
	V31,
};

/* The 32-bit or single-precision form; a_width() gives the bits of the other. */
enum a_opcode {
	A_AND = 0x0a000000,
	A_ADD = 0x0b000000,
	A_ORR = 0x2a000000,
	A_ORN = 0x2a200000,
	A_ADDS = 0x2b000000,
	A_EOR = 0x4a000000,
	A_SUB = 0x4b000000,
	A_SUBS = 0x6b000000,
	A_UDIV = 0x1ac00800,
	A_SDIV = 0x1ac00c00,
	A_LSLV = 0x1ac02000,
	A_LSRV = 0x1ac02400,
	A_ASRV = 0x1ac02800,
	A_MUL = 0x1b007c00,
	A_MSUB = 0x1b008000,
	A_CSINC = 0x1a800400,
	A_SBFM = 0x13000000,
	A_UBFM = 0x53000000,
	A_FMOV = 0x1e204000,
	A_FABS = 0x1e20c000,
	A_FNEG = 0x1e214000,
	A_FSQRT = 0x1e21c000,
	A_FCMP = 0x1e202000,
	A_FMUL = 0x1e200800,
	A_FDIV = 0x1e201800,
	A_FADD = 0x1e202800,
	A_FSUB = 0x1e203800,
	A_SCVTF = 0x1e220000,
	A_FCVTZS = 0x1e380000,
	A_FMOV_FROM_INTEGER = 0x1e270000,
	A_FCVT_TO_DOUBLE = 0x1e22c000,
	A_FCVT_TO_SINGLE = 0x1e624000,
};

#define A_SMULL UINT32_C(0x9b207c00)
#define A_UMULL UINT32_C(0x9ba07c00)
#define A_SMULH UINT32_C(0x9b407c00)
#define A_UMULH UINT32_C(0x9bc07c00)
#define A_LDAXR UINT32_C(0x8840fc00)
#define A_STLXR UINT32_C(0x8800fc00)
#define A_BR UINT32_C(0xd61f0000)
#define A_BLR UINT32_C(0xd63f0000)
#define A_RET UINT32_C(0xd65f03c0)
#define A_BRK UINT32_C(0xd4200000)
#define A_DMB_ISH UINT32_C(0xd5033bbf)
#define A_DMB_ISHLD UINT32_C(0xd50339bf)
#define A_DMB_ISHST UINT32_C(0xd5033abf)
#define A_MRS_TPIDR UINT32_C(0xd53bd040)

/* Modifiers of the second operand of A_ADD and its relatives. */
enum { A_LSR = 1 << 22, A_ASR = 2 << 22, A_UXTW = 0x204000, A_UXTX = 0x206000, A_SXTW = 0x20c000 };
#define A_BY(amount) ((uint32_t)(amount) << 10)

/* The kind of reference that branches if a register is zero; its low bit negates too. */
static inline unsigned a_if_zero(enum ir_type type, int reg)
{
	return 128 | (type == IR_I64) << 6 | (unsigned)reg << 1;
}

static inline uint32_t a_width(enum ir_type type)
{
	return type == IR_I64 ? UINT32_C(1) << 31 : type == IR_F64 ? UINT32_C(1) << 22 : 0;
}

static inline void a_word(struct emitter *out, uint32_t word)
{
	memcpy(out->at, &word, sizeof(word));
	out->at += sizeof(word);
}

static inline void a_op(struct emitter *out, uint32_t opcode, int to, int first, int second)
{
	a_word(out, opcode | (uint32_t)(second & 31) << 16 | (uint32_t)(first & 31) << 5 | (to & 31));
}

/* An addition, subtraction or logical operation with a constant. Returns false if it cannot be encoded. */
bool a_try_immediate(struct emitter *out, enum a_opcode opcode, enum ir_type type, int to, int first,
                     int64_t constant);
/* On 64 bits, where register 31 is the stack pointer. */
void a_add_offset(struct emitter *out, int to, int first, int64_t offset);
void a_bit_field(struct emitter *out, enum a_opcode opcode, enum ir_type type, int to, int from,
                 unsigned rotation, unsigned top_bit);

struct a_address {
	int base;
	int32_t offset;
};

struct a_address a_in_frame(const struct emitter *out, int32_t offset);
/* Narrow integers are extended to 32 bits. */
void a_load(struct emitter *out, enum repr repr, int reg, struct a_address address);
void a_store(struct emitter *out, enum repr repr, int reg, struct a_address address);

/* A branch within one instruction of the IR, by a number of words. */
void a_branch_by(struct emitter *out, unsigned kind, int words);

/* frame.c, for lower.c. */
void a_lower_landing(struct emitter *out, const struct ins *ins);
void a_lower_end_filter(struct emitter *out, const struct ins *ins);
void a_lower_allocate_stack(struct emitter *out, const struct ins *ins);
