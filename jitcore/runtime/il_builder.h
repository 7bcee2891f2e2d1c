/* Writes the IL of the runtime's own stubs. A failure is kept until il_finish(), and nothing here throws. */
#pragma once

#include "jitcore/types/types.h"

/* The opcodes that stubs use. */
enum stub_opcode {
	STUB_CALL = 0x28,
	STUB_CALLI = 0x29,
	STUB_RET = 0x2a,
	STUB_BRTRUE = 0x3a,
	STUB_BLT = 0x3f,
	STUB_ADD = 0x58,
	STUB_CONV_I4 = 0x69,
	STUB_LDFLD = 0x7b,
	STUB_LDLEN = 0x8e,
	STUB_LDELEMA = 0x8f,
	STUB_LDELEM_REF = 0x9a,
	STUB_LDELEM = 0xa3,
	STUB_STELEM = 0xa4,
	STUB_CONV_I = 0xd3,
	STUB_ENDFINALLY = 0xdc,
	STUB_LEAVE = 0xdd,
	STUB_STIND_I = 0xdf,
	STUB_LDARG = 0xfe09,
	STUB_LDARGA = 0xfe0a,
	STUB_LDLOC = 0xfe0c,
	STUB_LDLOCA = 0xfe0d,
	STUB_STLOC = 0xfe0e,
	STUB_LOCALLOC = 0xfe0f,
	STUB_READONLY = 0xfe1e,
};

struct il_list {
	void *items;
	uint32_t count, capacity;
};

/* All zero is an empty builder. */
struct il_builder {
	struct il_list code, locals, targets, clauses;
	bool has_failed;
	struct error error;
};

void il_op(struct il_builder *builder, enum stub_opcode opcode);
void il_variable(struct il_builder *builder, enum stub_opcode opcode, unsigned index);
void il_arguments(struct il_builder *builder, unsigned first, unsigned end); /* loads each */
void il_int32(struct il_builder *builder, int32_t value);
void il_pointer(struct il_builder *builder, const void *value);

/* A NULL operand fails the builder, which keeps what the caller wrote to `builder->error`. */
void il_type(struct il_builder *builder, enum stub_opcode opcode, struct type *type);
void il_method(struct il_builder *builder, enum stub_opcode opcode, struct method *method);
void il_field(struct il_builder *builder, enum stub_opcode opcode, struct field *field);
void il_calli(struct il_builder *builder, const struct signature *signature); /* through a cell */

/* Calls a C function as an internal call that takes `count` pointers and returns a pointer, or nothing. */
void il_call_c(struct il_builder *builder, void (*function)(void), unsigned count, bool has_result);

/* Adds a local, zeroed on entry, and returns its index. */
unsigned il_local(struct il_builder *builder, struct type *type);

/* A branch forwards returns what il_land() takes; one backwards takes an earlier il_offset(). */
uint32_t il_offset(const struct il_builder *builder);
uint32_t il_branch(struct il_builder *builder, enum stub_opcode opcode);
void il_land(struct il_builder *builder, uint32_t branch);
void il_branch_back(struct il_builder *builder, enum stub_opcode opcode, uint32_t offset);

/* The handler runs from `try_end` to here. */
void il_finally(struct il_builder *builder, uint32_t try_start, uint32_t try_end);

/* Makes a permanent method that stack traces leave out, and frees the builder, whatever the outcome. */
struct method *il_finish(struct il_builder *builder, struct type *owner, const char *name,
                         const struct signature *signature, struct error *error);
