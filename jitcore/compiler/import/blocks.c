/* Beginning, ending and joining basic blocks. */
#include "jitcore/compiler/import/importer.h"

/* A method has one block for each exception that its checks throw, under each clause. */
struct trap {
	struct trap *next;
	struct block *block;
	enum helper thrower;
};

struct block *new_block(struct importer *im)
{
	struct block *block = unit_new_block(im->unit, im->block->clause, im->block->weight);

	block->is_cold = im->block->is_cold;
	return block;
}

struct block *new_cold_block(struct importer *im)
{
	struct block *block = unit_new_block(im->unit, im->block->clause, 0);

	block->is_cold = true;
	return block;
}

void begin_block(struct importer *im, struct block *block)
{
	unit_append_block(im->unit, block);
	im->block = block;
}

void end_block(struct importer *im, struct block *first_successor, struct block *second_successor)
{
	im->block->successors[0] = first_successor;
	im->block->successors[1] = second_successor;
	im->block->successor_count = (first_successor != NULL) + (second_successor != NULL);
	im->block = NULL;
}

void jump_to(struct importer *im, struct block *target)
{
	emit(im, IR_JUMP, IR_VOID);
	end_block(im, target, NULL);
}

void end_unreachable(struct importer *im)
{
	emit(im, IR_UNREACHABLE, IR_VOID);
	im->block->is_cold = im->block != im->unit->first_block;
	end_block(im, NULL, NULL);
}

void branch_to(struct importer *im, enum condition condition, struct value left, struct value right,
               struct block *target)
{
	struct block *next = new_block(im);
	bool holds;

	if (emit_comparison(im, IR_BRANCH, condition, left, right, &holds))
		end_block(im, target, next);
	else
		jump_to(im, holds ? target : next);
	begin_block(im, next);
}

struct block *trap_block(struct importer *im, enum helper thrower)
{
	struct importer aside = *im;
	struct trap **traps = traps_under(im, im->block->clause), *trap = *traps;

	for (; trap; trap = trap->next)
		if (trap->thrower == thrower)
			return trap->block;
	trap = unit_take(im->unit, sizeof(*trap));
	*trap = (struct trap){*traps, new_cold_block(im), thrower};
	*traps = trap;

	aside.il_offset = NO_IL_OFFSET;
	begin_block(&aside, trap->block);
	call_helper_with(&aside, thrower, IR_VOID, NULL, 0);
	end_unreachable(&aside);
	return trap->block;
}

struct merge merge_begin(struct importer *im)
{
	return (struct merge){.block = new_block(im)};
}

void merge_arrive(struct importer *im, struct merge *merge, struct value value)
{
	if (!im->block)
		return;
	if (value.type == IR_STRUCT) {
		if (!merge->is_reached)
			merge->result =
			        struct_at(new_temporary(im, value.size),
			                  &(struct type_info){.type = value.class, .size = value.size});
		merge->result.flags |= VALUE_IS_OWNED;
		copy_struct(im, displaced(merge->result, 0), value);
	} else if (value.type != IR_VOID) {
		if (!merge->is_reached)
			merge->result =
			        evaluated(im, vreg_value(value.type, unit_new_vreg(im->unit, value.type)));
		im->unit->vregs[merge->result.base].extra_definitions += merge->is_reached;
		assign(im, merge->result.base, &value);
	}
	merge->is_reached = true;
	jump_to(im, merge->block);
}

struct value merge_end(struct importer *im, struct merge *merge)
{
	if (merge->is_reached)
		begin_block(im, merge->block);
	return merge->result;
}
