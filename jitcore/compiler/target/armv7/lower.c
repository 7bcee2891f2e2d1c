/* IR instructions as Thumb-2 ones, after split.c. A first operand in the frame goes to IP, a second to LR. */
#include "jitcore/compiler/target/armv7/encode.h"

static int first_operand(struct emitter *out, const struct ins *ins)
{
	return operand_register(out, ins->in[0], ir_is_float(place_of(out, ins->in[0])->type) ? D14 : IP);
}

static int second_operand(struct emitter *out, const struct ins *ins)
{
	if (ins->in[1])
		return operand_register(out, ins->in[1], ir_is_float(ins->type) ? D15 : LR);
	t_constant(out, FLAGS_KEEP, LR, (int32_t)ins->constant);
	return LR;
}

static void emit_alu(struct emitter *out, const struct ins *ins, enum t_alu alu, enum t_flags flags, int to)
{
	int left = first_operand(out, ins);

	if (ins->in[2])
		alu = alu == ALU_ADD ? ALU_ADC : ALU_SBC;
	if (ins->in[1])
		t_alu(out, alu, flags, to, left, second_operand(out, ins));
	else
		t_alu_constant(out, alu, flags, to, left, (int32_t)ins->constant, LR);
}

static void emit_checked(struct emitter *out, const struct ins *ins, enum t_alu alu,
                         enum arm_condition overflow, int to)
{
	emit_alu(out, ins, alu, FLAGS_SET, to);
	emitter_reference(out, overflow, ins->trap->id);
}

static void emit_shift(struct emitter *out, const struct ins *ins, int to)
{
	enum t_shift shift = (enum t_shift)(ins->op - IR_SHL);
	int from = first_operand(out, ins);

	if (!ins->in[1]) {
		t_shift_by(out, shift, to, from, ins->constant & 31);
		return;
	}
	t_alu_constant(out, ALU_AND, FLAGS_ANY, LR, second_operand(out, ins), 31, NO_REGISTER);
	t_shift(out, shift, to, from, LR);
}

static void emit_with_registers(struct emitter *out, const struct ins *ins, enum t_opcode opcode, int low,
                                int to)
{
	int left = first_operand(out, ins);

	t_fields(out, opcode, left, low, to, second_operand(out, ins));
}

static void emit_checked_product(struct emitter *out, const struct ins *ins, int to)
{
	emit_with_registers(out, ins, ins->op == IR_MUL_CHECKED ? T_SMULL : T_UMULL, to, LR);
	if (ins->op == IR_MUL_CHECKED)
		t_alu_shifted(out, ALU_SUB, FLAGS_SET, PC, LR, to, SHIFT_ASR, 31);
	else
		t_alu_constant(out, ALU_SUB, FLAGS_SET, PC, LR, 0, NO_REGISTER);
	emitter_reference(out, CC_NE, ins->trap->id);
}

/* Sets the flags, and returns the condition code that tests them. */
static enum arm_condition compare(struct emitter *out, const struct ins *ins)
{
	if (ir_is_float(ins->type)) {
		int left = first_operand(out, ins);

		t_float(out, T_VCMP, ins->type, t_single(left), 0, t_single(second_operand(out, ins)));
		t_wide(out, T_VMRS_FLAGS);
	} else {
		/* No comparison takes a borrow. */
		emit_alu(out, ins, ALU_SUB, FLAGS_SET, ins->in[2] ? IP : PC);
	}
	return arm_condition_of(ins->variant, ins->type);
}

static void compute_integer(struct emitter *out, const struct ins *ins, int to)
{
	static const uint8_t plain[] = {[IR_ADD] = ALU_ADD,
	                                [IR_SUB] = ALU_SUB,
	                                [IR_AND] = ALU_AND,
	                                [IR_OR] = ALU_ORR,
	                                [IR_XOR] = ALU_EOR};

	switch (ins->op) {
	case IR_MUL:
		emit_with_registers(out, ins, T_MUL, 0, to);
		break;
	case IR_DIV:
	case IR_UDIV:
		emit_with_registers(out, ins, ins->op == IR_DIV ? T_SDIV : T_UDIV, 0, to);
		break;
	case IR_MUL_HIGH:
	case IR_UMUL_HIGH:
		emit_with_registers(out, ins, ins->op == IR_MUL_HIGH ? T_SMULL : T_UMULL, LR, to);
		break;
	case IR_SHL ... IR_SAR:
		emit_shift(out, ins, to);
		break;
	case IR_ADD_CHECKED:
	case IR_UADD_CHECKED:
		emit_checked(out, ins, ALU_ADD, ins->op == IR_ADD_CHECKED ? CC_VS : CC_HS, to);
		break;
	case IR_SUB_CHECKED:
	case IR_USUB_CHECKED:
		emit_checked(out, ins, ALU_SUB, ins->op == IR_SUB_CHECKED ? CC_VS : CC_LO, to);
		break;
	case IR_MUL_CHECKED:
	case IR_UMUL_CHECKED:
		emit_checked_product(out, ins, to);
		break;
	case IR_NEG:
		t_alu_constant(out, ALU_RSB, FLAGS_ANY, to, first_operand(out, ins), 0, LR);
		break;
	case IR_NOT:
		t_alu(out, ALU_ORN, FLAGS_ANY, to, PC, first_operand(out, ins));
		break;
	case IR_NARROW:
		t_extend(out, ins->variant, to, first_operand(out, ins));
		break;
	case IR_FLOAT_TO_INT:
		t_float(out, T_VCVT_TO_INT, place_of(out, ins->in[0])->type, t_single(D14), 0,
		        t_single(first_operand(out, ins)));
		t_transfer(out, T_LOAD, to, t_single(D14));
		break;
	case IR_COMPARE:
		t_set_if(out, compare(out, ins), to);
		break;
	default:
		emit_alu(out, ins, plain[ins->op], ins->flags & INS_SETS_CARRY ? FLAGS_SET : FLAGS_ANY, to);
		break;
	}
}

