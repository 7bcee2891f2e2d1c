/*
 * IR instructions as AArch64 ones. A 32-bit result from C may have its upper bits set, so an index is always
 * extended where it is used.
 */
#include "jitcore/compiler/target/arm64/encode.h"

static int first_operand(struct emitter *out, const struct ins *ins)
{
	return operand_register(out, ins->in[0],
	                        target_registers.scratch[ir_is_float(place_of(out, ins->in[0])->type)]);
}

static int second_operand(struct emitter *out, const struct ins *ins)
{
	if (ins->in[1])
		return operand_register(out, ins->in[1],
		                        target_registers.second_scratch[ir_is_float(ins->type)]);
	target_emit_constant(out, ins->type, X16, ins->constant);
	return X16;
}

static void trap_if(struct emitter *out, const struct ins *ins, unsigned kind)
{
	emitter_reference(out, kind, ins->trap->id);
}

static void lower_binary(struct emitter *out, const struct ins *ins, uint32_t opcode, int to)
{
	int first = first_operand(out, ins);

	a_op(out, opcode | a_width(ins->type), to, first, second_operand(out, ins));
}

static void lower_alu(struct emitter *out, const struct ins *ins, enum a_opcode opcode, int to)
{
	int first = first_operand(out, ins);

	if (ins->in[1] || !a_try_immediate(out, opcode, ins->type, to, first, ins->constant))
		a_op(out, opcode | a_width(ins->type), to, first, second_operand(out, ins));
}

static void lower_shift(struct emitter *out, const struct ins *ins, enum a_opcode opcode, int to)
{
	unsigned top_bit = ins->type == IR_I64 ? 63 : 31, amount = ins->constant & top_bit;

	if (ins->in[1])
		lower_binary(out, ins, opcode, to);
	else if (opcode == A_LSLV)
		a_bit_field(out, A_UBFM, ins->type, to, first_operand(out, ins), -amount & top_bit,
		            top_bit - amount);
	else
		a_bit_field(out, opcode == A_ASRV ? A_SBFM : A_UBFM, ins->type, to, first_operand(out, ins),
		            amount, top_bit);
}

static void lower_remainder(struct emitter *out, const struct ins *ins, enum a_opcode division, int to)
{
	int dividend = first_operand(out, ins), divisor = second_operand(out, ins);

	a_op(out, division | a_width(ins->type), X17, dividend, divisor);
	a_op(out, A_MSUB | a_width(ins->type) | A_BY(dividend), to, X17, divisor);
}

/* The product overflows unless its high half only extends the low one. */
static void lower_checked_multiply(struct emitter *out, const struct ins *ins, bool is_signed, int to)
{
	int first = first_operand(out, ins), second = second_operand(out, ins);
	uint32_t compare = A_SUBS | a_width(IR_I64);

	if (ins->type == IR_I32) {
		a_op(out, is_signed ? A_SMULL : A_UMULL, X17, first, second);
		a_op(out, compare | (is_signed ? A_SXTW : A_UXTW), ZR, X17, X17);
		target_emit_move(out, IR_I32, to, X17);
	} else {
		a_op(out, is_signed ? A_SMULH : A_UMULH, X17, first, second);
		a_op(out, A_MUL | a_width(IR_I64), to, first, second);
		a_op(out, compare | A_ASR | A_BY(63), ZR, X17, is_signed ? to : ZR);
	}
	trap_if(out, ins, CC_NE);
}

static void lower_unary(struct emitter *out, const struct ins *ins, int to)
{
	int from = first_operand(out, ins);
	uint32_t width = a_width(ins->type), widths = width | a_width(place_of(out, ins->in[0])->type);

	switch (ins->op) {
	case IR_NEG:
		if (ir_is_float(ins->type))
			a_op(out, A_FNEG | width, to, from, 0);
		else
			a_op(out, A_SUB | width, to, ZR, from);
		break;
	case IR_NOT:
		a_op(out, A_ORN | width, to, ZR, from);
		break;
	case IR_SQRT:
		a_op(out, A_FSQRT | width, to, from, 0);
		break;
	case IR_ABS:
		a_op(out, A_FABS | width, to, from, 0);
		break;
	case IR_NARROW:
		a_bit_field(out, ins->variant == REPR_I8 || ins->variant == REPR_I16 ? A_SBFM : A_UBFM,
		            IR_I32, to, from, 0, 8 * repr_size(ins->variant) - 1);
		break;
	case IR_SIGN_EXTEND:
		a_bit_field(out, A_SBFM, IR_I64, to, from, 0, 31);
		break;
	case IR_INT_TO_FLOAT:
		a_op(out, A_SCVTF | widths, to, from, 0);
		break;
	case IR_FLOAT_TO_INT:
		a_op(out, A_FCVTZS | widths, to, from, 0);
		break;
	case IR_FLOAT_TO_FLOAT:
		a_op(out, ins->type == IR_F64 ? A_FCVT_TO_DOUBLE : A_FCVT_TO_SINGLE, to, from, 0);
		break;
	default:
		target_emit_move(out, IR_I32, to, from);
		break;
	}
}

