#include "jitcore/code/heap.h"
#include "jitcore/compiler/target/arch.h"
#include "jitcore/compiler/target/armv7/encode.h"

#include <sys/auxv.h>

const void *arch_context_pc(const ucontext_t *context)
{
	return (const void *)context->uc_mcontext.arm_pc;
}

struct frame_link *arch_context_frame(const ucontext_t *context)
{
	return (struct frame_link *)context->uc_mcontext.arm_fp;
}

void *arch_context_stack(const ucontext_t *context)
{
	return (void *)context->uc_mcontext.arm_sp;
}

void arch_context_call(ucontext_t *context, void (*function)(void))
{
	enum { STATUS_THUMB = 0x20, STATUS_IT_BLOCK = 0x0600fc00 };
	mcontext_t *registers = &context->uc_mcontext;
	uintptr_t target = (uintptr_t)function;

	registers->arm_lr = registers->arm_pc | CODE_ADDRESS_TAG;
	registers->arm_sp &= ~7UL;
	registers->arm_pc = target & ~1UL;
	registers->arm_cpsr &= ~(unsigned long)(STATUS_THUMB | STATUS_IT_BLOCK);
	registers->arm_cpsr |= target & 1 ? STATUS_THUMB : 0;
}

void arch_fill_with_traps(void *code, size_t size)
{
	memset(code, T_UNDEFINED & 0xff, size);
}

bool target_can_divide(void)
{
	return getauxval(AT_HWCAP) & HWCAP_ARM_IDIVT;
}
