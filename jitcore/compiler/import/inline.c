/* Which calls the optimizing tier replaces by the callee's body, and how. */
#include "jitcore/compiler/import/importer.h"

/* In IL bytes. */
enum {
	TINY_SIZE = 16, /* no longer than the call */
	WARM_SIZE = 64,
	HOT_SIZE = 160,
	STRUCT_BONUS = 48, /* its fields can then stay in registers */
	CONSTANT_BONUS = 16,
	REQUESTED_SIZE = 500,
	BUDGET = 2400,
	MAX_DEPTH = 10,
};

static const float WARM_WEIGHT = 0.1f, HOT_WEIGHT = 2;

static bool takes_frame_address(const struct call_answer *call, const struct value *arguments)
{
	for (uint32_t i = 0; i < call->has_this + parameter_count(call); i++)
		if (arguments[i].slot && arguments[i].type != IR_STRUCT)
			return true;
	return false;
}

static uint32_t size_limit(const struct importer *im, const struct call_answer *call,
                           const struct value *arguments)
{
	uint32_t limit = im->block->weight >= HOT_WEIGHT ? HOT_SIZE : WARM_SIZE;
	bool has_struct = call->result.repr == REPR_STRUCT, has_constant = false;

	if (im->inlined_size > 2 * BUDGET)
		return 0;
	if (im->seeks_escapes)
		return takes_frame_address(call, arguments) ? REQUESTED_SIZE : 0;
	if (im->block->is_cold)
		return 0;
	if (im->block->weight < WARM_WEIGHT || im->inlined_size > BUDGET)
		return TINY_SIZE;
	if (call->wants_inlining)
		return REQUESTED_SIZE;
	for (uint32_t i = 0; i < call->has_this + parameter_count(call); i++) {
		has_struct |= arguments[i].slot != 0;
		has_constant |= is_constant(&arguments[i]);
	}
	return limit + has_struct * STRUCT_BONUS + has_constant * CONSTANT_BONUS;
}

static bool should_inline(const struct importer *im, const struct call_answer *call,
                          const struct value *arguments)
{
	const struct refusals *refusals = im->unit->refusals;
	unsigned depth = 0, recursions = 0;

	/* The quick allocator cannot follow values into an inlined body's loops. */
	if (!im->unit->is_optimizing || !call->inline_size || call->never_returns ||
	    im->prefixes & PREFIX_TAIL || refusals->count == MAX_REFUSALS ||
	    call->inline_size > size_limit(im, call, arguments))
		return false;
	for (unsigned i = 0; i < refusals->count; i++)
		if (refusals->methods[i] == call->inline_body)
			return false;
	for (const struct frame *frame = im->frame; frame; frame = frame->caller, depth++)
		recursions += frame->method == call->inline_body;
	return depth < MAX_DEPTH && !recursions;
}

static void bind_argument(struct importer *im, struct variable *variable, struct value value)
{
	if (value.type == IR_STRUCT) {
		variable->home = displaced(value, 0);
	} else if (variable->is_written) {
		give_home(im, variable);
		write_variable(im, variable, value);
	} else {
		/* Nothing in the callee can assign to the caller's variables, so it may name them directly.
		 */
		if (value.base)
			im->unit->vregs[value.base].is_shared = true;
		variable->home =
		        value.flags & VALUE_IS_OBJECT && value.class ? value
		                                                     : described(value, &variable->type);
	}
}

void return_inline(struct importer *im, struct value value)
{
	struct frame *frame = im->frame;
	struct block *block = im->block;

	/* A pointer may have been cast on the way. */
	value.alias =
	        value.alias == ALIAS_FIELD && value.base && value.type != IR_STRUCT ? ALIAS_ANY : value.alias;
	if (frame->return_count++ == 1) {
		im->block = frame->first_return_block;
		merge_arrive(im, &frame->exit, frame->first_return);
		im->block = block;
	}
	if (frame->return_count > 1) {
		merge_arrive(im, &frame->exit, value);
		return;
	}
	/* With one return, the caller goes on in its block and keeps all that is known of its value. */
	frame->first_return = value;
	frame->first_return_block = block;
	im->block = NULL;
}

bool try_inline(struct importer *im, const struct call_answer *call, const struct value *arguments,
                struct value *result)
{
	if (!should_inline(im, call, arguments))
		return false;
	struct frame frame = {
	        .caller = im->frame, .method = call->inline_body, .outer_clause = im->block->clause};
	low_address initialized_class = im->initialized_class;
	float weight = im->block->weight;

	if (ask_body(im->unit, (struct question){.subject = frame.method}, &frame.body) ||
	    frame.body.clauses.size || frame.body.argument_count != call->has_this + parameter_count(call))
		return false;
	im->inlined_size += call->inline_size;
	im->frame = &frame;
	im->prefixes = 0;
	frame.exit = merge_begin(im);
	scan_body(im);
	for (uint32_t i = 0; i < frame.body.argument_count; i++)
		bind_argument(im, &frame.variables[i], arguments[i]);
	define_locals(im);
	import_body(im, 0);
	if (frame.return_count == 1) {
		im->block = frame.first_return_block;
		*result = frame.first_return;
		/* A callee's block may look rare only because its profile is of other callers. */
		if (im->block->weight != weight) {
			jump_to(im, frame.exit.block);
			begin_block(im, frame.exit.block);
		}
	} else {
		*result = merge_end(im, &frame.exit);
	}
	if (result->type != IR_STRUCT && result->type != IR_VOID &&
	    !(result->flags & VALUE_IS_OBJECT && result->class))
		*result = described(*result, &call->result);
	im->frame = frame.caller;
	im->initialized_class = initialized_class;
	return true;
}
