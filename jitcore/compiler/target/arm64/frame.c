/* The AAPCS64 calling convention, and entering and leaving frames. */
#include "jitcore/compiler/target/arm64/encode.h"

#define BITS(first, end) (REGISTER_BIT(end) - REGISTER_BIT(first))

/* No guard is smaller than the smallest page. */
enum { PROBE_STEP = 4096, ARGUMENT_REGISTERS = 8 };

const struct target_registers target_registers = {
        .caller_saved = BITS(X0, X14) | BITS(V0, V8) | BITS(V16, V30),
        .callee_saved = BITS(X19, FP) | BITS(V8, V16),
        .scratch = {X15, V31},
        .second_scratch = {X16, V30},
        .result = {X0, V0},
        .cell = X15,
};

struct argument_place target_next_argument(struct argument_cursor *cursor, enum ir_type type)
{
	uint32_t *used = ir_is_float(type) ? &cursor->floats : &cursor->integers;

	if (*used < ARGUMENT_REGISTERS)
		return (struct argument_place){.reg = (int8_t)((ir_is_float(type) ? V0 : X0) + (*used)++)};
	cursor->stack_size += 8;
	return (struct argument_place){.reg = NO_REGISTER, .stack_offset = cursor->stack_size - 8};
}

/* Registers are saved in pairs of one kind. One left over is paired with a scratch register. */
static unsigned pair_up(uint64_t registers, int8_t pairs[][2])
{
	unsigned count = 0;

	while (registers) {
		int first = __builtin_ctzll(registers), second = target_registers.second_scratch[first >= V0];

		registers &= registers - 1;
		if (registers && (__builtin_ctzll(registers) >= V0) == (first >= V0))
			second = __builtin_ctzll(registers);
		registers &= ~REGISTER_BIT(second);
		pairs[count][0] = (int8_t)first;
		pairs[count++][1] = (int8_t)second;
	}
	return count;
}

uint32_t target_save_area_size(uint64_t registers)
{
	int8_t pairs[REGISTER_COUNT / 2][2];

	return 16 * pair_up(registers, pairs);
}

static void push_pair(struct emitter *out, int first, int second)
{
	a_op(out, (first >= V0 ? 0x6dbf0000 : 0xa9bf0000) | A_BY(second & 31), first, SP, 0);
}

static void pop_pair(struct emitter *out, int first, int second)
{
	a_op(out, (first >= V0 ? 0x6cc10000 : 0xa8c10000) | A_BY(second & 31), first, SP, 0);
}

static void jump_through(struct emitter *out, int cell)
{
	a_load(out, REPR_I64, X17, (struct a_address){cell, 0});
	a_op(out, A_BR, 0, X17, 0);
}

static void remember_stack_pointer(struct emitter *out)
{
	if (!out->frame.stack_pointer)
		return;
	a_add_offset(out, X16, SP, 0);
	target_emit_spill(out, IR_I64, X16, FROM_FRAME_POINTER, out->frame.stack_pointer);
}

/* Nothing has been pushed yet, so the resolve thunk sees the call as it was made. */
static void count_call(struct emitter *out)
{
	struct a_address countdown = {X15, offsetof(struct entry_cell, countdown)};

	a_load(out, REPR_I32, X16, countdown);
	a_try_immediate(out, A_SUBS, IR_I32, X16, X16, 1);
	a_store(out, REPR_I32, X16, countdown);
	uint8_t *skip = out->at;
	a_word(out, 0);
	target_emit_constant(out, IR_I32, X16, out->unit->layout->resolve_cell);
	jump_through(out, X16);
	target_write_reference(skip, CC_PL, 4, out->at - skip);
}

void target_emit_prologue(struct emitter *out)
{
	int8_t pairs[REGISTER_COUNT / 2][2];
	unsigned count = pair_up(out->frame.callee_saved, pairs);
	uint32_t rest = out->frame.size - 16 * count;

	if (out->unit->request->counts_calls)
		count_call(out);
	push_pair(out, FP, LR);
	a_add_offset(out, FP, SP, 0);
	for (unsigned i = 0; i < count; i++)
		push_pair(out, pairs[i][0], pairs[i][1]);
	if (rest >= PROBE_STEP) {
		/* Touches each page in turn, so as not to step over the stack's guard. */
		target_emit_constant(out, IR_I32, X16, rest / PROBE_STEP);
		a_add_offset(out, SP, SP, -PROBE_STEP);
		a_store(out, REPR_I64, ZR, (struct a_address){SP, 0});
		a_try_immediate(out, A_SUBS, IR_I32, X16, X16, 1);
		a_branch_by(out, CC_NE, -3);
	}
	a_add_offset(out, SP, SP, -(int64_t)(rest % PROBE_STEP));
	remember_stack_pointer(out);
}

void target_emit_epilogue(struct emitter *out, bool is_tail_call)
{
	int8_t pairs[REGISTER_COUNT / 2][2];
	unsigned count = pair_up(out->frame.callee_saved, pairs);

	if (out->frame.size != 16 * count || out->unit->allocates_stack)
		a_add_offset(out, SP, FP, -16 * (int64_t)count);
	while (count--)
		pop_pair(out, pairs[count][0], pairs[count][1]);
	pop_pair(out, FP, LR);
	if (is_tail_call)
		jump_through(out, X15);
	else
		a_word(out, A_RET);
}

void a_lower_landing(struct emitter *out, const struct ins *ins)
{
	if (ins->variant) {
		push_pair(out, LR, X16);
		a_add_offset(out, SP, SP, -(int64_t)out->frame.outgoing_size);
	} else if (out->frame.stack_pointer) {
		target_emit_reload(out, IR_I64, X16, FROM_FRAME_POINTER, out->frame.stack_pointer);
		a_add_offset(out, SP, X16, 0);
	} else {
		a_add_offset(out, SP, FP, -(int64_t)out->frame.size);
	}
	commit_result(out, ins->result, X0);
}

void a_lower_end_filter(struct emitter *out, const struct ins *ins)
{
	move_operand_to(out, X0, ins->in[0]);
	a_add_offset(out, SP, SP, out->frame.outgoing_size);
	pop_pair(out, LR, X16);
	a_word(out, A_RET);
}

/* Pushing zeros both clears the memory and touches its pages in order. */
void a_lower_allocate_stack(struct emitter *out, const struct ins *ins)
{
	move_operand_to(out, X15, ins->in[0]);
	a_add_offset(out, SP, SP, out->frame.outgoing_size);
	push_pair(out, ZR, ZR);
	a_try_immediate(out, A_SUBS, IR_I64, X15, X15, 16);
	a_branch_by(out, CC_HI, -2);
	a_add_offset(out, X15, SP, 0);
	commit_result(out, ins->result, X15);
	a_add_offset(out, SP, SP, -(int64_t)out->frame.outgoing_size);
	remember_stack_pointer(out);
}
