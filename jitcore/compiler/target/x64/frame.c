/* The System V calling convention, and entering and leaving frames. */
#include "jitcore/compiler/target/x64/encode.h"

enum { PUSH = 0x50, POP = 0x58, PUSH_BYTE = 0x6a, LEAVE = 0xc9, RET = 0xc3, PAGE_SIZE = 4096 };

const struct target_registers target_registers = {
        .caller_saved = REGISTER_BIT(RCX) | REGISTER_BIT(RDX) | REGISTER_BIT(RSI) | REGISTER_BIT(RDI) |
                        REGISTER_BIT(R8) | REGISTER_BIT(R9) | REGISTER_BIT(R10) |
                        (REGISTER_BIT(XMM14) - REGISTER_BIT(XMM0)),
        .callee_saved = REGISTER_BIT(RBX) | REGISTER_BIT(R12) | REGISTER_BIT(R13) | REGISTER_BIT(R14) |
                        REGISTER_BIT(R15),
        .scratch = {RAX, XMM15},
        .second_scratch = {R11, XMM14},
        .result = {RAX, XMM0},
        .cell = RAX,
};

struct argument_place target_next_argument(struct argument_cursor *cursor, enum ir_type type)
{
	static const int8_t integers[] = {RDI, RSI, RDX, RCX, R8, R9};

	if (ir_is_float(type) && cursor->floats < 8)
		return (struct argument_place){.reg = (int8_t)(XMM0 + cursor->floats++)};
	if (!ir_is_float(type) && cursor->integers < sizeof(integers))
		return (struct argument_place){.reg = integers[cursor->integers++]};
	cursor->stack_size += 8;
	return (struct argument_place){.reg = NO_REGISTER, .stack_offset = cursor->stack_size - 8};
}

uint32_t target_save_area_size(uint64_t registers)
{
	return 8 * (uint32_t)__builtin_popcountll(registers);
}

static void adjust_stack(struct emitter *out, enum x_alu alu, uint32_t bytes)
{
	if (bytes)
		x_alu_immediate(out, alu, IR_I64, x_register(RSP), (int32_t)bytes);
}

static void repeat_while(struct emitter *out, enum x_condition condition, const uint8_t *loop)
{
	target_write_reference(out->at, condition, 2, loop - out->at);
	out->at += 2;
}

static void remember_stack_pointer(struct emitter *out)
{
	if (out->frame.stack_pointer)
		x_store(out, REPR_I64, RSP, x_memory(RBP, out->frame.stack_pointer));
}

/* Nothing has been pushed yet, so the resolve thunk sees the call as it was made. */
static void count_call(struct emitter *out)
{
	x_op(out, X_INDIRECT, INDIRECT_DEC, x_memory(RAX, offsetof(struct entry_cell, countdown)));
	uint8_t *skip = x_skip_if(out, CC_NS);
	x_op(out, X_INDIRECT, INDIRECT_JUMP, x_memory(NO_REGISTER, (int32_t)out->unit->layout->resolve_cell));
	x_skip_to_here(out, skip);
}

void target_emit_prologue(struct emitter *out)
{
	uint32_t rest = out->frame.size - target_save_area_size(out->frame.callee_saved);

	if (out->unit->request->counts_calls)
		count_call(out);
	x_short_op(out, PUSH, RBP);
	target_emit_move(out, IR_I64, RBP, RSP);
	for (uint64_t saved = out->frame.callee_saved; saved; saved &= saved - 1)
		x_short_op(out, PUSH, __builtin_ctzll(saved));
	if (rest >= PAGE_SIZE) {
		/* Touches each page in turn, so as not to step over the stack's guard. */
		target_emit_constant(out, IR_I32, RAX, rest / PAGE_SIZE);
		const uint8_t *loop = out->at;
		adjust_stack(out, ALU_SUB, PAGE_SIZE - 8);
		x_short_op(out, PUSH, RAX);
		x_op(out, X_INDIRECT, INDIRECT_DEC, x_register(RAX));
		repeat_while(out, CC_NE, loop);
		rest %= PAGE_SIZE;
	}
	if (rest == 8)
		x_short_op(out, PUSH, RAX);
	else
		adjust_stack(out, ALU_SUB, rest);
	remember_stack_pointer(out);
}

void target_emit_epilogue(struct emitter *out, bool is_tail_call)
{
	uint64_t saved = out->frame.callee_saved;
	uint32_t save_area = target_save_area_size(saved);
	bool has_rest = out->frame.size != save_area || out->unit->allocates_stack;

	if (saved && has_rest)
		x_op(out, X_LEA | X_WIDE, RSP, x_memory(RBP, -(int32_t)save_area));
	for (int reg = R15; reg >= RAX; reg--)
		if (saved & REGISTER_BIT(reg))
			x_short_op(out, POP, reg);
	x_byte(out, has_rest && !saved ? LEAVE : POP + RBP);
	if (is_tail_call)
		x_op(out, X_INDIRECT, INDIRECT_JUMP, x_memory(RAX, 0));
	else
		x_byte(out, RET);
}

/* A filter is called, so it also steps over its return address to keep the stack aligned. */
static uint32_t filter_frame_size(const struct emitter *out)
{
	return out->frame.outgoing_size + 8;
}

void x_lower_landing(struct emitter *out, const struct ins *ins)
{
	if (ins->variant)
		adjust_stack(out, ALU_SUB, filter_frame_size(out));
	else if (out->frame.stack_pointer)
		x_load(out, REPR_I64, RSP, x_memory(RBP, out->frame.stack_pointer));
	else
		x_op(out, X_LEA | X_WIDE, RSP, x_memory(RBP, -(int32_t)out->frame.size));
	commit_result(out, ins->result, RAX);
}

void x_lower_end_filter(struct emitter *out, const struct ins *ins)
{
	move_operand_to(out, RAX, ins->in[0]);
	adjust_stack(out, ALU_ADD, filter_frame_size(out));
	x_byte(out, RET);
}

/* Pushing zeros both clears the memory and touches its pages in order. */
void x_lower_allocate_stack(struct emitter *out, const struct ins *ins)
{
	move_operand_to(out, RAX, ins->in[0]);
	adjust_stack(out, ALU_ADD, out->frame.outgoing_size);
	const uint8_t *loop = out->at;
	for (int i = 0; i < 2; i++) {
		x_byte(out, PUSH_BYTE);
		x_byte(out, 0);
	}
	x_alu_immediate(out, ALU_SUB, IR_I64, x_register(RAX), 16);
	repeat_while(out, CC_A, loop);
	commit_result(out, ins->result, RSP);
	adjust_stack(out, ALU_SUB, out->frame.outgoing_size);
	remember_stack_pointer(out);
}
