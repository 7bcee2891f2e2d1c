/* A first pass over a body: its labels, and how its variables are used. It checks every bound. */
#include "jitcore/compiler/import/importer.h"

enum { MAX_IL_SIZE = 16 << 20, MAX_CLAUSES = 4096 };

static void mark_label(struct importer *im, int64_t offset)
{
	if (offset < 0 || offset > im->frame->il_size)
		importer_reject(im, "a branch or a clause lies outside the method");
	im->frame->marks[offset] |= MARK_LABEL;
}

static void mark_branch(struct importer *im, int64_t target)
{
	struct frame *frame = im->frame;

	mark_label(im, target);
	if (target == frame->il_size)
		importer_reject(im, "a branch leads past the end of the method");
	if (target <= frame->offset) {
		if (frame->loop_depths && !(frame->marks[target] & MARK_LOOP)) {
			frame->loop_depths[target]++;
			frame->loop_depths[frame->next]--;
		}
		frame->marks[target] |= MARK_LOOP;
		/* The loop's body is then imported, and so placed, before what follows the loop. */
		frame->marks[frame->next] |= MARK_LABEL;
	}
}

static void scan_clauses(struct importer *im)
{
	const struct il_clause *clauses = im->frame->body.clauses.data;
	size_t count = im->frame->body.clauses.size / sizeof(*clauses);

	if (count > MAX_CLAUSES)
		importer_reject(im, "more than 4096 exception clauses");
	for (const struct il_clause *clause = clauses; clause < clauses + count; clause++) {
		if (clause->try_start >= clause->try_end || clause->handler_start >= clause->handler_end ||
		    (clause->kind > CLAUSE_FINALLY && clause->kind != CLAUSE_FAULT) ||
		    (clause->kind == CLAUSE_FILTER && clause->filter_start >= clause->handler_start))
			importer_reject(im, "a malformed exception clause");
		mark_label(im, clause->try_start);
		mark_label(im, clause->try_end);
		mark_label(im, clause->handler_start);
		mark_label(im, clause->handler_end);
		if (clause->kind == CLAUSE_FILTER)
			mark_label(im, clause->filter_start);
	}
	prepare_clauses(im);
}

static void check_bounds(struct importer *im)
{
	struct frame *frame = im->frame;

	for (const struct region *region = frame->regions + 1; region < frame->regions + frame->region_count;
	     region++) {
		frame->offset = frame->marks[region->start] & MARK_INSTRUCTION ? region->end : region->start;
		if (frame->offset < frame->il_size && !(frame->marks[frame->offset] & MARK_INSTRUCTION))
			importer_reject(im, "an exception clause begins or ends inside an instruction");
	}
}

static void note_variable(struct importer *im, const struct il_instruction *il, bool is_straight)
{
	struct frame *frame = im->frame;
	uint32_t arguments = frame->body.argument_count;
	uint32_t index = (uint32_t)il->operand + (il->parameter == VARIABLE_LOCAL ? arguments : 0);

	if (index >= (il->parameter == VARIABLE_LOCAL ? frame->variable_count : arguments))
		importer_reject(im, "no such argument or local");
	struct variable *variable = &frame->variables[index];
	if (il->action == IL_store_variable && !variable->mentions && is_straight)
		variable->is_written_first = true;
	variable->mentions++;
	if (il->action == IL_load_variable)
		return;
	variable->is_written = true;
	if (il->action == IL_variable_address)
		variable->is_in_memory = variable->has_address = frame->has_variable_addresses = true;
	if (current_region(im)->part == PART_FILTER)
		variable->is_in_memory = variable->is_exposed = true;
}

static void scan_switch(struct importer *im, const struct il_instruction *il)
{
	struct frame *frame = im->frame;

	if (il->operand > (frame->il_size - il->next) / 4)
		importer_reject(im, "a switch is cut short");
	frame->next += 4 * (uint32_t)il->operand;
	for (uint32_t i = 0; i < il->operand; i++)
		mark_branch(im, il_switch_target(frame->il, il, i));
}

