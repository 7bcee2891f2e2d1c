/* IL labels and the branches between them. */
#include "jitcore/compiler/import/importer.h"

enum { MAX_COMPARED_CASES = 4 };

struct label *make_label(struct importer *im, uint32_t offset, uint32_t depth)
{
	struct frame *frame = im->frame;
	struct label *label = unit_take(im->unit, sizeof(*label) + depth * sizeof(struct value));

	if (!(frame->marks[offset] & MARK_INSTRUCTION))
		importer_reject(im, "a branch leads into the middle of an instruction");
	if (frame->marks[offset] & MARK_REACHED)
		importer_reject(im, "two handlers begin at one instruction");
	*label = (struct label){.stack = (struct value *)(label + 1), .depth = depth};
	label->block = unit_new_block(im->unit, clause_at(im, offset), 1);
	frame->labels[offset] = label;
	frame->marks[offset] |= MARK_REACHED;
	frame->pending[offset / 64] |= UINT64_C(1) << offset % 64;
	if (offset < frame->lowest_pending)
		frame->lowest_pending = offset;
	return label;
}

bool take_pending_label(struct importer *im, uint32_t *offset)
{
	struct frame *frame = im->frame;

	for (uint32_t word = frame->lowest_pending / 64; word <= frame->il_size / 64; word++) {
		unit_spend(im->unit, 1);
		if (!frame->pending[word])
			continue;
		*offset = frame->lowest_pending = word * 64 + (uint32_t)__builtin_ctzll(frame->pending[word]);
		frame->pending[word] &= frame->pending[word] - 1;
		return true;
	}
	return false;
}

/* Where a label expects a stack entry like this one. */
static struct value new_join(struct importer *im, const struct value *value)
{
	if (value->type == IR_STRUCT)
		return struct_at(new_temporary(im, value->size),
		                 &(struct type_info){.type = value->class, .size = value->size});
	struct value join = evaluated(im, vreg_value(value->type, unit_new_vreg(im->unit, value->type)));
	/* Only a struct that is held as a scalar needs its type, to tell it from a pointer to one. */
	join.class = value->flags & ~(VALUE_IS_ACCESSIBLE | VALUE_IS_NOT_NULL) ? 0 : value->class;
	return join;
}

/* Paths may bring an int32 and a native int, or a float and a double. Converts what came before. */
static void widen_join(struct importer *im, struct value *join, enum ir_type type)
{
	struct unit *unit = im->unit;
	struct value wide = evaluated(im, vreg_value(type, unit_new_vreg(unit, type)));

	unit->vregs[join->base].is_variable = unit->vregs[wide.base].is_variable = true;
	for (struct block *block = unit->first_block; block; block = block->next)
		for (struct ins *ins = block->first; ins; ins = ins->next) {
			unit_spend(unit, 1);
			if (ins->result != join->base)
				continue;
			struct ins *widen =
			        unit_new_ins(unit, type == IR_I64 ? IR_SIGN_EXTEND : IR_FLOAT_TO_FLOAT, type);
			widen->in[0] = join->base;
			widen->result = wide.base;
			block_insert_before(block, ins->next, widen);
		}
	*join = wide;
}

static void pass_stack(struct importer *im, struct label *label, bool is_first)
{
	struct frame *frame = im->frame;

	unit_spend(im->unit, (uint64_t)frame->depth * COST_OF_INSTRUCTION);
	for (uint32_t i = 0; i < frame->depth; i++) {
		struct value *join = &label->stack[i], value = frame->stack[i];

		if (is_first)
			*join = new_join(im, &value);
		if (join->type == IR_STRUCT) {
			unit_spend(im->unit, 16 * COST_OF_INSTRUCTION);
			copy_struct(
			        im, displaced(*join, 0),
			        coerce_to_type(im, value,
			                       &(struct type_info){.size = join->size, .repr = REPR_STRUCT}));
			continue;
		}
		if (value.type == join->type + 1 && value.type != IR_F32 && value.type != IR_STRUCT &&
		    !label->is_imported)
			widen_join(im, join, value.type);
		value = coerce(im, value, ir_repr_of(join->type));
		assign(im, join->base, &value);
		im->unit->vregs[join->base].extra_definitions += !is_first;
		im->unit->vregs[join->base].is_variable |= label->is_imported;
	}
}

struct block *reach_label(struct importer *im, uint32_t offset)
{
	struct frame *frame = im->frame;
	bool is_first = !(frame->marks[offset] & MARK_REACHED);
	struct label *label = is_first ? make_label(im, offset, frame->depth) : frame->labels[offset];

	if (label->depth != frame->depth)
		importer_reject(im, "two paths meet with stacks of different depths");
	if (frame->depth)
		pass_stack(im, label, is_first);
	return label->block;
}

