#include "jitcore/compiler/optimizer/optimizer.h"

#include "jitcore/compiler/split.h"

void rewrite_ins(struct ins *ins, enum ir_op op, enum ir_type type, vreg first, vreg second, int64_t constant)
{
	*ins = (struct ins){.next = ins->next,
	                    .previous = ins->previous,
	                    .op = op,
	                    .type = type,
	                    .result = ins->result,
	                    .in = {first, second},
	                    .il_offset = ins->il_offset,
	                    .constant = constant};
}

struct ins *insert_ins(struct unit *unit, struct block *block, struct ins *position, enum ir_op op,
                       enum ir_type type, vreg first, vreg second, int64_t constant)
{
	struct ins *ins = unit_new_ins(unit, op, type);

	rewrite_ins(ins, op, type, first, second, constant);
	if (op != IR_STORE)
		ins->result = unit_new_vreg(unit, type);
	block_insert_before(block, position, ins);
	return ins;
}

void optimize(struct unit *unit)
{
	struct graph graph = {.unit = unit};

	graph_build(&graph);
	promote_slots(&graph);
	merge_blocks(&graph);
	duplicate_tests(&graph);
	add_edge_blocks(&graph);
	demote_variables(&graph);

	enter_ssa(&graph);
	/* The first round settles the loops' PHIs and drops dead branches, which the second builds on. */
	simplify(&graph);
	graph_update(&graph);
	struct values *values = simplify(&graph);
	remove_proven_checks(values);
	hoist_invariants(values);
	graph_update(&graph);
	select_instructions(&graph);
	remove_dead_code(&graph);
	if (IR_POINTER == IR_I32) {
		struct splitter splitter = split_vregs(unit);

		FOR_EACH_BLOCK(&graph, block)
			split_block(&splitter, block);
		remove_dead_code(&graph);
	}
	leave_ssa(&graph);

	unit_enter_phase(unit, PHASE_allocate);
	allocate_registers_well(&graph);
	lay_out_blocks(&graph);
}
