/* The hard-float calling convention, and entering and leaving frames. */
#include "jitcore/compiler/target/armv7/encode.h"

enum { PAGE_SIZE = 4096, INTEGER_ARGUMENTS = 4, SINGLE_ARGUMENTS = 16 };

const struct target_registers target_registers = {
        .caller_saved = (REGISTER_BIT(R4) - REGISTER_BIT(R0)) | (REGISTER_BIT(D8) - REGISTER_BIT(D0)),
        .callee_saved = (REGISTER_BIT(FP) - REGISTER_BIT(R4)) | (REGISTER_BIT(D14) - REGISTER_BIT(D8)),
        .scratch = {IP, D14},
        .second_scratch = {LR, D15},
        .result = {R0, D0},
        .cell = IP,
};

static struct argument_place on_stack(struct argument_cursor *cursor, enum ir_type type)
{
	uint32_t size = repr_size(ir_repr_of(type)), alignment = size == 4 ? 4 : 8;
	uint32_t offset = (cursor->stack_size + alignment - 1) & -alignment;

	cursor->stack_size = offset + size;
	return (struct argument_place){.reg = NO_REGISTER, .stack_offset = offset};
}

/* `floats` has a bit for each single taken. A single fills the first gap, until a float has gone to the
 * stack. */
static struct argument_place next_float(struct argument_cursor *cursor, enum ir_type type)
{
	uint32_t width = type == IR_F32 ? 1 : 2, wanted = type == IR_F32 ? 1 : 3;

	for (uint32_t single = 0; single < SINGLE_ARGUMENTS; single += width) {
		if (cursor->floats & wanted << single)
			continue;
		cursor->floats |= wanted << single;
		return (struct argument_place){.reg = (int8_t)(D0 + single / 2), .is_upper_half = single % 2};
	}
	cursor->floats = UINT32_MAX;
	return on_stack(cursor, type);
}

struct argument_place target_next_argument(struct argument_cursor *cursor, enum ir_type type)
{
	if (ir_is_float(type))
		return next_float(cursor, type);
	if (type != IR_I32)
		cursor->integers += cursor->integers % 2;
	if (cursor->integers == INTEGER_ARGUMENTS)
		return on_stack(cursor, type);
	struct argument_place place = {
	        .reg = (int8_t)(type == IR_VOID ? NO_REGISTER : (int)cursor->integers)};
	cursor->integers += repr_size(ir_repr_of(type)) / 4;
	return place;
}

/* One instruction saves them, so they run from D8 to the last one used. */
static int saved_doubles(uint64_t registers)
{
	return registers >> D8 ? 64 - __builtin_clzll(registers >> D8) : 0;
}

static uint32_t saved_words_size(uint64_t registers)
{
	return 4 * (uint32_t)__builtin_popcount((uint32_t)registers);
}

uint32_t target_save_area_size(uint64_t registers)
{
	return saved_words_size(registers) + 8 * (uint32_t)saved_doubles(registers);
}

/* Offsets reach much farther upwards than downwards, and only the stack pointer has short instructions. */
int t_frame_base(const struct emitter *out, int32_t *offset)
{
	int32_t from_stack = *offset + (int32_t)out->frame.size;

	if (out->frame.has_moving_stack || (from_stack >= 1024 && *offset > -256))
		return FP;
	*offset = from_stack;
	return SP;
}

/* Keeps the flags and both scratch registers. */
static void access_frame(struct emitter *out, enum t_direction direction, enum ir_type type, int reg,
                         enum frame_base from, int32_t offset)
{
	int base = from == FROM_STACK_POINTER ? SP : t_frame_base(out, &offset);
	enum repr repr = ir_repr_of(type);

	if (t_offset_fits(repr, offset)) {
		t_access(out, direction, repr, reg, base, offset);
		return;
	}
	int address = direction == T_LOAD && !ir_is_float(type) ? reg : reg == R0 ? R1 : R0;
	if (address != reg) {
		t_push(out, 1U << address);
		offset += base == SP ? 4 : 0;
	}
	t_alu_constant(out, ALU_ADD, FLAGS_KEEP, address, base, offset & ~0xff, address);
	t_access(out, direction, repr, reg, address, offset & 0xff);
	if (address != reg)
		t_pop(out, 1U << address);
}

void target_emit_reload(struct emitter *out, enum ir_type type, int to, enum frame_base base, int32_t offset)
{
	access_frame(out, T_LOAD, type, to, base, offset);
}

void target_emit_spill(struct emitter *out, enum ir_type type, int from, enum frame_base base, int32_t offset)
{
	access_frame(out, T_STORE, type, from, base, offset);
}

static void adjust_stack(struct emitter *out, enum t_alu alu, uint32_t bytes)
{
	if (bytes)
		t_alu_constant(out, alu, FLAGS_ANY, SP, SP, (int32_t)bytes, LR);
}

static void set_stack_below_frame(struct emitter *out, uint32_t bytes)
{
	if (bytes)
		t_alu_constant(out, ALU_SUB, FLAGS_ANY, LR, FP, (int32_t)bytes, LR);
	target_emit_move(out, IR_I32, SP, bytes ? LR : FP);
}

