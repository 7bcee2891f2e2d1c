/* Calls of every kind, constructors included. */
#include "jitcore/compiler/import/importer.h"
#include "jitcore/compiler/target/target.h"

struct ins *emit_call(struct importer *im, const struct value *cell, enum ir_type result,
                      struct vreg_list *list)
{
	vreg through = is_constant(cell) ? 0 : to_vreg(im, cell);
	struct ins *call = emit(im, IR_CALL, result);

	call->in[0] = through;
	call->constant = through ? 0 : cell->constant;
	call->list = list;
	return call;
}

static bool keeps_memory(enum helper helper)
{
	return helper <= HELPER_check_unbox || helper == HELPER_thread_static_address ||
	       helper >= HELPER_remainder;
}

struct value call_helper_with(struct importer *im, enum helper helper, enum ir_type result,
                              const struct value *arguments, unsigned count)
{
	struct vreg_list *list = unit_new_list(im->unit, count);
	struct value cell = pointer_constant(im->unit->layout->helper_cells[helper]);

	for (unsigned i = 0; i < count; i++)
		list->items[i] = to_vreg(im, &arguments[i]);
	struct ins *call = emit_call(im, &cell, result, list);
	if (keeps_memory(helper))
		call->flags = INS_KEEPS_MEMORY;
	return result == IR_VOID ? (struct value){0} : define(im, call, result);
}

/* Finds the cell to call through. A delegate's receiver is replaced. */
static struct value dispatch_cell(struct importer *im, const struct call_answer *call, struct value *receiver)
{
	const struct runtime_layout *layout = im->unit->layout;
	struct value cell = pointer_constant(call->cell);

	if (call->dispatch == DISPATCH_SLOT) {
		cell = vtable_member(im, load_vtable(im, *receiver), call->slot_offset);
	} else if (call->dispatch == DISPATCH_LOOKUP) {
		null_check(im, receiver);
	} else if (call->dispatch == DISPATCH_DELEGATE) {
		cell = load(im, member(*receiver, layout->delegate_cell, ALIAS_ANY), REPR_POINTER);
		receiver->flags |= VALUE_IS_ACCESSIBLE;
		*receiver = load(im, member(*receiver, layout->delegate_receiver, ALIAS_ANY), REPR_POINTER);
	}
	return cell;
}

/* A frame can be left early only if the callee needs nothing in it. */
static bool can_leave_frame(struct importer *im, const struct call_answer *call, const struct vreg_list *list)
{
	const struct type_info *parameters = call->parameters.data;
	struct frame *frame = im->frame;
	struct argument_cursor cursor = {0};

	if (frame->caller || frame->depth || current_region(im)->part != PART_METHOD ||
	    call->result.repr == REPR_STRUCT || call->result.repr != frame->body.result.repr ||
	    call->intrinsic == INTRINSIC_NEEDS_CALLER)
		return false;
	for (uint32_t i = 0; i < parameter_count(call); i++)
		if (parameters[i].repr == REPR_STRUCT)
			return false;
	for (uint32_t i = 0; i < list->count; i++)
		target_next_argument(&cursor, im->unit->vregs[list->items[i]].type);
	return !cursor.stack_size;
}

static struct value call_through(struct importer *im, const struct call_answer *call,
                                 const struct value *cell, const struct value *arguments)
{
	uint32_t count = call->has_this + parameter_count(call);
	bool has_hidden_result = call->result.repr == REPR_STRUCT;
	struct vreg_list *list = unit_new_list(im->unit, count + has_hidden_result);
	enum ir_type type = has_hidden_result ? IR_VOID : ir_type_of(call->result.repr);
	struct value result = {0};

	for (uint32_t i = 0; i < count; i++)
		list->items[i + (has_hidden_result && i >= call->has_this)] = to_vreg(im, &arguments[i]);
	if (has_hidden_result) {
		result = struct_at(new_temporary(im, call->result.size), &call->result);
		result.flags |= VALUE_IS_OWNED;
		list->items[call->has_this] = to_vreg(im, &result);
	}
	struct ins *ins = emit_call(im, cell, type, list);
	if (im->prefixes & PREFIX_TAIL && can_leave_frame(im, call, list)) {
		ins->flags = INS_TAIL_CALL;
		emit(im, IR_UNREACHABLE, IR_VOID);
		end_block(im, NULL, NULL);
	} else if (type != IR_VOID) {
		/* C leaves the upper bits of a narrow result undefined. */
		result = described(coerce(im, define(im, ins, type), call->result.repr), &call->result);
	}
	return result;
}

