#include "jitcore/compiler/target/x64/encode.h"

enum { REX = 0x40, REX_W = 8, REX_R = 4, REX_X = 2, REX_B = 1 };

static bool fits_byte(int64_t value)
{
	return value == (int8_t)value;
}

static uint8_t *write_address(uint8_t *at, unsigned reg, struct x_operand operand)
{
	unsigned base = operand.base & 7, index = operand.index == NO_REGISTER ? RSP : operand.index & 7;
	unsigned mod = !fits_byte(operand.displacement) ? 2 : operand.displacement || base == RBP;
	unsigned size = mod == 2 ? 4 : mod;

	if (operand.base == NO_REGISTER) {
		mod = 0;
		base = RBP;
		size = 4;
	}
	if (operand.index != NO_REGISTER || base == RSP || operand.base == NO_REGISTER) {
		*at++ = (uint8_t)(mod << 6 | reg << 3 | RSP);
		*at++ = (uint8_t)(operand.scale << 6 | index << 3 | base);
	} else {
		*at++ = (uint8_t)(mod << 6 | reg << 3 | base);
	}
	memcpy(at, &operand.displacement, 4);
	return at + size;
}

void x_op(struct emitter *out, uint32_t opcode, int reg, struct x_operand operand)
{
	uint8_t *at = out->at;
	unsigned rex = (opcode & X_WIDE ? REX_W : 0) | (reg & 8 ? REX_R : 0) |
	               (operand.index >= R8 ? REX_X : 0) | (operand.base > 0 && operand.base & 8 ? REX_B : 0);

	if (opcode & X_BYTE_REGISTER &&
	    (opcode == X_STORE8 ? reg >= RSP : operand.is_register && operand.base >= RSP))
		rex |= REX;
	if (opcode >> 16)
		*at++ = (uint8_t)(opcode >> 16);
	if (rex)
		*at++ = (uint8_t)(REX | rex);
	if (opcode & X_0F)
		*at++ = 0x0f;
	*at++ = (uint8_t)opcode;
	if (operand.is_register)
		*at++ = (uint8_t)(0xc0 | (reg & 7) << 3 | (operand.base & 7));
	else
		at = write_address(at, reg & 7, operand);
	out->at = at;
}

void x_short_op(struct emitter *out, uint32_t opcode, int reg)
{
	if (opcode & X_WIDE || reg & 8)
		x_byte(out, REX | (opcode & X_WIDE ? REX_W : 0) | (reg & 8 ? REX_B : 0));
	x_byte(out, opcode + (reg & 7));
}

void x_alu(struct emitter *out, enum x_alu alu, enum ir_type type, int reg, struct x_operand operand)
{
	x_op(out, (alu << 3 | 3) | x_width(type), reg, operand);
}

void x_alu_immediate(struct emitter *out, enum x_alu alu, enum ir_type type, struct x_operand operand,
                     int32_t value)
{
	x_op(out, (fits_byte(value) ? 0x83 : 0x81) | x_width(type), alu, operand);
	x_immediate(out, value, fits_byte(value) ? 1 : 4);
}

void x_load(struct emitter *out, enum repr repr, int reg, struct x_operand operand)
{
	static const uint32_t opcodes[] = {[REPR_I8] = X_MOVSX8,
	                                   [REPR_U8] = X_MOVZX8,
	                                   [REPR_I16] = X_MOVSX16,
	                                   [REPR_U16] = X_MOVZX16,
	                                   [REPR_I32] = X_LOAD,
	                                   [REPR_I64] = X_LOAD | X_WIDE,
	                                   [REPR_F32] = X_FLOAT_LOAD | X_F3,
	                                   [REPR_F64] = X_FLOAT_LOAD | X_F2};

	x_op(out, repr >= REPR_F32 && operand.is_register ? X_MOVAPS : opcodes[repr], reg, operand);
}

void x_store(struct emitter *out, enum repr repr, int reg, struct x_operand operand)
{
	static const uint32_t opcodes[] = {[REPR_I8] = X_STORE8,
	                                   [REPR_U8] = X_STORE8,
	                                   [REPR_I16] = X_STORE | X_66,
	                                   [REPR_U16] = X_STORE | X_66,
	                                   [REPR_I32] = X_STORE,
	                                   [REPR_I64] = X_STORE | X_WIDE,
	                                   [REPR_F32] = X_FLOAT_STORE | X_F3,
	                                   [REPR_F64] = X_FLOAT_STORE | X_F2};

	x_op(out, opcodes[repr], reg, operand);
}

