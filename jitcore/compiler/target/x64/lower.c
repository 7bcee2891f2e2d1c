/*
 * IR instructions as x86-64 ones. rax and r11 are scratch. An instruction that needs rcx or rdx parks it in
 * r11, so the register allocator knows of no fixed registers.
 */
#include "jitcore/compiler/target/x64/encode.h"

static bool is_register(struct x_operand operand, int reg)
{
	return operand.is_register && operand.base == reg;
}

static bool has_short_immediate(const struct ins *ins)
{
	return !ins->in[1] && ins->constant == (int32_t)ins->constant;
}

/* A constant goes into `scratch`. */
static struct x_operand second_operand(struct emitter *out, const struct ins *ins, int scratch)
{
	if (ins->in[1])
		return x_place(out, ins->in[1]);
	target_emit_constant(out, ins->type, scratch, ins->constant);
	return x_register(scratch);
}

/* For a two-address instruction: loads one operand into the register that it returns, and gives the other. */
static int load_first_operand(struct emitter *out, const struct ins *ins, int scratch,
                              struct x_operand *second)
{
	int reg = result_register(out, ins->result, scratch);

	if (is_register(*second, reg) && !is_register(x_place(out, ins->in[0]), reg)) {
		if (ins_has(ins, OP_COMMUTATIVE)) {
			*second = x_place(out, ins->in[0]);
			return reg;
		}
		reg = scratch;
	}
	move_operand_to(out, reg, ins->in[0]);
	return reg;
}

/* Three-address addition, where it saves a move. */
static bool lower_as_lea(struct emitter *out, const struct ins *ins)
{
	int8_t result = place_of(out, ins->result)->reg, first = place_of(out, ins->in[0])->reg;
	struct x_operand sum = x_memory(first, (int32_t)(ins->op == IR_ADD ? ins->constant : -ins->constant));

	if (first == NO_REGISTER || first == result)
		return false;
	if (ins->in[1]) {
		sum = x_memory(first, 0);
		sum.index = place_of(out, ins->in[1])->reg;
		if (ins->op != IR_ADD || sum.index == NO_REGISTER || sum.index == result)
			return false;
	} else if (!has_short_immediate(ins) || ins->constant == INT32_MIN) {
		return false;
	}
	int reg = result_register(out, ins->result, RAX);
	x_op(out, X_LEA | x_width(ins->type), reg, sum);
	commit_result(out, ins->result, reg);
	return true;
}

static void trap_if(struct emitter *out, const struct ins *ins, enum x_condition condition)
{
	if (ins_has(ins, OP_TRAPS))
		emitter_reference(out, condition, ins->trap->id);
}

static void lower_alu(struct emitter *out, const struct ins *ins, enum x_alu alu, enum x_condition overflow)
{
	int reg = result_register(out, ins->result, RAX);

	if (has_short_immediate(ins)) {
		if (ins->result == ins->in[0] && !ins_has(ins, OP_TRAPS)) {
			x_alu_immediate(out, alu, ins->type, x_place(out, ins->result),
			                (int32_t)ins->constant);
			return;
		}
		move_operand_to(out, reg, ins->in[0]);
		x_alu_immediate(out, alu, ins->type, x_register(reg), (int32_t)ins->constant);
	} else {
		struct x_operand second = second_operand(out, ins, R11);

		reg = load_first_operand(out, ins, RAX, &second);
		x_alu(out, alu, ins->type, reg, second);
	}
	trap_if(out, ins, overflow);
	commit_result(out, ins->result, reg);
}

static void lower_multiply(struct emitter *out, const struct ins *ins)
{
	int reg = result_register(out, ins->result, RAX);

	if (has_short_immediate(ins)) {
		bool is_byte = ins->constant == (int8_t)ins->constant;

		x_op(out, (is_byte ? X_IMUL_IMMEDIATE8 : X_IMUL_IMMEDIATE) | x_width(ins->type), reg,
		     x_place(out, ins->in[0]));
		x_immediate(out, ins->constant, is_byte ? 1 : 4);
	} else {
		struct x_operand second = second_operand(out, ins, R11);

		reg = load_first_operand(out, ins, RAX, &second);
		x_op(out, X_IMUL | x_width(ins->type), reg, second);
	}
	trap_if(out, ins, CC_O);
	commit_result(out, ins->result, reg);
}

