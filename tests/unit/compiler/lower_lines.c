/*
 * Lowers one IR instruction for each line of input, and prints its bytes for a disassembler to judge. A line
 * is OP TYPE VARIANT FLAGS CONSTANT OFFSET SCALE, then a type and a register for the result and for each
 * operand. Type 0 is no operand, and register -1 is a place in the frame.
 */
#include "jitcore/compiler/backend/emitter.h"

#include <stdio.h>
#include <stdlib.h>

static enum ir_op op_named(const char *name)
{
#define AS_NAME(op, traits) #op,
	static const char *const names[] = {IR_OPS(AS_NAME)};
#undef AS_NAME
	unsigned op = 0;

	while (op < IR_UNREACHABLE && strcmp(names[op], name) != 0)
		op++;
	return op;
}

static int64_t next_number(void)
{
	return strtoll(strtok(NULL, " "), NULL, 10);
}

static vreg next_operand(struct unit *unit)
{
	vreg operand = unit_new_vreg(unit, (enum ir_type)next_number());

	unit->vregs[operand].reg = (int8_t)next_number();
	unit->vregs[operand].frame_offset = -8 * (int32_t)operand;
	return unit->vregs[operand].type == IR_VOID ? 0 : operand;
}

static void lower_line(struct unit *unit, char *line)
{
	uint32_t trap_label;
	struct block trap = {0};
	struct emitter out = {.unit = unit, .block = &trap, .labels = &trap_label};
	struct ins ins = {.op = op_named(strtok(line, " ")), .trap = &trap};

	ins.type = (uint8_t)next_number();
	ins.variant = (uint8_t)next_number();
	ins.flags = (uint8_t)next_number();
	ins.constant = next_number();
	ins.offset = (int32_t)next_number();
	ins.scale = (uint8_t)next_number();
	unit_new_vreg(unit, IR_VOID);
	ins.result = next_operand(unit);
	for (unsigned i = 0; i < 3; i++)
		ins.in[i] = next_operand(unit);

	emitter_grow(&out);
	emitter_label(&out, trap.id);
	if (ins.op == IR_CONSTANT)
		target_emit_constant(&out, ins.type, unit->vregs[ins.result].reg, ins.constant);
	else
		target_emit(&out, &ins);
	emitter_finish(&out);
	for (const uint8_t *byte = out.start; byte < out.at; byte++)
		printf("0x%02x ", *byte);
	putchar('\n');
}

int main(void)
{
	static const struct runtime_layout layout = {.thread_offset = 16};
	struct arena arena = {0};
	char line[256];

	while (fgets(line, sizeof(line), stdin)) {
		lower_line(&(struct unit){.arena = &arena, .layout = &layout}, line);
		arena_reset(&arena);
	}
	arena_release(&arena);
	return EXIT_SUCCESS;
}
