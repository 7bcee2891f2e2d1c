#include "jitcore/code/heap.h"
#include "jitcore/compiler/target/arch.h"

#include <string.h>

const void *arch_context_pc(const ucontext_t *context)
{
	return (const void *)context->uc_mcontext.gregs[REG_RIP];
}

struct frame_link *arch_context_frame(const ucontext_t *context)
{
	return (struct frame_link *)context->uc_mcontext.gregs[REG_RBP];
}

void *arch_context_stack(const ucontext_t *context)
{
	return (void *)context->uc_mcontext.gregs[REG_RSP];
}

void arch_context_call(ucontext_t *context, void (*function)(void))
{
	greg_t *registers = context->uc_mcontext.gregs;
	/* As after a call. The return address also shows a pitch cycle that the faulting body is running. */
	greg_t *stack = (greg_t *)(registers[REG_RSP] & ~(greg_t)15) - 1;

	*stack = registers[REG_RIP];
	registers[REG_RSP] = (greg_t)stack;
	registers[REG_RIP] = (greg_t)function;
}

void arch_fill_with_traps(void *code, size_t size)
{
	memset(code, 0xcc, size);
}
