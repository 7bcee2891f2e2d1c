/* Allocating, boxing and casting objects. The baseline tier calls helpers, which is shorter. */
#include "jitcore/compiler/import/importer.h"
#include "jitcore/compiler/target/arch.h"

enum { KNOWN_OBJECT = VALUE_IS_OBJECT | VALUE_IS_EXACT | VALUE_IS_ACCESSIBLE | VALUE_IS_NOT_NULL };

struct class_answer class_of(struct importer *im, handle type)
{
	struct class_answer class;

	require(im, ask_class(im->unit, (struct question){.subject = type}, &class));
	return class;
}

/* A vtable's address is a 32-bit value on every CPU. */
struct value load_vtable(struct importer *im, struct value object)
{
	return load(im, member(object, 0, ALIAS_IMMUTABLE), REPR_I32);
}

struct value vtable_member(struct importer *im, struct value vtable, uint32_t offset)
{
	vtable.flags = VALUE_IS_ACCESSIBLE;
	return load(im, member(vtable, offset, ALIAS_IMMUTABLE), REPR_I32);
}

struct value known_object(uint64_t address, handle class)
{
	struct value object = pointer_constant(address);

	object.flags = KNOWN_OBJECT;
	object.class = class;
	return object;
}

struct value current_thread(struct importer *im)
{
	struct value thread = define(im, emit(im, IR_THREAD, IR_POINTER), IR_POINTER);

	thread.flags = VALUE_IS_ACCESSIBLE;
	return thread;
}

static struct value call_allocator(struct importer *im, const struct class_answer *class,
                                   const struct value *length)
{
	if (length)
		return call_helper(im, HELPER_new_vector, IR_POINTER, pointer_constant(class->vtable),
		                   *length);
	return call_helper(im, HELPER_new_object, IR_POINTER, pointer_constant(class->vtable));
}

/* `length` is a vector's, or NULL. */
struct value allocate(struct importer *im, const struct class_answer *class, const struct value *length)
{
	if (!im->unit->is_optimizing || !class->free_list || im->block->is_cold)
		return call_allocator(im, class, length);
	struct merge merge = merge_begin(im);
	struct block *refill = new_cold_block(im);
	struct value list = member(current_thread(im),
	                           im->unit->layout->thread_free_lists + class->free_list * sizeof(void *),
	                           ALIAS_RUNTIME);
	struct value object = evaluated(im, load(im, list, REPR_POINTER));
	branch_to(im, COND_EQ, object, pointer_constant(0), refill);
	object.flags = VALUE_IS_ACCESSIBLE;
	struct value header = member(object, 0, ALIAS_RUNTIME);
	store(im, list, REPR_POINTER, load(im, header, REPR_POINTER));
	store(im, header, REPR_POINTER, pointer_constant(class->vtable));
	if (length)
		store(im, displaced(header, ARRAY_LENGTH_OFFSET), REPR_POINTER, *length);
	merge_arrive(im, &merge, object);
	begin_block(im, refill);
	merge_arrive(im, &merge, call_allocator(im, class, length));
	return merge_end(im, &merge);
}

struct value allocate_object(struct importer *im, handle type)
{
	struct class_answer class = class_of(im, type);
	struct value object = allocate(im, &class, NULL);

	object.flags = KNOWN_OBJECT;
	object.class = type;
	return evaluated(im, object);
}

static void call_nullable(struct importer *im, handle type, enum call_variant variant)
{
	struct call_answer call;

	require(im, ask_call(im->unit, (struct question){.subject = type, .variant = variant}, &call));
	call_with_stack(im, &call, false);
}

struct value box_value(struct importer *im, struct value value, const struct type_info *type)
{
	if (type->flags & TYPE_IS_NULLABLE) {
		push(im, value);
		call_nullable(im, type->type, CALL_BOX_NULLABLE);
		return pop(im);
	}
	value = coerce_to_type(im, value, type);
	struct value box = allocate_object(im, type->type);
	store_typed(im, member(box, OBJECT_HEADER_SIZE, ALIAS_ANY), type, value);
	return box;
}

/* Generic code boxes a value only to test it for null, or to unbox it again. Neither needs the box. */
static bool skip_box(struct importer *im, const struct type_info *type)
{
	struct frame *frame = im->frame;

	if (frame->marks[frame->next] & MARK_LABEL || type->flags & TYPE_IS_NULLABLE)
		return false;
	struct il_instruction next = il_decode(frame->il, frame->il_size, frame->next);
	struct type_info unboxed;
	if (next.action == IL_unbox_any && !ask_type(im->unit, about_token(im, &next), &unboxed) &&
	    unboxed.type == type->type) {
		push(im, described(coerce_to_type(im, pop(im), type), type));
		frame->next = next.next;
		return true;
	}
	if (next.action == IL_null && !(frame->marks[next.next] & MARK_LABEL)) {
		uint8_t action = il_decode(frame->il, frame->il_size, next.next).action;

		if (action != IL_compare && action != IL_branch)
			return false;
	} else if (next.action != IL_branch_on_zero) {
		return false;
	}
	pop(im);
	push(im, pointer_constant(1));
	return true;
}

