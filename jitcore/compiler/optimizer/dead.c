/* Removes what no side effect depends on. */
#include "jitcore/compiler/optimizer/optimizer.h"

void remove_dead_code(struct graph *graph)
{
	struct unit *unit = graph->unit;
	struct ins **unmarked = unit_alloc(unit, unit->vreg_count * sizeof(struct ins *));
	struct ins **pending = unit_take(unit, (unit->vreg_count + 1) * sizeof(struct ins *));

	FOR_EACH_BLOCK(graph, block)
		FOR_EACH_INS(block, ins)
			if (ins_is_removable(ins))
				unmarked[ins->result] = ins;
	FOR_EACH_BLOCK(graph, block)
		FOR_EACH_INS(block, root) {
			pending[0] = root;
			for (uint32_t count = !ins_is_removable(root); count;) {
				struct ins *ins = pending[--count];

				FOR_EACH_OPERAND(ins, operand) {
					if (unmarked[*operand])
						pending[count++] = unmarked[*operand];
					unmarked[*operand] = NULL;
				}
			}
		}
	FOR_EACH_BLOCK(graph, block)
		FOR_EACH_INS(block, ins)
			if (ins->result && unmarked[ins->result])
				block_remove(block, ins);
}
