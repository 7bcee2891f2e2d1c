/* Changes to control flow that are simplest before SSA form. */
#include "jitcore/compiler/optimizer/optimizer.h"

enum { MAX_DUPLICATED = 10, INNER_LOOP_RATIO = 8 };

static void take_successors(struct block *block, const struct block *from)
{
	block->successor_count = from->successor_count;
	memcpy(block->successor_storage, from->successor_storage, sizeof(block->successor_storage));
	block->successors =
	        from->successors == from->successor_storage ? block->successor_storage : from->successors;
}

static bool can_absorb(const struct block *block)
{
	if (block->last->op != IR_JUMP)
		return false;
	const struct block *next = block->successors[0];
	return next != block && next->flow->predecessor_count == 1 && next->clause == block->clause;
}

void merge_blocks(struct graph *graph)
{
	FOR_EACH_BLOCK(graph, block)
		while (block->first && can_absorb(block)) {
			struct block *next = block->successors[0];

			block_remove(block, block->last);
			next->first->previous = block->last;
			*(block->last ? &block->last->next : &block->first) = next->first;
			block->last = next->last;
			block->is_cold |= next->is_cold;
			take_successors(block, next);
			next->first = NULL;
		}
	/* What leads only to a throw is as cold as the throw. */
	for (uint32_t i = graph->count; i--;) {
		struct block *block = graph->blocks[i];
		bool is_cold = block->successor_count != 0;

		for (uint32_t j = 0; j < block->successor_count; j++)
			is_cold &= block->successors[j]->is_cold && !block->successors[j]->successor_count;
		block->is_cold = block != graph->unit->first_block && (block->is_cold || is_cold);
		if (block->is_cold)
			block->weight = 0;
	}
	graph_build(graph);
}

static uint32_t short_test_length(const struct block *block)
{
	uint32_t length = 0;

	FOR_EACH_INS(block, ins)
		if (++length > MAX_DUPLICATED || ins_has(ins, OP_LISTS) || ins->op == IR_ALLOCATE_STACK)
			return 0;
	return block->last->op == IR_BRANCH ? length : 0;
}

/* Whether the block ends by giving a constant or a comparison to the test that follows it. */
static bool decides_test(const struct block *block, const struct block *test)
{
	const struct ins *setter = block->last->previous;

	return setter && (setter->op == IR_CONSTANT || setter->op == IR_COMPARE) &&
	       setter->result == test->first->in[0];
}

static void append_copy(struct unit *unit, struct block *block, const struct block *test)
{
	block_remove(block, block->last);
	FOR_EACH_INS(test, ins) {
		struct ins *copy = unit_take(unit, sizeof(*copy));

		*copy = *ins;
		block_append(block, copy);
	}
	take_successors(block, test);
}

static bool is_loop_header(const struct block *block)
{
	for (uint32_t i = 0; i < block->flow->predecessor_count; i++)
		if (dominates(block, block->flow->predecessors[i]))
			return true;
	return false;
}

/*
 * Copies a short test into the blocks that jump to it. A loop is then tested once on entry and again at its
 * bottom, and the constant result of an inlined predicate goes straight to its branch.
 */
void duplicate_tests(struct graph *graph)
{
	find_loops(graph);
	FOR_EACH_BLOCK(graph, test) {
		uint32_t length =
		        test->flow->predecessor_count > 1 && !test->is_cold ? short_test_length(test) : 0;
		bool is_header = length && is_loop_header(test);

		if (!length || test->successors[0] == test || test->successors[1] == test)
			continue;
		if (is_header && loop_contains(test->flow->loop, test->successors[0]) ==
		                         loop_contains(test->flow->loop, test->successors[1]))
			continue;
		for (uint32_t i = 0; i < test->flow->predecessor_count; i++) {
			struct block *from = test->flow->predecessors[i];

			if (from->last->op != IR_JUMP || from->successors[0] != test ||
			    from->clause != test->clause)
				continue;
			if (is_header ? dominates(test, from) : length <= 3 && decides_test(from, test)) {
				append_copy(graph->unit, from, test);
				test->weight = test->weight > from->weight * 1.01f
				                       ? test->weight - from->weight
				                       : test->weight / 100;
			}
		}
	}
	graph_build(graph);
}

static void redirect(struct block *from, const struct block *old, struct block *target)
{
	for (uint32_t i = 0; i < from->successor_count; i++)
		if (from->successors[i] == old)
			from->successors[i] = target;
}

/* Rare ways back go through the preheader too: they are an outer loop that shares the header. */
static void add_preheader(struct graph *graph, struct block *header)
{
	struct flow *flow = header->flow;
	struct block *preheader = graph_new_jump(graph, header, 0);
	float heaviest = 0;

	for (uint32_t i = 0; i < flow->predecessor_count; i++)
		if (dominates(header, flow->predecessors[i]) && flow->predecessors[i]->weight > heaviest)
			heaviest = flow->predecessors[i]->weight;
	for (uint32_t i = 0; i < flow->predecessor_count; i++) {
		struct block *from = flow->predecessors[i];

		if (dominates(header, from) && from->weight * INNER_LOOP_RATIO >= heaviest)
			continue;
		preheader->weight += from->weight;
		unit_spend(graph->unit, from->successor_count);
		redirect(from, header, preheader);
	}
	if (preheader->weight > header->weight)
		preheader->weight = header->weight;
}

/* The last one that was split on the way to a join. */
struct edge {
	const struct block *from;
	struct block *middle;
};

/* The cases of a switch that lead to one place share a block, which needs no PHI. */
static void split_edges(struct graph *graph, struct block *from, struct edge *edges)
{
	for (uint32_t i = 0; i < from->successor_count; i++) {
		struct block *join = from->successors[i];
		struct edge *edge = &edges[join->flow->order];

		if (join->flow->predecessor_count == 1)
			continue;
		if (edge->from != from || from->last->op != IR_SWITCH)
			*edge = (struct edge){from, graph_new_jump(graph, join, 0)};
		edge->middle->weight += edge_weight(from, i);
		edge->middle->is_cold |= from->is_cold;
		from->successors[i] = edge->middle;
	}
}

/* Gives each loop a preheader, and each edge from a fork to a join a block, for facts and for PHIs' moves. */
void add_edge_blocks(struct graph *graph)
{
	FOR_EACH_BLOCK(graph, block)
		if (is_loop_header(block))
			add_preheader(graph, block);
	graph_build(graph);
	struct edge *edges = unit_alloc(graph->unit, graph->count * sizeof(*edges));
	FOR_EACH_BLOCK(graph, block)
		if (block->last->op != IR_JUMP)
			split_edges(graph, block, edges);
	graph_build(graph);
}
