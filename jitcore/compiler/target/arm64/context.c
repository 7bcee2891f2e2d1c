#include "jitcore/code/heap.h"
#include "jitcore/compiler/target/arch.h"
#include "jitcore/compiler/target/arm64/encode.h"

const void *arch_context_pc(const ucontext_t *context)
{
	return (const void *)context->uc_mcontext.pc;
}

struct frame_link *arch_context_frame(const ucontext_t *context)
{
	return (struct frame_link *)context->uc_mcontext.regs[FP];
}

void *arch_context_stack(const ucontext_t *context)
{
	return (void *)context->uc_mcontext.sp;
}

void arch_context_call(ucontext_t *context, void (*function)(void))
{
	/* As after a call. The return address also shows a pitch cycle that the faulting body is running. */
	context->uc_mcontext.regs[LR] = context->uc_mcontext.pc;
	context->uc_mcontext.pc = (uintptr_t)function;
}

void arch_fill_with_traps(void *code, size_t size)
{
	for (uint32_t *word = code; word < (uint32_t *)code + size / sizeof(*word); word++)
		*word = A_BRK;
}
