/* Natural loops: a header, and the blocks that reach an edge back to it. */
#include "jitcore/compiler/optimizer/optimizer.h"

/* Several passes walk from a block out through its loops. */
enum { MAX_LOOP_DEPTH = 64 };

/* Inner loops have been found already, and are stepped over as a whole. */
static void collect_body(struct unit *unit, struct loop *loop, struct block **pending, uint32_t count)
{
	while (count) {
		struct block *block = pending[--count];
		struct loop *outermost = block->flow->loop;

		while (outermost && outermost->parent)
			outermost = outermost->parent;
		if (outermost == loop)
			continue;
		if (outermost) {
			outermost->parent = loop;
			if (loop->height <= outermost->height &&
			    (loop->height = outermost->height + 1) == MAX_LOOP_DEPTH)
				unit_fail_too_complex(unit);
			block = outermost->header;
		} else {
			block->flow->loop = loop;
		}
		for (uint32_t i = 0; i < block->flow->predecessor_count; i++)
			pending[count++] = block->flow->predecessors[i];
	}
}

void find_loops(struct graph *graph)
{
	uint32_t edges = 0;

	FOR_EACH_BLOCK(graph, block) {
		block->flow->loop = NULL;
		edges += block->flow->predecessor_count;
	}
	struct block **pending = unit_take(graph->unit, edges * sizeof(struct block *));
	for (uint32_t i = graph->count; i--;) {
		struct block *header = graph->blocks[i], *entry = NULL;
		struct flow *flow = header->flow;
		uint32_t count = 0;

		for (uint32_t j = 0; j < flow->predecessor_count; j++)
			*(dominates(header, flow->predecessors[j]) ? &pending[count++] : &entry) =
			        flow->predecessors[j];
		if (!count)
			continue;
		flow->loop = unit_alloc(graph->unit, sizeof(struct loop));
		flow->loop->header = header;
		if (count + 1 == flow->predecessor_count && entry->successor_count == 1)
			flow->loop->preheader = entry;
		collect_body(graph->unit, flow->loop, pending, count);
	}
	FOR_EACH_BLOCK(graph, block) {
		uint32_t clobbers = 0;

		if (block->flow->loop)
			FOR_EACH_INS(block, ins)
				clobbers |= memory_clobbers(graph->unit, ins);
		for (struct loop *loop = block->flow->loop; loop; loop = loop->parent)
			loop->clobbers |= clobbers;
	}
}
