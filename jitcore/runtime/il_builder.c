#include "jitcore/runtime/il_builder.h"

#include "jitcore/runtime/methods.h"

#include <stdlib.h>
#include <string.h>

enum {
	OPCODE_LDC_I4 = 0x20,
	OPCODE_LDC_I8 = 0x21,
	TWO_BYTE_PREFIX = 0xfe,
	MOST_C_ARGUMENTS = 4,
	/* Past the arguments of the widest call, a stub's stack holds only a few operands. */
	SPARE_STACK = 8,
};

static void append(struct il_builder *builder, struct il_list *list, const void *item, size_t size)
{
	if (list->count == list->capacity) {
		uint32_t capacity = list->capacity * 2 + 16;
		void *items = realloc(list->items, capacity * size);

		if (!items) {
			builder->has_failed =
			        !error_set(&builder->error, ERROR_OUT_OF_MEMORY, "no room for a stub");
			return;
		}
		list->items = items;
		list->capacity = capacity;
	}
	memcpy((char *)list->items + list->count++ * size, item, size);
}

static void put(struct il_builder *builder, uint64_t value, unsigned size)
{
	for (unsigned i = 0; i < size; i++)
		append(builder, &builder->code, &(uint8_t){value >> 8 * i}, 1);
}

void il_op(struct il_builder *builder, enum stub_opcode opcode)
{
	if (opcode >> 8)
		put(builder, TWO_BYTE_PREFIX, 1);
	put(builder, opcode, 1);
}

void il_variable(struct il_builder *builder, enum stub_opcode opcode, unsigned index)
{
	il_op(builder, opcode);
	put(builder, index, 2);
}

void il_arguments(struct il_builder *builder, unsigned first, unsigned end)
{
	for (unsigned i = first; i < end; i++)
		il_variable(builder, STUB_LDARG, i);
}

void il_int32(struct il_builder *builder, int32_t value)
{
	put(builder, OPCODE_LDC_I4, 1);
	put(builder, (uint32_t)value, 4);
}

void il_pointer(struct il_builder *builder, const void *value)
{
	put(builder, sizeof value == 8 ? OPCODE_LDC_I8 : OPCODE_LDC_I4, 1);
	put(builder, (uintptr_t)value, sizeof value);
	il_op(builder, STUB_CONV_I);
}

static void put_target(struct il_builder *builder, enum stub_opcode opcode, const void *operand,
                       struct token_target target)
{
	builder->has_failed |= !operand;
	append(builder, &builder->targets, &target, sizeof target);
	il_op(builder, opcode);
	put(builder, builder->targets.count, 4);
}

void il_type(struct il_builder *builder, enum stub_opcode opcode, struct type *type)
{
	put_target(builder, opcode, type, (struct token_target){.kind = TARGET_TYPE, .type = type});
}

void il_method(struct il_builder *builder, enum stub_opcode opcode, struct method *method)
{
	put_target(builder, opcode, method, (struct token_target){.kind = TARGET_METHOD, .method = method});
}

void il_field(struct il_builder *builder, enum stub_opcode opcode, struct field *field)
{
	put_target(builder, opcode, field, (struct token_target){.kind = TARGET_FIELD, .field = field});
}

void il_calli(struct il_builder *builder, const struct signature *signature)
{
	put_target(builder, STUB_CALLI, signature,
	           (struct token_target){.kind = TARGET_SIGNATURE, .signature = signature});
}

void il_call_c(struct il_builder *builder, void (*function)(void), unsigned count, bool has_result)
{
	struct type *word = type_primitive(TYPE_I), *words[MOST_C_ARGUMENTS] = {word, word, word, word};
	const struct signature *signature = signature_intern(
	        false, has_result ? word : type_primitive(TYPE_VOID), words, count, &builder->error);

	il_method(builder, STUB_CALL,
	          signature ? method_from_function("runtime", signature, function, &builder->error) : NULL);
}

unsigned il_local(struct il_builder *builder, struct type *type)
{
	builder->has_failed |= !type;
	append(builder, &builder->locals, &type, sizeof type);
	return builder->locals.count - 1;
}

uint32_t il_offset(const struct il_builder *builder)
{
	return builder->code.count;
}

uint32_t il_branch(struct il_builder *builder, enum stub_opcode opcode)
{
	il_op(builder, opcode);
	put(builder, 0, 4);
	return il_offset(builder);
}

static void aim(struct il_builder *builder, uint32_t branch, uint32_t target)
{
	uint32_t distance = target - branch;

	if (!builder->has_failed)
		memcpy((uint8_t *)builder->code.items + branch - sizeof distance, &distance, sizeof distance);
}

void il_land(struct il_builder *builder, uint32_t branch)
{
	aim(builder, branch, il_offset(builder));
}

void il_branch_back(struct il_builder *builder, enum stub_opcode opcode, uint32_t offset)
{
	aim(builder, il_branch(builder, opcode), offset);
}

void il_finally(struct il_builder *builder, uint32_t try_start, uint32_t try_end)
{
	struct il_clause clause = {CLAUSE_FINALLY, try_start, try_end, try_end, il_offset(builder), {0}};

	append(builder, &builder->clauses, &clause, sizeof clause);
}

struct method *il_finish(struct il_builder *builder, struct type *owner, const char *name,
                         const struct signature *signature, struct error *error)
{
	struct method *method = NULL;

	if (builder->has_failed) {
		*error = builder->error;
	} else if (signature) {
		struct dynamic_body body = {
		        .body = {.il = builder->code.items,
		                 .il_size = builder->code.count,
		                 .max_stack = signature->count + SPARE_STACK,
		                 .init_locals = true,
		                 .local_count = builder->locals.count,
		                 .clause_count = builder->clauses.count,
		                 .locals = builder->locals.items,
		                 .clauses = builder->clauses.items},
		        .target_count = builder->targets.count,
		        .targets = builder->targets.items,
		        .is_stub = true,
		};
		method = method_new_dynamic(owner, name, signature, &body, error);
	}
	free(builder->code.items);
	free(builder->locals.items);
	free(builder->targets.items);
	free(builder->clauses.items);
	return method;
}
