/*
 * Exception handling. A finally handler is ordinary code with several ways in: each sets the handler's
 * selector, which `endfinally` tests to find the way out.
 */
#include "jitcore/compiler/import/importer.h"

/* Where a finally handler goes on to, for one `leave` target. */
struct continuation {
	struct continuation *next;
	uint32_t target;
	int32_t selector;
	struct block *block;
};

struct clause_state {
	struct variable exception, selector;
	struct continuation *continuations;
	struct trap *traps;
	struct block *exit; /* what `endfinally` jumps to */
	bool is_reached;
};

enum { SELECTOR_UNWINDING = 0, MAX_COPIED_FINALLY = 64 };

static const struct il_clause *il_clauses(const struct importer *im)
{
	return im->frame->body.clauses.data;
}

static bool is_within(uint32_t offset, uint32_t start, uint32_t end)
{
	return offset >= start && offset < end;
}

void prepare_clauses(struct importer *im)
{
	struct unit *unit = im->unit;
	const struct il_clause *clauses = il_clauses(im);
	uint32_t count = (uint32_t)(im->frame->body.clauses.size / sizeof(*clauses));

	unit->clause_count = count;
	unit->clauses = unit_alloc(unit, count * sizeof(*unit->clauses));
	im->frame->clauses = unit_alloc(unit, count * sizeof(struct clause_state));
	for (uint32_t i = 0; i < count; i++)
		unit->clauses[i].kind = clauses[i].kind;
	find_regions(im);
}

int32_t clause_at(const struct importer *im, uint32_t offset)
{
	return im->frame->caller ? im->frame->outer_clause : region_at(im->frame, offset)->protector;
}

struct trap **traps_under(struct importer *im, int32_t clause)
{
	const struct frame *frame = im->frame;

	while (frame->caller)
		frame = frame->caller;
	return clause == NO_CLAUSE ? &im->traps : &frame->clauses[clause].traps;
}

/* Makes the block that the unwinder enters, which leads to the label at `offset`. */
static struct block *make_landing(struct importer *im, int32_t index, uint32_t offset, bool is_filter)
{
	struct clause_state *state = &im->frame->clauses[index];
	bool takes_exception = il_clauses(im)[index].kind <= CLAUSE_FILTER;
	struct label *label = make_label(im, offset, takes_exception);
	struct block *landing = unit_new_block(im->unit, label->block->clause, 0);

	landing->is_cold = true;
	begin_block(im, landing);
	struct ins *ins = emit(im, IR_LANDING, IR_POINTER);
	ins->variant = is_filter;
	ins->result = state->exception.home.base;
	if (takes_exception) {
		label->stack[0] = state->exception.home;
		label->block->is_cold = true;
	} else {
		write_variable(im, &state->selector, constant_value(IR_I32, SELECTOR_UNWINDING));
	}
	jump_to(im, label->block);
	return landing;
}

/* A class that cannot be loaded has no instances, so its handler is left without a vtable and catches none.
 */
static low_address caught_class(struct importer *im, uint32_t token)
{
	struct type_info type;
	struct class_answer class;

	if (ask_type(im->unit, (struct question){.subject = im->frame->method, .token = token}, &type) ||
	    ask_class(im->unit, (struct question){.subject = type.type}, &class))
		return 0;
	return class.vtable;
}

void reach_handlers(struct importer *im, int32_t index)
{
	struct frame *frame = im->frame;

	if (frame->caller)
		return;
	for (; index != NO_CLAUSE && !frame->clauses[index].is_reached;
	     index = im->unit->clauses[index].next) {
		const struct il_clause *il = &il_clauses(im)[index];
		struct ir_clause *clause = &im->unit->clauses[index];
		struct clause_state *state = &frame->clauses[index];

		state->is_reached = true;
		state->exception.type.repr = REPR_POINTER;
		state->selector.type.repr = REPR_I32;
		give_home(im, &state->exception);
		give_home(im, &state->selector);
		frame->depth = 0;
		if (il->kind == CLAUSE_CATCH)
			clause->caught = caught_class(im, il->class_token);
		if (il->kind == CLAUSE_FILTER)
			clause->filter = make_landing(im, index, il->filter_start, true);
		if (il->kind != CLAUSE_CATCH || clause->caught)
			clause->handler = make_landing(im, index, il->handler_start, false);
	}
}

/* Runs a finally handler. Returns false if the rest of the way to `target` has been made already. */
static bool call_finally(struct importer *im, int32_t index, uint32_t target)
{
	struct clause_state *state = &im->frame->clauses[index];
	struct continuation *continuation = state->continuations;

	for (; continuation && continuation->target != target; continuation = continuation->next)
		unit_spend(im->unit, 1);
	unit_spend(im->unit, 4 * COST_OF_INSTRUCTION);
	bool is_new = !continuation;
	if (is_new) {
		continuation = unit_take(im->unit, sizeof(*continuation));
		*continuation = (struct continuation){
		        .next = state->continuations,
		        .target = target,
		        .selector =
		                (state->continuations ? state->continuations->selector : SELECTOR_UNWINDING) +
		                1,
		        .block = new_block(im)};
		state->continuations = continuation;
	}
	write_variable(im, &state->selector, constant_value(IR_I32, continuation->selector));
	jump_to(im, reach_label(im, il_clauses(im)[index].handler_start));
	if (is_new)
		begin_block(im, continuation->block);
	return is_new;
}

