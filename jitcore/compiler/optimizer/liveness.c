/* Which vregs are live into and out of each block. */
#include "jitcore/compiler/optimizer/optimizer.h"

/* A vreg that every block defines before it uses it needs no bit. */
static void index_crossing_vregs(struct graph *graph)
{
	struct unit *unit = graph->unit;
	uint32_t *defined_in = unit_alloc(unit, unit->vreg_count * sizeof(*defined_in)), count = 0;

	graph->live_index = unit_alloc(unit, unit->vreg_count * sizeof(*graph->live_index));
	graph->live_vregs = unit_take(unit, unit->vreg_count * sizeof(vreg));
	FOR_EACH_BLOCK(graph, block)
		FOR_EACH_INS(block, ins) {
			FOR_EACH_OPERAND(ins, operand) {
				if (defined_in[*operand] != block->id + 1 && !graph->live_index[*operand]) {
					graph->live_vregs[count] = *operand;
					graph->live_index[*operand] = ++count;
				}
			}
			FOR_EACH_RESULT(ins, result)
				defined_in[*result] = block->id + 1;
		}
	graph->live_words = (count + 63) / 64;
}

/* The set of what the block defines follows `live_out`. */
static void summarize_block(struct graph *graph, struct block *block)
{
	struct flow *flow = block->flow;

	flow->live_in = unit_alloc(graph->unit, 3 * sizeof(uint64_t) * graph->live_words);
	flow->live_out = flow->live_in + graph->live_words;
	uint64_t *defined = flow->live_out + graph->live_words;
	FOR_EACH_INS(block, ins) {
		FOR_EACH_OPERAND(ins, operand) {
			uint32_t index = graph->live_index[*operand];

			if (index && !bit_is_set(defined, index - 1))
				bit_set(flow->live_in, index - 1);
		}
		FOR_EACH_RESULT(ins, result)
			if (graph->live_index[*result])
				bit_set(defined, graph->live_index[*result] - 1);
	}
}

void compute_liveness(struct graph *graph)
{
	index_crossing_vregs(graph);
	unit_spend(graph->unit, 16 * (uint64_t)graph->count * graph->live_words);
	FOR_EACH_BLOCK(graph, block)
		summarize_block(graph, block);
	for (uint64_t gained = 1; gained;) {
		gained = 0;
		for (uint32_t i = graph->count; i--;) {
			const struct block *block = graph->blocks[i];
			uint64_t *in = block->flow->live_in, *out = block->flow->live_out,
			         *defined = out + graph->live_words;

			unit_spend(graph->unit, (uint64_t)graph->live_words * block->successor_count + 1);
			for (uint32_t word = 0; word < graph->live_words; word++) {
				for (uint32_t j = 0; j < block->successor_count; j++)
					out[word] |= block->successors[j]->flow->live_in[word];
				gained |= out[word] & ~defined[word] & ~in[word];
				in[word] |= out[word] & ~defined[word];
			}
		}
	}
}