/* The multiplications and divisions that work on rdx:rax. */
static void lower_wide(struct emitter *out, const struct ins *ins, int operation, int answer)
{
	enum { CDQ = 0x99, PUSH_RCX = 0x51, POP_RCX = 0x59 };
	bool is_division = operation >= UNARY_DIV, borrows_rcx = is_division && !ins->in[1];

	move_operand_to(out, RAX, ins->in[0]);
	target_emit_move(out, IR_I64, R11, RDX);
	if (borrows_rcx)
		x_byte(out, PUSH_RCX);
	struct x_operand second = second_operand(out, ins, borrows_rcx ? RCX : RDX);
	if (is_division && is_register(second, RDX))
		second = x_register(R11);
	if (operation == UNARY_IDIV)
		x_short_op(out, CDQ | x_width(ins->type), 0);
	else if (operation == UNARY_DIV)
		target_emit_constant(out, IR_I32, RDX, 0);
	x_op(out, X_UNARY | x_width(ins->type), operation, second);
	if (borrows_rcx)
		x_byte(out, POP_RCX);
	trap_if(out, ins, CC_O);
	commit_result(out, ins->result, answer);
	if (place_of(out, ins->result)->reg != RDX)
		target_emit_move(out, IR_I64, RDX, R11);
}

static void lower_shift(struct emitter *out, const struct ins *ins, int operation)
{
	if (!ins->in[1]) {
		int reg = result_register(out, ins->result, RAX);

		move_operand_to(out, reg, ins->in[0]);
		x_op(out, X_SHIFT_IMMEDIATE | x_width(ins->type), operation, x_register(reg));
		x_byte(out, ins->constant & 63);
		commit_result(out, ins->result, reg);
		return;
	}
	bool parks_rcx = place_of(out, ins->in[1])->reg != RCX && place_of(out, ins->result)->reg != RCX;
	move_operand_to(out, RAX, ins->in[0]);
	if (parks_rcx)
		target_emit_move(out, IR_I64, R11, RCX);
	move_operand_to(out, RCX, ins->in[1]);
	x_op(out, X_SHIFT_CL | x_width(ins->type), operation, x_register(RAX));
	if (parks_rcx)
		target_emit_move(out, IR_I64, RCX, R11);
	commit_result(out, ins->result, RAX);
}

static void lower_float_binary(struct emitter *out, const struct ins *ins, uint32_t opcode)
{
	struct x_operand second = x_place(out, ins->in[1]);
	int reg = load_first_operand(out, ins, XMM15, &second);

	x_op(out, opcode | x_scalar(ins->type), reg, second);
	commit_result(out, ins->result, reg);
}

static void lower_sign(struct emitter *out, const struct ins *ins)
{
	int reg = result_register(out, ins->result, ir_is_float(ins->type) ? XMM15 : RAX);

	move_operand_to(out, reg, ins->in[0]);
	if (ir_is_float(ins->type)) {
		int64_t sign = ins->type == IR_F32 ? INT32_MIN : INT64_MIN;

		target_emit_constant(out, ins->type, XMM14, ins->op == IR_NEG ? sign : ~sign);
		x_op(out, ins->op == IR_NEG ? X_XORPS : X_ANDPS, reg, x_register(XMM14));
	} else {
		x_op(out, X_UNARY | x_width(ins->type), ins->op == IR_NEG ? UNARY_NEG : UNARY_NOT,
		     x_register(reg));
	}
	commit_result(out, ins->result, reg);
}

static void lower_conversion(struct emitter *out, const struct ins *ins)
{
	int reg = result_register(out, ins->result, ir_is_float(ins->type) ? XMM15 : RAX);
	enum ir_type from = place_of(out, ins->in[0])->type;
	struct x_operand source = x_place(out, ins->in[0]);

	/* These SSE instructions keep the upper lanes, and would wait for whatever last wrote them. */
	if (ir_is_float(ins->type) && !is_register(source, reg))
		target_emit_constant(out, ins->type, reg, 0);
	switch (ins->op) {
	case IR_NARROW:
		x_load(out, ins->variant, reg, source);
		break;
	case IR_SIGN_EXTEND:
		x_op(out, X_MOVSXD, reg, source);
		break;
	case IR_INT_TO_FLOAT:
		x_op(out, X_INT_TO_FLOAT | x_scalar(ins->type) | x_width(from), reg, source);
		break;
	case IR_FLOAT_TO_INT:
		x_op(out, X_FLOAT_TO_INT | x_scalar(from) | x_width(ins->type), reg, source);
		break;
	case IR_FLOAT_TO_FLOAT:
		x_op(out, X_FLOAT_TO_FLOAT | x_scalar(from), reg, source);
		break;
	case IR_SQRT:
		x_op(out, X_SQRT | x_scalar(from), reg, source);
		break;
	default:
		if (ins->op == IR_TRUNCATE || !is_register(source, reg))
			x_load(out, REPR_I32, reg, source);
		break;
	}
	commit_result(out, ins->result, reg);
}

