/* Loads, stores and atomics, with the barriers that ARM's weak memory model needs. */
#include "jitcore/compiler/target/armv7/encode.h"

/* Either `index` or `offset`. */
struct address {
	int base, index;
	unsigned scale;
	int32_t offset;
};

/* May use IP and LR. */
static struct address address_parts(struct emitter *out, const struct ins *ins, int scratch)
{
	struct address address = {scratch, NO_REGISTER, ins->scale, ins->offset};

	if (ins->slot) {
		address.offset += out->unit->slots[ins->slot].frame_offset;
		address.base = t_frame_base(out, &address.offset);
	} else if (ins->in[0]) {
		address.base = operand_register(out, ins->in[0], scratch);
	} else {
		t_constant(out, FLAGS_ANY, scratch, address.offset);
		address.offset = 0;
	}
	if (ins->in[1])
		address.index = operand_register(out, ins->in[1], IP);
	return address;
}

static void add_index(struct emitter *out, struct address *address, int to)
{
	if (address->index == NO_REGISTER)
		return;
	if (address->scale)
		t_alu_shifted(out, ALU_ADD, FLAGS_ANY, to, address->base, address->index, SHIFT_LSL,
		              address->scale);
	else
		t_alu(out, ALU_ADD, FLAGS_ANY, to, address->base, address->index);
	address->base = to;
	address->index = NO_REGISTER;
}

static void add_offset(struct emitter *out, struct address *address, int to)
{
	if (address->offset)
		t_alu_constant(out, ALU_ADD, FLAGS_ANY, to, address->base, address->offset, IP);
	else if (address->base != to)
		target_emit_move(out, IR_I32, to, address->base);
	address->base = to;
	address->offset = 0;
}

/* Leaves IP free. `scratch` is LR, or a register that is needed for nothing else. */
static struct address address_of(struct emitter *out, const struct ins *ins, enum repr repr, int scratch)
{
	struct address address = address_parts(out, ins, ins->in[1] ? LR : scratch);

	if (address.offset || address.index == IP || repr >= REPR_F32)
		add_index(out, &address, scratch);
	if (!t_offset_fits(repr, address.offset))
		add_offset(out, &address, scratch);
	return address;
}

static void access(struct emitter *out, enum t_direction direction, enum repr repr, int reg,
                   struct address address)
{
	if (address.index == NO_REGISTER)
		t_access(out, direction, repr, reg, address.base, address.offset);
	else
		t_access_indexed(out, direction, repr, reg, address.base, address.index, address.scale);
}

static int scratch_for(const struct emitter *out, const struct ins *ins)
{
	return ir_is_float(ins->type) ? LR : result_register(out, ins->result, LR);
}

static void lower_address(struct emitter *out, const struct ins *ins)
{
	int reg = scratch_for(out, ins);
	struct address address = address_parts(out, ins, ins->in[1] ? LR : reg);

	add_index(out, &address, reg);
	add_offset(out, &address, reg);
	commit_result(out, ins->result, reg);
}

/* VFP faults on an unaligned address, which a pointer or a member of a packed struct may be. */
static bool is_word_aligned(const struct ins *ins)
{
	if (ins->offset % 4 || (ins->in[1] && ins->scale < 2))
		return false;
	return !ins->in[0] || ins->alias == ALIAS_FIELD || (ins->alias == ALIAS_ELEMENT && ins->in[1]);
}

static void access_float_by_words(struct emitter *out, const struct ins *ins, enum t_direction direction,
                                  int reg)
{
	struct address address = address_of(out, ins, REPR_F64, LR);

	if (address.offset < 0)
		add_offset(out, &address, LR);
	for (int word = 0; word < (ins->variant == REPR_F64 ? 2 : 1); word++, address.offset += 4) {
		if (direction == T_STORE)
			t_transfer(out, T_LOAD, IP, t_single(reg) + word);
		access(out, direction, REPR_I32, IP, address);
		if (direction == T_LOAD)
			t_transfer(out, T_STORE, IP, t_single(reg) + word);
	}
}

static void lower_load(struct emitter *out, const struct ins *ins)
{
	int reg = result_register(out, ins->result, ir_is_float(ins->type) ? D14 : IP);

	if (ir_is_float(ins->type) && !is_word_aligned(ins))
		access_float_by_words(out, ins, T_LOAD, reg);
	else
		access(out, T_LOAD, ins->variant, reg,
		       address_of(out, ins, ins->variant, scratch_for(out, ins)));
	note_fault(out, ins);
	if (ins->flags & INS_VOLATILE)
		t_wide(out, T_DMB_ISH);
	commit_result(out, ins->result, reg);
}

