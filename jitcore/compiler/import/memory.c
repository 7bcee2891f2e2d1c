/* Loads, stores and struct copies, and the instructions that reach memory through a pointer. */
#include "jitcore/compiler/import/importer.h"

enum {
	GUARD_PAGE_SIZE = 4096,  /* an access this close to null faults */
	MAX_UNROLLED_BYTES = 64, /* larger structs are copied by a helper */
};

struct value new_temporary(struct importer *im, uint32_t size)
{
	return (struct value){
	        .type = IR_POINTER, .flags = VALUE_IS_ACCESSIBLE, .slot = unit_new_slot(im->unit, size)};
}

struct value struct_at(struct value address, const struct type_info *type)
{
	address.type = IR_STRUCT;
	address.flags &= VALUE_IS_ACCESSIBLE;
	address.size = type->size;
	address.class = type->type;
	return address;
}

void null_check(struct importer *im, struct value *pointer)
{
	if (pointer->slot || pointer->flags & VALUE_IS_ACCESSIBLE)
		return;
	struct value base =
	        pointer->base ? vreg_value(IR_POINTER, pointer->base) : pointer_constant(pointer->constant);
	vreg checked = to_vreg(im, &base);
	struct ins *check = emit(im, IR_NULL_CHECK, IR_POINTER);
	check->in[0] = checked;
	check->flags = INS_MAY_FAULT;
	pointer->flags |= VALUE_IS_ACCESSIBLE;
}

struct ins *emit_access(struct importer *im, enum ir_op op, enum repr repr, struct value address)
{
	if (address.base && address.constant >= GUARD_PAGE_SIZE)
		null_check(im, &address);
	if (address.constant != (int32_t)address.constant) {
		address.base = compute(im, &address);
		address.constant = 0;
		address.alias = ALIAS_ANY;
	}
	struct ins *ins = emit(im, op, ir_type_of(repr));
	ins->variant = repr;
	ins->alias = address.alias;
	ins->in[0] = address.base;
	ins->slot = address.slot;
	ins->offset = (int32_t)address.constant;
	if (!address.slot && !(address.flags & VALUE_IS_ACCESSIBLE))
		ins->flags = INS_MAY_FAULT;
	if (im->prefixes & PREFIX_VOLATILE)
		ins->flags |= INS_VOLATILE;
	return ins;
}

struct value load(struct importer *im, struct value address, enum repr repr)
{
	struct value value = define(im, emit_access(im, IR_LOAD, repr, address), ir_type_of(repr));

	value.range = repr < REPR_I32 ? repr : 0;
	return value;
}

struct ins *store(struct importer *im, struct value address, enum repr repr, struct value value)
{
	value = coerce(im, value, repr < REPR_I32 ? REPR_I32 : repr);
	vreg source = is_constant(&value) ? 0 : to_vreg(im, &value);
	struct ins *ins = emit_access(im, IR_STORE, repr, address);

	ins->in[2] = source;
	ins->constant = source ? 0 : value.constant;
	return ins;
}

/*
 * Splits a struct of at most MAX_UNROLLED_BYTES into scalars. The optimizer gets its fields, so that it can
 * keep each in a register; otherwise words are fewer.
 */
static unsigned split_struct(struct importer *im, const struct value *whole, struct leaf *pieces)
{
	struct leaves_answer answer;
	unsigned count = 0;

	if (im->unit->is_optimizing &&
	    !ask_leaves(im->unit, (struct question){.subject = whole->class}, &answer) &&
	    answer.leaves.size) {
		memcpy(pieces, answer.leaves.data, answer.leaves.size);
		return (unsigned)(answer.leaves.size / sizeof(*pieces));
	}
	for (uint32_t offset = 0; offset < whole->size; count++) {
		uint32_t left = whole->size - offset;
		enum repr repr = left >= sizeof(void *) ? REPR_POINTER
		                 : left >= 4            ? REPR_I32
		                 : left >= 2            ? REPR_U16
		                                        : REPR_U8;

		pieces[count] = (struct leaf){offset, repr};
		offset += repr_size(repr);
	}
	return count;
}

/* Whoever finds a reference must also find its object as it was made. */
void note_publication(struct ins *store, unsigned type_flags)
{
	if (store && store->in[2] && !store->slot && type_flags & (TYPE_IS_REFERENCE | TYPE_HOLDS_REFERENCES))
		store->flags |= INS_PUBLISHES;
}

struct ins *copy_struct(struct importer *im, struct value address, struct value source)
{
	struct leaf pieces[MAX_UNROLLED_BYTES];
	struct ins *first = NULL;

	if (source.size > MAX_UNROLLED_BYTES) {
		null_check(im, &address);
		call_helper(im, HELPER_copy_bytes, IR_VOID, address, displaced(source, 0),
		            pointer_constant(source.size));
		return NULL;
	}
	unsigned count = split_struct(im, &source, pieces);
	for (unsigned i = 0; i < count; i++) {
		struct value piece = load(im, displaced(source, pieces[i].offset), pieces[i].repr);
		struct ins *stored = store(im, displaced(address, pieces[i].offset), pieces[i].repr, piece);

		first = first ? first : stored;
		address.flags |= VALUE_IS_ACCESSIBLE;
	}
	return first;
}

