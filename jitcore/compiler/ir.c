#include "jitcore/compiler/ir.h"

#define AS_TRAITS(name, traits) traits,
const uint8_t ir_op_traits[IR_OP_COUNT] = {IR_OPS(AS_TRAITS)};
#undef AS_TRAITS

_Static_assert(REPR_STRUCT - REPR_I32 == IR_STRUCT - IR_I32, "ir_type_of() relies on the same order");

void block_insert_before(struct block *block, struct ins *position, struct ins *ins)
{
	ins->next = position;
	ins->previous = position->previous;
	*(position->previous ? &position->previous->next : &block->first) = ins;
	position->previous = ins;
}

void block_remove(struct block *block, struct ins *ins)
{
	*(ins->previous ? &ins->previous->next : &block->first) = ins->next;
	*(ins->next ? &ins->next->previous : &block->last) = ins->previous;
}

enum condition condition_negated(enum condition condition, enum ir_type type)
{
	enum condition opposite = condition ^ 1;

	if (!ir_is_float(type) || opposite <= COND_NE)
		return opposite;
	return opposite >= COND_ULT ? opposite - (COND_ULT - COND_LT) : opposite + (COND_ULT - COND_LT);
}

enum condition condition_swapped(enum condition condition)
{
	static const uint8_t swapped[] = {COND_EQ, COND_NE,  COND_GT,  COND_LE,  COND_GE,
	                                  COND_LT, COND_UGT, COND_ULE, COND_UGE, COND_ULT};

	return swapped[condition];
}
