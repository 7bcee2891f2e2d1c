/* Decoding CIL. Opcodes that differ only in a type, a condition or an implied operand share an action. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define IL_ACTIONS(X)       \
	X(invalid)          \
	X(nothing)          \
	X(prefix)           \
	X(constrained)      \
	X(duplicate)        \
	X(discard)          \
	X(constant)         \
	X(null)             \
	X(load_variable)    \
	X(store_variable)   \
	X(variable_address) \
	X(argument_list)    \
	X(jump)             \
	X(branch_on_zero)   \
	X(branch)           \
	X(switch)           \
	X(return )          \
	X(jump_to_method)   \
	X(leave)            \
	X(end_finally)      \
	X(end_filter)       \
	X(throw)            \
	X(rethrow)          \
	X(binary)           \
	X(shift)            \
	X(divide)           \
	X(unary)            \
	X(compare)          \
	X(convert)          \
	X(convert_to_float) \
	X(check_finite)     \
	X(load_indirect)    \
	X(store_indirect)   \
	X(store_reference)  \
	X(load_object)      \
	X(store_object)     \
	X(copy_object)      \
	X(clear_object)     \
	X(copy_block)       \
	X(fill_block)       \
	X(allocate_stack)   \
	X(size_of)          \
	X(load_field)       \
	X(store_field)      \
	X(field_address)    \
	X(new_vector)       \
	X(length)           \
	X(load_element)     \
	X(store_element)    \
	X(element_address)  \
	X(string)           \
	X(token)            \
	X(cast)             \
	X(box)              \
	X(unbox)            \
	X(unbox_any)        \
	X(make_reference)   \
	X(reference_value)  \
	X(reference_type)   \
	X(call)             \
	X(new_object)       \
	X(function_pointer)

#define AS_ENUM(name) IL_##name,
enum il_action { IL_ACTIONS(AS_ENUM) IL_ACTION_COUNT };
#undef AS_ENUM

enum il_operand {
	OPERAND_NONE,
	OPERAND_I8,
	OPERAND_U8,
	OPERAND_U16,
	OPERAND_I32,
	OPERAND_U32,
	OPERAND_I64,
};

/* Values of `parameter`. */
enum { VARIABLE_ARGUMENT, VARIABLE_LOCAL };
enum { FIELD_OF_INSTANCE, FIELD_STATIC };
enum { ELEMENT_REFERENCE = 16, ELEMENT_BY_TOKEN }; /* or an enum repr */
enum { PREFIX_VOLATILE = 1, PREFIX_READ_ONLY = 2, PREFIX_TAIL = 4, PREFIX_UNALIGNED = 8 };
enum { CONVERT_SIZE = 15, CONVERT_TO_UNSIGNED = 16, CONVERT_CHECKED = 32, CONVERT_FROM_UNSIGNED = 64 };

struct il_opcode {
	uint8_t action, parameter, operand;
	int8_t implied;
};

enum { IL_TWO_BYTE_LEAD = 0xfe, IL_TWO_BYTE_COUNT = 32 };
extern const struct il_opcode il_opcodes[256 + IL_TWO_BYTE_COUNT];

struct il_instruction {
	uint8_t action, parameter;
	uint32_t next;   /* a switch's table starts here */
	int64_t operand; /* a branch's distance, a switch's count, a float's bits */
};

/* `offset` is below `size`. An instruction that is cut short decodes as IL_invalid. */
static inline struct il_instruction il_decode(const uint8_t *il, uint32_t size, uint32_t offset)
{
	static const uint8_t operand_sizes[] = {0, 1, 1, 2, 4, 4, 8};
	unsigned code = il[offset++];

	if (code == IL_TWO_BYTE_LEAD && offset < size && il[offset] < IL_TWO_BYTE_COUNT)
		code = 256 + il[offset++];
	struct il_opcode opcode = il_opcodes[code];
	struct il_instruction decoded = {opcode.action, opcode.parameter,
	                                 offset + operand_sizes[opcode.operand], opcode.implied};
	if (opcode.operand == OPERAND_NONE)
		return decoded;
	if (decoded.next > size)
		return (struct il_instruction){.action = IL_invalid, .next = size};
	if (opcode.operand <= OPERAND_U8) {
		decoded.operand = opcode.operand == OPERAND_I8 ? (int8_t)il[offset] : il[offset];
	} else if (opcode.operand == OPERAND_U16) {
		decoded.operand = il[offset] | il[offset + 1] << 8;
	} else if (opcode.operand == OPERAND_I64) {
		memcpy(&decoded.operand, il + offset, 8);
	} else {
		int32_t word;

		memcpy(&word, il + offset, 4);
		decoded.operand = opcode.operand == OPERAND_I32 ? (int64_t)word : (int64_t)(uint32_t)word;
	}
	return decoded;
}

static inline int64_t il_switch_target(const uint8_t *il, const struct il_instruction *instruction,
                                       uint32_t index)
{
	int32_t distance;

	memcpy(&distance, il + instruction->next + 4 * (size_t)index, 4);
	return instruction->next + 4 * instruction->operand + distance;
}
