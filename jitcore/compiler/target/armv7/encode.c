#include "jitcore/compiler/target/armv7/encode.h"

static bool are_low(int registers)
{
	return registers < 8;
}

/* The 12 bits that stand for a constant in arithmetic, or -1. */
static int modified_immediate(uint32_t value)
{
	uint32_t byte = value & 0xff, second = value >> 8 & 0xff;

	if (value == byte)
		return (int)byte;
	if (value == byte * 0x00010001)
		return (int)(0x100 | byte);
	if (value == second * 0x01000100)
		return (int)(0x200 | second);
	if (value == byte * 0x01010101)
		return (int)(0x300 | byte);
	int zeros = __builtin_clz(value), shift = 24 - zeros;
	return value >> shift << shift == value ? (zeros + 8) << 7 | (int)(value >> shift & 0x7f) : -1;
}

static void with_immediate(struct emitter *out, uint32_t opcode, int to, uint32_t left, uint32_t bits)
{
	t_wide(out, opcode | (bits >> 11 & 1) << 26 | left << 16 | (bits >> 8 & 7) << 12 | (uint32_t)to << 8 |
	                    (bits & 0xff));
}

static uint32_t alu_bits(enum t_alu alu, enum t_flags flags)
{
	return (uint32_t)alu << 21 | (uint32_t)(flags == FLAGS_SET) << 20;
}

static uint32_t count_bits(unsigned count)
{
	return count >> 2 << 12 | (count & 3) << 6;
}

void t_alu_shifted(struct emitter *out, enum t_alu alu, enum t_flags flags, int to, int left, int right,
                   enum t_shift shift, unsigned count)
{
	t_fields(out, 0xea000000 | alu_bits(alu, flags) | count_bits(count) | shift << 4, left, 0, to, right);
}

static void with_any_registers(struct emitter *out, uint32_t opcode, int first, int second)
{
	t_narrow(out, opcode | (uint32_t)(first >> 3 << 7 | second << 3 | (first & 7)));
}

void t_alu(struct emitter *out, enum t_alu alu, enum t_flags flags, int to, int left, int right)
{
	static const uint16_t in_place[ALU_RSB + 1] = {
	        [ALU_AND] = 0x4000, [ALU_EOR] = 0x4040, [ALU_ADC] = 0x4140,
	        [ALU_SBC] = 0x4180, [ALU_ORR] = 0x4300, [ALU_BIC] = 0x4380};
	bool is_short = flags != FLAGS_KEEP && are_low(to | left | right);
	bool is_commutative =
	        alu == ALU_AND || alu == ALU_ORR || alu == ALU_EOR || alu == ALU_ADC || alu == ALU_ADD;
	bool is_in_place = to == left || (to == right && is_commutative);
	int other = to == left ? right : left;

	if (to == PC && alu == ALU_SUB)
		with_any_registers(out, are_low(left | right) ? 0x4280 : 0x4500, left, right);
	else if (is_short && (alu == ALU_ADD || alu == ALU_SUB))
		t_narrow(out, (alu == ALU_ADD ? 0x1800 : 0x1a00) | right << 6 | left << 3 | to);
	else if (is_short && is_in_place && in_place[alu])
		t_narrow(out, in_place[alu] | other << 3 | to);
	else if (is_in_place && alu == ALU_ADD && flags != FLAGS_SET)
		with_any_registers(out, 0x4400, to, other);
	else
		t_alu_shifted(out, alu, flags, to, left, right, SHIFT_LSL, 0);
}

static bool try_short_sum(struct emitter *out, bool subtracts, enum t_flags flags, int to, int left,
                          uint32_t value)
{
	bool is_short = flags != FLAGS_KEEP && are_low(left) && value < 256;
	bool is_from_stack = left == SP && flags != FLAGS_SET && value % 4 == 0;

	if (is_short && to == PC && subtracts)
		t_narrow(out, 0x2800 | left << 8 | value);
	else if (is_short && to == left)
		t_narrow(out, 0x3000 | subtracts << 11 | to << 8 | value);
	else if (is_short && are_low(to) && value < 8)
		t_narrow(out, 0x1c00 | subtracts << 9 | value << 6 | left << 3 | to);
	else if (is_from_stack && to == SP && value < 512)
		t_narrow(out, 0xb000 | subtracts << 7 | value / 4);
	else if (is_from_stack && are_low(to) && !subtracts && value < 1024)
		t_narrow(out, 0xa800 | to << 8 | value / 4);
	else if (flags != FLAGS_SET && value < 4096)
		with_immediate(out, subtracts ? 0xf2a00000 : 0xf2000000, to, left, value);
	else
		return false;
	return true;
}

