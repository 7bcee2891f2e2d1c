/*
 * One walk in reverse postorder that propagates copies and constants, reuses values and loads that a
 * dominating block has already, and settles the checks and branches that known facts decide.
 */
#include "jitcore/compiler/optimizer/values.h"

/* A computation, a load or a store, and the vreg that holds its value. */
struct known {
	struct known *next;
	const struct ins *ins;
	const struct block *block;
	uint32_t epoch;
	vreg value;
};

struct simplifier {
	struct values *values;
	struct known **buckets;
	uint32_t bucket_mask;
	uint32_t last_epoch; /* each change to a class of memory gives it a new one */
};

static vreg canonical(const struct values *values, vreg value)
{
	while (values->of[value].same_as)
		value = values->of[value].same_as;
	return value;
}

static void replace_result(struct values *values, struct block *block, struct ins *ins, vreg value)
{
	values->of[ins->result].same_as = value;
	block_remove(block, ins);
}

static bool is_access(const struct ins *ins)
{
	return ins->op == IR_LOAD || ins->op == IR_STORE;
}

static bool computes_same(const struct ins *a, const struct ins *b)
{
	if (a->type != b->type || a->variant != b->variant || a->in[0] != b->in[0] || a->in[1] != b->in[1] ||
	    a->offset != b->offset || a->slot != b->slot || a->scale != b->scale)
		return false;
	return is_access(a) ? is_access(b) && a->alias == b->alias
	                    : a->op == b->op && a->constant == b->constant;
}

static struct known **bucket_of(struct simplifier *simplifier, const struct ins *ins, uint32_t epoch)
{
	uint64_t hash = is_access(ins) ? epoch : ins->op + (uint64_t)ins->constant * 61;

	hash = (hash * 31 + ins->in[0]) * 1021 + ins->in[1] * 127 + ins->slot * 509 + (uint32_t)ins->offset;
	return &simplifier->buckets[hash * UINT64_C(0x9e3779b97f4a7c15) >> 40 & simplifier->bucket_mask];
}

static void remember(struct simplifier *simplifier, const struct block *block, const struct ins *ins,
                     uint32_t epoch, vreg value)
{
	struct known **bucket = bucket_of(simplifier, ins, epoch),
	             *known = unit_take(simplifier->values->unit, sizeof(*known));

	*known = (struct known){*bucket, ins, block, epoch, value};
	*bucket = known;
}

static void reuse_or_remember(struct simplifier *simplifier, struct block *block, struct ins *ins,
                              uint32_t epoch)
{
	enum { MAX_PROBES = 16 };
	struct known *known = *bucket_of(simplifier, ins, epoch);

	for (int i = 0; known && i < MAX_PROBES; i++, known = known->next) {
		if (known->epoch != epoch || !computes_same(known->ins, ins) ||
		    !dominates(known->block, block))
			continue;
		if (known->value)
			replace_result(simplifier->values, block, ins, known->value);
		else
			rewrite_ins(ins, IR_CONSTANT, ins->type, 0, 0, known->ins->constant);
		return;
	}
	remember(simplifier, block, ins, epoch, ins->result);
}

static void clobber(struct simplifier *simplifier, uint32_t *epochs, uint32_t classes)
{
	simplifier->last_epoch++;
	for (; classes; classes &= classes - 1)
		epochs[__builtin_ctz(classes)] = simplifier->last_epoch;
}

/* A class of memory is unchanged at a join only if it is so on every way in. */
static void enter_memory_state(struct simplifier *simplifier, struct block *block)
{
	struct flow *flow = block->flow;
	const uint32_t *first = NULL;
	uint32_t changed = 0;

	flow->epochs = unit_take(simplifier->values->unit, MEMORY_CLASSES * sizeof(*flow->epochs));
	for (uint32_t i = 0; i < flow->predecessor_count; i++) {
		const struct block *from = flow->predecessors[i];

		if (from->flow->order >= flow->order)
			changed |= dominates(block, from) ? flow->loop->clobbers : ALL_MEMORY_CLASSES;
		else if (!first)
			first = memcpy(flow->epochs, from->flow->epochs, MEMORY_CLASSES * sizeof(*first));
		else
			for (int class = 0; class < MEMORY_CLASSES; class ++)
				changed |= (uint32_t)(first[class] != from->flow->epochs[class]) << class;
	}
	clobber(simplifier, flow->epochs, first ? changed : ALL_MEMORY_CLASSES);
}

static uint32_t epoch_of(const struct simplifier *simplifier, const struct block *block,
                         const struct ins *access)
{
	int class = memory_class_read(simplifier->values->unit, access);

	return class < 0 ? 0 : block->flow->epochs[class];
}

static void add_entry_fact(struct values *values, const struct block *block)
{
	if (block->flow->predecessor_count != 1)
		return;
	const struct block *from = block->flow->predecessors[0];
	const struct ins *branch = from->last;
	if (branch->op == IR_BRANCH && ir_is_integer(branch->type))
		add_fact(values, block, NULL, branch->in[0],
		         from->successors[0] == block ? branch->variant
		                                      : condition_negated(branch->variant, branch->type),
		         second_term(branch));
}

static void visit_phi(struct values *values, struct block *block, struct ins *phi)
{
	vreg only = 0;

	for (uint32_t i = 0; i < phi->list->count; i++) {
		vreg operand = phi->list->items[i];

		if (operand == phi->result || operand == only)
			continue;
		if (only)
			return;
		only = operand;
	}
	/* In a loop that has just lost its way in, the one operand may depend on the PHI itself. */
	if (only && values->of[only].block)
		replace_result(values, block, phi, only);
}

