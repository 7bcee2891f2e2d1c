/* Which accesses may overlap. */
#include "jitcore/compiler/optimizer/optimizer.h"

enum {
	FIELD_CLASSES = 14,  /* by 8-byte word of the offset */
	PRIVATE_CLASSES = 5, /* slots whose address is never taken */
	FIRST_PRIVATE = FIELD_CLASSES,
	CLASS_ELEMENTS = FIRST_PRIVATE + PRIVATE_CLASSES,
	CLASS_STATICS,
	CLASS_RUNTIME,
	CLASS_SLOTS,
	CLASS_ANY,
	SHARED_CLASSES = ALL_MEMORY_CLASSES & ~(((1 << PRIVATE_CLASSES) - 1) << FIRST_PRIVATE),
};

_Static_assert(CLASS_ANY == MEMORY_CLASSES - 1, "the classes must fill the array of epochs");

int memory_class_read(const struct unit *unit, const struct ins *access)
{
	if (access->slot)
		return unit->slots[access->slot].escapes
		               ? CLASS_SLOTS
		               : FIRST_PRIVATE + (int)(access->slot % PRIVATE_CLASSES);
	switch (access->alias) {
	case ALIAS_FIELD:
		/* A packed field may straddle two words. */
		return access->offset % 8 + repr_size(access->variant) > 8 || access->offset < 0
		               ? CLASS_ANY
		               : access->offset / 8 % FIELD_CLASSES;
	case ALIAS_ELEMENT:
		return CLASS_ELEMENTS;
	case ALIAS_STATIC:
		return CLASS_STATICS;
	case ALIAS_FRAME:
		return CLASS_SLOTS;
	case ALIAS_RUNTIME:
		return CLASS_RUNTIME;
	case ALIAS_IMMUTABLE:
	case ALIAS_LOWER_BOUND:
		return -1;
	default:
		return CLASS_ANY;
	}
}

uint32_t memory_clobbers(const struct unit *unit, const struct ins *ins)
{
	if (ins->op == IR_CALL)
		return ins->flags & INS_KEEPS_MEMORY ? 1 << CLASS_RUNTIME : SHARED_CLASSES;
	if (ins->op == IR_COUNTDOWN)
		return 1u << memory_class_read(unit, ins);
	if (ins->flags & INS_VOLATILE || (ins->op >= IR_COMPARE_EXCHANGE && ins->op <= IR_FENCE))
		return ins->op == IR_STORE && ins->slot ? ALL_MEMORY_CLASSES : SHARED_CLASSES;
	if (ins->op != IR_STORE)
		return 0;
	int class = memory_class_read(unit, ins);
	if (class == CLASS_ANY)
		return SHARED_CLASSES;
	return 1u << class | (1u << class & SHARED_CLASSES && class != CLASS_RUNTIME ? 1u << CLASS_ANY : 0);
}