static void scan_instructions(struct importer *im)
{
	struct frame *frame = im->frame;
	bool is_straight = true; /* no branch or protected region yet */

	while (frame->next < frame->il_size) {
		struct il_instruction il = il_decode(frame->il, frame->il_size, frame->next);

		frame->offset = frame->next;
		frame->next = il.next;
		if (frame->marks[frame->offset])
			is_straight = false;
		frame->marks[frame->offset] |= MARK_INSTRUCTION;
		switch (il.action) {
		case IL_invalid:
			importer_reject(im, "an unknown or truncated instruction");
		case IL_argument_list:
			note_variable(im,
			              &(struct il_instruction){IL_load_variable, VARIABLE_ARGUMENT, il.next,
			                                       im->frame->body.argument_count - 1},
			              is_straight);
			break;
		case IL_load_variable:
		case IL_store_variable:
		case IL_variable_address:
			note_variable(im, &il, is_straight);
			break;
		case IL_jump:
		case IL_branch_on_zero:
		case IL_branch:
		case IL_leave:
			mark_branch(im, il.next + il.operand);
			is_straight = false;
			break;
		case IL_switch:
			scan_switch(im, &il);
			is_straight = false;
			break;

		case IL_jump_to_method:
			unit_spend(im->unit, frame->body.argument_count * COST_OF_INSTRUCTION);
			for (uint32_t i = 0; i < frame->body.argument_count; i++)
				frame->variables[i].mentions++;
			break;
		default:
			break;
		}
	}
}

static void allocate_labels(struct unit *unit, struct frame *frame)
{
	frame->labels = unit_take(unit, frame->il_size * sizeof(struct label *));
	frame->pending = unit_alloc(unit, (frame->il_size / 64 + 1) * sizeof(*frame->pending));
}

void forget_labels(struct importer *im)
{
	struct frame *frame = im->frame;
	uint8_t *marks = unit_take(im->unit, frame->il_size + 1);

	for (uint32_t i = 0; i <= frame->il_size; i++)
		marks[i] = frame->marks[i] & ~MARK_REACHED;
	frame->marks = marks;
	allocate_labels(im->unit, frame);
}

void scan_body(struct importer *im)
{
	struct unit *unit = im->unit;
	struct frame *frame = im->frame;
	const struct type_info *types = frame->body.variables.data;

	if (!frame->body.il.size || frame->body.il.size > MAX_IL_SIZE)
		importer_reject(im, "the body is empty or over 16 MB");
	frame->il = frame->body.il.data;
	frame->il_size = (uint32_t)frame->body.il.size;
	frame->marks = unit_alloc(unit, frame->il_size + 1);
	allocate_labels(unit, frame);
	if (unit->is_optimizing)
		frame->loop_depths = unit_alloc(unit, (frame->il_size + 1) * sizeof(*frame->loop_depths));
	frame->capacity = 8;
	frame->stack = unit_take(unit, frame->capacity * sizeof(*frame->stack));
	frame->variable_count = (uint32_t)(frame->body.variables.size / sizeof(*types));
	frame->variables = unit_take(unit, frame->variable_count * sizeof(*frame->variables));
	for (uint32_t i = 0; i < frame->variable_count; i++) {
		if (types[i].repr == REPR_VOID)
			importer_reject(im, "a variable of type void");
		frame->variables[i] = (struct variable){.type = types[i],
		                                        .is_in_memory = types[i].repr == REPR_STRUCT ||
		                                                        types[i].flags & TYPE_IS_PINNED,
		                                        .is_exposed = types[i].flags & TYPE_IS_PINNED};
	}
	frame->marks[frame->il_size] = MARK_LABEL;
	if (frame->body.clauses.size)
		scan_clauses(im);
	scan_instructions(im);
	if (frame->regions)
		check_bounds(im);
	for (uint32_t i = 1; frame->loop_depths && i < frame->il_size; i++)
		frame->loop_depths[i] = (int16_t)(frame->loop_depths[i] + frame->loop_depths[i - 1]);
	frame->offset = frame->next = 0;
}
