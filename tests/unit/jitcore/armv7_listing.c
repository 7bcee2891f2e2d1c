/* Prints what the Thumb-2 encoder makes, and after a tab what a disassembler should say of it. */
#include "jitcore/compiler/target/armv7/encode.h"

#include <stdio.h>

static uint8_t buffer[64];
static struct emitter emitter = {.start = buffer, .at = buffer}, *const out = &emitter;

static void print_bytes(void)
{
	for (const uint8_t *byte = buffer; byte < out->at; byte++)
		printf("%02x", *byte);
	out->at = buffer;
}

#define CASE(call, format, ...) (call, print_bytes(), printf("\t" format "\n", ##__VA_ARGS__))

static void list_arithmetic(void)
{
	CASE(t_alu(out, ALU_ADD, FLAGS_ANY, 1, 2, 7), "adds r1, r2, r7");
	CASE(t_alu(out, ALU_SUB, FLAGS_SET, 7, 0, 3), "subs r7, r0, r3");
	CASE(t_alu(out, ALU_ADD, FLAGS_KEEP, 9, 2, 9), "add r9, r2");
	CASE(t_alu(out, ALU_ADD, FLAGS_SET, 9, 9, LR), "adds.w r9, r9, lr");
	CASE(t_alu(out, ALU_AND, FLAGS_ANY, 3, 5, 3), "ands r3, r5");
	CASE(t_alu(out, ALU_ORR, FLAGS_ANY, 3, 3, 5), "orrs r3, r5");
	CASE(t_alu(out, ALU_EOR, FLAGS_ANY, 6, 6, 1), "eors r6, r1");
	CASE(t_alu(out, ALU_ADC, FLAGS_ANY, 6, 6, 1), "adcs r6, r1");
	CASE(t_alu(out, ALU_SBC, FLAGS_ANY, 6, 6, 1), "sbcs r6, r1");
	CASE(t_alu(out, ALU_SBC, FLAGS_SET, 1, 6, 1), "sbcs.w r1, r6, r1");
	CASE(t_alu(out, ALU_ORN, FLAGS_ANY, 1, PC, IP), "mvn.w r1, r12");
	CASE(t_alu(out, ALU_SUB, FLAGS_SET, PC, 1, 2), "cmp r1, r2");
	CASE(t_alu(out, ALU_SUB, FLAGS_SET, PC, IP, LR), "cmp r12, lr");
	CASE(t_alu_shifted(out, ALU_SUB, FLAGS_SET, PC, LR, 4, SHIFT_ASR, 31), "cmp.w lr, r4, asr #31");
	CASE(t_alu_shifted(out, ALU_ADD, FLAGS_ANY, LR, 8, 4, SHIFT_LSL, 3), "add.w lr, r8, r4, lsl #3");
	CASE(t_shift(out, SHIFT_ASR, 1, 10, LR), "asr.w r1, r10, lr");
	CASE(t_shift_by(out, SHIFT_LSR, 1, 2, 31), "lsrs r1, r2, #31");
	CASE(t_shift_by(out, SHIFT_ASR, 8, 2, 13), "asr.w r8, r2, #13");
	CASE(t_shift_by(out, SHIFT_LSR, 8, 2, 0), "mov r8, r2");
	CASE(t_extend(out, REPR_I8, 1, 2), "sxtb r1, r2");
	CASE(t_extend(out, REPR_U16, 1, 2), "uxth r1, r2");
	CASE(t_extend(out, REPR_U8, 9, 2), "uxtb.w r9, r2");
	CASE(t_extend(out, REPR_I16, 1, IP), "sxth.w r1, r12");
	CASE(t_set_if(out, CC_GE, 2), "ite ge; movge r2, #1; movlt r2, #0");
	CASE(t_set_if(out, CC_LO, 9), "ite lo; movlo.w r9, #1; movhs.w r9, #0");
	CASE(t_fields(out, T_MUL, 1, 0, 2, 3), "mul r2, r1, r3");
	CASE(t_fields(out, T_SMULL, 1, LR, 2, 3), "smull lr, r2, r1, r3");
	CASE(t_fields(out, T_UMULL, 1, LR, 2, 3), "umull lr, r2, r1, r3");
	CASE(t_fields(out, T_SDIV, 1, 0, 2, 3), "sdiv r2, r1, r3");
	CASE(t_fields(out, T_UDIV, 1, 0, 2, 3), "udiv r2, r1, r3");
}

