/* Cheaper instructions for the same values: divisions by constants, and constants made where they are used.
 */
#include "jitcore/compiler/optimizer/optimizer.h"

/* Builds a sequence in front of the instruction that it will replace. */
struct sequence {
	struct unit *unit;
	struct block *block;
	struct ins *position;
};

static vreg with_constant(const struct sequence *at, enum ir_op op, enum ir_type type, vreg first,
                          int64_t constant)
{
	return insert_ins(at->unit, at->block, at->position, op, type, first, 0,
	                  type == IR_I32 ? (int32_t)constant : constant)
	        ->result;
}

static vreg with_vreg(const struct sequence *at, enum ir_op op, enum ir_type type, vreg first, vreg second)
{
	return insert_ins(at->unit, at->block, at->position, op, type, first, second, 0)->result;
}

/* 2 ^ `exponent` / `divisor`, rounded down, modulo 2 ^ 64. The divisor is below 2 ^ 63. */
static uint64_t power_over(unsigned exponent, uint64_t divisor)
{
	uint64_t quotient = 0, remainder = 1;

	while (exponent--) {
		remainder *= 2;
		quotient = quotient * 2 + (remainder >= divisor);
		remainder -= remainder >= divisor ? divisor : 0;
	}
	return quotient;
}

/* The high half of a product, shifted on. A 64-bit CPU does a 32-bit one in a single register. */
static vreg high_product(const struct sequence *at, enum ir_type type, bool is_signed, vreg value,
                         uint64_t factor, unsigned shift)
{
	enum ir_op shift_op = is_signed ? IR_SAR : IR_SHR;

	if (type == IR_I32 && IR_POINTER == IR_I64) {
		vreg wide = with_vreg(at, is_signed ? IR_SIGN_EXTEND : IR_ZERO_EXTEND, IR_I64, value, 0);

		wide = with_constant(at, shift_op, IR_I64,
		                     with_constant(at, IR_MUL, IR_I64, wide, (uint32_t)factor), 32 + shift);
		return with_vreg(at, IR_TRUNCATE, IR_I32, wide, 0);
	}
	vreg high = with_constant(at, is_signed ? IR_MUL_HIGH : IR_UMUL_HIGH, type, value, (int64_t)factor);
	/* The factor's top bit is set, which a signed multiplication took as negative. */
	if (is_signed)
		high = with_vreg(at, IR_ADD, type, high, value);
	return shift ? with_constant(at, shift_op, type, high, shift) : high;
}

/* Granlund and Montgomery's multiplication by the reciprocal. The divisor is at least 2. */
static vreg quotient_of(const struct sequence *at, enum ir_type type, bool is_signed, vreg value,
                        uint64_t divisor)
{
	unsigned bits = type == IR_I32 ? 32 : 64, log = 64 - (unsigned)__builtin_clzll(divisor - 1);

	if (!is_signed) {
		uint64_t short_factor = power_over(bits + log - 1, divisor) + 1,
		         mask = UINT64_MAX >> (64 - bits);

		/* The factor of one word will do if its rounding error is small enough. */
		if ((short_factor * divisor & mask) <= UINT64_C(1) << (log - 1))
			return high_product(at, type, false, value, short_factor, log - 1);
		vreg high = high_product(at, type, false, value, power_over(bits + log, divisor) + 1, 0);
		vreg half = with_constant(at, IR_SHR, type, with_vreg(at, IR_SUB, type, value, high), 1);
		return with_constant(at, IR_SHR, type, with_vreg(at, IR_ADD, type, half, high), log - 1);
	}
	vreg sign = with_constant(at, IR_SAR, type, value, bits - 1);
	if (!(divisor & (divisor - 1)))
		return with_constant(
		        at, IR_SAR, type,
		        with_vreg(at, IR_ADD, type, value, with_constant(at, IR_SHR, type, sign, bits - log)),
		        log);
	return with_vreg(
	        at, IR_SUB, type,
	        high_product(at, type, true, value, power_over(bits + log - 1, divisor) + 1, log - 1), sign);
}