/* Sets the flags, and returns the condition code that tests them. */
static enum x_condition compare_integers(struct emitter *out, const struct ins *ins, enum condition condition)
{
	static const uint8_t codes[] = {CC_E, CC_NE, CC_L, CC_GE, CC_LE, CC_G, CC_B, CC_AE, CC_BE, CC_A};
	struct x_operand first = x_place(out, ins->in[0]);

	if (!has_short_immediate(ins)) {
		int reg = operand_register(out, ins->in[0], RAX);

		x_alu(out, ALU_CMP, ins->type, reg, second_operand(out, ins, R11));
	} else if (first.is_register && !ins->constant) {
		x_op(out, X_TEST | x_width(ins->type), first.base, first);
	} else {
		x_alu_immediate(out, ALU_CMP, ins->type, first, (int32_t)ins->constant);
	}
	return codes[condition];
}

/* An unordered result sets carry, zero and parity, so "above" is ordered and "below" is not. */
static enum x_condition compare_floats(struct emitter *out, const struct ins *ins, enum condition condition)
{
	static const uint8_t codes[] = {CC_E, CC_NE, CC_A, CC_AE, CC_AE, CC_A, CC_B, CC_BE, CC_BE, CC_B};
	bool is_swapped = condition == COND_LT || condition == COND_LE || condition == COND_UGT ||
	                  condition == COND_UGE;
	int reg = operand_register(out, ins->in[is_swapped], XMM15);

	x_op(out, X_UCOMIS | (ins->type == IR_F64 ? X_66 : 0), reg, x_place(out, ins->in[!is_swapped]));
	if (condition <= COND_NE) {
		/* Clears the zero flag if they were unordered; the stack pointer is never zero. */
		uint8_t *skip = x_skip_if(out, CC_NP);

		x_op(out, X_TEST | X_WIDE, RSP, x_register(RSP));
		x_skip_to_here(out, skip);
	}
	return codes[condition];
}

static enum x_condition lower_comparison(struct emitter *out, const struct ins *ins)
{
	return (ir_is_float(ins->type) ? compare_floats : compare_integers)(out, ins, ins->variant);
}

static void lower_compare(struct emitter *out, const struct ins *ins)
{
	int reg = result_register(out, ins->result, RAX);

	x_op(out, X_SETCC + lower_comparison(out, ins), 0, x_register(RAX));
	x_load(out, REPR_U8, reg, x_register(RAX));
	commit_result(out, ins->result, reg);
}

/* Leaves rax free. */
static struct x_operand address_of(struct emitter *out, const struct ins *ins)
{
	struct x_operand address = x_memory(NO_REGISTER, ins->offset);

	if (ins->slot)
		address = x_memory(RBP, out->unit->slots[ins->slot].frame_offset + ins->offset);
	else if (ins->in[0])
		address.base = (int8_t)operand_register(out, ins->in[0], R11);
	if (!ins->in[1])
		return address;
	address.index = (int8_t)operand_register(out, ins->in[1], address.base == R11 ? RAX : R11);
	address.scale = ins->scale;
	if (address.index != RAX)
		return address;
	x_op(out, X_LEA | X_WIDE, R11, address);
	return x_memory(R11, 0);
}

static void lower_load(struct emitter *out, const struct ins *ins)
{
	int reg = result_register(out, ins->result, ir_is_float(ins->type) ? XMM15 : RAX);
	struct x_operand address = address_of(out, ins);

	if (ins->op == IR_ADDRESS)
		x_op(out, X_LEA | x_width(ins->type), reg, address);
	else
		x_load(out, ins->variant, reg, address);
	note_fault(out, ins);
	commit_result(out, ins->result, reg);
}

