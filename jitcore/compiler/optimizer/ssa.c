/* Into and out of static single assignment form. */
#include "jitcore/compiler/optimizer/optimizer.h"

struct block_list {
	struct block_list *next;
	struct block *block;
	vreg name; /* in a stack of names */
};

static void prepend(struct unit *unit, struct block_list **list, struct block *block, vreg name)
{
	struct block_list *item = unit_take(unit, sizeof(*item));

	*item = (struct block_list){*list, block, name};
	*list = item;
}

/* By a block's order. */
static struct block_list **dominance_frontiers(struct graph *graph)
{
	struct block_list **frontiers = unit_alloc(graph->unit, graph->count * sizeof(struct block_list *));

	FOR_EACH_BLOCK(graph, join)
		for (uint32_t i = 0; i < join->flow->predecessor_count; i++)
			for (struct block *block = join->flow->predecessors[i];
			     block != join->flow->dominator; block = block->flow->dominator) {
				struct block_list **frontier = &frontiers[block->flow->order];

				if (*frontier && (*frontier)->block == join)
					break;
				unit_spend(graph->unit, COST_OF_INSTRUCTION / 4);
				prepend(graph->unit, frontier, join, 0);
			}
	return frontiers;
}

/* A struct's field may be read before it is written, in padding or in code that never runs. */
static void define_the_undefined(struct graph *graph)
{
	struct unit *unit = graph->unit;
	struct block *entry = unit->first_block;

	FOR_EACH_LIVE(graph, entry->flow->live_in, variable)
		insert_ins(unit, entry, entry->first->next, IR_CONSTANT, unit->vregs[variable].type, 0, 0, 0)
		        ->result = variable;
}

static void insert_phi(struct unit *unit, struct block *block, vreg variable)
{
	struct ins *phi = unit_new_ins(unit, IR_PHI, unit->vregs[variable].type);

	unit_spend(unit, (uint64_t)block->flow->predecessor_count * 2 * COST_OF_INSTRUCTION);
	phi->result = variable;
	phi->constant = variable; /* until it has been renamed */
	phi->list = unit_new_list(unit, block->flow->predecessor_count);
	block_insert_before(block, block->first, phi);
}

static void place_phis(struct graph *graph)
{
	struct unit *unit = graph->unit;
	struct block_list **frontiers = dominance_frontiers(graph);
	struct block_list **definers =
	        unit_alloc(unit, (size_t)graph->live_words * 64 * sizeof(struct block_list *));
	uint32_t *has_phi_for = unit_alloc(unit, graph->count * sizeof(*has_phi_for));

	FOR_EACH_BLOCK(graph, block)
		FOR_EACH_INS(block, ins)
			FOR_EACH_RESULT(ins, result)
				if (graph->live_index[*result] && frontiers[block->flow->order])
					prepend(unit, &definers[graph->live_index[*result] - 1], block, 0);
	for (uint32_t bit = 0; bit < graph->live_words * 64; bit++)
		while (definers[bit]) {
			const struct block_list *frontier = frontiers[definers[bit]->block->flow->order];

			for (definers[bit] = definers[bit]->next; frontier; frontier = frontier->next) {
				struct flow *flow = frontier->block->flow;

				unit_spend(unit, 1);
				if (has_phi_for[flow->order] == bit + 1 || !bit_is_set(flow->live_in, bit))
					continue;
				has_phi_for[flow->order] = bit + 1;
				insert_phi(unit, frontier->block, graph->live_vregs[bit]);
				prepend(unit, &definers[bit], frontier->block, 0);
			}
		}
}

/* Blocks are visited in the dominator tree's preorder, so a name that no longer dominates never will again.
 */
static vreg current_name(struct block_list **names, vreg variable, const struct block *block)
{
	while (!dominates(names[variable]->block, block))
		names[variable] = names[variable]->next;
	return names[variable]->name;
}

/* `index` is the block's place among its successor's predecessors. */
static void rename_block(struct unit *unit, struct block_list **names, struct block *block, uint32_t index)
{
	FOR_EACH_INS(block, ins) {
		if (ins->op != IR_PHI) {
			FOR_EACH_OPERAND(ins, operand) {
				*operand = current_name(names, *operand, block);
			}
		}
		FOR_EACH_RESULT(ins, result) {
			vreg variable = *result;

			if (names[variable])
				*result = unit_new_vreg(unit, unit->vregs[variable].type);
			prepend(unit, &names[variable], block, *result);
		}
	}
	/* Only a block with one successor leads to a join. */
	if (block->successor_count != 1)
		return;
	for (struct ins *phi = block->successors[0]->first; phi->op == IR_PHI; phi = phi->next)
		phi->list->items[index] = current_name(names, (vreg)phi->constant, block);
}

void enter_ssa(struct graph *graph)
{
	struct unit *unit = graph->unit;
	struct block **preorder = unit_take(unit, graph->count * sizeof(struct block *));

	compute_liveness(graph);
	define_the_undefined(graph);
	place_phis(graph);

	struct block_list **names = unit_alloc(unit, unit->vreg_count * sizeof(struct block_list *));
	uint32_t *indices = unit_alloc(unit, graph->count * sizeof(*indices));
	FOR_EACH_BLOCK(graph, block) {
		preorder[block->flow->preorder] = block;
		for (uint32_t i = 0; i < block->flow->predecessor_count; i++)
			indices[block->flow->predecessors[i]->flow->preorder] = i;
	}
	for (uint32_t i = 0; i < graph->count; i++)
		rename_block(unit, names, preorder[i], indices[i]);
}

/* Each PHI goes through a vreg of its own, which keeps the moves independent. The allocator merges them. */
void leave_ssa(struct graph *graph)
{
	struct unit *unit = graph->unit;

	FOR_EACH_BLOCK(graph, block)
		for (struct ins *phi = block->first; phi->op == IR_PHI; phi = phi->next) {
			vreg carrier = unit_new_vreg(unit, phi->type);

			for (uint32_t i = 0; i < phi->list->count; i++) {
				struct block *from = block->flow->predecessors[i];

				insert_ins(unit, from, from->last, IR_MOVE, phi->type, phi->list->items[i], 0,
				           0)
				        ->result = carrier;
			}
			rewrite_ins(phi, IR_MOVE, phi->type, carrier, 0, 0);
		}
}
