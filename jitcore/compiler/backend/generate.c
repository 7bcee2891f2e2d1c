/* Walks the blocks in their final order, and does for each instruction what every CPU does alike. */
#include "jitcore/compiler/backend/backend.h"

struct generator {
	struct emitter out;
	const struct block *following;
	bool has_epilogue;
};

static void generate_move(struct emitter *out, const struct ins *ins)
{
	int scratch = target_registers.scratch[ir_is_float(ins->type)];
	int reg = result_register(out, ins->result, scratch);

	if (ins->op == IR_CONSTANT)
		target_emit_constant(out, ins->type, reg, ins->constant);
	else if (ins->in[0] == ins->result)
		return;
	else
		reg = operand_register(out, ins->in[0], reg);
	commit_result(out, ins->result, reg);
}

static void generate_result_pair(struct emitter *out, const struct ins *ins)
{
	int low = target_registers.result[0], high = place_of(out, ins->in[1])->reg;

	if (high == low)
		move_operand_to(out, high = target_registers.second_scratch[0], ins->in[1]);
	move_operand_to(out, low, ins->in[0]);
	if (high == target_registers.second_scratch[0])
		target_emit_move(out, IR_I32, low + 1, high);
	else
		move_operand_to(out, low + 1, ins->in[1]);
}

static void generate_return(struct generator *generator, const struct ins *ins)
{
	struct emitter *out = &generator->out;
	uint32_t epilogue = out->unit->block_count;

	if (ir_is_pair(ins->type))
		generate_result_pair(out, ins);
	else if (ins->in[0])
		move_operand_to(out, target_registers.result[ir_is_float(ins->type)], ins->in[0]);
	if (generator->has_epilogue && out->frame.callee_saved &&
	    (!out->unit->is_optimizing || out->block->is_cold)) {
		target_emit_jump(out, epilogue);
		return;
	}
	if (!generator->has_epilogue)
		emitter_label(out, epilogue);
	generator->has_epilogue = true;
	target_emit_epilogue(out, false);
}

static void generate_jump(struct generator *generator, const struct block *target)
{
	if (target != generator->following)
		target_emit_jump(&generator->out, target->id);
}

static void generate_branch(struct generator *generator, const struct block *block)
{
	bool is_negated = block->successors[0] == generator->following;

	target_emit_branch(&generator->out, block->last, is_negated, block->successors[is_negated]->id);
	generate_jump(generator, block->successors[!is_negated]);
}

static void generate_block(struct generator *generator, const struct block *block)
{
	struct emitter *out = &generator->out;

	out->block = block;
	emitter_make_room(out);
	if (block->is_aligned)
		emitter_align(out);
	emitter_label(out, block->id);
	for (const struct ins *ins = block->first; ins; ins = ins->next) {
		emitter_make_room(out);
		switch (ins->op) {
		case IR_CONSTANT:
		case IR_MOVE:
			generate_move(out, ins);
			break;
		case IR_PARAMETERS:
			generate_parameters(out, ins);
			break;
		case IR_CALL:
			generate_call(out, ins);
			break;
		case IR_JUMP:
			generate_jump(generator, block->successors[0]);
			break;
		case IR_BRANCH:
		case IR_COUNTDOWN:
			generate_branch(generator, block);
			break;
		case IR_SWITCH:
			target_emit_switch(out, block);
			break;
		case IR_RETURN:
			generate_return(generator, ins);
			break;
		case IR_UNREACHABLE:
			break;
		default:
			target_emit(out, ins);
			break;
		}
	}
}

static void move_cold_blocks_last(struct unit *unit)
{
	struct block *cold = NULL, **cold_end = &cold, **warm_end = &unit->first_block;

	unit->first_block->is_cold = false;
	for (struct block *block = unit->first_block; block; block = block->next) {
		struct block ***end = block->is_cold ? &cold_end : &warm_end;

		**end = block;
		*end = &block->next;
	}
	*cold_end = NULL;
	*warm_end = cold;
}

void generate_code(struct unit *unit, struct code_image *image)
{
	struct generator generator = {.out = {.unit = unit}};
	struct emitter *out = &generator.out;

	out->labels = unit_take(unit, (unit->block_count + 1) * sizeof(*out->labels));
	lay_out_frame(unit, &out->frame);
	move_cold_blocks_last(unit);
	emitter_grow(out);
	target_emit_prologue(out);
	for (const struct block *block = unit->first_block; block; block = block->next) {
		generator.following = block->next;
		generate_block(&generator, block);
	}
	/* The return address of a last call that never returns must still lie inside the body. */
	if (out->block->last->op == IR_UNREACHABLE) {
		emitter_make_room(out);
		target_emit(out, out->block->last);
	}
	emitter_finish(out);
	image->code_size = (uint32_t)(out->at - out->start);
	append_tables(out);
	image->bytes = out->start;
	image->size = (uint32_t)(out->at - out->start);
}
