/*
 * On-stack replacement. A frame that has looped for long calls a better compilation of its own method, which
 * takes every variable as an argument and starts at that loop, and then returns what that returns.
 */
#include "jitcore/compiler/import/importer.h"

enum { TURNS_BEFORE_PROFILING = 4000, TURNS_PROFILED = 20000 };

/* Whether something may point at a variable, which then has to stay where it is. */
static bool has_pinned_variables(const struct frame *frame)
{
	if (!frame->has_variable_addresses || frame->has_raw_addresses)
		return frame->has_raw_addresses;
	for (uint32_t i = 0; i < frame->variable_count; i++)
		if (frame->variables[i].is_written &&
		    frame->variables[i].type.flags & TYPE_MAY_POINT_TO_STACK)
			return true;
	return false;
}

/* The address of a struct result comes first, then each variable that the IL mentions. */
static struct vreg_list *new_handover_list(struct importer *im)
{
	struct vreg_list *list = unit_new_list(im->unit, im->frame->variable_count + 1);

	list->count = 0;
	return list;
}

void define_loop_parameters(struct importer *im)
{
	struct frame *frame = im->frame;
	struct vreg_list *list = new_handover_list(im);
	bool is_pinned = has_pinned_variables(frame);

	emit(im, IR_PARAMETERS, IR_VOID)->list = list;
	if (frame->body.result.repr == REPR_STRUCT) {
		frame->result_address = incoming_pointer(im, 1);
		list->items[list->count++] = frame->result_address.base;
	}
	for (struct variable *variable = frame->variables;
	     variable < frame->variables + frame->variable_count; variable++) {
		if (!variable->mentions)
			continue;
		if (is_pinned && variable->is_in_memory) {
			variable->home = incoming_pointer(im, variable->mentions);
			list->items[list->count++] = variable->home.base;
		} else {
			list->items[list->count++] = receive_argument(im, variable);
		}
	}
	trust_receiver(im);
}

static bool wants_exit(struct importer *im, uint32_t offset)
{
	const struct compile_request *request = im->unit->request;
	struct frame *frame = im->frame;

	if (!request->leaves_long_loops || frame->caller || frame->depth || is_in_handler(im, offset))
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
	exit->turns_left = unit_new_slot(im->unit, sizeof(int32_t));
	exit->offset.type.repr = REPR_I32;
	give_home(im, &exit->offset);
	start->variant = REPR_I32;
	start->slot = exit->turns_left;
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
	emit(im, IR_COUNTDOWN, IR_I32)->slot = exit->turns_left;
	end_block(im, leave, stay);
	begin_block(im, leave);
	write_variable(im, &exit->offset, constant_value(IR_I32, offset));
	jump_to(im, exit->block);
	begin_block(im, stay);
}

void finish_loop_exit(struct importer *im)
{
	struct frame *frame = im->frame;
	const struct compile_request *request = im->unit->request;

	if (!im->loop_exit.block)
		return;
	struct vreg_list *list = new_handover_list(im);
	bool is_pinned = has_pinned_variables(frame),
	     has_hidden_result = frame->body.result.repr == REPR_STRUCT;
	enum ir_type type = has_hidden_result ? IR_VOID : ir_type_of(frame->body.result.repr);

	im->il_offset = REPLACED_IL_OFFSET;
	frame->depth = 0;
	begin_block(im, im->loop_exit.block);
	struct value cell = call_helper(im, HELPER_loop_entry, IR_POINTER, pointer_constant(request->cell),
	                                im->loop_exit.offset.home, constant_value(IR_I32, request->tier));
	if (has_hidden_result)
		list->items[list->count++] = frame->result_address.base;
	for (struct variable *variable = frame->variables;
	     variable < frame->variables + frame->variable_count; variable++) {
		if (!variable->mentions)
			continue;
		struct value value =
		        is_pinned && variable->is_in_memory ? variable->home : read_variable(im, variable);
		/* Handing over the struct itself would keep its fields out of registers. */
		if (value.type == IR_STRUCT && im->unit->is_optimizing)
			value = owned_struct(im, value);
		list->items[list->count++] = to_vreg(im, &value);
	}
	struct ins *call = emit_call(im, &cell, type, list);
	emit(im, IR_RETURN, type)->in[0] = type == IR_VOID ? 0 : define(im, call, type).base;
	end_block(im, NULL, NULL);
}
