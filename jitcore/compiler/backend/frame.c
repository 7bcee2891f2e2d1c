/* From the frame pointer down: callee-saved registers, vregs, saves around calls, slots, outgoing arguments.
 */
#include "jitcore/compiler/backend/backend.h"

#include <sys/param.h>

enum { MAX_FRAME_SIZE = 64 << 20 };

static int32_t reserve(uint64_t *size, uint32_t bytes)
{
	*size = bytes > 4 ? roundup(*size + bytes, 8) : roundup(*size + bytes, 4);
	return (int32_t)(0 - *size);
}

/* Returns whether there are any. */
static bool mark_filter_blocks(struct unit *unit)
{
	struct block **pending = NULL;

	for (uint32_t i = 0; i < unit->clause_count; i++) {
		if (!unit->clauses[i].filter)
			continue;
		if (!pending)
			pending = unit_take(unit, unit->block_count * sizeof(struct block *));
		pending[0] = unit->clauses[i].filter;
		for (uint32_t count = 1; count;) {
			const struct block *block = pending[--count];

			for (uint32_t j = 0; j < block->successor_count; j++) {
				if (!block->successors[j]->is_in_filter)
					pending[count++] = block->successors[j];
				block->successors[j]->is_in_filter = true;
			}
		}
		unit->clauses[i].filter->is_in_filter = true;
	}
	return pending != NULL;
}

void lay_out_frame(struct unit *unit, struct frame_layout *frame)
{
	bool has_filters = mark_filter_blocks(unit);

	frame->has_moving_stack = has_filters || unit->allocates_stack;
	frame->callee_saved =
	        target_registers.callee_saved & (unit->clause_count ? UINT64_MAX : unit->used_registers);
	frame->outgoing_size = roundup(unit->outgoing_size, 16);
	uint64_t size = target_save_area_size(frame->callee_saved);

	for (struct vreg_info *info = unit->vregs + 1; info < unit->vregs + unit->vreg_count; info++)
		if (info->reg == NO_REGISTER && info->is_placed)
			info->frame_offset = reserve(&size, repr_size(ir_repr_of(info->type)));
	for (unsigned area = 0; area <= has_filters; area++)
		for (uint64_t rest = unit->saved_registers; rest; rest &= rest - 1)
			frame->saves[area][__builtin_ctzll(rest)] = reserve(&size, 8);
	frame->stack_pointer =
	        unit->allocates_stack && unit->clause_count ? reserve(&size, sizeof(void *)) : 0;
	for (struct slot *slot = unit->slots + 1; slot < unit->slots + unit->slot_count; slot++)
		if (slot->size)
			slot->frame_offset = reserve(&size, slot->size);
	size = roundup(size, 16) + frame->outgoing_size;
	if (size > MAX_FRAME_SIZE)
		unit_fail(unit, ERROR_INVALID_PROGRAM, "the method's variables take more than 64 MB");
	frame->size = (uint32_t)size;
}