static void lower_store(struct emitter *out, const struct ins *ins)
{
	struct x_operand address = address_of(out, ins);
	unsigned size = repr_size(ins->variant);

	if (ins->in[2]) {
		x_store(out, ins->variant,
		        operand_register(out, ins->in[2], ir_is_float(ins->type) ? XMM15 : RAX), address);
	} else if (ins->constant != (int32_t)ins->constant) {
		target_emit_constant(out, IR_I64, RAX, ins->constant);
		x_store(out, REPR_I64, RAX, address);
	} else {
		x_op(out,
		     size == 1 ? X_STORE8_IMMEDIATE
		               : X_STORE_IMMEDIATE | (size == 2   ? X_66
		                                      : size == 8 ? X_WIDE
		                                                  : 0),
		     0, address);
		x_immediate(out, ins->constant, size < 4 ? size : 4);
	}
	note_fault(out, ins);
}

static void lower_atomic(struct emitter *out, const struct ins *ins, uint32_t opcode)
{
	enum { PUSH_RBX = 0x53, POP_RBX = 0x5b };
	struct x_operand address = x_memory(operand_register(out, ins->in[0], R11), 0);
	int source = RAX;
	bool borrows_rbx = false;

	move_operand_to(out, RAX, ins->in[ins->op == IR_COMPARE_EXCHANGE ? 2 : 1]);
	if (ins->op == IR_COMPARE_EXCHANGE) {
		/* A fault abandons the frame's callee-saved registers, so a borrowed one needs no repair. */
		borrows_rbx = address.base == R11 && place_of(out, ins->in[1])->reg == NO_REGISTER;
		if (borrows_rbx)
			x_byte(out, PUSH_RBX);
		source = operand_register(out, ins->in[1], borrows_rbx ? RBX : R11);
	}
	x_op(out, opcode | x_width(ins->type), source, address);
	note_fault(out, ins);
	if (borrows_rbx)
		x_byte(out, POP_RBX);
	commit_result(out, ins->result, RAX);
}

static void lower_thread(struct emitter *out, const struct ins *ins)
{
	enum { SEGMENT_FS = 0x64 };
	int reg = result_register(out, ins->result, RAX);

	x_byte(out, SEGMENT_FS);
	x_load(out, REPR_I64, reg, x_memory(NO_REGISTER, out->unit->layout->thread_offset));
	commit_result(out, ins->result, reg);
}

static void lower_additive(struct emitter *out, const struct ins *ins)
{
	if (ir_is_float(ins->type))
		lower_float_binary(out, ins, ins->op == IR_ADD ? X_FLOAT_ADD : X_FLOAT_SUB);
	else if (!lower_as_lea(out, ins))
		lower_alu(out, ins, ins->op == IR_ADD ? ALU_ADD : ALU_SUB, CC_O);
}

