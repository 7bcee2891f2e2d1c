/* Library methods that are expanded in place, because their IL is a stand-in or a call would cost more. */
#include "jitcore/compiler/import/importer.h"

static struct value reinterpret(struct importer *im, const struct call_answer *call, struct value value)
{
	const struct type_info *from = call->parameters.data, *to = &call->result;

	if (ir_is_integer(ir_type_of(from->repr)) && ir_is_integer(ir_type_of(to->repr))) {
		value.flags = 0;
		return described(coerce(im, value, to->repr), to);
	}
	struct value bytes = new_temporary(im, from->size > to->size ? from->size : to->size);
	store_typed(im, bytes, from, value);
	return load_typed(im, bytes, to);
}

static bool load_type_object(struct importer *im, handle type, struct value *result)
{
	struct object_answer object;

	if (ask_type_object(im->unit, (struct question){.subject = type}, &object))
		return false;
	*result = pointer_constant(object.address);
	result->flags = VALUE_IS_TYPE_OBJECT | VALUE_IS_ACCESSIBLE | VALUE_IS_NOT_NULL;
	result->class = type;
	return true;
}

static struct value runtime_pointer(struct importer *im, struct value owner, uint32_t offset)
{
	owner.flags = VALUE_IS_ACCESSIBLE;
	return evaluated(im, load(im, member(owner, offset, ALIAS_RUNTIME), REPR_POINTER));
}

static bool expand_get_type(struct importer *im, struct value object, struct value *result)
{
	const struct runtime_layout *layout = im->unit->layout;

	if (object.flags & VALUE_IS_EXACT && object.flags & VALUE_IS_ACCESSIBLE)
		return load_type_object(im, object.class, result);
	if (!im->unit->is_optimizing || im->block->is_cold)
		return false;
	struct merge merge = merge_begin(im);
	struct block *makes = new_cold_block(im);

	object = evaluated(im, object);
	struct value type = runtime_pointer(im, load_vtable(im, object), layout->vtable_type);
	struct value known = runtime_pointer(im, type, layout->type_object);
	branch_to(im, COND_EQ, known, pointer_constant(0), makes);
	merge_arrive(im, &merge, known);
	begin_block(im, makes);
	merge_arrive(im, &merge, call_helper(im, HELPER_type_object, IR_POINTER, object));
	*result = merge_end(im, &merge);
	result->flags = VALUE_IS_ACCESSIBLE | VALUE_IS_NOT_NULL;
	return true;
}

static struct value atomic(struct importer *im, enum ir_op op, const struct value *operands, unsigned count)
{
	vreg in[3] = {0};

	for (unsigned i = 0; i < count; i++)
		in[i] = to_vreg(im, &operands[i]);
	struct ins *ins = emit(im, op, operands[1].type);
	memcpy(ins->in, in, sizeof(in));
	ins->flags = INS_MAY_FAULT;
	return define(im, ins, operands[1].type);
}

static struct value atomic_add(struct importer *im, struct value address, struct value addend)
{
	addend = evaluated(im, addend);
	return binary(im, IR_ADD, atomic(im, IR_FETCH_ADD, (struct value[]){address, addend}, 2), addend);
}

/* Floats, and integers wider than a pointer, are left to the internal calls. */
static bool expand_interlocked(struct importer *im, const struct call_answer *call, struct value *arguments,
                               struct value *result)
{
	if (call->result.repr != REPR_I32 && call->result.repr != REPR_POINTER)
		return false;
	if (call->intrinsic == INTRINSIC_COMPARE_EXCHANGE)
		*result = atomic(im, IR_COMPARE_EXCHANGE, arguments, 3);
	else if (call->intrinsic == INTRINSIC_EXCHANGE)
		*result = atomic(im, IR_EXCHANGE, arguments, 2);
	else if (call->intrinsic == INTRINSIC_ADD)
		*result = atomic_add(im, arguments[0], arguments[1]);
	else
		*result = atomic_add(im, arguments[0],
		                     constant_value(ir_type_of(call->result.repr),
		                                    call->intrinsic == INTRINSIC_INCREMENT ? 1 : -1));
	*result = described(*result, &call->result);
	return true;
}

static bool expand_volatile(struct importer *im, const struct call_answer *call, struct value *arguments,
                            struct value *result)
{
	bool is_read = call->intrinsic == INTRINSIC_VOLATILE_READ;
	const struct type_info *type =
	        is_read ? &call->result : (const struct type_info *)call->parameters.data + 1;