/* Pops the parameters into a new array, which has room for `this` before them. */
static struct value *pop_arguments(struct importer *im, const struct call_answer *call)
{
	const struct type_info *parameters = call->parameters.data;
	uint32_t count = parameter_count(call);
	struct value *arguments = unit_take(im->unit, (count + 1) * sizeof(*arguments));

	while (count--) {
		struct value value = coerce_to_type(im, pop(im), &parameters[count]);

		arguments[call->has_this + count] = value.type == IR_STRUCT ? owned_struct(im, value) : value;
	}
	return arguments;
}

static struct value prepare_receiver(struct importer *im, const struct call_answer *call,
                                     struct value receiver)
{
	if (call->receiver == RECEIVER_UNBOX) {
		null_check(im, &receiver);
		return member(receiver, OBJECT_HEADER_SIZE, ALIAS_ANY);
	}
	if (call->receiver == RECEIVER_AS_IS)
		return receiver;
	struct type_info type;
	require(im, ask_type(im->unit, (struct question){.other = im->constraint}, &type));
	receiver = load_typed(im, receiver, &type);
	return call->receiver == RECEIVER_BOX ? box_value(im, receiver, &type) : receiver;
}

static struct value invoke_as_given(struct importer *im, const struct call_answer *call,
                                    struct value *arguments)
{
	struct value result = {0};

	if ((call->intrinsic && expand_intrinsic(im, call, arguments, &result)) ||
	    try_inline(im, call, arguments, &result))
		return result;
	struct value cell = dispatch_cell(im, call, &arguments[0]);
	result = call_through(im, call, &cell, arguments);
	if (call->never_returns && im->block)
		end_unreachable(im);
	return result;
}

static struct value invoke_on_class(struct importer *im, const struct call_answer *direct,
                                    struct value *arguments)
{
	null_check(im, &arguments[0]);
	arguments[0].flags |= VALUE_IS_OBJECT | VALUE_IS_EXACT;
	arguments[0].class = direct->owner.type;
	arguments[0] = prepare_receiver(im, direct, arguments[0]);
	return invoke_as_given(im, direct, arguments);
}

/* Tests for the class that the profile found likely, and calls that class's method directly. */
static struct value invoke_guarded(struct importer *im, const struct call_answer *call,
                                   const struct call_answer *direct, struct likely_class likely,
                                   struct value *arguments)
{
	struct merge merge = merge_begin(im);
	struct block *other = new_block(im);
	struct value receiver = arguments[0] = evaluated(im, arguments[0]);
	float share = (float)likely.share / 101;

	for (uint32_t i = 1; i <= parameter_count(call); i++)
		arguments[i] = evaluated(im, arguments[i]);
	branch_to(im, COND_NE, load_vtable(im, receiver), constant_value(IR_I32, likely.class), other);
	im->block->weight *= share;
	other->weight *= 1 - share;
	arguments[0].flags = receiver.flags |= VALUE_IS_ACCESSIBLE;
	struct value result = invoke_on_class(im, direct, arguments);
	merge_arrive(im, &merge, result);
	begin_block(im, other);
	arguments[0] = receiver;
	result = invoke_as_given(im, call, arguments);
	merge_arrive(im, &merge, result);
	result = merge_end(im, &merge);
	return result.type == IR_STRUCT || result.type == IR_VOID ? result : described(result, &call->result);
}

static struct value invoke(struct importer *im, const struct call_answer *call, struct value *arguments)
{
	struct question question = {.subject = call->method, .variant = CALL_ON_CLASS};
	struct call_answer direct;

	before_side_effect(im);
	if (call->dispatch != DISPATCH_SLOT && call->dispatch != DISPATCH_LOOKUP)
		return invoke_as_given(im, call, arguments);
	profile_receiver(im, &arguments[0]);
	if (!im->unit->is_optimizing || im->block->is_cold || call->intrinsic || im->prefixes & PREFIX_TAIL)
		return invoke_as_given(im, call, arguments);