struct value owned_struct(struct importer *im, struct value value)
{
	if (value.flags & VALUE_IS_OWNED)
		return value;
	struct value copy = new_temporary(im, value.size);
	copy_struct(im, copy, value);
	copy = struct_at(copy, &(struct type_info){.type = value.class, .size = value.size});
	copy.flags |= VALUE_IS_OWNED;
	return copy;
}

void own_borrowed_structs(struct importer *im)
{
	struct frame *frame = im->frame;

	frame->has_borrowed_structs = false;
	unit_spend(im->unit, frame->depth);
	for (uint32_t i = 0; i < frame->depth; i++)
		if (frame->stack[i].type == IR_STRUCT)
			frame->stack[i] = owned_struct(im, frame->stack[i]);
}

struct value load_typed(struct importer *im, struct value address, const struct type_info *type)
{
	if (type->repr != REPR_STRUCT)
		return described(load(im, address, type->repr), type);
	null_check(im, &address);
	return struct_at(address, type);
}

void store_typed(struct importer *im, struct value address, const struct type_info *type, struct value value)
{
	before_side_effect(im);
	note_publication(type->repr == REPR_STRUCT ? copy_struct(im, address, coerce_to_type(im, value, type))
	                                           : store(im, address, type->repr, value),
	                 type->flags);
}

void clear_typed(struct importer *im, struct value address, const struct type_info *type)
{
	struct leaf pieces[MAX_UNROLLED_BYTES];
	struct value whole = struct_at(address, type);
	unsigned count = 1;

	if (type->size > MAX_UNROLLED_BYTES) {
		null_check(im, &address);
		call_helper(im, HELPER_fill_bytes, IR_VOID, address, constant_value(IR_I32, 0),
		            pointer_constant(type->size));
		return;
	}
	if (type->repr == REPR_STRUCT)
		count = split_struct(im, &whole, pieces);
	else
		pieces[0] = (struct leaf){0, type->repr};
	for (unsigned i = 0; i < count; i++) {
		store(im, displaced(address, pieces[i].offset), pieces[i].repr,
		      constant_value(ir_type_of(pieces[i].repr), 0));
		address.flags |= VALUE_IS_ACCESSIBLE;
	}
}

void import_load_indirect(struct importer *im, const struct il_instruction *il)
{
	push(im, load(im, pop_pointer(im), il->parameter));
}

void import_store_indirect(struct importer *im, const struct il_instruction *il)
{
	struct value value = pop(im), address = pop_pointer(im);

	before_side_effect(im);
	store(im, address, il->parameter, value);
}

void import_store_reference(struct importer *im, const struct il_instruction *il)
{
	import_store_indirect(im, il);
	note_publication(im->block->last, TYPE_IS_REFERENCE);
}

void import_load_object(struct importer *im, const struct il_instruction *il)
{
	struct type_info type = type_of_token(im, il);

	push(im, load_typed(im, pop_pointer(im), &type));
}

void import_store_object(struct importer *im, const struct il_instruction *il)
{
	struct type_info type = type_of_token(im, il);
	struct value value = pop(im);

	store_typed(im, pop_pointer(im), &type, value);
}

void import_copy_object(struct importer *im, const struct il_instruction *il)
{
	import_load_object(im, il);
	import_store_object(im, il);
}

void import_clear_object(struct importer *im, const struct il_instruction *il)
{
	struct type_info type = type_of_token(im, il);
	struct value address = pop_pointer(im);

	before_side_effect(im);
	clear_typed(im, address, &type);
}

/* The helpers are C, where a fault is not an exception, so the pointers are tried here. */
static void operate_on_block(struct importer *im, enum helper helper)
{
	struct value size = pop(im);
	struct value source = coerce(im, pop(im), helper == HELPER_copy_bytes ? REPR_POINTER : REPR_I32);
	struct value target = pop_pointer(im);

	if (size.type == IR_I32 && IR_POINTER == IR_I64)
		size = unary(im, IR_ZERO_EXTEND, IR_I64, size);
	size = evaluated(im, coerce(im, size, REPR_POINTER));
	before_side_effect(im);
	struct block *done = new_block(im);
	branch_to(im, COND_EQ, size, pointer_constant(0), done);
	null_check(im, &target);
	if (helper == HELPER_copy_bytes)
		null_check(im, &source);
	call_helper(im, helper, IR_VOID, target, source, size);
	jump_to(im, done);
	begin_block(im, done);
}

void import_copy_block(struct importer *im, const struct il_instruction *il)
{
	(void)il;
	operate_on_block(im, HELPER_copy_bytes);
}

void import_fill_block(struct importer *im, const struct il_instruction *il)
{
	(void)il;
	operate_on_block(im, HELPER_fill_bytes);
}

void import_allocate_stack(struct importer *im, const struct il_instruction *il)
{
	struct value size = evaluated(im, pop_pointer(im));

	(void)il;
	if (im->frame->caller)
		importer_reject(im, "localloc cannot be inlined");
	if (current_region(im)->part == PART_FILTER)
		importer_reject(im, "localloc is used in a filter");
	throw_if(im, COND_UGT, size, pointer_constant(INT32_MAX - 16), HELPER_throw_overflow);
	size = binary(im, IR_AND, binary(im, IR_ADD, size, pointer_constant(16)),
	              constant_value(IR_POINTER, -16));
	vreg bytes = to_vreg(im, &size);
	struct ins *ins = emit(im, IR_ALLOCATE_STACK, IR_POINTER);
	ins->in[0] = bytes;
	im->unit->allocates_stack = true;
	push(im, define(im, ins, IR_POINTER));
}
