#include "jitcore/compiler/import/import.h"

#include "jitcore/compiler/import/importer.h"

enum { MAX_OPTIMIZED_SIZE = 20000 };

#define AS_FUNCTION(name) import_##name,
static void (*const actions[])(struct importer *, const struct il_instruction *) = {IL_ACTIONS(AS_FUNCTION)};
#undef AS_FUNCTION

void importer_reject(struct importer *im, const char *fault)
{
	if (im->frame->caller)
		im->unit->refusals->methods[im->unit->refusals->count++] = im->frame->method;
	unit_fail(im->unit, ERROR_INVALID_PROGRAM, "invalid IL at offset 0x%04x: %s", im->frame->offset,
	          fault);
}

static void throw_failure(struct importer *im, handle failure)
{
	call_helper(im, HELPER_throw_error, IR_VOID, pointer_constant(failure));
	end_unreachable(im);
}

void importer_abandon(struct importer *im, handle failure)
{
	/* Compiled at its own first call, the callee may yet find the assembly that it lacks. */
	if (im->frame->caller)
		importer_reject(im, "a method whose tokens do not load cannot be inlined");
	throw_failure(im, failure);
	longjmp(*im->abandon, 1);
}

void import_invalid(struct importer *im, const struct il_instruction *il)
{
	(void)il;
	importer_reject(im, "no such instruction");
}

void import_nothing(struct importer *im, const struct il_instruction *il)
{
	(void)im;
	(void)il;
}

void import_prefix(struct importer *im, const struct il_instruction *il)
{
	im->prefixes |= il->parameter;
}

void import_constrained(struct importer *im, const struct il_instruction *il)
{
	im->constraint = type_of_token(im, il).type;
}

/* Imports from `frame->next` up to a label or the end of control flow. */
static void import_run(struct importer *im)
{
	struct frame *frame = im->frame;

	im->prefixes = 0;
	im->constraint = 0;
	for (;;) {
		struct il_instruction il = il_decode(frame->il, frame->il_size, frame->next);

		frame->offset = frame->next;
		frame->next = il.next;
		if (!frame->caller)
			im->il_offset = (int32_t)frame->offset;
		actions[il.action](im, &il);
		if (il.action != IL_prefix && il.action != IL_constrained) {
			im->prefixes = 0;
			im->constraint = 0;
		}
		if (!im->block)
			return;
		if (il.action >= IL_branch_on_zero && il.action <= IL_switch &&
		    im->unit->request->tier != TIER_BASELINE)
			profile_fall_through(im);
		if (frame->marks[frame->next] & MARK_LABEL) {
			if (frame->next == frame->il_size)
				importer_reject(im, "control runs past the end of the method");
			jump_to(im, follow_branch(im, frame->next));
			return;
		}
	}
}

static void begin_label(struct importer *im, uint32_t offset)
{
	struct frame *frame = im->frame;
	struct label *label = frame->labels[offset];

	frame->offset = frame->next = offset;
	reach_handlers(im, label->block->clause);
	label->is_imported = true;
	frame->depth = 0;
	for (uint32_t i = 0; i < label->depth; i++)
		push(im, label->stack[i]);
	im->initialized_class = frame->body.guard.vtable;
	begin_block(im, label->block);
	if (im->unit->request->tier != TIER_BASELINE)
		profile_block(im, offset);
	if (frame->marks[offset] & MARK_LOOP)
		count_loop_turn(im, offset);
}

/* Only what can be reached is imported, so dead code loads no types. */
void import_reachable(struct importer *im)
{
	jmp_buf abandon, *outer = im->abandon;
	uint32_t offset;

	im->abandon = &abandon;
	if (!setjmp(abandon) && im->block)
		import_run(im);
	while (take_pending_label(im, &offset)) {
		begin_label(im, offset);
		import_run(im);
	}
	im->abandon = outer;
}

void import_body(struct importer *im, uint32_t start)
{
	struct frame *frame = im->frame;

	profile_entry(im);
	ensure_initialized(im, frame->body.guard);
	if (frame->marks[start] & MARK_LABEL)
		jump_to(im, reach_label(im, start));
	import_reachable(im);
}

static void stay_in_baseline(struct unit *unit)
{
	struct compile_request *plain = unit_take(unit, sizeof(*plain));

	*plain = *unit->request;
	plain->tier = TIER_BASELINE;
	plain->counts_calls = plain->leaves_long_loops = false;
	unit->request = plain;
	unit->is_optimizing = false;
}

static void import_from_start(struct importer *im)
{
	if (im->frame->regions)
		check_entry(im, im->frame->regions, 0);
	define_parameters(im);
	define_locals(im);
	import_body(im, 0);
}

const bool *find_escaping_variables(const struct importer *im)
{
	struct compile_request request = {
	        .method = im->frame->method, .tier = TIER_OPTIMIZED, .loop_offset = NO_IL_OFFSET};
	struct unit unit = *im->unit;
	struct frame frame = {.method = request.method, .body = im->frame->body};
	struct importer aside = {.unit = &unit, .frame = &frame, .seeks_escapes = true};
	bool *escapes = unit_take(&unit, im->frame->variable_count);

	unit_begin(&unit, &request);
	begin_block(&aside, unit_new_block(&unit, NO_CLAUSE, 1));
	scan_body(&aside);
	import_from_start(&aside);
	for (const struct block *block = unit.first_block; block; block = block->next)
		for (const struct ins *ins = block->first; ins; ins = ins->next)
			if (ins->op == IR_ADDRESS)
				unit.slots[ins->slot].escapes = true;

	for (uint32_t i = 0; i < frame.variable_count; i++)
		escapes[i] = unit.slots[frame.variables[i].home.slot].escapes;
	return escapes;
}

void import_method(struct unit *unit)
{
	struct frame frame = {.method = unit->request->method};
	struct importer im = {.unit = unit, .frame = &frame};
	handle failure = ask_body(unit, (struct question){.subject = frame.method}, &frame.body);

	begin_block(&im, unit_new_block(unit, NO_CLAUSE, 1));
	if (failure) {
		throw_failure(&im, failure);
		return;
	}
	if (frame.body.il.size > MAX_OPTIMIZED_SIZE || unit->refusals->is_too_complex ||
	    (unit->request->most_il_to_climb && frame.body.il.size > unit->request->most_il_to_climb))
		stay_in_baseline(unit);
	unit_allow_for(unit, frame.body.il.size);
	scan_body(&im);
	unit->il_size = frame.il_size;
	if (unit->request->loop_offset == NO_IL_OFFSET) {
		import_from_start(&im);
	} else {
		define_loop_parameters(&im);
		import_body(&im, (uint32_t)unit->request->loop_offset);
	}
	finish_clauses(&im);
	finish_loop_exit(&im);
}
