/* The ways between compiled code and C; arch.h has their contracts. ip holds the entry cell. */

#define CELL_FUNCTION 4
#define EXIT_FRAME 0
#define EXIT_PC 4
#define EXIT_CELL 8
#define TABLE_ENTRIES 8
#define DOUBLE_IMAGE (32 * 8)
/* Below the frame link: r4 to r10, one more word, and d8 to d15. */
#define SAVED_SIZE (8 * 4 + 8 * 8)

.macro entry name
	.globl \name
	.hidden \name
	.type \name, %function
	.thumb_func
\name:
.endm

.macro function name
	.p2align 3
	entry \name
.endm

/* Overwrites r0 and r1. */
.macro record_exit literal
	ldr r0, \literal
\literal\()_anchor:
	add r0, pc
	ldr r0, [r0]
	mrc p15, 0, r1, c13, c0, 3
	ldr r0, [r1, r0]
	strd fp, lr, [r0, #EXIT_FRAME]
	str ip, [r0, #EXIT_CELL]
.endm

.macro thread_offset literal
	.p2align 2
\literal:
	.word arch_thread(gottpoff) + (. - \literal\()_anchor - 4)
.endm

.macro save_callee_saved
	push {r3-r10, fp, lr}
	add fp, sp, #8 * 4
	vpush {d8-d15}
.endm

	.syntax unified
	.thumb
	.text

function arch_exit_thunk
	push {r0, r1}
	record_exit .Lexit
	pop {r0, r1}
	ldr pc, [ip, #CELL_FUNCTION]
	thread_offset .Lexit

function arch_dispatch_thunk
	push {r0-r3}
	ldr r0, [r0]
	ldr r0, [r0]
	lsr r1, ip, #3
1:	ldr r2, [r0]
	ands r1, r2
	add r2, r0, r1, lsl #3
	ldr r3, [r2, #TABLE_ENTRIES]
	cmp r3, ip
	bne 2f
	/* The value is read after the key because its address depends on it, which is cheaper than a barrier. */
	eor r3, r3, ip
	add r2, r3
	ldr ip, [r2, #TABLE_ENTRIES + 4]
	pop {r0-r3}
	ldr pc, [ip]
2:	adds r1, #1
	cmp r3, #0
	bne 1b
	pop {r0-r3}
	/* A miss goes on into the resolve thunk. */

function arch_resolve_thunk
	push {fp, lr}
	push {r0-r4, ip}
	record_exit .Lresolve
	add fp, sp, #6 * 4
	add r0, sp, #5 * 4
	ldr r1, [sp]
	vpush {d0-d7}
	bl runtime_resolve_call
	/* Another core may have just written that code. */
	isb
	vpop {d0-d7}
	ldr ip, [fp, #-4]
	ldr lr, [fp, #4]
	str r0, [fp, #4]
	pop {r0-r4}
	add sp, #4
	pop {fp, pc}
	thread_offset .Lresolve

/* r0: the cell, r1: the registers, r2 and r3: the stack arguments and their size. */
function arch_enter
	save_callee_saved
	mov ip, r0
	mov r4, r1
	cbz r3, 2f
1:	subs r3, #4
	ldr r0, [r2, r3]
	push {r0}
	bne 1b
2:	add r5, r4, #DOUBLE_IMAGE
	vldm r5, {d0-d7}
	.irp n, 0, 1, 2, 3
	ldr r\n, [r4, #8 * \n]
	.endr
	ldr lr, [ip]
	blx lr
	strd r0, r1, [r4]
	vstr d0, [r5]
	movs r0, #0
entry arch_call_landing
	sub r1, fp, #SAVED_SIZE
	mov sp, r1
	vpop {d8-d15}
	pop {r3-r10, fp, pc}

function arch_call_filter
	save_callee_saved
	str fp, [r3]
	mov fp, r0
	mov r0, r2
	orr r1, #1
	blx r1
	add fp, sp, #SAVED_SIZE
	b arch_call_landing

function arch_resume
	mov fp, r0
	mov r0, r2
	orr r1, #1
	bx r1

	.section .note.GNU-stack, "", %progbits
