/* The ways between compiled code and C; arch.h has their contracts. rax holds the entry cell. */

#define CELL_FUNCTION 8
#define EXIT_FRAME 0
#define EXIT_PC 8
#define EXIT_CELL 16
#define TABLE_ENTRIES 8
#define XMM_IMAGE (32 * 8)

.macro function name
	.globl \name
	.hidden \name
	.type \name, @function
	.p2align 4
\name:
.endm

.macro record_exit
	movq arch_thread@gottpoff(%rip), %r11
	movq %fs:(%r11), %r11
	movq (%rsp), %r10
	movq %rbp, EXIT_FRAME(%r11)
	movq %r10, EXIT_PC(%r11)
	movq %rax, EXIT_CELL(%r11)
.endm

/* Leaves one more word at -48(%rbp), and the stack aligned. */
.macro save_callee_saved extra
	pushq %rbp
	movq %rsp, %rbp
	.irp reg, %rbx, %r12, %r13, %r14, %r15, \extra
	pushq \reg
	.endr
.endm

	.text

function arch_exit_thunk
	record_exit
	movq CELL_FUNCTION(%rax), %r11
	movl $8, %eax /* to a variadic function: any vector register may hold an argument */
	jmp *%r11

function arch_dispatch_thunk
	movl (%rdi), %r10d
	movq (%r10), %r10
	movl %eax, %r11d
	shrl $3, %r11d
1:	andl (%r10), %r11d
	cmpl TABLE_ENTRIES(%r10, %r11, 8), %eax
	jne 2f
	movl TABLE_ENTRIES + 4(%r10, %r11, 8), %eax
	jmp *(%rax)
2:	cmpl $0, TABLE_ENTRIES(%r10, %r11, 8)
	leal 1(%r11), %r11d
	jne 1b
	/* A miss goes on into the resolve thunk. */

function arch_resolve_thunk
	record_exit
	pushq %rbp
	movq %rsp, %rbp
	.irp reg, %rdi, %rsi, %rdx, %rcx, %r8, %r9, %rax
	pushq \reg
	.endr
	movq %rdi, %rsi
	movq %rsp, %rdi
	subq $72, %rsp
	.irp n, 0, 1, 2, 3, 4, 5, 6, 7
	movq %xmm\n, 8 * \n(%rsp)
	.endr
	call runtime_resolve_call
	movq %rax, %r11
	.irp n, 0, 1, 2, 3, 4, 5, 6, 7
	movq 8 * \n(%rsp), %xmm\n
	.endr
	addq $72, %rsp
	.irp reg, %rax, %r9, %r8, %rcx, %rdx, %rsi, %rdi, %rbp
	popq \reg
	.endr
	jmp *%r11

/* rdi: the cell, rsi: the registers, rdx and rcx: the stack arguments and their size. */
function arch_enter
	save_callee_saved %rsi
	movq %rdi, %rax
	movq %rsi, %rbx
	jrcxz 2f
1:	pushq -8(%rdx, %rcx)
	subq $8, %rcx
	jnz 1b
2:	movq 8 * 1(%rbx), %rcx
	movq 8 * 2(%rbx), %rdx
	movq 8 * 6(%rbx), %rsi
	movq 8 * 7(%rbx), %rdi
	movq 8 * 8(%rbx), %r8
	movq 8 * 9(%rbx), %r9
	.irp n, 0, 1, 2, 3, 4, 5, 6, 7
	movq XMM_IMAGE + 8 * \n(%rbx), %xmm\n
	.endr
	call *(%rax)
	movq %rax, (%rbx)
	movq %xmm0, XMM_IMAGE(%rbx)
	xorl %eax, %eax
	.globl arch_call_landing
	.hidden arch_call_landing
arch_call_landing:
	leaq -40(%rbp), %rsp
	.irp reg, %r15, %r14, %r13, %r12, %rbx, %rbp
	popq \reg
	.endr
	ret

function arch_call_filter
	save_callee_saved %rbp
	movq %rbp, (%rcx)
	movq %rdi, %rbp
	movq %rdx, %rax
	call *%rsi
	movq (%rsp), %rbp
	jmp arch_call_landing

function arch_resume
	movq %rdi, %rbp
	movq %rdx, %rax
	jmp *%rsi

	.section .note.GNU-stack, "", @progbits
