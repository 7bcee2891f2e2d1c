/* Constant folding and identities, one instruction at a time. */
#include "jitcore/compiler/fold.h"
#include "jitcore/compiler/optimizer/values.h"

static void become_constant(struct values *values, struct ins *ins, int64_t constant)
{
	rewrite_ins(ins, IR_CONSTANT, values->unit->vregs[ins->result].type, 0, 0, constant);
}

static void become_move(struct ins *ins, vreg source)
{
	rewrite_ins(ins, IR_MOVE, ins->type, source, 0, 0);
}

/* Puts a constant operand second, and then into the instruction. */
static void absorb_constant(struct values *values, struct ins *ins)
{
	if (ins->in[1] && defined_by(values, ins->in[0], IR_CONSTANT) &&
	    (ins_has(ins, OP_COMMUTATIVE) || is_comparison(ins))) {
		vreg first = ins->in[0];

		ins->in[0] = ins->in[1];
		ins->in[1] = first;
		if (is_comparison(ins))
			ins->variant = condition_swapped(ins->variant);
	}
	const struct ins *second = defined_by(values, ins->in[1], IR_CONSTANT);
	if (second) {
		ins->in[1] = 0;
		ins->constant = second->constant;
	}
}

/* A test of a comparison's result becomes the comparison. */
static void absorb_comparison(struct values *values, struct ins *ins)
{
	const struct ins *inner = defined_by(values, ins->in[0], IR_COMPARE);

	if (!inner || ins->in[1] || ins->constant || (ins->variant > COND_NE && ins->variant != COND_UGT))
		return;
	ins->variant =
	        ins->variant == COND_EQ ? condition_negated(inner->variant, inner->type) : inner->variant;
	ins->type = inner->type;
	ins->in[0] = inner->in[0];
	ins->in[1] = inner->in[1];
	ins->constant = inner->constant;
}

static bool is_power_of_two(int64_t value)
{
	return value > 0 && !(value & (value - 1));
}

static void simplify_division(struct values *values, struct block *block, struct ins *ins)
{
	if (ins->op == IR_DIV || ins->op == IR_REM) {
		if (ins->constant <= 0 || range_at(values, block, ins->in[0]).low < 0)
			return;
		ins->op = ins->op == IR_DIV ? IR_UDIV : IR_UREM;
	}
	if (!is_power_of_two(ins->constant))
		return;
	ins->constant = ins->op == IR_UDIV ? __builtin_ctzll((uint64_t)ins->constant) : ins->constant - 1;
	ins->op = ins->op == IR_UDIV ? IR_SHR : IR_AND;
}

static void simplify_with_constant(struct values *values, struct block *block, struct ins *ins)
{
	const struct ins *first = values->of[ins->in[0]].definition;
	int64_t folded;

	if (first && first->op == IR_CONSTANT &&
	    fold_binary(ins->op, ins->type, first->constant, ins->constant, &folded)) {
		become_constant(values, ins, folded);
		return;
	}
	if (ins->op == IR_SUB) {
		ins->op = IR_ADD;
		fold_binary(IR_SUB, ins->type, 0, ins->constant, &ins->constant);
	}
	if (ins->op == IR_MUL && is_power_of_two(ins->constant)) {
		ins->op = IR_SHL;
		ins->constant = __builtin_ctzll((uint64_t)ins->constant);
	}
	if (ins->op >= IR_DIV && ins->op <= IR_UREM)
		simplify_division(values, block, ins);
	if (ins->op == IR_MUL || ins->op == IR_AND) {
		if (!ins->constant)
			become_constant(values, ins, 0);
		else if (ins->op == IR_AND && ins->constant == -1)
			become_move(ins, ins->in[0]);
	} else if (ins->op <= IR_SAR && !ins->constant && values->unit->vregs[ins->in[0]].type == ins->type) {
		become_move(ins, ins->in[0]);
	}
}

