/* Predecessors, order and dominators. */
#include "jitcore/compiler/optimizer/optimizer.h"

enum { UNREACHED = UINT32_MAX };

struct search {
	struct graph *graph;
	bool *is_seen;
	struct visit {
		struct block *block;
		uint32_t remaining;
	} * stack;
};

/* Appends in postorder. The last successor is visited first, so the first comes first in the end. */
static void search_from(struct search *search, struct block *root)
{
	struct visit *top = search->stack;

	if (!root)
		return;
	search->is_seen[root->id] = true;
	*top++ = (struct visit){root, root->successor_count};
	while (top > search->stack) {
		if (!top[-1].remaining) {
			search->graph->blocks[search->graph->count++] = (--top)->block;
			continue;
		}
		struct block *next = top[-1].block->successors[--top[-1].remaining];
		if (!search->is_seen[next->id]) {
			search->is_seen[next->id] = true;
			*top++ = (struct visit){next, next->successor_count};
		}
	}
}

static void order_blocks(struct graph *graph)
{
	struct unit *unit = graph->unit;
	struct search search = {graph, unit_alloc(unit, unit->block_count),
	                        unit_take(unit, unit->block_count * sizeof(struct visit))};

	for (uint32_t i = 0; i < graph->count; i++)
		graph->blocks[i]->flow->order = UNREACHED;
	graph->blocks = unit_take(unit, unit->block_count * sizeof(struct block *));
	graph->count = 0;
	search_from(&search, unit->first_block);
	for (uint32_t i = 0; i < unit->clause_count; i++) {
		search_from(&search, unit->clauses[i].handler);
		search_from(&search, unit->clauses[i].filter);
	}
	for (uint32_t i = 0; i < graph->count / 2; i++) {
		struct block *block = graph->blocks[i];

		graph->blocks[i] = graph->blocks[graph->count - 1 - i];
		graph->blocks[graph->count - 1 - i] = block;
	}
	for (uint32_t i = 0; i < graph->count; i++) {
		if (!graph->blocks[i]->flow)
			graph->blocks[i]->flow = unit_alloc(unit, sizeof(struct flow));
		graph->blocks[i]->flow->order = i;
	}
}

/* NULL if they descend from different roots. `a` dominates each block that has been `passed` in this `walk`.
 */
static struct block *common_dominator(struct unit *unit, struct block *a, struct block *b, uint32_t *passed,
                                      uint32_t walk)
{
	while (a && b && a != b) {
		unit_spend(unit, 1);
		if (passed[b->flow->order] == walk)
			return a;
		struct block **later = a->flow->order > b->flow->order ? &a : &b;
		passed[(*later)->flow->order] = walk;
		*later = (*later)->flow->dominator;
	}
	return a == b ? a : NULL;
}

/* Cooper, Harvey and Kennedy's iteration. The first round ignores the edges that lead back. */
static void find_dominators(struct graph *graph)
{
	uint32_t *passed = unit_alloc(graph->unit, graph->count * sizeof(*passed)), walk = 0;
	bool has_changed = true;

	for (bool is_first_round = true; has_changed; is_first_round = false) {
		has_changed = is_first_round;
		FOR_EACH_BLOCK(graph, block) {
			struct flow *flow = block->flow;
			struct block *dominator = NULL;
			bool has_any = false;

			walk++;
			unit_spend(graph->unit, flow->predecessor_count);
			for (uint32_t i = 0; i < flow->predecessor_count; i++) {
				struct block *from = flow->predecessors[i];

				if (is_first_round && from->flow->order >= flow->order)
					continue;
				dominator =
				        has_any ? common_dominator(graph->unit, dominator, from, passed, walk)
				                : from;
				has_any = true;
			}
			has_changed |= dominator != flow->dominator;
			flow->dominator = dominator;
		}
	}
}

