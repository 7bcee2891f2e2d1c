/* What is known about each vreg in SSA form. */
#pragma once

#include "jitcore/compiler/optimizer/optimizer.h"

/* A vreg, or without one a constant. */
struct term {
	vreg value;
	int64_t constant;
};

/* "This vreg `condition` `other`" holds from some point in `block` on, and wherever that dominates. */
struct fact {
	struct fact *next;
	const struct block *block;
	const struct ins *source; /* the check or access that proves it; NULL for a branch into the block */
	struct term other;
	uint8_t condition;
};

struct value_info {
	struct ins *definition; /* NULL until its block has been visited */
	struct block *block;
	vreg same_as; /* 0 if it stands for itself */
	struct fact *facts;
	bool is_visiting;
	bool has_class_test; /* its vtable is loaded somewhere */
};

struct values {
	struct graph *graph;
	struct unit *unit;
	struct value_info *of; /* by vreg */
};

static inline const struct ins *defined_by(const struct values *values, vreg value, enum ir_op op)
{
	const struct ins *definition = values->of[value].definition;

	return definition && definition->op == op ? definition : NULL;
}

static inline bool is_comparison(const struct ins *ins)
{
	return ins->op == IR_COMPARE || ins->op == IR_CHECK || ins->op == IR_BRANCH;
}

static inline struct term second_term(const struct ins *ins)
{
	return (struct term){ins->in[1], ins->constant};
}

/* facts.c, for integers */
void add_fact(struct values *values, const struct block *block, const struct ins *source, vreg value,
              enum condition condition, struct term other);
enum truth { TRUTH_UNKNOWN, TRUTH_HOLDS, TRUTH_FAILS };
/* At the end of `block`, by the facts added so far. */
enum truth decide(struct values *values, const struct block *block, vreg value, enum condition condition,
                  struct term other);

/* Signed, and inclusive. */
struct range {
	int64_t low, high;
};
struct range range_at(struct values *values, const struct block *block, vreg value);

/* algebra.c: rewrites an instruction whose operands are final into a simpler one, a MOVE or a CONSTANT. */
void simplify_instruction(struct values *values, struct block *block, struct ins *ins);
