/* The ways between compiled code and C; arch.h has their contracts. x15 holds the entry cell. */

#define CELL_FUNCTION 8
#define EXIT_CELL 16
#define TABLE_ENTRIES 8
#define FLOAT_IMAGE (32 * 8)
#define SAVE_AREA 160

.macro function name
	.globl \name
	.hidden \name
	.type \name, %function
	.p2align 4
\name:
.endm

.macro record_exit
	adrp x16, :gottprel:arch_thread
	ldr x16, [x16, #:gottprel_lo12:arch_thread]
	mrs x17, tpidr_el0
	ldr x16, [x17, x16]
	stp x29, x30, [x16]
	str x15, [x16, #EXIT_CELL]
.endm

/* The argument registers, to or from two rows of eight words. */
.macro arguments transfer, base, floats
	\transfer d0, d1, [\base, #\floats]
	\transfer d2, d3, [\base, #\floats + 16]
	\transfer d4, d5, [\base, #\floats + 32]
	\transfer d6, d7, [\base, #\floats + 48]
	\transfer x0, x1, [\base]
	\transfer x2, x3, [\base, #16]
	\transfer x4, x5, [\base, #32]
	\transfer x6, x7, [\base, #48]
.endm

/* The two words at the stack pointer are left free. */
.macro callee_saved transfer
	\transfer x19, x20, [sp, #16]
	\transfer x21, x22, [sp, #32]
	\transfer x23, x24, [sp, #48]
	\transfer x25, x26, [sp, #64]
	\transfer x27, x28, [sp, #80]
	\transfer d8, d9, [sp, #96]
	\transfer d10, d11, [sp, #112]
	\transfer d12, d13, [sp, #128]
	\transfer d14, d15, [sp, #144]
.endm

.macro begin_frame size
	stp x29, x30, [sp, #-16]!
	mov x29, sp
	sub sp, sp, #\size
.endm

.macro end_frame
	mov sp, x29
	ldp x29, x30, [sp], #16
.endm

	.text

function arch_exit_thunk
	record_exit
	ldr x17, [x15, #CELL_FUNCTION]
	br x17

function arch_dispatch_thunk
	ldr w9, [x0]
	ldr x9, [x9]
	ldr w10, [x9], #TABLE_ENTRIES
	lsr w11, w15, #3
1:	and w11, w11, w10
	add x12, x9, x11, lsl #3
	ldar w13, [x12]
	cmp w13, w15
	b.ne 2f
	ldr w15, [x12, #4]
	ldr x17, [x15]
	br x17
2:	add w11, w11, #1
	cbnz w13, 1b
	/* A miss goes on into the resolve thunk. */

function arch_resolve_thunk
	record_exit
	begin_frame 144
	arguments stp, sp, 64
	str x15, [sp, #128]
	mov x1, x0
	add x0, sp, #128
	bl runtime_resolve_call
	mov x17, x0
	ldr x15, [sp, #128]
	arguments ldp, sp, 64
	end_frame
	/* Another core may have written the code a moment ago. */
	isb
	br x17

/* x0: the cell, x1: the registers, x2 and x3: the stack arguments and their size. */
function arch_enter
	begin_frame SAVE_AREA
	callee_saved stp
	mov x15, x0
	mov x19, x1
	add x2, x2, x3
	cbz x3, 2f
1:	ldp x9, x10, [x2, #-16]!
	stp x9, x10, [sp, #-16]!
	subs x3, x3, #16
	b.ne 1b
2:	arguments ldp, x19, FLOAT_IMAGE
	ldr x17, [x15]
	blr x17
	str x0, [x19]
	str d0, [x19, #FLOAT_IMAGE]
	mov x0, #0
	.globl arch_call_landing
	.hidden arch_call_landing
arch_call_landing:
	sub sp, x29, #SAVE_AREA
	callee_saved ldp
	end_frame
	ret

function arch_call_filter
	begin_frame SAVE_AREA
	callee_saved stp
	str x29, [x3]
	mov x29, x0
	mov x0, x2
	blr x1
	add x29, sp, #SAVE_AREA
	b arch_call_landing

function arch_resume
	mov x29, x0
	mov x0, x2
	br x1

	.section .note.GNU-stack, "", %progbits