static void remember_stack_pointer(struct emitter *out)
{
	if (!out->frame.stack_pointer)
		return;
	target_emit_move(out, IR_I32, LR, SP);
	target_emit_spill(out, IR_I32, LR, FROM_FRAME_POINTER, out->frame.stack_pointer);
}

/* Every register is in use, and the resolve thunk must see the call as it was made. */
static void count_call(struct emitter *out)
{
	t_push(out, 1 << R0 | 1 << R1);
	t_access(out, T_LOAD, REPR_I32, R0, IP, offsetof(struct entry_cell, countdown));
	t_alu_constant(out, ALU_SUB, FLAGS_SET, R0, R0, 1, R1);
	t_access(out, T_STORE, REPR_I32, R0, IP, offsetof(struct entry_cell, countdown));
	uint8_t *skip = t_skip_if(out, CC_PL);
	t_constant(out, FLAGS_ANY, R0, (int32_t)out->unit->layout->resolve_cell);
	t_access(out, T_LOAD, REPR_I32, R0, R0, 0);
	t_access(out, T_STORE, REPR_I32, R0, SP, 4);
	t_pop(out, 1 << R0 | 1 << PC);
	t_skip_to_here(out, skip);
	t_pop(out, 1 << R0 | 1 << R1);
}

static void transfer_doubles(struct emitter *out, enum t_opcode opcode)
{
	if (saved_doubles(out->frame.callee_saved))
		t_fields(out, opcode, 0, D8 - D0, 0, 2 * saved_doubles(out->frame.callee_saved));
}

void target_emit_prologue(struct emitter *out)
{
	uint64_t saved = out->frame.callee_saved;
	uint32_t rest = out->frame.size - target_save_area_size(saved);

	if (out->unit->request->counts_calls)
		count_call(out);
	t_push(out, (uint32_t)saved | 1 << FP | 1 << LR);
	if (saved_words_size(saved))
		t_alu_constant(out, ALU_ADD, FLAGS_ANY, FP, SP, (int32_t)saved_words_size(saved), LR);
	else
		target_emit_move(out, IR_I32, FP, SP);
	transfer_doubles(out, T_VPUSH);
	if (rest >= PAGE_SIZE) {
		/* Touches each page in turn, so as not to step over the stack's guard. */
		t_constant(out, FLAGS_ANY, IP, (int32_t)(rest / PAGE_SIZE));
		const uint8_t *loop = out->at;
		adjust_stack(out, ALU_SUB, PAGE_SIZE);
		t_access(out, T_STORE, REPR_I32, IP, SP, 0);
		t_alu_constant(out, ALU_SUB, FLAGS_SET, IP, IP, 1, LR);
		t_repeat_while(out, CC_NE, loop);
		rest %= PAGE_SIZE;
	}
	adjust_stack(out, ALU_SUB, rest);
	remember_stack_pointer(out);
}

void target_emit_epilogue(struct emitter *out, bool is_tail_call)
{
	uint64_t saved = out->frame.callee_saved;

	if (out->unit->allocates_stack)
		set_stack_below_frame(out, target_save_area_size(saved));
	else
		adjust_stack(out, ALU_ADD, out->frame.size - target_save_area_size(saved));
	transfer_doubles(out, T_VPOP);
	t_pop(out, (uint32_t)saved | 1 << FP | 1 << (is_tail_call ? LR : PC));
	if (is_tail_call)
		t_access(out, T_LOAD, REPR_I32, PC, IP, 0);
}

void t_lower_landing(struct emitter *out, const struct ins *ins)
{
	if (ins->variant) {
		t_push(out, 1 << R1 | 1 << LR); /* R1 keeps the stack aligned. */
		adjust_stack(out, ALU_SUB, out->frame.outgoing_size);
	} else if (out->frame.stack_pointer) {
		target_emit_reload(out, IR_I32, LR, FROM_FRAME_POINTER, out->frame.stack_pointer);
		target_emit_move(out, IR_I32, SP, LR);
	} else {
		set_stack_below_frame(out, out->frame.size);
	}
	commit_result(out, ins->result, R0);
}

void t_lower_end_filter(struct emitter *out, const struct ins *ins)
{
	move_operand_to(out, R0, ins->in[0]);
	adjust_stack(out, ALU_ADD, out->frame.outgoing_size);
	t_pop(out, 1 << R1 | 1 << PC);
}

/* Pushing zeros both clears the memory and touches its pages in order. */
void t_lower_allocate_stack(struct emitter *out, const struct ins *ins)
{
	move_operand_to(out, IP, ins->in[0]);
	adjust_stack(out, ALU_ADD, out->frame.outgoing_size);
	t_constant(out, FLAGS_ANY, LR, 0);
	const uint8_t *loop = out->at;
	for (int i = 0; i < 4; i++)
		t_push(out, 1 << LR);
	t_alu_constant(out, ALU_SUB, FLAGS_SET, IP, IP, 16, LR);
	t_repeat_while(out, CC_HI, loop);
	target_emit_move(out, IR_I32, IP, SP);
	adjust_stack(out, ALU_SUB, out->frame.outgoing_size);
	commit_result(out, ins->result, IP);
	remember_stack_pointer(out);
}