static void lower_store(struct emitter *out, const struct ins *ins)
{
	bool is_float = ins->in[2] && ins->variant >= REPR_F32;
	enum repr repr = ins->variant == REPR_F32 && !is_float ? REPR_I32 : ins->variant;

	if (ins->flags & (INS_VOLATILE | INS_PUBLISHES))
		t_wide(out, ins->flags & INS_VOLATILE ? T_DMB_ISH : T_DMB_ISHST);
	if (is_float && !is_word_aligned(ins)) {
		access_float_by_words(out, ins, T_STORE, operand_register(out, ins->in[2], D14));
	} else {
		struct address address = address_of(out, ins, repr, LR);

		if (!ins->in[2])
			t_constant(out, FLAGS_ANY, IP, (int32_t)ins->constant);
		access(out, T_STORE, repr,
		       ins->in[2] ? operand_register(out, ins->in[2], is_float ? D14 : IP) : IP, address);
	}
	note_fault(out, ins);
}

/* Leaves the flags of the result. */
static void lower_count(struct emitter *out, const struct ins *ins, enum t_alu alu)
{
	struct address address = address_of(out, ins, REPR_I32, LR);

	access(out, T_LOAD, REPR_I32, IP, address);
	t_alu_constant(out, alu, FLAGS_SET, IP, IP, 1, NO_REGISTER);
	access(out, T_STORE, REPR_I32, IP, address);
}

/* Picks three registers that hold no operand. */
static uint32_t choose_borrowed(const struct emitter *out, const struct ins *ins, int borrowed[3])
{
	uint32_t candidates = 0xff, chosen = 0;

	for (unsigned i = 0; i < 3; i++)
		if (place_of(out, ins->in[i])->reg != NO_REGISTER)
			candidates &= ~(1U << place_of(out, ins->in[i])->reg);
	for (unsigned i = 0; i < 3; i++, candidates &= candidates - 1)
		chosen |= 1U << (borrowed[i] = __builtin_ctz(candidates));
	return chosen;
}

/* A fault abandons the frame's registers and stack pointer, so what was borrowed needs no repair. */
static void lower_atomic(struct emitter *out, const struct ins *ins)
{
	int borrowed[3];
	uint32_t saved = choose_borrowed(out, ins, borrowed);
	uint8_t *skip = NULL;

	t_push(out, saved);
	out->frame.size += sizeof(borrowed);
	int address = operand_register(out, ins->in[0], LR),
	    value = operand_register(out, ins->in[1], borrowed[0]);
	int other = ins->in[2] ? operand_register(out, ins->in[2], borrowed[1]) : borrowed[1];
	out->frame.size -= sizeof(borrowed);
	t_wide(out, T_DMB_ISH);
	const uint8_t *retry = out->at;
	t_fields(out, T_LDREX, address, IP, 0, 0);
	if (ins->op == IR_COMPARE_EXCHANGE) {
		t_alu(out, ALU_SUB, FLAGS_SET, PC, IP, other);
		skip = t_skip_if(out, CC_NE);
	} else if (ins->op == IR_FETCH_ADD) {
		t_alu(out, ALU_ADD, FLAGS_ANY, other, IP, value);
		value = other;
	}
	t_fields(out, T_STREX, address, value, borrowed[2], 0);
	note_fault(out, ins);
	t_alu_constant(out, ALU_SUB, FLAGS_SET, PC, borrowed[2], 0, NO_REGISTER);
	t_repeat_while(out, CC_NE, retry);
	if (skip)
		t_skip_to_here(out, skip);
	t_wide(out, T_DMB_ISH);
	t_pop(out, saved);
	commit_result(out, ins->result, IP);
}

static void lower_thread(struct emitter *out, const struct ins *ins)
{
	int reg = scratch_for(out, ins);
	struct address address = {reg, NO_REGISTER, 0, out->unit->layout->thread_offset};

	t_fields(out, T_READ_THREAD_POINTER, 0, reg, 0, 0);
	if (!t_offset_fits(REPR_I32, address.offset))
		add_offset(out, &address, reg);
	access(out, T_LOAD, REPR_I32, reg, address);
	commit_result(out, ins->result, reg);
}

void t_lower_memory(struct emitter *out, const struct ins *ins)
{
	switch (ins->op) {
	case IR_NULL_CHECK:
		t_access(out, T_LOAD, REPR_U8, IP, operand_register(out, ins->in[0], LR), 0);
		note_fault(out, ins);
		break;
	case IR_ADDRESS:
		lower_address(out, ins);
		break;
	case IR_LOAD:
		lower_load(out, ins);
		break;
	case IR_STORE:
		lower_store(out, ins);
		break;
	case IR_COUNT:
	case IR_COUNTDOWN:
		lower_count(out, ins, ins->op == IR_COUNT ? ALU_ADD : ALU_SUB);
		break;
	case IR_FENCE:
		t_wide(out, T_DMB_ISH);
		break;
	case IR_THREAD:
		lower_thread(out, ins);
		break;
	default:
		lower_atomic(out, ins);
		break;
	}
}
