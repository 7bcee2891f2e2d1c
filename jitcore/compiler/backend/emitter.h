/* A buffer of machine code with labels. References start at their longest and shrink at the end. */
#pragma once

#include "jitcore/compiler/target/target.h"
#include "jitcore/compiler/unit.h"

struct mark {
	uint32_t position;
	enum { MARK_IS_LABEL, MARK_IS_REFERENCE, MARK_IS_SITE, MARK_IS_ALIGNMENT } type : 8;
	uint8_t kind, size; /* a reference's */
	union {
		uint32_t label;
		int32_t il_offset;
	};
	int32_t clause;
};

/* Sizes in bytes, offsets from the frame pointer. */
struct frame_layout {
	uint64_t callee_saved;
	uint32_t size;          /* from the frame pointer down to the stack pointer; a multiple of 16 */
	uint32_t outgoing_size; /* a multiple of 16 */
	int32_t stack_pointer;  /* where a method with handlers that allocates stack keeps it, or 0 */
	bool has_moving_stack;  /* by localloc, or a filter that runs on top of the stack */
	/* A filter has its own, since the call that threw may yet return: a finally can replace the
	 * exception. */
	int32_t saves[2][REGISTER_COUNT];
};

struct emitter {
	struct unit *unit;
	const struct block *block;
	uint8_t *start, *at, *end;
	struct mark *marks;
	uint32_t mark_count, mark_capacity;
	uint32_t *labels; /* positions, by block id; one more follows for the shared epilogue */
	struct frame_layout frame;
};

/* Enough for any one instruction of the IR, or any one step of a longer sequence. */
enum { EMITTER_HEADROOM = 192 };

void emitter_grow(struct emitter *out);

static inline void emitter_make_room(struct emitter *out)
{
	if (out->end - out->at < EMITTER_HEADROOM)
		emitter_grow(out);
}

void emitter_label(struct emitter *out, uint32_t label);
void emitter_reference(struct emitter *out, unsigned kind, uint32_t label);
/* Just after a call or an instruction that may fault. */
void emitter_site(struct emitter *out, const struct ins *ins);
void emitter_align(struct emitter *out);
/* Shrinks and writes the references. Marks and labels then hold their final positions. */
void emitter_finish(struct emitter *out);

static inline void note_fault(struct emitter *out, const struct ins *ins)
{
	if (ins->flags & INS_MAY_FAULT)
		emitter_site(out, ins);
}

static inline const struct vreg_info *place_of(const struct emitter *out, vreg value)
{
	return &out->unit->vregs[value];
}

/* The register that holds an operand, after loading it into `scratch` if it lives in the frame. */
static inline int operand_register(struct emitter *out, vreg value, int scratch)
{
	const struct vreg_info *place = place_of(out, value);

	if (place->reg != NO_REGISTER)
		return place->reg;
	target_emit_reload(out, place->type, scratch, FROM_FRAME_POINTER, place->frame_offset);
	return scratch;
}

void move_operand_to(struct emitter *out, int reg, vreg value);

/* The register to compute a result in, before commit_result(). Vreg 0, an unwanted result, is allowed. */
static inline int result_register(const struct emitter *out, vreg result, int scratch)
{
	return place_of(out, result)->reg == NO_REGISTER ? scratch : place_of(out, result)->reg;
}

static inline void commit_result(struct emitter *out, vreg result, int reg)
{
	const struct vreg_info *place = place_of(out, result);

	if (place->reg == reg || !result)
		return;
	if (place->reg == NO_REGISTER)
		target_emit_spill(out, place->type, reg, FROM_FRAME_POINTER, place->frame_offset);
	else
		target_emit_move(out, place->type, place->reg, reg);
}