static bool try_immediate(struct emitter *out, enum t_alu alu, enum t_flags flags, int to, int left,
                          uint32_t value)
{
	int bits = modified_immediate(value);

	if ((alu == ALU_ADD || alu == ALU_SUB) && try_short_sum(out, alu == ALU_SUB, flags, to, left, value))
		return true;
	if (bits >= 0)
		with_immediate(out, 0xf0000000 | alu_bits(alu, flags), to, left, bits);
	return bits >= 0;
}

/* The opposite operation on the opposite constant gives the same result, and the same carry. */
static bool try_opposite(struct emitter *out, enum t_alu alu, enum t_flags flags, int to, int left,
                         uint32_t value)
{
	if (alu == ALU_ADD || alu == ALU_SUB)
		return value != UINT32_C(1) << 31 &&
		       try_immediate(out, ALU_ADD + ALU_SUB - alu, flags, to, left, -value);
	return alu != ALU_EOR && alu != ALU_RSB && try_immediate(out, alu ^ 1, flags, to, left, ~value);
}

void t_alu_constant(struct emitter *out, enum t_alu alu, enum t_flags flags, int to, int left,
                    int32_t constant, int spare)
{
	enum { UBFX = 0xf3c00000 };
	uint32_t value = (uint32_t)constant;

	if ((constant < 0 && try_opposite(out, alu, flags, to, left, value)) ||
	    try_immediate(out, alu, flags, to, left, value) || try_opposite(out, alu, flags, to, left, value))
		return;
	if (alu == ALU_AND && flags != FLAGS_SET && !(value & (value + 1))) {
		t_fields(out, UBFX, left, 0, to, __builtin_popcount(value) - 1);
		return;
	}
	t_constant(out, FLAGS_KEEP, spare, constant);
	t_alu(out, alu, flags, to, left, spare);
}

void t_constant(struct emitter *out, enum t_flags flags, int to, int32_t constant)
{
	enum { MOVW = 0xf2400000, MOVT = 0xf2c00000 };
	uint32_t value = (uint32_t)constant;

	if (flags == FLAGS_ANY && are_low(to) && value < 256) {
		t_narrow(out, 0x2000 | to << 8 | value);
	} else if (!try_immediate(out, ALU_ORR, FLAGS_KEEP, to, PC, value) &&
	           !try_opposite(out, ALU_ORR, FLAGS_KEEP, to, PC, value)) {
		with_immediate(out, MOVW, to, value >> 12 & 15, value);
		if (value >> 16)
			with_immediate(out, MOVT, to, value >> 28, value >> 16);
	}
}

void t_shift(struct emitter *out, enum t_shift shift, int to, int from, int count_register)
{
	t_fields(out, 0xfa00f000 | shift << 21, from, 0, to, count_register);
}

void t_shift_by(struct emitter *out, enum t_shift shift, int to, int from, unsigned count)
{
	/* A right shift by 0 would stand for 32. */
	if (!count)
		target_emit_move(out, IR_I32, to, from);
	else if (are_low(to | from))
		t_narrow(out, shift << 11 | count << 6 | from << 3 | to);
	else
		t_alu_shifted(out, ALU_ORR, FLAGS_KEEP, to, PC, from, shift, count);
}

void t_extend(struct emitter *out, enum repr repr, int to, int from)
{
	uint32_t is_byte = repr_size(repr) == 1, is_unsigned = repr == REPR_U8 || repr == REPR_U16;

	if (are_low(to | from))
		t_narrow(out, 0xb200 | is_unsigned << 7 | is_byte << 6 | from << 3 | to);
	else
		t_fields(out, 0xfa00f080 | is_byte << 22 | is_unsigned << 20, PC, 0, to, from);
}

/* Inside an IT block, the short moves keep the flags. */
void t_set_if(struct emitter *out, enum arm_condition condition, int to)
{
	t_narrow(out, 0xbf00 | condition << 4 | (condition & 1 ? 0x4 : 0xc));
	t_constant(out, FLAGS_ANY, to, 1);
	t_constant(out, FLAGS_ANY, to, 0);
}

