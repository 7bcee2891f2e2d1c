/* Calls from C into managed code, laid out by the same convention that the compiler uses. */
#include "jitcore/compiler/fold.h"
#include "jitcore/compiler/target/arch.h"
#include "jitcore/compiler/target/target.h"

#include <alloca.h>
#include <string.h>

/*
 * The target's entry thunk. It loads the argument registers from `registers`, by their numbers, copies
 * `stack` and calls the cell; then it stores the result registers there too. Returns as arch_call() does.
 */
void *arch_enter(struct entry_cell *cell, uint64_t registers[REGISTER_COUNT], const void *stack,
                 size_t stack_size);

void *arch_call(struct entry_cell *cell, const uint8_t *reprs, const union scalar *arguments, unsigned count,
                enum repr result_repr, union scalar *result)
{
	uint64_t registers[REGISTER_COUNT];
	uint8_t *stack = alloca((count + 2) * sizeof(uint64_t));
	struct argument_cursor cursor = {0};

	for (unsigned i = 0; i < count; i++) {
		struct argument_place place = target_next_argument(&cursor, ir_type_of(reprs[i]));
		uint64_t bits =
		        repr_size(reprs[i]) == 8 ? (uint64_t)arguments[i].i64 : (uint32_t)arguments[i].i32;

		if (place.reg == NO_REGISTER)
			memcpy(stack + place.stack_offset, &bits, sizeof(bits));
		else if (place.is_upper_half)
			registers[place.reg] |= bits << 32;
		else
			registers[place.reg] = bits;
		if (ir_is_pair(ir_type_of(reprs[i])) && place.reg != NO_REGISTER)
			registers[place.reg + 1] = bits >> 32;
	}
	void *thrown = arch_enter(cell, registers, stack, (cursor.stack_size + 15) & ~15u);
	if (!thrown && result_repr != REPR_VOID) {
		int64_t bits =
		        (int64_t)registers[target_registers.result[ir_is_float(ir_type_of(result_repr))]];

		if (result_repr < REPR_I32)
			fold_unary(IR_NARROW, IR_I32, IR_I32, result_repr, bits, &bits);
		result->i64 = bits;
	}
	return thrown;
}

int32_t arch_thread_offset(void)
{
	/* Folding the subtraction gives an instruction that the linker cannot relax. */
	char *volatile address = (char *)&arch_thread;

	return (int32_t)(address - (char *)__builtin_thread_pointer());
}
