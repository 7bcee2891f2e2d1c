/*
 * The baseline tier's register allocator. The most mentioned variables get the callee-saved registers. The
 * other vregs are placed in one backward walk, which meets each one's last use first.
 */
#include "jitcore/compiler/backend/backend.h"

/* Below this a register does not repay its save and restore. */
enum { MIN_MENTIONS = 3 };

struct allocator {
	struct unit *unit;
	uint64_t free;
	int8_t *hints;
};

static void place_variables(struct unit *unit)
{
	enum { MAX_CHOSEN = 16 };
	uint64_t available = target_registers.callee_saved & INTEGER_REGISTERS;
	unsigned wanted = (unsigned)__builtin_popcountll(available), count = 0;
	struct vreg_info *chosen[MAX_CHOSEN + 1];

	for (struct vreg_info *info = unit->vregs + 1; info < unit->vregs + unit->vreg_count; info++) {
		if (!info->is_variable)
			continue;
		info->is_placed = true;
		/* A handler finds only the frame as it was. */
		if (unit->clause_count || info->mentions < MIN_MENTIONS || ir_is_float(info->type))
			continue;
		unsigned rank = count;
		for (; rank && chosen[rank - 1]->mentions < info->mentions; rank--)
			chosen[rank] = chosen[rank - 1];
		chosen[rank] = info;
		count += count < wanted;
	}
	for (unsigned i = 0; i < count; i++, available &= available - 1) {
		chosen[i]->reg = (int8_t)__builtin_ctzll(available);
		unit->used_registers |= REGISTER_BIT(chosen[i]->reg);
	}
}

static void use(struct allocator *allocator, vreg value, int hint)
{
	struct vreg_info *info = &allocator->unit->vregs[value];

	if (info->is_placed)
		return;
	uint64_t candidates =
	        allocator->free & (ir_is_float(info->type) ? ~INTEGER_REGISTERS : INTEGER_REGISTERS);
	info->is_placed = true;
	if (!candidates)
		return;
	if (hint == NO_REGISTER || !(candidates & REGISTER_BIT(hint)))
		hint = __builtin_ctzll(candidates);
	info->reg = (int8_t)hint;
	allocator->free &= ~REGISTER_BIT(hint);
}

/* Returns false if the instruction is dead. */
static bool define(struct allocator *allocator, struct ins *ins)
{
	struct vreg_info *info = &allocator->unit->vregs[ins->result];

	if (!info->is_placed) {
		ins->result = 0;
		return !ins_is_removable(ins);
	}
	if (!info->is_variable && !info->extra_definitions-- && info->reg != NO_REGISTER)
		allocator->free |= REGISTER_BIT(info->reg);
	return true;
}

static void visit_call(struct allocator *allocator, struct ins *call)
{
	struct unit *unit = allocator->unit;
	int result = unit->vregs[call->result].reg;

	call->saved_registers = target_registers.caller_saved & ~allocator->free;
	if (result != NO_REGISTER)
		call->saved_registers &= ~REGISTER_BIT(result);
	unit->saved_registers |= call->saved_registers;
	place_arguments(unit, call->list, allocator->hints, true);
	for (uint32_t i = 0; i < call->list->count; i++)
		use(allocator, call->list->items[i], allocator->hints[call->list->items[i]]);
}

void allocate_registers_quickly(struct unit *unit)
{
	struct allocator allocator = {unit, target_registers.caller_saved, unit_take(unit, unit->vreg_count)};
	struct block **blocks = unit_take(unit, unit->block_count * sizeof(struct block *));
	uint32_t count = 0;

	unit->vregs[0].is_placed = true;
	place_variables(unit);
	for (struct block *block = unit->first_block; block; block = block->next)
		blocks[count++] = block;
	while (count--)
		for (struct ins *ins = blocks[count]->last; ins; ins = ins->previous) {
			if (ins->result && !define(&allocator, ins)) {
				block_remove(blocks[count], ins);
				continue;
			}
			if (ins->op == IR_CALL)
				visit_call(&allocator, ins);
			use(&allocator, ins->in[0], unit->vregs[ins->result].reg);
			use(&allocator, ins->in[1], NO_REGISTER);
			use(&allocator, ins->in[2], NO_REGISTER);
		}
}