void import_box(struct importer *im, const struct il_instruction *il)
{
	struct type_info type = type_of_token(im, il);

	if (type.flags & TYPE_IS_VALUE && !skip_box(im, &type))
		push(im, box_value(im, pop(im), &type));
}

static enum relation static_relation(struct importer *im, const struct value *object, handle type)
{
	struct relation_answer answer;
	struct question question = {
	        .subject = object->class, .other = type, .variant = !!(object->flags & VALUE_IS_EXACT)};

	if (is_constant(object) && !object->constant)
		return RELATION_ALWAYS;
	if (!im->unit->is_optimizing || !(object->flags & VALUE_IS_OBJECT) || !object->class ||
	    ask_relation(im->unit, question, &answer))
		return RELATION_UNKNOWN;
	return answer.relation;
}

static struct value cast_inline(struct importer *im, struct value object, const struct type_info *type,
                                const struct class_answer *class, enum helper helper)
{
	struct merge merge = merge_begin(im);
	struct block *passes = new_block(im),
	             *fails = helper == HELPER_cast ? new_cold_block(im) : new_block(im);

	object = evaluated(im, object);
	branch_to(im, COND_EQ, object, pointer_constant(0), passes);
	struct value found = load_vtable(im, object);
	if (!(type->flags & (TYPE_IS_FINAL | TYPE_IS_VALUE)))
		found = vtable_member(
		        im, found, im->unit->layout->vtable_ancestors + class->depth * sizeof(low_address));
	branch_to(im, COND_NE, found, constant_value(IR_I32, class->vtable), fails);
	jump_to(im, passes);
	begin_block(im, passes);
	merge_arrive(im, &merge, object);
	begin_block(im, fails);
	if (helper == HELPER_cast) {
		call_helper(im, helper, IR_POINTER, object, pointer_constant(class->vtable));
		end_unreachable(im);
	} else {
		merge_arrive(im, &merge, pointer_constant(0));
	}
	return merge_end(im, &merge);
}

struct value recall_cast(struct importer *im, struct value from, struct value to, struct block *passes,
                         struct block *asks)
{
	from.flags = VALUE_IS_ACCESSIBLE;
	struct value table = evaluated(im, load(im, member(from, 0, ALIAS_RUNTIME), REPR_POINTER));
	table.flags = VALUE_IS_ACCESSIBLE;
	struct value mask =
	        load(im, member(table, offsetof(struct dispatch_table, mask), ALIAS_RUNTIME), REPR_I32);
	struct value index = binary(im, IR_AND, mask, binary(im, IR_SHR, to, constant_value(IR_I32, 3)));
	struct value offset =
	        binary(im, IR_MUL, index, constant_value(IR_I32, sizeof(struct dispatch_entry)));
	struct value entry = evaluated(im, binary(im, IR_ADD, table, coerce(im, offset, REPR_POINTER)));
	entry.flags = VALUE_IS_ACCESSIBLE;
	entry = member(entry, offsetof(struct dispatch_table, entries), ALIAS_RUNTIME);
	branch_to(im, COND_NE, load(im, entry, REPR_I32), to, asks);
	/* Read out of order, a new entry's answer is CAST_UNKNOWN. */
	struct value answer = load(im, displaced(entry, offsetof(struct dispatch_entry, value)), REPR_I32);
	answer = evaluated(im, answer);
	branch_to(im, COND_EQ, answer, constant_value(IR_I32, CAST_SUCCEEDS), passes);
	return answer;
}

static struct value cast_remembered(struct importer *im, struct value object, low_address vtable,
                                    enum helper helper)
{
	struct merge merge = merge_begin(im);
	struct block *passes = new_block(im), *asks = new_cold_block(im);
	struct value wanted = constant_value(IR_I32, vtable);

	object = evaluated(im, object);
	branch_to(im, COND_EQ, object, pointer_constant(0), passes);
	struct value found = evaluated(im, load_vtable(im, object));
	branch_to(im, COND_EQ, found, wanted, passes);
	struct value answer = recall_cast(im, found, wanted, passes, asks);
	if (helper == HELPER_cast) {
		jump_to(im, asks);
	} else {
		branch_to(im, COND_NE, answer, constant_value(IR_I32, CAST_FAILS), asks);
		merge_arrive(im, &merge, pointer_constant(0));
	}
	begin_block(im, passes);
	merge_arrive(im, &merge, object);
	begin_block(im, asks);
	merge_arrive(im, &merge, call_helper(im, helper, IR_POINTER, object, pointer_constant(vtable)));
	return merge_end(im, &merge);
}

