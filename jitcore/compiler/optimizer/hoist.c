/* Moves what does not change in a loop to its preheader. */
#include "jitcore/compiler/optimizer/values.h"

static bool has_invariant_operands(struct values *values, const struct loop *loop, struct ins *ins)
{
	FOR_EACH_OPERAND(ins, operand) {
		if (!values->of[*operand].block || loop_contains(loop, values->of[*operand].block))
			return false;
	}
	return true;
}

/* Whether the load is harmless even where the program would not have made it. */
static bool can_load_early(struct values *values, const struct loop *loop, const struct ins *load)
{
	if (load->slot || load->alias == ALIAS_STATIC || load->alias == ALIAS_FRAME)
		return !load->in[1];
	if ((load->alias != ALIAS_FIELD && load->alias != ALIAS_IMMUTABLE) || !load->in[0] || load->in[1])
		return false;
	/* After a test of its class, a field may lie beyond the object that fails it. */
	if (values->of[load->in[0]].has_class_test && load->offset)
		return false;
	return decide(values, loop->preheader, load->in[0], COND_NE, (struct term){0}) == TRUTH_HOLDS;
}

/* `is_certain`: entering the loop runs this instruction, with nothing visible done before it. */
static bool can_hoist(struct values *values, const struct loop *loop, struct ins *ins, bool is_certain)
{
	if (!has_invariant_operands(values, loop, ins))
		return false;
	if (ins->op == IR_CONSTANT)
		return ir_is_float(ins->type);
	if (ins->op == IR_THREAD || (ins->op == IR_ADDRESS && ins->slot))
		return false;
	if (ins_has(ins, OP_PURE))
		return is_certain || ins->op < IR_DIV || ins->op > IR_UREM || ir_is_float(ins->type);
	if (ins->op == IR_CHECK || ins->op == IR_NULL_CHECK)
		return is_certain;
	if (ins->op != IR_LOAD || ins->flags & INS_VOLATILE || ins->alias == ALIAS_RUNTIME)
		return false;
	int class = memory_class_read(values->unit, ins);
	return (class < 0 || !(loop->clobbers >> class & 1)) &&
	       (is_certain || can_load_early(values, loop, ins));
}

static void hoist_from(struct values *values, const struct loop *loop, struct block *block)
{
	struct block *preheader = loop->preheader;
	bool is_certain = block == loop->header && block->clause == preheader->clause;

	for (struct ins *ins = block->first, *next; ins; ins = next) {
		next = ins->next;
		if (!can_hoist(values, loop, ins, is_certain)) {
			is_certain &= ins_is_removable(ins);
			continue;
		}
		if (!is_certain)
			ins->flags &= ~INS_MAY_FAULT;
		else if (ins->flags & INS_MAY_FAULT && ins->in[0])
			add_fact(values, preheader, ins, ins->in[0], COND_NE, (struct term){0});
		block_remove(block, ins);
		block_insert_before(preheader, preheader->last, ins);
		if (ins->result)
			values->of[ins->result].block = preheader;
	}
}

static unsigned loop_depth(const struct loop *loop)
{
	unsigned depth = 0;

	for (; loop; loop = loop->parent)
		depth++;
	return depth;
}

/* Inner loops first, so that a value can leave several. */
void hoist_invariants(struct values *values)
{
	unsigned deepest = 0;

	FOR_EACH_BLOCK(values->graph, block)
		if (loop_depth(block->flow->loop) > deepest)
			deepest = loop_depth(block->flow->loop);
	for (unsigned depth = deepest; depth; depth--)
		FOR_EACH_BLOCK(values->graph, block) {
			const struct loop *loop = block->flow->loop;

			if (loop_depth(loop) == depth && loop->preheader && !block->is_cold &&
			    block->weight * 4 >= loop->header->weight)
				hoist_from(values, loop, block);
		}
}