void target_emit(struct emitter *out, const struct ins *ins)
{
	enum { LOCK = 0xf0, BREAKPOINT = 0xcc };

	switch (ins->op) {
	case IR_ADD:
	case IR_SUB:
		lower_additive(out, ins);
		break;
	case IR_MUL:
	case IR_MUL_CHECKED:
		if (ir_is_float(ins->type))
			lower_float_binary(out, ins, X_FLOAT_MUL);
		else
			lower_multiply(out, ins);
		break;
	case IR_DIV:
		if (ir_is_float(ins->type))
			lower_float_binary(out, ins, X_FLOAT_DIV);
		else
			lower_wide(out, ins, UNARY_IDIV, RAX);
		break;
	case IR_AND:
		lower_alu(out, ins, ALU_AND, CC_O);
		break;
	case IR_OR:
		lower_alu(out, ins, ALU_OR, CC_O);
		break;
	case IR_XOR:
		lower_alu(out, ins, ALU_XOR, CC_O);
		break;
	case IR_SHL:
		lower_shift(out, ins, SHIFT_LEFT);
		break;
	case IR_SHR:
		lower_shift(out, ins, SHIFT_RIGHT);
		break;
	case IR_SAR:
		lower_shift(out, ins, SHIFT_ARITHMETIC);
		break;
	case IR_UDIV:
		lower_wide(out, ins, UNARY_DIV, RAX);
		break;
	case IR_REM:
		lower_wide(out, ins, UNARY_IDIV, RDX);
		break;
	case IR_UREM:
		lower_wide(out, ins, UNARY_DIV, RDX);
		break;
	case IR_MUL_HIGH:
		lower_wide(out, ins, UNARY_IMUL, RDX);
		break;
	case IR_UMUL_HIGH:
		lower_wide(out, ins, UNARY_MUL, RDX);
		break;
	case IR_ADD_CHECKED:
		lower_alu(out, ins, ALU_ADD, CC_O);
		break;
	case IR_UADD_CHECKED:
		lower_alu(out, ins, ALU_ADD, CC_B);
		break;
	case IR_SUB_CHECKED:
		lower_alu(out, ins, ALU_SUB, CC_O);
		break;
	case IR_USUB_CHECKED:
		lower_alu(out, ins, ALU_SUB, CC_B);
		break;
	case IR_UMUL_CHECKED:
		lower_wide(out, ins, UNARY_MUL, RAX);
		break;
	case IR_NEG:
	case IR_NOT:
	case IR_ABS:
		lower_sign(out, ins);
		break;
	case IR_SQRT:
	case IR_NARROW ... IR_FLOAT_TO_FLOAT:
		lower_conversion(out, ins);
		break;
	case IR_COMPARE:
		lower_compare(out, ins);
		break;
	case IR_CHECK:
		trap_if(out, ins, lower_comparison(out, ins));
		break;
	case IR_NULL_CHECK:
		x_op(out, X_TEST8, RAX, x_memory(operand_register(out, ins->in[0], R11), 0));
		note_fault(out, ins);
		break;
	case IR_ADDRESS:
	case IR_LOAD:
		lower_load(out, ins);
		break;
	case IR_STORE:
		lower_store(out, ins);
		break;
	case IR_COUNT:
		x_op(out, X_INDIRECT, INDIRECT_INC, address_of(out, ins));
		break;
	case IR_COMPARE_EXCHANGE:
		lower_atomic(out, ins, X_CMPXCHG);
		break;
	case IR_EXCHANGE:
		lower_atomic(out, ins, X_XCHG);
		break;
	case IR_FETCH_ADD:
		lower_atomic(out, ins, X_XADD);
		break;
	case IR_FENCE:
		x_byte(out, LOCK);
		x_alu_immediate(out, ALU_OR, IR_I32, x_memory(RSP, 0), 0);
		break;
	case IR_THREAD:
		lower_thread(out, ins);
		break;
	case IR_ALLOCATE_STACK:
		x_lower_allocate_stack(out, ins);
		break;
	case IR_LANDING:
		x_lower_landing(out, ins);
		break;
	case IR_END_FILTER:
		x_lower_end_filter(out, ins);
		break;
	default:
		x_byte(out, BREAKPOINT);
		break;
	}
}

void target_emit_branch(struct emitter *out, const struct ins *ins, bool is_negated, uint32_t label)
{
	enum x_condition condition = CC_S;

	if (ins->op == IR_COUNTDOWN)
		x_op(out, X_INDIRECT, INDIRECT_DEC, address_of(out, ins));
	else
		condition = lower_comparison(out, ins);
	emitter_reference(out, condition ^ is_negated, label);
}

/* The table follows the jump. Each entry holds the distance from itself to its case. */
void target_emit_switch(struct emitter *out, const struct block *block)
{
	static const uint8_t lea_r11_from_rip[] = {0x4c, 0x8d, 0x1d, 0, 0, 0, 0};
	struct x_operand entry = {
	        .base = R11, .index = (int8_t)operand_register(out, block->last->in[0], RAX), .scale = 2};

	memcpy(out->at, lea_r11_from_rip, sizeof(lea_r11_from_rip));
	uint8_t *after_lea = out->at += sizeof(lea_r11_from_rip);
	x_op(out, X_LEA | X_WIDE, R11, entry);
	x_op(out, X_MOVSXD, RAX, x_memory(R11, 0));
	x_alu(out, ALU_ADD, IR_I64, RAX, x_register(R11));
	x_op(out, X_INDIRECT, INDIRECT_JUMP, x_register(RAX));
	after_lea[-4] = (uint8_t)(out->at - after_lea);
	for (uint32_t i = 0; i < block->successor_count; i++) {
		emitter_make_room(out);
		emitter_reference(out, REFERENCE_TABLE_ENTRY, block->successors[i]->id);
	}
}