static void select_division(const struct sequence *at)
{
	struct ins *ins = at->position;
	enum ir_type type = ins->type;
	bool is_signed = ins->op == IR_DIV || ins->op == IR_REM;
	int64_t divisor = ins->constant;

	if (ins->in[1] || divisor < 2 || type > IR_POINTER || (!is_signed && !(divisor & (divisor - 1))))
		return;
	vreg quotient = quotient_of(at, type, is_signed, ins->in[0], (uint64_t)divisor);
	if (ins->op == IR_DIV || ins->op == IR_UDIV) {
		rewrite_ins(ins, IR_MOVE, type, quotient, 0, 0);
		return;
	}
	vreg whole = divisor & (divisor - 1)
	                     ? with_constant(at, IR_MUL, type, quotient, divisor)
	                     : with_constant(at, IR_SHL, type, quotient, __builtin_ctzll((uint64_t)divisor));
	rewrite_ins(ins, IR_SUB, type, ins->in[0], whole, 0);
}

/* x * (2 ^ n +- 1) as a shift and an addition, which is a cycle faster. */
static void select_multiplication(const struct sequence *at)
{
	struct ins *ins = at->position;
	uint64_t factor = (uint64_t)ins->constant;
	bool is_above = !((factor - 1) & (factor - 2));

	if (ins->in[1] || ins->constant < 3 || ins->constant > INT32_MAX / 2 || ins->type > IR_POINTER ||
	    (!is_above && factor & (factor + 1)))
		return;
	vreg shifted = with_constant(at, IR_SHL, ins->type, ins->in[0],
	                             __builtin_ctzll(is_above ? factor - 1 : factor + 1));
	rewrite_ins(ins, is_above ? IR_ADD : IR_SUB, ins->type, shifted, ins->in[0], 0);
}

static bool is_cheap_to_remake(const struct ins *ins)
{
	return (ins->op == IR_CONSTANT && (ir_is_integer(ins->type) || !ins->constant)) ||
	       (ins->op == IR_ADDRESS && ins->slot && !ins->in[1]);
}

/* A constant that a call or a PHI takes is made on the spot, and so holds no register meanwhile. */
static void remake_operands(struct unit *unit, struct block *block, struct ins *ins, struct ins *const *cheap,
                            uint32_t count)
{
	for (uint32_t i = 0; i < ins->list->count; i++) {
		vreg *operand = &ins->list->items[i];
		const struct ins *original = *operand < count ? cheap[*operand] : NULL;
		struct block *place = ins->op == IR_PHI ? block->flow->predecessors[i] : block;

		if (!original)
			continue;
		struct ins *copy = insert_ins(unit, place, ins->op == IR_PHI ? place->last : ins,
		                              original->op, original->type, 0, 0, original->constant);
		copy->slot = original->slot;
		copy->offset = original->offset;
		*operand = copy->result;
	}
}

void select_instructions(struct graph *graph)
{
	struct unit *unit = graph->unit;
	uint32_t count = unit->vreg_count;
	struct ins **cheap = unit_alloc(unit, count * sizeof(struct ins *));

	FOR_EACH_BLOCK(graph, block)
		FOR_EACH_INS(block, ins)
			if (is_cheap_to_remake(ins))
				cheap[ins->result] = ins;
	FOR_EACH_BLOCK(graph, block)
		FOR_EACH_INS(block, ins) {
			struct sequence at = {unit, block, ins};

			if (ins->op == IR_CALL || ins->op == IR_PHI)
				remake_operands(unit, block, ins, cheap, count);
			else if (block->is_cold || !ir_is_integer(ins->type))
				continue;
			else if (ins->op >= IR_DIV && ins->op <= IR_UREM)
				select_division(&at);
			else if (ins->op == IR_MUL)
				select_multiplication(&at);
		}
}