static void number_dominator_tree(struct graph *graph)
{
	uint32_t *next_child = unit_take(graph->unit, graph->count * sizeof(*next_child)), next_root = 0;

	FOR_EACH_BLOCK(graph, block)
		block->flow->subtree_size = 1;
	for (uint32_t i = graph->count; i--;)
		if (graph->blocks[i]->flow->dominator)
			graph->blocks[i]->flow->dominator->flow->subtree_size +=
			        graph->blocks[i]->flow->subtree_size;
	FOR_EACH_BLOCK(graph, block) {
		struct flow *flow = block->flow;
		uint32_t *next = flow->dominator ? &next_child[flow->dominator->flow->order] : &next_root;

		flow->preorder = *next;
		*next += flow->subtree_size;
		next_child[flow->order] = flow->preorder + 1;
	}
}

void graph_build(struct graph *graph)
{
	order_blocks(graph);
	FOR_EACH_BLOCK(graph, block)
		block->flow->predecessor_count = 0;
	FOR_EACH_BLOCK(graph, block)
		for (uint32_t i = 0; i < block->successor_count; i++)
			block->successors[i]->flow->predecessor_count++;
	FOR_EACH_BLOCK(graph, block) {
		struct flow *flow = block->flow;

		if (flow->predecessor_count > flow->predecessor_capacity) {
			flow->predecessor_capacity = flow->predecessor_count;
			flow->predecessors =
			        unit_take(graph->unit, flow->predecessor_count * sizeof(struct block *));
		}
		flow->predecessor_count = 0;
	}
	FOR_EACH_BLOCK(graph, block)
		for (uint32_t i = 0; i < block->successor_count; i++) {
			struct flow *flow = block->successors[i]->flow;

			flow->predecessors[flow->predecessor_count++] = block;
		}
	find_dominators(graph);
	number_dominator_tree(graph);
}

static void remove_predecessor(struct block *block, uint32_t index)
{
	struct flow *flow = block->flow;

	flow->predecessors[index] = flow->predecessors[--flow->predecessor_count];
	for (struct ins *phi = block->first; phi->op == IR_PHI; phi = phi->next)
		phi->list->items[index] = phi->list->items[--phi->list->count];
}

void graph_remove_edge(struct block *from, uint32_t successor)
{
	struct block *to = from->successors[successor];
	uint32_t index = 0;

	while (to->flow->predecessors[index] != from)
		index++;
	remove_predecessor(to, index);
	from->successors[successor] = from->successors[--from->successor_count];
}

void graph_update(struct graph *graph)
{
	order_blocks(graph);
	FOR_EACH_BLOCK(graph, block)
		for (uint32_t i = block->flow->predecessor_count; i--;)
			if (block->flow->predecessors[i]->flow->order == UNREACHED)
				remove_predecessor(block, i);
	find_dominators(graph);
	number_dominator_tree(graph);
}

struct block *graph_new_jump(struct graph *graph, struct block *target, float weight)
{
	struct block *block = unit_new_block(graph->unit, target->clause, weight);

	block_append(block, unit_new_ins(graph->unit, IR_JUMP, IR_VOID));
	block->successors[0] = target;
	block->successor_count = 1;
	block->is_cold = target->is_cold;
	return block;
}

/* Only blocks are counted, so an edge between a fork and a join is an estimate. */
float edge_weight(const struct block *from, uint32_t successor)
{
	const struct block *to = from->successors[successor];
	float weight = from->weight / (float)from->successor_count;

	if (from->successor_count == 2) {
		const struct block *other = from->successors[!successor];

		if (!to->flow || to->flow->predecessor_count == 1)
			weight = to->weight;
		else if (!other->flow || other->flow->predecessor_count == 1)
			weight = other->weight < from->weight ? from->weight - other->weight : weight;
		else if (to->weight + other->weight > 0)
			weight = from->weight * to->weight / (to->weight + other->weight);
	}
	weight = weight < from->weight ? weight : from->weight;
	return weight < to->weight ? weight : to->weight;
}