	if (type->size > sizeof(void *) || type->repr == REPR_STRUCT)
		return false;
	im->prefixes = PREFIX_VOLATILE;
	if (is_read)
		*result = load_typed(im, arguments[0], type);
	else
		store_typed(im, arguments[0], type, arguments[1]);
	return true;
}

static bool expand_type_test(struct importer *im, const struct call_answer *call, struct value *arguments,
                             struct value *result)
{
	struct type_info type;

	if (call->intrinsic != INTRINSIC_TYPE_IS_VALUE_TYPE) {
		*result = compare(im, call->intrinsic == INTRINSIC_TYPE_EQUAL ? COND_EQ : COND_NE,
		                  arguments[0], arguments[1]);
		return true;
	}
	if (!(arguments[0].flags & VALUE_IS_TYPE_OBJECT) ||
	    ask_type(im->unit, (struct question){.other = arguments[0].class}, &type))
		return false;
	*result = constant_value(IR_I32, !!(type.flags & TYPE_IS_VALUE));
	return true;
}

bool expand_intrinsic(struct importer *im, const struct call_answer *call, struct value *arguments,
                      struct value *result)
{
	switch ((enum intrinsic)call->intrinsic) {
	case INTRINSIC_NOTHING:
		return true;
	case INTRINSIC_CONSTANT:
		*result = constant_value(IR_I32, call->constant);
		return true;
	case INTRINSIC_BYREF_NEW:
		store(im, arguments[0], REPR_POINTER, arguments[1]);
		return true;
	case INTRINSIC_BYREF_VALUE:
		*result = load(im, arguments[0], REPR_POINTER);
		return true;
	case INTRINSIC_REINTERPRET:
		*result = reinterpret(im, call, arguments[0]);
		return true;
	case INTRINSIC_ARRAY_LENGTH:
		*result = load(im, member(arguments[0], ARRAY_LENGTH_OFFSET, ALIAS_IMMUTABLE), REPR_I32);
		return true;
	case INTRINSIC_ARRAY_POSITION:
		*result = array_position(im, arguments[0], arguments + 1, parameter_count(call));
		return true;
	case INTRINSIC_STRING_LENGTH:
		*result = load(im, member(arguments[0], STRING_LENGTH_OFFSET, ALIAS_IMMUTABLE), REPR_I32);
		return true;
	case INTRINSIC_STRING_CHAR:
		*result = load_indexed(im, arguments[0], arguments[1], STRING_LENGTH_OFFSET,
		                       STRING_CHARS_OFFSET, REPR_U16);
		return true;
	case INTRINSIC_GET_TYPE:
		return expand_get_type(im, arguments[0], result);
	case INTRINSIC_TYPE_FROM_HANDLE:
		return arguments[0].flags & VALUE_IS_TYPE_HANDLE &&
		       load_type_object(im, arguments[0].class, result);
	case INTRINSIC_TYPE_EQUAL:
	case INTRINSIC_TYPE_NOT_EQUAL:
	case INTRINSIC_TYPE_IS_VALUE_TYPE:
		return expand_type_test(im, call, arguments, result);
	case INTRINSIC_SQUARE_ROOT:
	case INTRINSIC_ABSOLUTE:
		if (!ir_is_float(arguments[0].type))
			return false;
		*result = unary(im, call->intrinsic == INTRINSIC_ABSOLUTE ? IR_ABS : IR_SQRT,
		                arguments[0].type, arguments[0]);
		return true;
	case INTRINSIC_COMPARE_EXCHANGE:
	case INTRINSIC_EXCHANGE:
	case INTRINSIC_ADD:
	case INTRINSIC_INCREMENT:
	case INTRINSIC_DECREMENT:
		return expand_interlocked(im, call, arguments, result);
	case INTRINSIC_VOLATILE_READ:
	case INTRINSIC_VOLATILE_WRITE:
		return expand_volatile(im, call, arguments, result);
	case INTRINSIC_FENCE:
		emit(im, IR_FENCE, IR_VOID);
		return true;
	case INTRINSIC_NEEDS_CALLER:
		if (im->frame->caller)
			importer_reject(im, "a method that needs its frame cannot be inlined");
		return false;
	case INTRINSIC_NONE:
		break;
	}
	return false;
}
