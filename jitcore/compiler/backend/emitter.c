#include "jitcore/compiler/backend/emitter.h"

/* Bodies start at a multiple of this. */
enum { LOOP_ALIGNMENT = 16 };

void emitter_grow(struct emitter *out)
{
	size_t used = (size_t)(out->at - out->start), capacity = used * 2 + 8192;

	if (capacity > INT32_MAX)
		unit_fail_out_of_memory(out->unit);
	uint8_t *grown = unit_take(out->unit, capacity);
	if (used)
		memcpy(grown, out->start, used);
	out->start = grown;
	out->at = grown + used;
	out->end = grown + capacity;
}

static struct mark *add_mark(struct emitter *out, unsigned type)
{
	if (out->mark_count == out->mark_capacity)
		out->marks = unit_grow(out->unit, out->marks, &out->mark_capacity, sizeof(*out->marks));
	out->marks[out->mark_count] =
	        (struct mark){.position = (uint32_t)(out->at - out->start), .type = type};
	return &out->marks[out->mark_count++];
}

void emitter_label(struct emitter *out, uint32_t label)
{
	struct mark *mark = add_mark(out, MARK_IS_LABEL);

	mark->label = label;
	out->labels[label] = mark->position;
}

void emitter_reference(struct emitter *out, unsigned kind, uint32_t label)
{
	struct mark *mark = add_mark(out, MARK_IS_REFERENCE);

	mark->kind = (uint8_t)kind;
	mark->label = label;
	mark->size = (uint8_t)target_reference_size(kind, INT32_MAX);
	out->at += mark->size;
}

void emitter_site(struct emitter *out, const struct ins *ins)
{
	struct mark *mark = add_mark(out, MARK_IS_SITE);

	mark->il_offset = ins->il_offset;
	mark->clause = out->block->clause;
}

void emitter_align(struct emitter *out)
{
	add_mark(out, MARK_IS_ALIGNMENT)->size = LOOP_ALIGNMENT;
	out->at += LOOP_ALIGNMENT;
}

/*
 * One pass is enough, since nothing grows: labels behind have their final positions, and those ahead can
 * only come closer.
 */
static void shrink(struct emitter *out)
{
	uint32_t from = 0, to = 0;

	for (struct mark *mark = out->marks; mark < out->marks + out->mark_count; mark++) {
		uint32_t position = mark->position - (from - to), size;

		if (mark->type == MARK_IS_LABEL)
			out->labels[mark->label] = position;
		if (mark->type == MARK_IS_REFERENCE) {
			int64_t target = out->labels[mark->label];

			size = target_reference_size(
			        mark->kind, target - (target > mark->position ? mark->position : position));
		} else {
			size = mark->type == MARK_IS_ALIGNMENT ? -position % LOOP_ALIGNMENT : 0;
		}
		if (size != mark->size) {
			memmove(out->start + to, out->start + from, mark->position - from);
			from = mark->position + mark->size;
			to = position + size;
			mark->size = (uint8_t)size;
		}
		mark->position = position;
	}
	memmove(out->start + to, out->start + from, (size_t)(out->at - out->start) - from);
	out->at -= from - to;
}

void emitter_finish(struct emitter *out)
{
	shrink(out);
	if (out->at - out->start > MAX_CODE_SIZE)
		unit_fail(out->unit, ERROR_INVALID_PROGRAM, "the method's code takes more than %d MB",
		          MAX_CODE_SIZE >> 20);
	for (const struct mark *mark = out->marks; mark < out->marks + out->mark_count; mark++)
		if (mark->type == MARK_IS_REFERENCE)
			target_write_reference(out->start + mark->position, mark->kind, mark->size,
			                       (int64_t)out->labels[mark->label] - mark->position);
		else if (mark->type == MARK_IS_ALIGNMENT)
			target_write_padding(out->start + mark->position, mark->size);
}

void move_operand_to(struct emitter *out, int reg, vreg value)
{
	int source = operand_register(out, value, reg);

	if (source != reg)
		target_emit_move(out, place_of(out, value)->type, reg, source);
}
