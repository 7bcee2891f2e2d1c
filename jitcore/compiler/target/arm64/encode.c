#include "jitcore/compiler/target/arm64/encode.h"

enum { CONDITIONAL_REACH = 1 << 20 };

static bool try_arithmetic(struct emitter *out, uint32_t opcode, int to, int first, int64_t constant)
{
	enum { SUBTRACTS = 1 << 30, SHIFTED = 1 << 22 };
	uint64_t magnitude = constant < 0 ? -(uint64_t)constant : (uint64_t)constant;

	/* The opposite operation on the opposite constant sets the same flags. */
	opcode = ((opcode & 0xe0000000) ^ (constant < 0 ? SUBTRACTS : 0)) | 0x11000000;
	if (magnitude < 4096)
		a_op(out, opcode | A_BY(magnitude), to, first, 0);
	else if (!(magnitude & ~UINT64_C(0xfff000)))
		a_op(out, opcode | SHIFTED | A_BY(magnitude >> 12), to, first, 0);
	else
		return false;
	return true;
}

/* A logical constant is one run of ones, rotated within an element that repeats. */
static bool try_logical(struct emitter *out, uint32_t opcode, int to, int first, uint64_t bits)
{
	unsigned size = 64;

	if (!bits || !~bits)
		return false;
	while (size > 2 && bits == (bits >> size / 2 | bits << (64 - size / 2)))
		size /= 2;
	uint64_t run_starts = bits & ~(bits << 1 | bits >> 63), element = UINT64_MAX >> (64 - size);
	if (__builtin_popcountll(run_starts & element) != 1)
		return false;
	uint32_t rotation = (size - (unsigned)__builtin_ctzll(run_starts)) % size;
	uint32_t ones = (-2 * size & 63) | (unsigned)(__builtin_popcountll(bits & element) - 1);
	a_op(out,
	     (opcode & 0xe0000000) | 0x12000000 | (uint32_t)(size == 64) << 22 | rotation << 16 | A_BY(ones),
	     to, first, 0);
	return true;
}

bool a_try_immediate(struct emitter *out, enum a_opcode opcode, enum ir_type type, int to, int first,
                     int64_t constant)
{
	if (opcode != A_AND && opcode != A_ORR && opcode != A_EOR)
		return try_arithmetic(out, opcode | a_width(type), to, first, constant);
	return try_logical(out, opcode | a_width(type), to, first,
	                   type == IR_I64 ? (uint64_t)constant : (uint32_t)constant * UINT64_C(0x100000001));
}

void a_add_offset(struct emitter *out, int to, int first, int64_t offset)
{
	if ((!offset && to == first) || a_try_immediate(out, A_ADD, IR_I64, to, first, offset))
		return;
	target_emit_constant(out, IR_I64, X17, offset);
	a_op(out, A_ADD | A_UXTX | a_width(IR_I64), to, first, X17);
}

void a_bit_field(struct emitter *out, enum a_opcode opcode, enum ir_type type, int to, int from,
                 unsigned rotation, unsigned top_bit)
{
	a_op(out, opcode | a_width(type) | (uint32_t)(type == IR_I64) << 22 | rotation << 16 | A_BY(top_bit),
	     to, from, 0);
}

/* Offsets reach further upwards, so a far one is taken from the stack pointer where that never moves. */
struct a_address a_in_frame(const struct emitter *out, int32_t offset)
{
	if (offset >= -256 || out->unit->allocates_stack || out->unit->clause_count)
		return (struct a_address){FP, offset};
	return (struct a_address){SP, (int32_t)out->frame.size + offset};
}

static void access(struct emitter *out, enum repr repr, unsigned operation, int reg, struct a_address address)
{
	enum { UNSCALED = 0x38000000, SCALED = 0x39000000, BY_REGISTER = 0x38206800, FLOAT = 1 << 26 };
	unsigned log = (unsigned)__builtin_ctz(repr_size(repr));
	uint32_t opcode = log << 30 | operation << 22 | (repr >= REPR_F32 ? FLOAT : 0),
	         offset = (uint32_t)address.offset;

	if (offset % (1u << log) == 0 && offset >> log < 4096) {
		a_op(out, opcode | SCALED | A_BY(offset >> log), reg, address.base, 0);
	} else if (offset + 256 < 512) {
		a_op(out, opcode | UNSCALED | (offset & 511) << 12, reg, address.base, 0);
	} else {
		target_emit_constant(out, IR_I64, X17, address.offset);
		a_op(out, opcode | BY_REGISTER, reg, address.base, X17);
	}
}