bool t_offset_fits(enum repr repr, int32_t offset)
{
	return repr >= REPR_F32 ? offset > -1024 && offset < 1024 : offset > -256 && offset < 4096;
}

static bool extends_sign(enum t_direction direction, enum repr repr)
{
	return direction == T_LOAD && (repr == REPR_I8 || repr == REPR_I16);
}

static uint32_t access_bits(enum t_direction direction, enum repr repr)
{
	return 0xf8000000 | extends_sign(direction, repr) << 24 | repr_size(repr) / 2 << 21 | direction << 20;
}

void t_access(struct emitter *out, enum t_direction direction, enum repr repr, int reg, int base,
              int32_t offset)
{
	static const uint16_t short_forms[] = {[1] = 0x7000, [2] = 0x8000, [4] = 0x6000};
	uint32_t size = repr_size(repr), distance = offset < 0 ? -(uint32_t)offset : (uint32_t)offset;
	bool is_short =
	        are_low(reg) && offset >= 0 && !(distance & (size - 1)) && !extends_sign(direction, repr);

	if (repr >= REPR_F32)
		t_fields(out, 0xed000a00 | (offset >= 0) << 23 | direction << 20, base, reg - D0,
		         repr == REPR_F64, (int)distance / 4);
	else if (is_short && are_low(base) && distance < 32 * size)
		t_narrow(out,
		         short_forms[size] | direction << 11 | distance >> size / 2 << 6 | base << 3 | reg);
	else if (is_short && base == SP && size == 4 && distance < 1024)
		t_narrow(out, 0x9000 | direction << 11 | reg << 8 | distance / 4);
	else
		t_fields(out, access_bits(direction, repr) | (offset < 0 ? 0xc00 : 1 << 23), base, reg, 0,
		         (int)distance);
}

void t_access_indexed(struct emitter *out, enum t_direction direction, enum repr repr, int reg, int base,
                      int index, unsigned scale)
{
	t_fields(out, access_bits(direction, repr) | scale << 4, base, reg, 0, index);
}

/* The long forms need two registers or more. */
void t_push(struct emitter *out, uint32_t registers)
{
	if (registers & ~(0xffU | 1 << LR))
		t_wide(out, 0xe92d0000 | registers);
	else
		t_narrow(out, 0xb400 | registers >> LR << 8 | (registers & 0xff));
}

void t_pop(struct emitter *out, uint32_t registers)
{
	if (registers & ~(0xffU | 1 << PC))
		t_wide(out, 0xe8bd0000 | registers);
	else
		t_narrow(out, 0xbc00 | registers >> PC << 8 | (registers & 0xff));
}

void t_float(struct emitter *out, enum t_opcode opcode, enum ir_type type, int to, int left, int right)
{
	t_fields(out, opcode | (to & 1) << 22 | (left & 1) << 7 | (right & 1) << 5, left / 2, to / 2,
	         type == IR_F64, right / 2);
}

void t_transfer(struct emitter *out, enum t_direction direction, int reg, int single)
{
	t_fields(out, 0xee000a10 | direction << 20 | (single & 1) << 7, single / 2, reg, 0, 0);
}

void t_join_words(struct emitter *out, int to, int low, int high)
{
	t_fields(out, 0xec400b10, high, low, 0, to - D0);
}

void target_emit_move(struct emitter *out, enum ir_type type, int to, int from)
{
	if (ir_is_float(type))
		t_float(out, T_VMOV, type, t_single(to), 0, t_single(from));
	else
		with_any_registers(out, 0x4600, to, from);
}

/* The 8 bits that stand for a float with this upper word and no other bits, or -1. */
static int float_immediate(enum ir_type type, uint32_t word)
{
	unsigned zeros = type == IR_F32 ? 19 : 16;
	uint32_t exponent = (word & INT32_MAX) >> (zeros + 6), one = UINT32_C(1) << (24 - zeros);

	if (word << (32 - zeros) || (exponent != one && exponent != one - 1))
		return -1;
	return (int)(word >> 31 << 7 | (word >> zeros & 0x7f));
}

