#include "jitcore/compiler/unit.h"

#include <stdarg.h>
#include <stdio.h>

void unit_fail(struct unit *unit, enum error_kind kind, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	unit->error->kind = kind;
	vsnprintf(unit->error->message, sizeof(unit->error->message), format, arguments);
	va_end(arguments);
	longjmp(*unit->failure, 1);
}

void unit_fail_out_of_memory(struct unit *unit)
{
	unit_fail(unit, ERROR_OUT_OF_MEMORY, "the compiler ran out of memory");
}

void unit_begin(struct unit *unit, const struct compile_request *request)
{
	*unit = (struct unit){.request = request,
	                      .layout = unit->layout,
	                      .host = unit->host,
	                      .arena = unit->arena,
	                      .error = unit->error,
	                      .failure = unit->failure,
	                      .is_optimizing = request->tier == TIER_OPTIMIZED,
	                      .refusals = unit->refusals,
	                      .steps_left = unit->steps_left};
	/* Number 0 means none. */
	unit_new_vreg(unit, IR_VOID);
	unit_new_slot(unit, 0);
}

void unit_allow_for(struct unit *unit, size_t il_size)
{
	unit->steps_left =
	        unit->is_optimizing ? (8 << 20) + 512 * (int64_t)il_size : (32 << 20) + 64 * (int64_t)il_size;
}

void unit_fail_too_complex(struct unit *unit)
{
	unit->refusals->is_too_complex |= unit->is_optimizing;
	unit_fail(unit, ERROR_INVALID_PROGRAM,
	          "the method is too complex: its stack or its finally handlers are too deep for so many "
	          "branches");
}

void *unit_grow(struct unit *unit, void *items, uint32_t *capacity, size_t item_size)
{
	uint32_t count = *capacity;

	if (count > INT32_MAX / 2 / item_size)
		unit_fail_out_of_memory(unit);
	*capacity = count ? count * 2 : 64;
	void *grown = unit_take(unit, *capacity * item_size);
	return count ? memcpy(grown, items, count * item_size) : grown;
}

uint32_t unit_new_slot(struct unit *unit, uint32_t size)
{
	if (unit->slot_count == unit->slot_capacity)
		unit->slots = unit_grow(unit, unit->slots, &unit->slot_capacity, sizeof(*unit->slots));
	unit->slots[unit->slot_count] = (struct slot){.size = size};
	return unit->slot_count++;
}

struct vreg_list *unit_new_list(struct unit *unit, uint32_t count)
{
	struct vreg_list *list = unit_take(unit, sizeof(*list) + count * sizeof(vreg));

	list->count = count;
	return list;
}

struct block *unit_new_block(struct unit *unit, int32_t clause, float weight)
{
	struct block *block = unit_take(unit, sizeof(*block));

	*block = (struct block){.id = unit->block_count++, .clause = clause, .weight = weight};
	block->successors = block->successor_storage;
	return block;
}

void unit_append_block(struct unit *unit, struct block *block)
{
	*(unit->last_block ? &unit->last_block->next : &unit->first_block) = block;
	unit->last_block = block;
}
