/* Moving values between their places and those of the calling convention. */
#include "jitcore/compiler/backend/backend.h"
#include "jitcore/compiler/target/arch.h"

void place_arguments(struct unit *unit, const struct vreg_list *arguments, int8_t *hints, bool is_outgoing)
{
	struct argument_cursor cursor = {0};

	for (uint32_t i = 0; i < arguments->count; i++)
		hints[arguments->items[i]] =
		        target_next_argument(&cursor, unit->vregs[arguments->items[i]].type).reg;
	if (is_outgoing && cursor.stack_size > unit->outgoing_size)
		unit->outgoing_size = cursor.stack_size;
}

/* See target_next_argument(). */
static bool is_padding(vreg argument)
{
	return IR_POINTER == IR_I32 && !argument;
}

/* Moves between registers that happen as if all at once. */
struct shuffle {
	uint64_t pending; /* the destinations */
	int8_t sources[REGISTER_COUNT];
	uint8_t types[REGISTER_COUNT];
};

static void shuffle_add(struct shuffle *shuffle, enum ir_type type, int to, int from)
{
	if (to == from)
		return;
	shuffle->pending |= REGISTER_BIT(to);
	shuffle->sources[to] = (int8_t)from;
	shuffle->types[to] = type;
}

static void shuffle_emit(struct emitter *out, struct shuffle *shuffle)
{
	while (shuffle->pending) {
		uint64_t ready = shuffle->pending;

		emitter_make_room(out);
		for (uint64_t rest = shuffle->pending; rest; rest &= rest - 1)
			ready &= ~REGISTER_BIT(shuffle->sources[__builtin_ctzll(rest)]);
		if (!ready) {
			/* Only cycles are left. One of them is opened by setting a source aside. */
			int to = __builtin_ctzll(shuffle->pending);
			int8_t scratch = target_registers.second_scratch[to >= FIRST_FLOAT_REGISTER];

			target_emit_move(out, shuffle->types[to], scratch, shuffle->sources[to]);
			shuffle->sources[to] = scratch;
		}
		shuffle->pending &= ~ready;
		for (; ready; ready &= ready - 1) {
			int to = __builtin_ctzll(ready);

			target_emit_move(out, shuffle->types[to], to, shuffle->sources[to]);
		}
	}
}

void generate_parameters(struct emitter *out, const struct ins *ins)
{
	struct argument_cursor cursor = {0};
	struct shuffle shuffle;

	shuffle.pending = 0;
	for (uint32_t i = 0; i < ins->list->count; i++) {
		const struct vreg_info *place = place_of(out, ins->list->items[i]);
		struct argument_place source = target_next_argument(&cursor, place->type);

		if (source.reg == NO_REGISTER || !place->is_placed)
			continue;
		emitter_make_room(out);
		if (place->reg == NO_REGISTER)
			commit_result(out, ins->list->items[i], source.reg);
		else
			shuffle_add(&shuffle, place->type, place->reg, source.reg);
	}
	shuffle_emit(out, &shuffle);
	if (!cursor.stack_size)
		return;
	cursor = (struct argument_cursor){0};
	for (uint32_t i = 0; i < ins->list->count; i++) {
		const struct vreg_info *place = place_of(out, ins->list->items[i]);
		struct argument_place source = target_next_argument(&cursor, place->type);

		if (source.reg != NO_REGISTER || !place->is_placed || is_padding(ins->list->items[i]))
			continue;
		int reg = result_register(out, ins->list->items[i],
		                          target_registers.second_scratch[ir_is_float(place->type)]);
		emitter_make_room(out);
		target_emit_reload(out, place->type, reg, FROM_FRAME_POINTER,
		                   (int32_t)(sizeof(struct frame_link) + source.stack_offset));
		commit_result(out, ins->list->items[i], reg);
	}
}

static void pass_arguments(struct emitter *out, const struct vreg_list *arguments)
{
	struct argument_cursor cursor = {0};
	struct shuffle shuffle;
	vreg reloads[REGISTER_COUNT];
	uint64_t reloaded = 0;

	shuffle.pending = 0;
	for (uint32_t i = 0; i < arguments->count; i++) {
		const struct vreg_info *place = place_of(out, arguments->items[i]);
		struct argument_place to = target_next_argument(&cursor, place->type);

		if (is_padding(arguments->items[i]))
			continue;
		if (to.reg == NO_REGISTER) {
			emitter_make_room(out);
			int reg = operand_register(out, arguments->items[i],
			                           target_registers.second_scratch[ir_is_float(place->type)]);
			target_emit_spill(out, place->type, reg, FROM_STACK_POINTER,
			                  (int32_t)to.stack_offset);
		} else if (place->reg == NO_REGISTER) {
			reloads[to.reg] = arguments->items[i];
			reloaded |= REGISTER_BIT(to.reg);
		} else {
			shuffle_add(&shuffle, place->type, to.reg, place->reg);
		}
	}
	shuffle_emit(out, &shuffle);
	for (; reloaded; reloaded &= reloaded - 1) {
		emitter_make_room(out);
		move_operand_to(out, __builtin_ctzll(reloaded), reloads[__builtin_ctzll(reloaded)]);
	}
}

static void transfer_saves(struct emitter *out, uint64_t registers,
                           void (*transfer)(struct emitter *, enum ir_type, int, enum frame_base, int32_t))
{
	for (; registers; registers &= registers - 1) {
		int reg = __builtin_ctzll(registers);

		emitter_make_room(out);
		transfer(out, reg < FIRST_FLOAT_REGISTER ? IR_POINTER : IR_F64, reg, FROM_FRAME_POINTER,
		         out->frame.saves[out->block->is_in_filter][reg]);
	}
}

void generate_call(struct emitter *out, const struct ins *ins)
{
	uint64_t saved = ins->next->op == IR_UNREACHABLE ? 0 : ins->saved_registers;

	transfer_saves(out, saved, target_emit_spill);
	if (ins->in[0])
		move_operand_to(out, target_registers.cell, ins->in[0]);
	pass_arguments(out, ins->list);
	emitter_make_room(out);
	if (!ins->in[0])
		target_emit_constant(out, IR_I32, target_registers.cell, ins->constant);
	if (ins->flags & INS_TAIL_CALL) {
		target_emit_epilogue(out, true);
		return;
	}
	target_emit_call(out);
	emitter_site(out, ins);
	/* IR_HIGH_RESULT takes it from there. */
	if (ir_is_pair(ins->type) && ins->next->op == IR_HIGH_RESULT)
		target_emit_move(out, IR_I32, target_registers.second_scratch[0],
		                 target_registers.result[0] + 1);
	if (ins->result)
		commit_result(out, ins->result, target_registers.result[ir_is_float(ins->type)]);
	transfer_saves(out, saved, target_emit_reload);
}