/* Sets the flags, and returns the condition code that tests them. */
static enum arm_condition lower_comparison(struct emitter *out, const struct ins *ins)
{
	if (ir_is_float(ins->type))
		lower_binary(out, ins, A_FCMP, 0);
	else
		lower_alu(out, ins, A_SUBS, ZR);
	return arm_condition_of(ins->variant, ins->type);
}

/* Returns the kind of reference that branches if the condition holds. */
static unsigned lower_test(struct emitter *out, const struct ins *ins)
{
	if (ins->in[1] || ins->constant || ins->variant > COND_NE)
		return lower_comparison(out, ins);
	return a_if_zero(ins->type, first_operand(out, ins)) | (ins->variant == COND_NE);
}

/* Leaves x15 free. */
static struct a_address address_of(struct emitter *out, const struct ins *ins)
{
	struct a_address address = {X16, ins->offset};

	if (ins->slot) {
		address = a_in_frame(out, out->unit->slots[ins->slot].frame_offset + ins->offset);
	} else if (ins->in[0]) {
		address.base = operand_register(out, ins->in[0], X16);
	} else {
		address.offset &= 0xff;
		target_emit_constant(out, IR_I64, X16, ins->offset - address.offset);
	}
	if (!ins->in[1])
		return address;
	uint32_t extension = place_of(out, ins->in[1])->type == IR_I32 ? A_UXTW : A_UXTX;
	a_op(out, A_ADD | a_width(IR_I64) | extension | A_BY(ins->scale), X16, address.base,
	     operand_register(out, ins->in[1], X15));
	return (struct a_address){X16, address.offset};
}

static void lower_load(struct emitter *out, const struct ins *ins, int to)
{
	struct a_address address = address_of(out, ins);

	if (ins->op == IR_ADDRESS) {
		a_add_offset(out, to, address.base, address.offset);
		return;
	}
	a_load(out, ins->variant, to, address);
	note_fault(out, ins);
	if (ins->flags & INS_VOLATILE)
		a_word(out, A_DMB_ISHLD);
}

static void lower_store(struct emitter *out, const struct ins *ins)
{
	struct a_address address = address_of(out, ins);
	enum repr repr = ins->variant;
	int from = ins->constant ? X15 : ZR;

	if (ins->in[2]) {
		from = operand_register(out, ins->in[2], target_registers.scratch[ir_is_float(ins->type)]);
	} else {
		repr = repr == REPR_F32 ? REPR_I32 : repr == REPR_F64 ? REPR_I64 : repr;
		if (ins->constant)
			target_emit_constant(out, ir_type_of(repr), X15, ins->constant);
	}
	if (ins->flags & INS_VOLATILE)
		a_word(out, A_DMB_ISH);
	else if (ins->flags & INS_PUBLISHES)
		a_word(out, A_DMB_ISHST);
	a_store(out, repr, from, address);
	note_fault(out, ins);
}

static void lower_count(struct emitter *out, const struct ins *ins, enum a_opcode step)
{
	struct a_address address = address_of(out, ins);

	a_load(out, REPR_I32, X15, address);
	a_try_immediate(out, step, IR_I32, X15, X15, 1);
	a_store(out, REPR_I32, X15, address);
}

/* The link register is free, since the frame holds it. A failed comparison must still be a full fence. */
static void lower_atomic(struct emitter *out, const struct ins *ins, int to)
{
	int address = operand_register(out, ins->in[0], X16), value = operand_register(out, ins->in[1], X15);
	int expected = ins->op == IR_COMPARE_EXCHANGE ? operand_register(out, ins->in[2], LR) : ZR;
	uint32_t size = (uint32_t)(ins->type == IR_I64) << 30;

	if (ins->op == IR_COMPARE_EXCHANGE)
		a_word(out, A_DMB_ISH);
	const uint8_t *retry = out->at;
	a_op(out, A_LDAXR | size, X17, address, ZR);
	note_fault(out, ins);
	if (ins->op == IR_COMPARE_EXCHANGE) {
		a_op(out, A_SUBS | a_width(ins->type), ZR, X17, expected);
		a_branch_by(out, CC_NE, 3);
	} else if (ins->op == IR_FETCH_ADD) {
		a_op(out, A_ADD | a_width(ins->type), LR, X17, value);
		value = LR;
	}
	a_op(out, A_STLXR | size, value, address, X14);
	a_branch_by(out, a_if_zero(IR_I32, X14) | 1, (int)(retry - out->at) / 4);
	a_word(out, A_DMB_ISH);
	target_emit_move(out, ins->type, to, X17);
}

static void lower_float_or(struct emitter *out, const struct ins *ins, enum a_opcode for_floats,
                           enum a_opcode opcode, int to)
{
	if (ir_is_float(ins->type) || opcode == A_MUL || opcode == A_SDIV)
		lower_binary(out, ins, ir_is_float(ins->type) ? for_floats : opcode, to);
	else
		lower_alu(out, ins, opcode, to);
}