static void list_immediates(void)
{
	CASE(t_alu_constant(out, ALU_ADD, FLAGS_ANY, 1, 2, -7, LR), "subs r1, r2, #7");
	CASE(t_alu_constant(out, ALU_ADD, FLAGS_SET, 1, 1, 255, LR), "adds r1, #255");
	CASE(t_alu_constant(out, ALU_ADD, FLAGS_ANY, 1, 2, 4095, LR), "addw r1, r2, #4095");
	CASE(t_alu_constant(out, ALU_SUB, FLAGS_SET, 1, 2, 4095, LR), "movw lr, #4095; subs.w r1, r2, lr");
	CASE(t_alu_constant(out, ALU_ADD, FLAGS_SET, 1, 2, INT32_MIN, LR), "adds.w r1, r2, #2147483648");
	CASE(t_alu_constant(out, ALU_SUB, FLAGS_SET, PC, 7, 200, LR), "cmp r7, #200");
	CASE(t_alu_constant(out, ALU_SUB, FLAGS_SET, PC, 7, -2, LR), "cmn.w r7, #2");
	CASE(t_alu_constant(out, ALU_SUB, FLAGS_ANY, SP, SP, 508, LR), "sub sp, #508");
	CASE(t_alu_constant(out, ALU_ADD, FLAGS_KEEP, 3, SP, 1020, LR), "add r3, sp, #1020");
	CASE(t_alu_constant(out, ALU_ADC, FLAGS_ANY, 1, 2, -1, LR), "sbc r1, r2, #0");
	CASE(t_alu_constant(out, ALU_AND, FLAGS_ANY, 1, 2, -16, LR), "bic r1, r2, #15");
	CASE(t_alu_constant(out, ALU_AND, FLAGS_ANY, 1, 2, 0x1ffff, LR), "ubfx r1, r2, #0, #17");
	CASE(t_alu_constant(out, ALU_ORR, FLAGS_ANY, 1, 2, -256, LR), "orn r1, r2, #255");
	CASE(t_alu_constant(out, ALU_RSB, FLAGS_ANY, 1, 2, 0, LR), "rsb.w r1, r2, #0");
	CASE(t_constant(out, FLAGS_ANY, 7, 255), "movs r7, #255");
	CASE(t_constant(out, FLAGS_KEEP, 7, -256), "mvn r7, #255");
	CASE(t_constant(out, FLAGS_KEEP, 7, 0x7edcba98), "movw r7, #%d; movt r7, #%d", 0xba98, 0x7edc);
	for (unsigned shift = 0; shift < 24; shift++)
		CASE(t_constant(out, FLAGS_KEEP, 1, 0xa7 << shift), "mov.w r1, #%d", 0xa7 << shift);
	static const int32_t patterns[] = {0x005b005b, 0x5b005b00, 0x5b5b5b5b};
	for (unsigned i = 0; i < 3; i++)
		CASE(t_constant(out, FLAGS_KEEP, 1, patterns[i]), "mov.w r1, #%d", patterns[i]);
}

static void list_memory(void)
{
	CASE(t_access(out, T_LOAD, REPR_I32, 1, 2, 124), "ldr r1, [r2, #124]");
	CASE(t_access(out, T_LOAD, REPR_I32, 1, 2, 128), "ldr.w r1, [r2, #128]");
	CASE(t_access(out, T_LOAD, REPR_I32, 1, 2, 2), "ldr.w r1, [r2, #2]");
	CASE(t_access(out, T_STORE, REPR_I32, 1, SP, 1020), "str r1, [sp, #1020]");
	CASE(t_access(out, T_STORE, REPR_I32, IP, FP, -255), "str r12, [r11, #-255]");
	CASE(t_access(out, T_STORE, REPR_I8, 1, 2, 31), "strb r1, [r2, #31]");
	CASE(t_access(out, T_LOAD, REPR_U16, 1, 2, 62), "ldrh r1, [r2, #62]");
	CASE(t_access(out, T_LOAD, REPR_I8, 1, 2, 4095), "ldrsb.w r1, [r2, #4095]");
	CASE(t_access(out, T_LOAD, REPR_I16, 1, 2, -2), "ldrsh r1, [r2, #-2]");
	CASE(t_access(out, T_LOAD, REPR_F64, D15, SP, 1020), "vldr d15, [sp, #1020]");
	CASE(t_access(out, T_STORE, REPR_F32, D8, FP, -1020), "vstr s16, [r11, #-1020]");
	CASE(t_access_indexed(out, T_STORE, REPR_U16, IP, 2, 9, 1), "strh.w r12, [r2, r9, lsl #1]");
	CASE(t_access_indexed(out, T_LOAD, REPR_U8, 1, 2, 3, 0), "ldrb.w r1, [r2, r3]");
	CASE(t_push(out, 1 << R1 | 1 << LR), "push {r1, lr}");
	CASE(t_pop(out, 1 << R0 | 1 << PC), "pop {r0, pc}");
	CASE(t_push(out, 1 << R4 | 1 << FP | 1 << LR), "push.w {r4, r11, lr}");
	CASE(t_pop(out, 1 << FP | 1 << LR), "pop.w {r11, lr}");
	CASE(t_fields(out, T_LDREX, LR, IP, 0, 0), "ldrex r12, [lr]");
	CASE(t_fields(out, T_STREX, LR, 1, 2, 0), "strex r2, r1, [lr]");
	CASE(t_fields(out, T_READ_THREAD_POINTER, 0, 5, 0, 0), "mrc p15, #0, r5, c13, c0, #3");
	CASE(t_wide(out, T_DMB_ISH), "dmb ish");
	CASE(t_wide(out, T_DMB_ISHST), "dmb ishst");
	CASE(target_emit_call(out), "ldr.w lr, [r12]; blx lr");
}

