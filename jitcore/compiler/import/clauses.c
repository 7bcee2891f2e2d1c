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
	for (uint32_t i = 0; i < count; i++) {
		uint32_t outer = i + 1;

		while (outer < count && (clauses[outer].try_start > clauses[i].try_start ||
		                         clauses[outer].try_end < clauses[i].try_end))
			outer++;
		unit->clauses[i].kind = clauses[i].kind;
		unit->clauses[i].next = outer < count ? (int32_t)outer : NO_CLAUSE;
	}
}

bool is_in_handler(const struct importer *im, uint32_t offset)
{
	for (const struct il_clause *clause = il_clauses(im);
	     clause < il_clauses(im) + im->unit->clause_count; clause++)
		if (is_within(offset,
		              clause->kind == CLAUSE_FILTER ? clause->filter_start : clause->handler_start,
		              clause->handler_end))
			return true;
	return false;
}

int32_t clause_at(const struct importer *im, uint32_t offset)
{
	if (im->frame->caller)
		return im->frame->outer_clause;
	for (uint32_t i = 0; i < im->unit->clause_count; i++)
		if (is_within(offset, il_clauses(im)[i].try_start, il_clauses(im)[i].try_end))
			return (int32_t)i;
	return NO_CLAUSE;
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

	while (continuation && continuation->target != target)
		continuation = continuation->next;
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
	if (!im->unit->is_optimizing || im->frame->after_finally ||
	    clause->handler_end - clause->handler_start > MAX_COPIED_FINALLY)
		return false;
	for (uint32_t i = 0; i < im->unit->clause_count; i++)
		if (is_within(il_clauses(im)[i].try_start, clause->handler_start, clause->handler_end))
			return false;
	return true;
}

/* With a copy of its own on the normal way out, what follows the handler need not live in the frame. */
static void copy_finally(struct importer *im, const struct il_clause *clause)
{
	struct frame *original = im->frame, copy = *original;
	int32_t il_offset = im->il_offset;

	copy.after_finally = new_block(im);
	copy.after_finally->clause = clause_at(im, clause->handler_start);
	im->frame = &copy;
	forget_labels(im);
	jump_to(im, reach_label(im, clause->handler_start));
	import_reachable(im);
	im->frame = original;
	im->il_offset = il_offset;
	begin_block(im, copy.after_finally);
}

void import_leave(struct importer *im, const struct il_instruction *il)
{
	uint32_t target = (uint32_t)(il->next + il->operand);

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

/* The innermost reached clause of the given sort whose handler holds the current instruction. */
static struct clause_state *enclosing_handler(struct importer *im, bool takes_exception)
{
	for (uint32_t i = 0; i < im->frame->body.clauses.size / sizeof(struct il_clause); i++) {
		const struct il_clause *clause = &il_clauses(im)[i];

		if ((clause->kind <= CLAUSE_FILTER) == takes_exception && im->frame->clauses[i].is_reached &&
		    is_within(im->frame->offset, clause->handler_start, clause->handler_end))
			return &im->frame->clauses[i];
	}
	importer_reject(im, "the instruction is outside its kind of handler");
}

void import_end_finally(struct importer *im, const struct il_instruction *il)
{
	struct clause_state *state = enclosing_handler(im, false);

	(void)il;
	if (im->frame->after_finally) {
		jump_to(im, im->frame->after_finally);
		return;
	}
	if (!state->exit)
		state->exit = new_block(im);
	jump_to(im, state->exit);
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
	bool is_in_filter = false;

	(void)il;
	for (uint32_t i = 0; i < im->frame->body.clauses.size / sizeof(struct il_clause); i++)
		is_in_filter |= il_clauses(im)[i].kind == CLAUSE_FILTER &&
		                il_clauses(im)[i].handler_start == im->frame->next;
	if (!is_in_filter)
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
	struct value exception = enclosing_handler(im, true)->exception.home;

	(void)il;
	call_helper(im, HELPER_rethrow, IR_VOID, exception);
	end_unreachable(im);
}