void a_load(struct emitter *out, enum repr repr, int reg, struct a_address address)
{
	access(out, repr, repr == REPR_I8 || repr == REPR_I16 ? 3 : 1, reg, address);
}

void a_store(struct emitter *out, enum repr repr, int reg, struct a_address address)
{
	access(out, repr, 0, reg, address);
}

static uint32_t branch_word(unsigned kind, int64_t distance)
{
	uint32_t words = (uint32_t)(distance / 4);

	if (kind == CC_ALWAYS)
		return 0x14000000 | (words & 0x3ffffff);
	if (kind < CC_ALWAYS)
		return 0x54000000 | (words & 0x7ffff) << 5 | kind;
	return 0x34000000 | (kind >> 6 & 1) << 31 | (kind & 1) << 24 | (words & 0x7ffff) << 5 |
	       (kind >> 1 & 31);
}

void a_branch_by(struct emitter *out, unsigned kind, int words)
{
	a_word(out, branch_word(kind, 4 * (int64_t)words));
}

uint32_t target_reference_size(unsigned kind, int64_t distance)
{
	return kind == CC_ALWAYS || (distance >= -CONDITIONAL_REACH && distance < CONDITIONAL_REACH) ? 4 : 8;
}

void target_write_reference(uint8_t *code, unsigned kind, uint32_t size, int64_t distance)
{
	uint32_t words[] = {branch_word(kind, distance), branch_word(CC_ALWAYS, distance - 4)};

	if (size == 8)
		words[0] = branch_word(kind ^ 1, 8);
	memcpy(code, words, size);
}

void target_write_padding(uint8_t *code, uint32_t size)
{
	static const uint32_t nop = 0xd503201f;

	for (uint32_t i = 0; i < size; i += sizeof(nop))
		memcpy(code + i, &nop, sizeof(nop));
}

void target_emit_move(struct emitter *out, enum ir_type type, int to, int from)
{
	if (ir_is_float(type))
		a_op(out, A_FMOV | a_width(type), to, from, 0);
	else
		a_op(out, A_ORR | a_width(type), to, ZR, from);
}

/* Sixteen bits at a time, on a background of whichever of zeros and ones is commoner. */
static void move_wide(struct emitter *out, enum ir_type type, int to, uint64_t bits)
{
	enum { MOVN = 0x12800000, MOVZ = 0x52800000, MOVK = 0x72800000 };
	unsigned halves = type == IR_I64 ? 4 : 2;
	int balance = 0;

	for (unsigned i = 0; i < halves; i++)
		balance += ((uint16_t)(bits >> 16 * i) == UINT16_MAX) - ((uint16_t)(bits >> 16 * i) == 0);
	uint32_t background = balance > 0 ? UINT16_MAX : 0, opcode = balance > 0 ? MOVN : MOVZ;
	for (unsigned i = 0; i < halves; i++) {
		uint32_t half = (uint16_t)(bits >> 16 * i);

		if (half == background && (opcode == MOVK || i < halves - 1))
			continue;
		a_op(out, opcode | a_width(type) | i << 21 | (opcode == MOVN ? half ^ UINT16_MAX : half) << 5,
		     to, 0, 0);
		opcode = MOVK;
	}
}

void target_emit_constant(struct emitter *out, enum ir_type type, int to, int64_t constant)
{
	enum ir_type carrier = type == IR_F64 ? IR_I64 : IR_I32;

	if (!ir_is_float(type)) {
		move_wide(out, type, to, (uint64_t)constant);
		return;
	}
	if (constant)
		move_wide(out, carrier, X17, (uint64_t)constant);
	a_op(out, A_FMOV_FROM_INTEGER | a_width(type) | a_width(carrier), to, constant ? X17 : ZR, 0);
}

static struct a_address frame_address(const struct emitter *out, enum frame_base base, int32_t offset)
{
	return base == FROM_FRAME_POINTER ? a_in_frame(out, offset) : (struct a_address){SP, offset};
}

void target_emit_reload(struct emitter *out, enum ir_type type, int to, enum frame_base base, int32_t offset)
{
	a_load(out, ir_repr_of(type), to, frame_address(out, base, offset));
}

void target_emit_spill(struct emitter *out, enum ir_type type, int from, enum frame_base base, int32_t offset)
{
	a_store(out, ir_repr_of(type), from, frame_address(out, base, offset));
}

void target_emit_call(struct emitter *out)
{
	a_load(out, REPR_I64, X17, (struct a_address){X15, 0});
	a_op(out, A_BLR, 0, X17, 0);
}

void target_emit_jump(struct emitter *out, uint32_t label)
{
	emitter_reference(out, CC_ALWAYS, label);
}