struct block *follow_branch(struct importer *im, uint32_t offset)
{
	if (im->frame->regions)
		check_entry(im, current_region(im), offset);
	return reach_label(im, offset);
}

/* Before a branch that may not be taken: handing the stack over must change nothing that is still in use. */
static void protect_stack(struct importer *im, struct value *operands, unsigned count)
{
	struct frame *frame = im->frame;

	if (!frame->depth)
		return;
	unit_spend(im->unit, (uint64_t)frame->depth * COST_OF_INSTRUCTION);
	before_side_effect(im);
	for (uint32_t i = 0; i < frame->depth + count; i++) {
		struct value *value = i < count ? &operands[i] : &frame->stack[i - count];

		if (value->base && im->unit->vregs[value->base].is_shared)
			*value = snapshot(im, *value);
		*value = evaluated(im, *value);
	}
}

void import_jump(struct importer *im, const struct il_instruction *il)
{
	jump_to(im, follow_branch(im, (uint32_t)(il->next + il->operand)));
}

static void branch_to_label(struct importer *im, enum condition condition, struct value *operands,
                            uint32_t target)
{
	bool holds;

	unify(im, &operands[0], &operands[1]);
	protect_stack(im, operands, 2);
	struct ins *branch = emit_comparison(im, IR_BRANCH, condition, operands[0], operands[1], &holds);
	if (!branch) {
		if (holds)
			jump_to(im, follow_branch(im, target));
		return;
	}
	/* The branch was made first, to learn whether the label is reached at all. */
	block_remove(im->block, branch);
	struct block *taken = follow_branch(im, target), *next = new_block(im);
	block_append(im->block, branch);
	end_block(im, taken, next);
	begin_block(im, next);
}

void import_branch_on_zero(struct importer *im, const struct il_instruction *il)
{
	struct value operands[2] = {pop(im)};

	if (!ir_is_integer(operands[0].type))
		importer_reject(im, "the branch needs an integer or a reference");
	operands[1] = constant_value(operands[0].type, 0);
	branch_to_label(im, il->parameter, operands, (uint32_t)(il->next + il->operand));
}

void import_branch(struct importer *im, const struct il_instruction *il)
{
	struct value operands[2];

	operands[1] = pop(im);
	operands[0] = pop(im);
	branch_to_label(im, il->parameter, operands, (uint32_t)(il->next + il->operand));
}

static void jump_through_table(struct importer *im, const struct il_instruction *il, struct value index)
{
	uint32_t count = (uint32_t)il->operand;
	struct block **targets = unit_take(im->unit, count * sizeof(struct block *));

	protect_stack(im, &index, 1);
	struct block *otherwise = new_block(im);
	branch_to(im, COND_UGE, index, constant_value(IR_I32, count), otherwise);
	for (uint32_t i = 0; i < count; i++)
		targets[i] = follow_branch(im, (uint32_t)il_switch_target(im->frame->il, il, i));
	emit(im, IR_SWITCH, IR_I32)->in[0] = index.base;
	im->block->successors = targets;
	im->block->successor_count = count;
	begin_block(im, otherwise);
}

void import_switch(struct importer *im, const struct il_instruction *il)
{
	struct value index = evaluated(im, coerce(im, pop(im), REPR_I32));

	im->frame->next += 4 * (uint32_t)il->operand;
	if (il->operand > MAX_COMPARED_CASES && !is_constant(&index)) {
		jump_through_table(im, il, index);
		return;
	}
	protect_stack(im, &index, 1);
	for (uint32_t i = 0; i < il->operand && im->block; i++)
		branch_to_label(im, COND_EQ, (struct value[]){index, constant_value(IR_I32, i)},
		                (uint32_t)il_switch_target(im->frame->il, il, i));
}

void import_return(struct importer *im, const struct il_instruction *il)
{
	struct frame *frame = im->frame;
	const struct type_info *type = &frame->body.result;
	struct value value = {0};
	vreg result = 0;

	(void)il;
	if (type->repr != REPR_VOID)
		value = coerce_to_type(im, pop(im), type);
	if (frame->depth)
		importer_reject(im, "values are left on the stack at a return");
	if (current_region(im)->part != PART_METHOD)
		importer_reject(im, "a protected block or a handler is left by a return");
	if (frame->caller) {
		return_inline(im, value);
		return;
	}
	if (type->repr == REPR_STRUCT)
		copy_struct(im, frame->result_address, value);
	else if (type->repr != REPR_VOID)
		result = to_vreg(im, &value);
	emit(im, IR_RETURN, result ? value.type : IR_VOID)->in[0] = result;
	end_block(im, NULL, NULL);
}