static void cast_top(struct importer *im, const struct type_info *type, enum helper helper)
{
	struct value object = pop_pointer(im);
	enum relation relation = static_relation(im, &object, type->type);

	if (relation == RELATION_ALWAYS || (relation == RELATION_NEVER && helper == HELPER_is_instance)) {
		push(im, relation == RELATION_ALWAYS ? object : pointer_constant(0));
		return;
	}
	struct class_answer class = class_of(im, type->type);
	if (!im->unit->is_optimizing || im->block->is_cold)
		object = call_helper(im, helper, IR_POINTER, object, pointer_constant(class.vtable));
	else if (class.is_ancestor_test_enough)
		object = cast_inline(im, object, type, &class, helper);
	else
		object = cast_remembered(im, object, class.vtable, helper);
	push(im, type->flags & TYPE_IS_REFERENCE ? described(object, type) : object);
}

void import_cast(struct importer *im, const struct il_instruction *il)
{
	struct type_info type = type_of_token(im, il);

	cast_top(im, &type, il->parameter);
}

static struct value pop_unboxed_address(struct importer *im, const struct type_info *type)
{
	struct value box = evaluated(im, pop_pointer(im));
	low_address vtable = class_of(im, type->type).vtable;

	if (im->unit->is_optimizing) {
		struct block *other = new_cold_block(im), *done = new_block(im);

		branch_to(im, COND_NE, load_vtable(im, box), constant_value(IR_I32, vtable), other);
		jump_to(im, done);
		begin_block(im, other);
		call_helper(im, HELPER_check_unbox, IR_VOID, box, pointer_constant(vtable));
		jump_to(im, done);
		begin_block(im, done);
	} else {
		call_helper(im, HELPER_check_unbox, IR_VOID, box, pointer_constant(vtable));
	}
	box.flags = VALUE_IS_ACCESSIBLE;
	return member(box, OBJECT_HEADER_SIZE, ALIAS_ANY);
}

void import_unbox(struct importer *im, const struct il_instruction *il)
{
	struct type_info type = type_of_token(im, il);

	if (!(type.flags & TYPE_IS_VALUE))
		importer_reject(im, "unbox needs a value type");
	if (!(type.flags & TYPE_IS_NULLABLE)) {
		push(im, pop_unboxed_address(im, &type));
		return;
	}
	struct value copy = new_temporary(im, type.size);
	call_nullable(im, type.type, CALL_UNBOX_NULLABLE);
	store_typed(im, copy, &type, pop(im));
	push(im, copy);
}

void import_unbox_any(struct importer *im, const struct il_instruction *il)
{
	struct type_info type = type_of_token(im, il);

	if (type.flags & TYPE_IS_NULLABLE)
		call_nullable(im, type.type, CALL_UNBOX_NULLABLE);
	else if (type.flags & TYPE_IS_VALUE)
		push(im, load_typed(im, pop_unboxed_address(im, &type), &type));
	else
		cast_top(im, &type, HELPER_cast);
}

void import_string(struct importer *im, const struct il_instruction *il)
{
	struct object_answer string;

	require(im, ask_string(im->unit, about_token(im, il), &string));
	push(im, known_object(string.address, string.class));
}

void import_token(struct importer *im, const struct il_instruction *il)
{
	struct token_answer token;

	require(im, ask_token(im->unit, about_token(im, il), &token));
	struct value value = pointer_constant(token.value);
	if (token.is_type) {
		value.flags = VALUE_IS_TYPE_HANDLE;
		value.class = token.value;
	}
	push(im, value);
}

/* A TypedReference holds a type handle, the value's address, and the type handle again. */
enum {
	REFERENCE_VALUE = sizeof(void *),
	REFERENCE_TYPE = 2 * sizeof(void *),
	REFERENCE_SIZE = 3 * sizeof(void *)
};

void import_make_reference(struct importer *im, const struct il_instruction *il)
{
	struct value type = pointer_constant(type_of_token(im, il).type);
	struct value reference = new_temporary(im, REFERENCE_SIZE);

	store(im, reference, REPR_POINTER, type);
	store(im, displaced(reference, REFERENCE_VALUE), REPR_POINTER, pop_pointer(im));
	store(im, displaced(reference, REFERENCE_TYPE), REPR_POINTER, type);
	push(im, struct_at(reference, &(struct type_info){.size = REFERENCE_SIZE}));
}

static struct value pop_typed_reference(struct importer *im)
{
	return displaced(
	        coerce_to_type(im, pop(im), &(struct type_info){.size = REFERENCE_SIZE, .repr = REPR_STRUCT}),
	        0);
}

void import_reference_value(struct importer *im, const struct il_instruction *il)
{
	struct value type = pointer_constant(type_of_token(im, il).type), reference = pop_typed_reference(im);

	throw_if(im, COND_NE, load(im, reference, REPR_POINTER), type, HELPER_throw_invalid_cast);
	push(im, load(im, displaced(reference, REFERENCE_VALUE), REPR_POINTER));
}

void import_reference_type(struct importer *im, const struct il_instruction *il)
{
	(void)il;
	push(im, load(im, pop_typed_reference(im), REPR_POINTER));
}
