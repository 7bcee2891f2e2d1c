/* Orders the blocks so that the likely way falls through. */
#include "jitcore/compiler/optimizer/optimizer.h"

enum { MAX_JUMPS_FOLLOWED = 8, ALIGNED_LOOP_WEIGHT = 8 };

struct layout {
	struct unit *unit;
	bool *is_placed;                 /* by id */
	const struct block **last_asker; /* by id: a switch may have many edges to one block */
};

static void skip_empty_blocks(struct graph *graph)
{
	FOR_EACH_BLOCK(graph, block)
		for (uint32_t i = 0; i < block->successor_count; i++)
			for (int jumps = 0;
			     jumps < MAX_JUMPS_FOLLOWED && block->successors[i]->first->op == IR_JUMP;
			     jumps++)
				block->successors[i] = block->successors[i]->successors[0];
	graph_build(graph);
	find_loops(graph);
}

static void place_block(struct layout *layout, struct block *block)
{
	layout->is_placed[block->id] = true;
	block->next = NULL;
	unit_append_block(layout->unit, block);
}

/* A join is left for a clearly likelier way in to fall into. */
static bool is_wanted_elsewhere(const struct layout *layout, const struct block *block,
                                const struct block *join)
{
	for (uint32_t i = 0; i < join->flow->predecessor_count; i++) {
		const struct block *other = join->flow->predecessors[i];

		unit_spend(layout->unit, 1);
		if (!layout->is_placed[other->id] && other->flow->order < join->flow->order &&
		    !other->is_cold && other->weight >= block->weight / 2)
			return true;
	}
	return false;
}

static struct block *best_successor(const struct layout *layout, const struct block *block)
{
	struct block *best = NULL;
	float best_weight = -1;

	for (uint32_t i = 0; i < block->successor_count; i++) {
		struct block *next = block->successors[i];
		float weight = edge_weight(block, i);

		if (layout->last_asker[next->id] == block)
			continue;
		layout->last_asker[next->id] = block;
		if (layout->is_placed[next->id] || next->is_cold != block->is_cold ||
		    is_wanted_elsewhere(layout, block, next))
			continue;
		if (block->flow->loop && !loop_contains(block->flow->loop, next))
			weight /= 2;
		if (weight >= best_weight) {
			best = next;
			best_weight = weight;
		}
	}
	return best;
}

static void place_chain(struct layout *layout, struct block *block)
{
	for (; block && !layout->is_placed[block->id]; block = best_successor(layout, block)) {
		const struct loop *loop = block->flow->loop;

		block->is_aligned = loop && loop->header == block &&
		                    block->weight >= ALIGNED_LOOP_WEIGHT * layout->unit->first_block->weight;
		place_block(layout, block);
	}
}

void lay_out_blocks(struct graph *graph)
{
	struct unit *unit = graph->unit;
	struct layout layout = {unit, unit_alloc(unit, unit->block_count),
	                        unit_alloc(unit, unit->block_count * sizeof(struct block *))};

	skip_empty_blocks(graph);
	unit->last_block = NULL;
	place_chain(&layout, unit->first_block);
	FOR_EACH_BLOCK(graph, block)
		place_chain(&layout, block);
	FOR_EACH_BLOCK(graph, block)
		FOR_EACH_INS(block, ins)
			if (ins_has(ins, OP_TRAPS) && !layout.is_placed[ins->trap->id])
				place_block(&layout, ins->trap);
}