void target_emit_constant(struct emitter *out, enum ir_type type, int to, int64_t constant)
{
	enum { VMOV_IMMEDIATE = 0xeeb00a00 };
	int32_t low = (int32_t)constant, high = type == IR_F64 ? (int32_t)(constant >> 32) : low;

	if (!ir_is_float(type)) {
		t_constant(out, FLAGS_ANY, to, low);
		return;
	}
	int bits = type == IR_F64 && low ? -1 : float_immediate(type, (uint32_t)high);
	if (bits >= 0) {
		t_fields(out, VMOV_IMMEDIATE, bits >> 4, to - D0, type == IR_F64, bits & 15);
		return;
	}
	t_constant(out, FLAGS_ANY, IP, low);
	if (high != low)
		t_constant(out, FLAGS_ANY, LR, high);
	t_join_words(out, to, IP, high != low ? LR : IP);
}

void target_emit_call(struct emitter *out)
{
	t_access(out, T_LOAD, REPR_I32, LR, IP, 0);
	t_narrow(out, T_BLX | LR << 3);
}

void target_emit_jump(struct emitter *out, uint32_t label)
{
	emitter_reference(out, CC_ALWAYS, label);
}

uint8_t *t_skip_if(struct emitter *out, enum arm_condition condition)
{
	t_narrow(out, 0xd000 | condition << 8);
	return out->at - 2;
}

void t_skip_to_here(struct emitter *out, uint8_t *skip)
{
	*skip = (uint8_t)((out->at - skip - 4) / 2);
}

void t_repeat_while(struct emitter *out, enum arm_condition condition, const uint8_t *loop)
{
	target_write_reference(out->at, condition, 2, loop - out->at);
	out->at += 2;
}

/* A branch counts from 4 bytes after its start. */
static bool reaches(int64_t distance, unsigned bits)
{
	return distance - 4 >= -(1 << (bits - 1)) && distance - 4 < 1 << (bits - 1);
}

uint32_t target_reference_size(unsigned kind, int64_t distance)
{
	if (kind >= REFERENCE_IF_ZERO)
		return distance > 0 && distance - 4 < 128 ? 2
		                                          : 2 + target_reference_size(CC_EQ, distance - 2);
	if (kind >= CC_ALWAYS)
		return kind == CC_ALWAYS && reaches(distance, 12) ? 2 : 4;
	return reaches(distance, 9) ? 2 : reaches(distance, 21) ? 4 : 6;
}

static void write_branch(struct emitter *out, unsigned condition, uint32_t size, int64_t distance)
{
	uint32_t halves = (uint32_t)((distance - 4) / 2), sign = halves >> 31;
	uint32_t wide = 0xf0008000 | sign << 26 | (halves & 0x7ff);

	if (size == 6) {
		write_branch(out, condition ^ 1, 2, 6);
		write_branch(out, CC_ALWAYS, 4, distance - 2);
	} else if (size == 2) {
		t_narrow(out, condition < CC_ALWAYS ? 0xd000 | condition << 8 | (halves & 0xff)
		                                    : 0xe000 | (halves & 0x7ff));
	} else if (condition < CC_ALWAYS) {
		t_wide(out, wide | condition << 22 | (halves >> 11 & 0x3f) << 16 | (halves >> 17 & 1) << 13 |
		                    (halves >> 18 & 1) << 11);
	} else {
		t_wide(out, wide | 0x1000 | (halves >> 11 & 0x3ff) << 16 |
		                    (~(halves >> 22 ^ sign) & 1) << 13 | (~(halves >> 21 ^ sign) & 1) << 11);
	}
}

void target_write_reference(uint8_t *code, unsigned kind, uint32_t size, int64_t distance)
{
	struct emitter out;
	uint32_t reg = (kind - REFERENCE_IF_ZERO) / 2, is_opposite = kind & 1;

	out.at = code;
	if (kind < REFERENCE_IF_ZERO) {
		write_branch(&out, kind, size, distance);
	} else if (size > 2) {
		t_alu_constant(&out, ALU_SUB, FLAGS_SET, PC, (int)reg, 0, IP);
		write_branch(&out, CC_EQ + is_opposite, size - 2, distance - 2);
	} else if (distance < 4) {
		t_narrow(&out, T_NOP);
	} else {
		uint32_t halves = (uint32_t)(distance - 4) / 2;

		t_narrow(&out, 0xb100 | is_opposite << 11 | halves >> 5 << 9 | (halves & 31) << 3 | reg);
	}
}

void target_write_padding(uint8_t *code, uint32_t size)
{
	for (uint32_t i = 0; i < size; i += 2)
		memcpy(code + i, &(uint16_t){T_NOP}, 2);
}