/* `to` is the number of a single. */
static void compute_float(struct emitter *out, const struct ins *ins, int to)
{
	static const uint32_t plain[] = {
	        [IR_ADD] = T_VADD, [IR_SUB] = T_VSUB, [IR_MUL] = T_VMUL,  [IR_DIV] = T_VDIV,
	        [IR_NEG] = T_VNEG, [IR_ABS] = T_VABS, [IR_SQRT] = T_VSQRT};
	int first = first_operand(out, ins);

	switch (ins->op) {
	case IR_INT_TO_FLOAT:
		t_transfer(out, T_STORE, first, to);
		t_float(out, T_VCVT_FROM_INT, ins->type, to, 0, to);
		break;
	case IR_FLOAT_TO_FLOAT:
		t_float(out, T_VCVT_FLOAT, ins->type == IR_F32 ? IR_F64 : IR_F32, to, 0, t_single(first));
		break;
	case IR_JOIN_SINGLES:
		t_float(out, T_VMOV, IR_F32, to + 1, 0, t_single(second_operand(out, ins)));
		if (to != t_single(first))
			t_float(out, T_VMOV, IR_F32, to, 0, t_single(first));
		break;
	case IR_PICK_SINGLE:
		t_float(out, T_VMOV, IR_F32, to, 0, t_single(first) + ins->variant);
		break;
	case IR_NEG ... IR_ABS:
		t_float(out, plain[ins->op], ins->type, to, 0, t_single(first));
		break;
	default:
		t_float(out, plain[ins->op], ins->type, to, t_single(first),
		        t_single(second_operand(out, ins)));
		break;
	}
}

static void lower_computation(struct emitter *out, const struct ins *ins)
{
	bool is_float = ir_is_float(ins->type) && ins->op != IR_COMPARE;
	int reg = result_register(out, ins->result, is_float ? D14 : IP);

	if (is_float)
		compute_float(out, ins, t_single(reg));
	else
		compute_integer(out, ins, reg);
	commit_result(out, ins->result, reg);
}

void target_emit(struct emitter *out, const struct ins *ins)
{
	switch (ins->op) {
	case IR_CHECK:
		target_emit_branch(out, ins, false, ins->trap->id);
		break;
	case IR_NULL_CHECK ... IR_THREAD:
		t_lower_memory(out, ins);
		break;
	case IR_HIGH_RESULT:
		commit_result(out, ins->result, LR);
		break;
	case IR_ALLOCATE_STACK:
		t_lower_allocate_stack(out, ins);
		break;
	case IR_LANDING:
		t_lower_landing(out, ins);
		break;
	case IR_END_FILTER:
		t_lower_end_filter(out, ins);
		break;
	case IR_UNREACHABLE:
		t_narrow(out, T_UNDEFINED);
		break;
	default:
		lower_computation(out, ins);
		break;
	}
}

static bool tests_low_register_for_zero(const struct emitter *out, const struct ins *ins)
{
	int8_t reg = place_of(out, ins->in[0])->reg;

	return ins->variant <= COND_NE && !ins->in[1] && !ins->constant && reg >= R0 && reg < 8;
}

void target_emit_branch(struct emitter *out, const struct ins *ins, bool is_negated, uint32_t label)
{
	unsigned kind = CC_MI;

	if (ins->op == IR_COUNTDOWN)
		t_lower_memory(out, ins);
	else if (tests_low_register_for_zero(out, ins))
		kind = REFERENCE_IF_ZERO + 2 * place_of(out, ins->in[0])->reg + ins->variant;
	else
		kind = compare(out, ins);
	emitter_reference(out, kind ^ is_negated, label);
}

/* The table is of long branches, and starts where PC reads in the addition. */
void target_emit_switch(struct emitter *out, const struct block *block)
{
	t_shift_by(out, SHIFT_LSL, IP, first_operand(out, block->last), 2);
	t_narrow(out, T_ADD_PC | IP << 3);
	t_narrow(out, T_UNDEFINED);
	for (uint32_t i = 0; i < block->successor_count; i++) {
		emitter_make_room(out);
		emitter_reference(out, REFERENCE_TABLE_ENTRY, block->successors[i]->id);
	}
}