static void lower_checked(struct emitter *out, const struct ins *ins, enum a_opcode opcode,
                          enum arm_condition overflow, int to)
{
	lower_alu(out, ins, opcode, to);
	trap_if(out, ins, overflow);
}

void target_emit(struct emitter *out, const struct ins *ins)
{
	int to = result_register(out, ins->result,
	                         target_registers.scratch[ir_is_float(ins->type) && ins->op != IR_COMPARE]);

	switch (ins->op) {
	case IR_ADD:
		lower_float_or(out, ins, A_FADD, A_ADD, to);
		break;
	case IR_SUB:
		lower_float_or(out, ins, A_FSUB, A_SUB, to);
		break;
	case IR_MUL:
		lower_float_or(out, ins, A_FMUL, A_MUL, to);
		break;
	case IR_DIV:
		lower_float_or(out, ins, A_FDIV, A_SDIV, to);
		break;
	case IR_AND:
		lower_alu(out, ins, A_AND, to);
		break;
	case IR_OR:
		lower_alu(out, ins, A_ORR, to);
		break;
	case IR_XOR:
		lower_alu(out, ins, A_EOR, to);
		break;
	case IR_SHL:
		lower_shift(out, ins, A_LSLV, to);
		break;
	case IR_SHR:
		lower_shift(out, ins, A_LSRV, to);
		break;
	case IR_SAR:
		lower_shift(out, ins, A_ASRV, to);
		break;
	case IR_UDIV:
		lower_binary(out, ins, A_UDIV, to);
		break;
	case IR_REM:
		lower_remainder(out, ins, A_SDIV, to);
		break;
	case IR_UREM:
		lower_remainder(out, ins, A_UDIV, to);
		break;
	case IR_MUL_HIGH:
		lower_binary(out, ins, A_SMULH, to);
		break;
	case IR_UMUL_HIGH:
		lower_binary(out, ins, A_UMULH, to);
		break;
	case IR_ADD_CHECKED:
		lower_checked(out, ins, A_ADDS, CC_VS, to);
		break;
	case IR_UADD_CHECKED:
		lower_checked(out, ins, A_ADDS, CC_HS, to);
		break;
	case IR_SUB_CHECKED:
		lower_checked(out, ins, A_SUBS, CC_VS, to);
		break;
	case IR_USUB_CHECKED:
		lower_checked(out, ins, A_SUBS, CC_LO, to);
		break;
	case IR_MUL_CHECKED:
	case IR_UMUL_CHECKED:
		lower_checked_multiply(out, ins, ins->op == IR_MUL_CHECKED, to);
		break;
	case IR_NEG ... IR_FLOAT_TO_FLOAT:
		lower_unary(out, ins, to);
		break;
	case IR_COMPARE:
		a_op(out, A_CSINC | (lower_comparison(out, ins) ^ 1) << 12, to, ZR, ZR);
		break;
	case IR_CHECK:
		trap_if(out, ins, lower_test(out, ins));
		break;
	case IR_NULL_CHECK:
		a_load(out, REPR_U8, ZR, (struct a_address){first_operand(out, ins), 0});
		note_fault(out, ins);
		break;
	case IR_ADDRESS:
	case IR_LOAD:
		lower_load(out, ins, to);
		break;
	case IR_STORE:
		lower_store(out, ins);
		break;
	case IR_COUNT:
		lower_count(out, ins, A_ADD);
		break;
	case IR_COMPARE_EXCHANGE ... IR_FETCH_ADD:
		lower_atomic(out, ins, to);
		break;
	case IR_FENCE:
		a_word(out, A_DMB_ISH);
		break;
	case IR_THREAD:
		a_op(out, A_MRS_TPIDR, to, 0, 0);
		a_load(out, REPR_I64, to, (struct a_address){to, out->unit->layout->thread_offset});
		break;
	case IR_ALLOCATE_STACK:
		a_lower_allocate_stack(out, ins);
		return;
	case IR_LANDING:
		a_lower_landing(out, ins);
		return;
	case IR_END_FILTER:
		a_lower_end_filter(out, ins);
		break;
	default:
		a_word(out, A_BRK);
		break;
	}
	commit_result(out, ins->result, to);
}

void target_emit_branch(struct emitter *out, const struct ins *ins, bool is_negated, uint32_t label)
{
	if (ins->op == IR_COUNTDOWN)
		lower_count(out, ins, A_SUBS);
	emitter_reference(out, (ins->op == IR_COUNTDOWN ? CC_MI : lower_test(out, ins)) ^ is_negated, label);
}

/* The table is a row of branches. */
void target_emit_switch(struct emitter *out, const struct block *block)
{
	enum { ADR_12_AHEAD = 0x10000060 };
	int index = first_operand(out, block->last);

	a_op(out, ADR_12_AHEAD, X16, 0, 0);
	a_op(out, A_ADD | a_width(IR_I64) | A_UXTW | A_BY(2), X16, X16, index);
	a_op(out, A_BR, 0, X16, 0);
	for (uint32_t i = 0; i < block->successor_count; i++) {
		emitter_make_room(out);
		target_emit_jump(out, block->successors[i]->id);
	}
}