static void list_floats(void)
{
	CASE(t_float(out, T_VADD, IR_F32, 1, 3, 31), "vadd.f32 s1, s3, s31");
	CASE(t_float(out, T_VSUB, IR_F64, 2, 4, 30), "vsub.f64 d1, d2, d15");
	CASE(t_float(out, T_VMUL, IR_F64, 2, 4, 6), "vmul.f64 d1, d2, d3");
	CASE(t_float(out, T_VDIV, IR_F32, 2, 4, 6), "vdiv.f32 s2, s4, s6");
	CASE(t_float(out, T_VABS, IR_F64, 2, 0, 6), "vabs.f64 d1, d3");
	CASE(t_float(out, T_VNEG, IR_F32, 2, 0, 6), "vneg.f32 s2, s6");
	CASE(t_float(out, T_VSQRT, IR_F64, 2, 0, 6), "vsqrt.f64 d1, d3");
	CASE(t_float(out, T_VCMP, IR_F64, 2, 0, 6), "vcmp.f64 d1, d3");
	CASE(t_float(out, T_VCVT_FLOAT, IR_F64, 2, 0, 6), "vcvt.f32.f64 s2, d3");
	CASE(t_float(out, T_VCVT_FLOAT, IR_F32, 2, 0, 6), "vcvt.f64.f32 d1, s6");
	CASE(t_float(out, T_VCVT_FROM_INT, IR_F64, 2, 0, 2), "vcvt.f64.s32 d1, s2");
	CASE(t_float(out, T_VCVT_TO_INT, IR_F64, 28, 0, 2), "vcvt.s32.f64 s28, d1");
	CASE(t_wide(out, T_VMRS_FLAGS), "vmrs APSR_nzcv, fpscr");
	CASE(t_transfer(out, T_LOAD, IP, 29), "vmov r12, s29");
	CASE(t_transfer(out, T_STORE, 3, 4), "vmov s4, r3");
	CASE(t_fields(out, T_VPUSH, 0, 8, 0, 4), "vpush {d8, d9}");
	CASE(t_fields(out, T_VPOP, 0, 8, 0, 2), "vpop {d8}");
	CASE(target_emit_move(out, IR_F64, D8, D0), "vmov.f64 d8, d0");
	CASE(target_emit_constant(out, IR_F64, D8, 0x3ff0000000000000), "vmov.f64 d8, #%e", 1.0);
	CASE(target_emit_constant(out, IR_F64, D8, 0x403f000000000000), "vmov.f64 d8, #%e", 31.0);
	CASE(target_emit_constant(out, IR_F32, D8, (int32_t)0xbe000000), "vmov.f32 s16, #%e", -0.125);
	CASE(target_emit_constant(out, IR_F64, D8, 0x4040000000000000),
	     "mov.w r12, #0; movw lr, #0; movt lr, #%d; vmov d8, r12, lr", 0x4040);
}

static void reference(unsigned kind, int distance)
{
	uint32_t size = target_reference_size(kind, distance);

	target_write_reference(out->at, kind, size, distance);
	out->at += size;
}

/* Both ends of each form's reach, as the disassembler counts: from 4 bytes on. */
static void list_branches(void)
{
	static const struct {
		unsigned kind;
		const char *name;
		int reach;
	} forms[] = {{CC_NE, "bne", 1 << 8},
	             {CC_LE, "ble.w", 1 << 20},
	             {CC_ALWAYS, "b", 1 << 11},
	             {CC_ALWAYS, "b.w", 1 << 24}};

	for (unsigned i = 0; i < 4; i++) {
		const int offsets[] = {-forms[i].reach, forms[i].reach - 2, forms[i].reach / 2 + 2,
		                       -forms[i].reach / 4 - 2};

		for (unsigned j = 0; j < 4; j++)
			CASE(reference(forms[i].kind, offsets[j] + 4), "%s #%d", forms[i].name, offsets[j]);
	}
	CASE(reference(CC_NE, 256 + 4), "bne.w #256");
	CASE(reference(CC_VS, (1 << 20) + 4), "bvc #2; b.w #%d", (1 << 20) - 2);
	CASE(reference(CC_ALWAYS, 2048 + 4), "b.w #2048");
	CASE(reference(REFERENCE_TABLE_ENTRY, 4), "b.w #0");
	CASE(reference(REFERENCE_IF_ZERO + 2 * 7, 126 + 4), "cbz r7, #126");
	CASE(reference(REFERENCE_IF_ZERO + 2 * 3 + 1, 4), "cbnz r3, #0");
	CASE(reference(REFERENCE_IF_ZERO + 2 * 3 + 1, 128 + 4), "cmp r3, #0; bne #126");
	CASE(reference(REFERENCE_IF_ZERO, 0), "cmp r0, #0; beq #-6");
	CASE(reference(REFERENCE_IF_ZERO, 2), "nop");
}

int main(void)
{
	list_arithmetic();
	list_immediates();
	list_memory();
	list_floats();
	list_branches();
	return 0;
}