	struct likely_class likely = profile_likely_class(&im->frame->profile, im->frame->offset);
	if (arguments[0].flags & VALUE_IS_EXACT)
		question.other = arguments[0].class;
	else if (profile_should_guard(likely, call->is_interface_call))
		question.token = likely.class;
	if (!(question.other | question.token) || ask_call(im->unit, question, &direct))
		return invoke_as_given(im, call, arguments);
	return question.other ? invoke_on_class(im, &direct, arguments)
	                      : invoke_guarded(im, call, &direct, likely, arguments);
}

void call_with_stack(struct importer *im, struct call_answer *call, bool checks_receiver)
{
	struct value cell = call->dispatch == DISPATCH_OPERAND ? pop_pointer(im) : (struct value){0};
	struct value *arguments = pop_arguments(im, call), result;

	if (call->has_this) {
		arguments[0] = prepare_receiver(im, call, pop_pointer(im));
		if (checks_receiver && call->dispatch == DISPATCH_DIRECT &&
		    call->intrinsic != INTRINSIC_STRING_LENGTH && call->intrinsic != INTRINSIC_STRING_CHAR)
			null_check(im, &arguments[0]);
	}
	if (call->dispatch == DISPATCH_OPERAND) {
		before_side_effect(im);
		result = call_through(im, call, &cell, arguments);
	} else {
		result = invoke(im, call, arguments);
	}
	if (im->block && call->result.repr != REPR_VOID)
		push(im, result);
}

static struct call_answer call_of_token(struct importer *im, const struct il_instruction *il,
                                        enum call_variant variant)
{
	struct question question = about_token(im, il);
	struct call_answer call;

	question.variant = variant;
	question.other = variant == CALL_VIRTUAL ? im->constraint : 0;
	require(im, ask_call(im->unit, question, &call));
	return call;
}

void import_call(struct importer *im, const struct il_instruction *il)
{
	struct call_answer call =
	        call_of_token(im, il, im->prefixes & PREFIX_READ_ONLY ? CALL_READ_ONLY : il->parameter);

	call_with_stack(im, &call, il->parameter == CALL_VIRTUAL);
}

void import_jump_to_method(struct importer *im, const struct il_instruction *il)
{
	struct call_answer call = call_of_token(im, il, CALL_PLAIN);

	for (uint32_t i = 0; i < im->frame->body.argument_count; i++)
		push(im, read_variable(im, &im->frame->variables[i]));
	im->prefixes = PREFIX_TAIL;
	call_with_stack(im, &call, false);
	if (im->block)
		import_return(im, il);
}

void import_new_object(struct importer *im, const struct il_instruction *il)
{
	struct call_answer call = call_of_token(im, il, CALL_NEW);

	if (!call.has_this) {
		call_with_stack(im, &call, false);
		return;
	}
	struct value *arguments = pop_arguments(im, &call), created;
	if (call.owner.flags & TYPE_IS_VALUE) {
		created = new_temporary(im, call.owner.size);
		clear_typed(im, created, &call.owner);
	} else {
		created = allocate_object(im, call.owner.type);
	}
	arguments[0] = created;
	invoke(im, &call, arguments);
	if (!im->block)
		return;
	if (call.owner.flags & TYPE_IS_VALUE)
		created = load_typed(im, created, &call.owner);
	if (created.type == IR_STRUCT)
		created.flags |= VALUE_IS_OWNED;
	push(im, created);
}

void import_function_pointer(struct importer *im, const struct il_instruction *il)
{
	struct call_answer call = call_of_token(im, il, CALL_POINTER);

	if (il->parameter == CALL_VIRTUAL) {
		struct value object = pop_pointer(im);

		null_check(im, &object);
		if (call.dispatch != DISPATCH_DIRECT) {
			push(im, call_helper(im, HELPER_virtual_function, IR_POINTER, object,
			                     pointer_constant(call.method)));
			return;
		}
	}
	push(im, pointer_constant(call.cell));
}