uint8_t *x_skip_if(struct emitter *out, enum x_condition condition)
{
	target_write_reference(out->at, condition, 2, 0);
	return out->at += 2;
}

void x_skip_to_here(struct emitter *out, uint8_t *skip)
{
	skip[-1] = (uint8_t)(out->at - skip);
}

uint32_t target_reference_size(unsigned kind, int64_t distance)
{
	if (kind == REFERENCE_TABLE_ENTRY)
		return 4;
	return fits_byte(distance - 2) ? 2 : kind == REFERENCE_JUMP ? 5 : 6;
}

void target_write_reference(uint8_t *code, unsigned kind, uint32_t size, int64_t distance)
{
	int32_t displacement = (int32_t)(kind == REFERENCE_TABLE_ENTRY ? distance : distance - size);

	if (size == 2) {
		code[0] = (uint8_t)(kind == REFERENCE_JUMP ? 0xeb : 0x70 + kind);
		code[1] = (uint8_t)displacement;
		return;
	}
	if (size == 5) {
		code[0] = 0xe9;
	} else if (size == 6) {
		code[0] = 0x0f;
		code[1] = (uint8_t)(0x80 + kind);
	}
	memcpy(code + size - 4, &displacement, 4);
}

void target_write_padding(uint8_t *code, uint32_t size)
{
	static const uint8_t nops[8][8] = {{0x90},
	                                   {0x66, 0x90},
	                                   {0x0f, 0x1f, 0x00},
	                                   {0x0f, 0x1f, 0x40},
	                                   {0x0f, 0x1f, 0x44},
	                                   {0x66, 0x0f, 0x1f, 0x44},
	                                   {0x0f, 0x1f, 0x80},
	                                   {0x0f, 0x1f, 0x84}};

	for (uint32_t step; size; size -= step, code += step) {
		step = size < 8 ? size : 8;
		memcpy(code, nops[step - 1], step);
	}
}

void target_emit_move(struct emitter *out, enum ir_type type, int to, int from)
{
	x_load(out, ir_repr_of(type), to, x_register(from));
}

/* Changes the flags, and for a float r11. */
void target_emit_constant(struct emitter *out, enum ir_type type, int to, int64_t constant)
{
	if (!constant) {
		x_op(out, ir_is_float(type) ? X_XORPS : ALU_XOR << 3 | 3, to, x_register(to));
	} else if (ir_is_float(type)) {
		target_emit_constant(out, type == IR_F32 ? IR_I32 : IR_I64, R11, constant);
		x_op(out, X_MOVD_TO_XMM | (type == IR_F32 ? 0 : X_WIDE), to, x_register(R11));
	} else if (type == IR_I32 || constant == (uint32_t)constant) {
		x_short_op(out, 0xb8, to);
		x_immediate(out, constant, 4);
	} else if (constant == (int32_t)constant) {
		x_op(out, X_STORE_IMMEDIATE | X_WIDE, 0, x_register(to));
		x_immediate(out, constant, 4);
	} else {
		x_short_op(out, 0xb8 | X_WIDE, to);
		x_immediate(out, constant, 8);
	}
}

void target_emit_reload(struct emitter *out, enum ir_type type, int to, enum frame_base base, int32_t offset)
{
	x_load(out, ir_repr_of(type), to, x_memory(base == FROM_FRAME_POINTER ? RBP : RSP, offset));
}

void target_emit_spill(struct emitter *out, enum ir_type type, int from, enum frame_base base, int32_t offset)
{
	x_store(out, ir_repr_of(type), from, x_memory(base == FROM_FRAME_POINTER ? RBP : RSP, offset));
}

void target_emit_call(struct emitter *out)
{
	x_op(out, X_INDIRECT, INDIRECT_CALL, x_memory(RAX, 0));
}

void target_emit_jump(struct emitter *out, uint32_t label)
{
	emitter_reference(out, REFERENCE_JUMP, label);
}