static void simplify_conversion(struct values *values, struct block *block, struct ins *ins)
{
	const struct ins *first = values->of[ins->in[0]].definition;
	int64_t folded, low, high;

	if (first && first->op == IR_CONSTANT &&
	    fold_unary(ins->op, first->type, ins->type, ins->variant, first->constant, &folded)) {
		become_constant(values, ins, folded);
	} else if (ins->op == IR_TRUNCATE && first &&
	           (first->op == IR_SIGN_EXTEND || first->op == IR_ZERO_EXTEND)) {
		become_move(ins, first->in[0]);
	} else if (ins->op == IR_SIGN_EXTEND && range_at(values, block, ins->in[0]).low >= 0) {
		ins->op = IR_ZERO_EXTEND;
	} else if (ins->op == IR_NARROW) {
		struct range range = range_at(values, block, ins->in[0]);

		fold_unary(IR_NARROW, IR_I32, IR_I32, ins->variant, range.low, &low);
		fold_unary(IR_NARROW, IR_I32, IR_I32, ins->variant, range.high, &high);
		if (low == range.low && high == range.high)
			become_move(ins, ins->in[0]);
	}
}

static bool add_to_offset(struct ins *access, int64_t bytes)
{
	enum { NEARBY = 1024 };

	/* An access that may fault must stay near its base, and any must keep that base's object alive. */
	if (bytes < 0 || bytes > (access->flags & INS_MAY_FAULT ? NEARBY - access->offset
	                                                        : INT32_MAX / 2 - access->offset))
		return false;
	access->offset += (int32_t)bytes;
	if (access->alias == ALIAS_FIELD)
		access->alias = ALIAS_ANY;
	return true;
}

static void simplify_access(struct values *values, struct ins *ins)
{
	const struct ins *base = values->of[ins->in[0]].definition;
	const struct ins *index = defined_by(values, ins->in[1], IR_CONSTANT);
	const struct ins *stored = defined_by(values, ins->in[2], IR_CONSTANT);

	if (stored && (ir_is_integer(ins->type) || !stored->constant)) {
		ins->in[2] = 0;
		ins->constant = stored->constant;
	}
	if (index && index->constant == (int32_t)index->constant &&
	    add_to_offset(ins, index->constant * (1 << ins->scale)))
		ins->in[1] = ins->scale = 0;
	if (!base || base->type != IR_POINTER)
		return;
	if (base->op == IR_ADD && !base->in[1] && add_to_offset(ins, base->constant)) {
		ins->in[0] = base->in[0];
	} else if (base->op == IR_ADDRESS && !ins->in[1] && add_to_offset(ins, base->offset)) {
		ins->in[0] = base->in[0];
		ins->in[1] = base->in[1];
		ins->scale = base->scale;
		ins->slot = base->slot;
		ins->flags &= ~INS_MAY_FAULT;
		if (!ins->slot && ins->alias == ALIAS_ANY)
			ins->alias = ALIAS_ELEMENT;
	}
}

void simplify_instruction(struct values *values, struct block *block, struct ins *ins)
{
	if (ins_has(ins, OP_IMMEDIATE) && ir_is_integer(ins->type)) {
		absorb_constant(values, ins);
		if (is_comparison(ins))
			absorb_comparison(values, ins);
		else if (!ins->in[1] && ins_has(ins, OP_PURE))
			simplify_with_constant(values, block, ins);
	} else if (ins->op >= IR_NEG && ins->op <= IR_FLOAT_TO_FLOAT) {
		simplify_conversion(values, block, ins);
	} else if (ins->op == IR_LOAD || ins->op == IR_STORE) {
		simplify_access(values, ins);
	} else if (ins->op == IR_CALL && defined_by(values, ins->in[0], IR_CONSTANT)) {
		ins->constant = values->of[ins->in[0]].definition->constant;
		ins->in[0] = 0;
	}
}
