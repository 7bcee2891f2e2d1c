/* Instance and static fields, and the class constructors that statics wait for. */
#include "jitcore/compiler/import/importer.h"

void ensure_initialized(struct importer *im, struct class_guard guard)
{
	if (!guard.vtable || guard.vtable == im->initialized_class ||
	    guard.vtable == im->frame->body.initializes)
		return;
	struct value vtable = pointer_constant(guard.vtable);
	before_side_effect(im);
	im->initialized_class = guard.vtable;
	if (!im->unit->is_optimizing) {
		call_helper(im, HELPER_initialize_class, IR_VOID, vtable);
		return;
	}
	struct block *run = new_cold_block(im), *done = new_block(im);
	vtable.flags = VALUE_IS_ACCESSIBLE;
	struct value flag =
	        load(im, member(vtable, im->unit->layout->vtable_is_initialized, ALIAS_RUNTIME), REPR_U8);
	im->block->last->flags |= INS_VOLATILE;
	branch_to(im, COND_EQ, flag, constant_value(IR_I32, 0), run);
	jump_to(im, done);
	begin_block(im, run);
	call_helper(im, HELPER_initialize_class, IR_VOID, vtable);
	jump_to(im, done);
	begin_block(im, done);
}

/* Also runs the class constructor, while the operands are still on the stack and so safe from it. */
static struct field_answer field_of_token(struct importer *im, const struct il_instruction *il)
{
	struct field_answer field;

	require(im, ask_field(im->unit, about_token(im, il), &field));
	if (il->parameter == FIELD_STATIC && !field.is_static)
		importer_reject(im, "an instance field is used as a static");
	ensure_initialized(im, field.guard);
	return field;
}

static struct value thread_static_address(struct importer *im, const struct field_answer *field)
{
	const struct runtime_layout *layout = im->unit->layout;
	struct value name = pointer_constant(field->field);

	if (!im->unit->is_optimizing || im->block->is_cold)
		return call_helper(im, HELPER_thread_static_address, IR_POINTER, name);
	struct merge merge = merge_begin(im);
	struct block *makes = new_cold_block(im);
	struct value thread = current_thread(im);
	struct value count = load(im, member(thread, layout->thread_static_count, ALIAS_RUNTIME), REPR_I32);

	branch_to(im, COND_LE, count, constant_value(IR_I32, (int64_t)field->place), makes);
	struct value blocks = load(im, member(thread, layout->thread_statics, ALIAS_RUNTIME), REPR_POINTER);
	blocks.flags = VALUE_IS_ACCESSIBLE;
	struct value block = load(im, member(blocks, (int64_t)(field->place * sizeof(void *)), ALIAS_RUNTIME),
	                          REPR_POINTER);
	block = evaluated(im, block);
	branch_to(im, COND_EQ, block, pointer_constant(0), makes);
	merge_arrive(im, &merge, block);
	begin_block(im, makes);
	merge_arrive(im, &merge, call_helper(im, HELPER_thread_static_address, IR_POINTER, name));
	return merge_end(im, &merge);
}

static struct value static_address(struct importer *im, const struct field_answer *field)
{
	struct value address =
	        field->is_thread_static ? thread_static_address(im, field) : pointer_constant(field->place);

	address.flags = VALUE_IS_ACCESSIBLE;
	address.alias = ALIAS_STATIC;
	return address;
}

/* Takes the instance off the stack, if the instruction has one. */
static struct value pop_field_address(struct importer *im, const struct il_instruction *il,
                                      const struct field_answer *field)
{
	if (field->is_static) {
		if (il->parameter == FIELD_OF_INSTANCE)
			pop(im);
		return static_address(im, field);
	}
	struct value instance = pop(im);
	if (instance.type != IR_STRUCT)
		instance = coerce(im, instance, REPR_POINTER);
	else if (!field->is_in_value_type || field->place + field->type.size > instance.size)
		importer_reject(im, "the field is not in the struct on the stack");
	if (field->is_in_value_type)
		return displaced(instance, (int64_t)field->place);
	return member(instance, (int64_t)field->place, instance.constant ? ALIAS_ANY : ALIAS_FIELD);
}

/* Whether the stack holds a one-field struct itself, as a scalar, and not a pointer to it. */
static bool is_scalar_struct(const struct value *value, const struct field_answer *field)
{
	if (field->is_static || !field->is_in_value_type || value->type == IR_STRUCT)
		return false;
	return value->type != IR_POINTER ||
	       (value->class == field->owner && !(value->flags & (VALUE_IS_OBJECT | VALUE_IS_TYPE_HANDLE))) ||
	       value->flags & VALUE_IS_TYPE_HANDLE;
}

void import_load_field(struct importer *im, const struct il_instruction *il)
{
	struct field_answer field = field_of_token(im, il);
	struct frame *frame = im->frame;

	if (frame->depth && is_scalar_struct(&frame->stack[frame->depth - 1], &field)) {
		push(im, described(coerce_to_type(im, pop(im), &field.type), &field.type));
		return;
	}
	struct value address = pop_field_address(im, il, &field);
	if (!field.is_constant)
		push(im, load_typed(im, address, &field.type));
	else if (field.constant_class)
		push(im, known_object((uint64_t)field.constant, field.constant_class));
	else
		push(im, described(constant_value(ir_type_of(field.type.repr), field.constant), &field.type));
}

void import_store_field(struct importer *im, const struct il_instruction *il)
{
	struct field_answer field = field_of_token(im, il);
	struct value value = pop(im);

	store_typed(im, pop_field_address(im, il, &field), &field.type, value);
}

void import_field_address(struct importer *im, const struct il_instruction *il)
{
	struct field_answer field = field_of_token(im, il);
	struct value address = pop_field_address(im, il, &field);

	/* Unsafe code computes offsets from null and other bare numbers. */
	if (!field.is_in_value_type)
		null_check(im, &address);
	push(im, address);
}
