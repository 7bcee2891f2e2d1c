/* From IR to machine code. */
#pragma once

#include "jitcore/compiler/backend/emitter.h"

/*
 * A register allocator gives each vreg that is used one place for its whole life, and marks it `is_placed`.
 * Those in caller-saved registers are stored around the calls that they live across.
 */
void allocate_registers_quickly(struct unit *unit);

/* Counts the stack bytes that a call's arguments need, and proposes each one's register in `hints`. */
void place_arguments(struct unit *unit, const struct vreg_list *arguments, int8_t *hints, bool is_outgoing);

void lay_out_frame(struct unit *unit, struct frame_layout *frame);
void generate_parameters(struct emitter *out, const struct ins *ins);
void generate_call(struct emitter *out, const struct ins *ins);
void append_tables(struct emitter *out);
void generate_code(struct unit *unit, struct code_image *image);