static bool can_copy_finally(const struct importer *im, const struct il_clause *clause)
{
	const struct region *handler = region_at(im->frame, clause->handler_start);

	return im->unit->is_optimizing && handler->part == PART_FINALLY && !handler->has_children &&
	       handler->end == clause->handler_end && handler->end - handler->start <= MAX_COPIED_FINALLY;
}

/* With a copy of its own on the normal way out, what follows the handler need not live in the frame. */
static void copy_finally(struct importer *im, const struct il_clause *clause)
{
	struct frame *original = im->frame;
	int32_t il_offset = im->il_offset;

	unit_spend(im->unit, (clause->handler_end - clause->handler_start) * COST_OF_INSTRUCTION);
	if (!im->finally_copy) {
		im->frame = im->finally_copy = unit_take(im->unit, sizeof(*original));
		*im->frame = *original;
		forget_labels(im);
	}
	struct frame *copy = im->frame = im->finally_copy;
	for (uint32_t offset = clause->handler_start; offset < clause->handler_end; offset++)
		copy->marks[offset] &= ~MARK_REACHED;
	copy->depth = 0;
	copy->after_finally = new_block(im);
	copy->after_finally->clause = clause_at(im, clause->handler_start);
	jump_to(im, reach_label(im, clause->handler_start));
	import_reachable(im);
	im->frame = original;
	im->il_offset = il_offset;
	begin_block(im, copy->after_finally);
}

void import_leave(struct importer *im, const struct il_instruction *il)
{
	uint32_t target = (uint32_t)(il->next + il->operand);

	check_leave(im, target);
	im->frame->depth = 0;
	for (int32_t i = clause_at(im, im->frame->offset); i != NO_CLAUSE && !im->frame->caller;
	     i = im->unit->clauses[i].next) {
		const struct il_clause *clause = &il_clauses(im)[i];

		if (is_within(target, clause->try_start, clause->try_end))
			break;
		if (clause->kind != CLAUSE_FINALLY)
			continue;
		if (can_copy_finally(im, clause))
			copy_finally(im, clause);
		else if (!call_finally(im, i, target))
			return;
	}
	jump_to(im, reach_label(im, target));
}

void import_end_finally(struct importer *im, const struct il_instruction *il)
{
	const struct region *region = current_region(im);

	(void)il;
	if (region->part != PART_FINALLY)
		importer_reject(im, "endfinally does not end a finally or a fault handler");
	struct clause_state *state = &im->frame->clauses[region->clause];
	if (!im->frame->after_finally && !state->exit)
		state->exit = new_block(im);
	jump_to(im, im->frame->after_finally ? im->frame->after_finally : state->exit);
}

void finish_clauses(struct importer *im)
{
	for (uint32_t i = 0; i < im->unit->clause_count; i++) {
		struct clause_state *state = &im->frame->clauses[i];

		if (!state->exit)
			continue;
		im->il_offset = (int32_t)il_clauses(im)[i].handler_start;
		begin_block(im, state->exit);
		for (struct continuation *way = state->continuations; way; way = way->next)
			branch_to(im, COND_EQ, state->selector.home, constant_value(IR_I32, way->selector),
			          way->block);
		call_helper(im, HELPER_resume_unwind, IR_VOID, state->exception.home);
		end_unreachable(im);
	}
}

void import_end_filter(struct importer *im, const struct il_instruction *il)
{
	struct value verdict = coerce(im, pop(im), REPR_I32);
	const struct region *region = current_region(im);

	(void)il;
	if (region->part != PART_FILTER || region->end != im->frame->next)
		importer_reject(im, "endfilter does not end a filter");
	vreg result = to_vreg(im, &verdict);
	emit(im, IR_END_FILTER, IR_I32)->in[0] = result;
	end_block(im, NULL, NULL);
}

void import_throw(struct importer *im, const struct il_instruction *il)
{
	struct value exception = pop_pointer(im);

	(void)il;
	call_helper(im, HELPER_throw, IR_VOID, exception);
	end_unreachable(im);
}

void import_rethrow(struct importer *im, const struct il_instruction *il)
{
	const struct region *handler = current_region(im)->handler;

	(void)il;
	for (; handler && handler->part == PART_FINALLY; handler = handler->parent->handler)
		unit_spend(im->unit, 1);
	if (!handler || handler->part != PART_CATCH)
		importer_reject(im, "rethrow is outside a catch handler");
	call_helper(im, HELPER_rethrow, IR_VOID, im->frame->clauses[handler->clause].exception.home);
	end_unreachable(im);
}