static void visit_comparison(struct simplifier *simplifier, struct block *block, struct ins *ins)
{
	struct values *values = simplifier->values;
	enum truth truth = ir_is_integer(ins->type)
	                           ? decide(values, block, ins->in[0], ins->variant, second_term(ins))
	                           : TRUTH_UNKNOWN;

	if (ins->op == IR_CHECK) {
		if (truth == TRUTH_FAILS)
			block_remove(block, ins);
		else if (ir_is_integer(ins->type) && truth == TRUTH_UNKNOWN)
			add_fact(values, block, ins, ins->in[0], condition_negated(ins->variant, ins->type),
			         second_term(ins));
	} else if (ins->op == IR_COMPARE) {
		if (truth == TRUTH_UNKNOWN)
			reuse_or_remember(simplifier, block, ins, 0);
		else
			rewrite_ins(ins, IR_CONSTANT, IR_I32, 0, 0, truth == TRUTH_HOLDS);
	} else if (truth != TRUTH_UNKNOWN) {
		graph_remove_edge(block, truth == TRUTH_HOLDS);
		rewrite_ins(ins, IR_JUMP, IR_VOID, 0, 0, 0);
	}
}

static void visit_possible_fault(struct values *values, struct block *block, struct ins *ins)
{
	if (!ins->in[0])
		return;
	if (!defined_by(values, ins->in[0], IR_ADDRESS) &&
	    decide(values, block, ins->in[0], COND_NE, (struct term){0}) != TRUTH_HOLDS)
		add_fact(values, block, ins, ins->in[0], COND_NE, (struct term){0});
	else if (ins->op == IR_NULL_CHECK)
		block_remove(block, ins);
	else
		ins->flags &= ~INS_MAY_FAULT;
}

static void visit(struct simplifier *simplifier, struct block *block, struct ins *ins)
{
	struct values *values = simplifier->values;

	FOR_EACH_OPERAND(ins, operand) {
		*operand = canonical(values, *operand);
	}
	simplify_instruction(values, block, ins);
	FOR_EACH_RESULT(ins, result) {
		values->of[*result].definition = ins;
		values->of[*result].block = block;
	}
	if (ins->flags & INS_MAY_FAULT)
		visit_possible_fault(values, block, ins);
	clobber(simplifier, block->flow->epochs, memory_clobbers(values->unit, ins));

	if (ins->op == IR_MOVE) {
		replace_result(values, block, ins, ins->in[0]);
	} else if (ins->op == IR_PHI) {
		visit_phi(values, block, ins);
	} else if (is_comparison(ins)) {
		visit_comparison(simplifier, block, ins);
	} else if (ins->op == IR_LOAD && !(ins->flags & INS_VOLATILE) && ins->alias != ALIAS_RUNTIME) {
		values->of[ins->in[0]].has_class_test |= ins->alias == ALIAS_IMMUTABLE && !ins->offset;
		reuse_or_remember(simplifier, block, ins, epoch_of(simplifier, block, ins));
	} else if (ins->op == IR_STORE && ins->variant >= REPR_I32) {
		remember(simplifier, block, ins, epoch_of(simplifier, block, ins), ins->in[2]);
	} else if (ins_has(ins, OP_PURE) && ins->op != IR_THREAD && !(ins->op == IR_ADDRESS && ins->slot) &&
	           (ins->op != IR_CONSTANT || ir_is_float(ins->type))) {
		/* What is left out is cheaper to make again than to keep in a register. */
		reuse_or_remember(simplifier, block, ins, 0);
	}
}

/* Cuts a block off once every way in has gone, so that later joins no longer hear of it. */
static bool prune_if_dead(struct block *block)
{
	if (block->flow->predecessor_count || !block->flow->dominator)
		return false;
	while (block->successor_count)
		graph_remove_edge(block, 0);
	block->first = block->last;
	block->last->previous = NULL;
	rewrite_ins(block->last, IR_UNREACHABLE, IR_VOID, 0, 0, 0);
	return true;
}

struct values *simplify(struct graph *graph)
{
	struct unit *unit = graph->unit;
	struct values *values = unit_take(unit, sizeof(*values));
	uint32_t bucket_count = 1u << (32 - __builtin_clz(unit->vreg_count / 2 + 1));
	struct simplifier simplifier = {.values = values,
	                                .buckets = unit_alloc(unit, bucket_count * sizeof(struct known *)),
	                                .bucket_mask = bucket_count - 1};

	*values = (struct values){graph, unit, unit_alloc(unit, unit->vreg_count * sizeof(*values->of))};
	find_loops(graph);
	FOR_EACH_BLOCK(graph, block) {
		if (prune_if_dead(block))
			continue;
		enter_memory_state(&simplifier, block);
		add_entry_fact(values, block);
		FOR_EACH_INS(block, ins)
			visit(&simplifier, block, ins);
	}
	/* The operands that come round a loop were not final when their PHIs were visited. */
	FOR_EACH_BLOCK(graph, block)
		for (struct ins *phi = block->first; phi->op == IR_PHI; phi = phi->next)
			FOR_EACH_OPERAND(phi, operand) {
				*operand = canonical(values, *operand);
			}
	return values;
}
