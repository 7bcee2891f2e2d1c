/*
 * On-stack replacement. A frame that has looped for long calls a better compilation of its own method, which
 * takes every variable as an argument and starts at that loop, and then returns what that returns. A variable
 * whose address is taken is handed over as that address, since anything may have kept a pointer to it.
 */
#include "jitcore/compiler/import/importer.h"

enum { TURNS_BEFORE_PROFILING = 4000, TURNS_PROFILED = 20000 };

/* The address of a struct result comes first, then each variable that the IL mentions. */
static struct vreg_list *new_handover_list(struct importer *im)
{
	struct vreg_list *list = unit_new_list(im->unit, im->frame->variable_count + 1);

	list->count = 0;
	return list;
}

/* The optimizer gets a copy of its own, which may go to registers, if no pointer to the variable is ever
 * kept. */
static vreg receive_by_address(struct importer *im, struct variable *variable, bool may_move)
{
	struct value address = incoming_pointer(im, variable->mentions);

	address.alias = ALIAS_FRAME;
	if (may_move) {
		give_home(im, variable);
		write_variable(im, variable, load_typed(im, address, &variable->type));
	} else {
		variable->home = address;
	}
	return address.base;
}

void define_loop_parameters(struct importer *im)
{
	struct frame *frame = im->frame;
	uint32_t start = (uint32_t)im->unit->request->loop_offset;

	if (start >= frame->il_size || !(frame->marks[start] & MARK_LOOP) || region_at(frame, start)->handler)
		importer_reject(im, "no loop can be entered at the given offset");
	struct vreg_list *list = new_handover_list(im);
	const bool *escapes =
	        im->unit->is_optimizing && frame->has_variable_addresses ? find_escaping_variables(im) : NULL;

	emit(im, IR_PARAMETERS, IR_VOID)->list = list;
	if (frame->body.result.repr == REPR_STRUCT) {
		frame->result_address = incoming_pointer(im, 1);
		list->items[list->count++] = frame->result_address.base;
	}
	for (uint32_t i = 0; i < frame->variable_count; i++) {
		struct variable *variable = &frame->variables[i];

		if (variable->has_address)
			list->items[list->count++] = receive_by_address(im, variable, escapes && !escapes[i]);
		else if (variable->mentions)
			list->items[list->count++] = receive_argument(im, variable);
	}
}

static bool wants_exit(struct importer *im, uint32_t offset)
{
	const struct compile_request *request = im->unit->request;
	struct frame *frame = im->frame;

	if (!request->leaves_long_loops || frame->caller || frame->depth || region_at(frame, offset)->handler)
		return false;
	/* Code made for one long loop knows nothing of the loops that follow it. */
	return request->tier != TIER_OPTIMIZED ||
	       (request->loop_offset != NO_IL_OFFSET && is_unseen(frame, offset));
}

static void prepare_exit(struct importer *im)
{
	struct loop_exit *exit = &im->loop_exit;
	struct block *entry = im->unit->first_block;
	struct ins *start = unit_new_ins(im->unit, IR_STORE, IR_I32);

	exit->block = unit_new_block(im->unit, NO_CLAUSE, 0);
	exit->block->is_cold = true;
	exit->counter = new_temporary(im, sizeof(struct loop_counter));
	exit->cell.type.repr = REPR_POINTER;
	give_home(im, &exit->cell);
	start->variant = REPR_I32;
	start->slot = exit->counter.slot;
	start->constant =
	        im->unit->request->tier == TIER_INSTRUMENTED ? TURNS_PROFILED : TURNS_BEFORE_PROFILING;
	block_insert_before(entry, entry->first->next, start);
}

void count_loop_turn(struct importer *im, uint32_t offset)
{
	struct loop_exit *exit = &im->loop_exit;

	if (!wants_exit(im, offset))
		return;
	if (!exit->block)
		prepare_exit(im);
	struct block *leave = new_cold_block(im), *stay = new_block(im);
	emit(im, IR_COUNTDOWN, IR_I32)->slot = exit->counter.slot;
	end_block(im, leave, stay);
	begin_block(im, leave);
	write_variable(im, &exit->cell,
	               call_helper(im, HELPER_loop_entry, IR_POINTER, exit->counter,
	                           constant_value(IR_I32, offset)));
	branch_to(im, COND_EQ, exit->cell.home, pointer_constant(0), stay);
	jump_to(im, exit->block);
	begin_block(im, stay);
}

static struct value handed_over(struct importer *im, const struct variable *variable)
{
	/* Handing over a slot itself would keep its fields out of registers. */
	bool wants_copy = im->unit->is_optimizing && variable->home.slot;

	if (variable->has_address && !wants_copy)
		return variable->home;
	struct value value = read_variable(im, variable);
	if (!wants_copy || (value.type != IR_STRUCT && !variable->has_address))
		return value;
	struct value copy = new_temporary(im, variable->type.size);
	store_typed(im, copy, &variable->type, value);
	return copy;
}

void finish_loop_exit(struct importer *im)
{
	struct frame *frame = im->frame;

	if (!im->loop_exit.block)
		return;
	struct vreg_list *list = new_handover_list(im);
	bool has_hidden_result = frame->body.result.repr == REPR_STRUCT;
	enum ir_type type = has_hidden_result ? IR_VOID : ir_type_of(frame->body.result.repr);

	im->il_offset = REPLACED_IL_OFFSET;
	frame->depth = 0;
	begin_block(im, im->loop_exit.block);
	if (has_hidden_result)
		list->items[list->count++] = frame->result_address.base;
	for (struct variable *variable = frame->variables;
	     variable < frame->variables + frame->variable_count; variable++) {
		if (!variable->mentions)
			continue;
		struct value value = handed_over(im, variable);
		list->items[list->count++] = to_vreg(im, &value);
	}
	struct ins *call = emit_call(im, &im->loop_exit.cell.home, type, list);
	emit(im, IR_RETURN, type)->in[0] = type == IR_VOID ? 0 : define(im, call, type).base;
	end_block(im, NULL, NULL);
}
