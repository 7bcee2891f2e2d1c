/* The instrumented tier's probes, and the weights that the optimizing tier takes from them. */
#include "jitcore/compiler/import/importer.h"

/* Without a profile, a loop is taken to turn this often. */
enum { ASSUMED_TURNS = 8, MAX_COUNTED_DEPTH = 4 };
static const float UNSEEN_WEIGHT = 0.002f;

static bool is_instrumenting(const struct importer *im)
{
	return im->unit->request->tier == TIER_INSTRUMENTED;
}

/* Returns the address of the probe's words. */
static low_address add_probe(struct importer *im, uint32_t offset, enum profile_kind kind)
{
	struct probe_answer probe;

	ask_probe(im->unit, (struct question){.subject = im->frame->method, .token = offset, .variant = kind},
	          &probe);
	return probe.words;
}

static void count_here(struct importer *im, uint32_t offset, enum profile_kind kind)
{
	low_address words = add_probe(im, offset, kind);

	if (words)
		emit(im, IR_COUNT, IR_I32)->offset = (int32_t)words;
}

static uint32_t count_at(const struct frame *frame, uint32_t offset, enum profile_kind kind)
{
	const struct profile_entry *entry = profile_find(&frame->profile, offset, kind);

	return entry ? frame->profile.data[entry->place] : 0;
}

void profile_entry(struct importer *im)
{
	struct frame *frame = im->frame;
	struct profile_answer answer;

	frame->entry_weight = im->block->weight;
	if (is_instrumenting(im) && im->unit->request->loop_offset == NO_IL_OFFSET)
		count_here(im, 0, PROFILE_CALLS);
	if (!im->unit->is_optimizing || !im->unit->request->uses_profiles ||
	    ask_profile(im->unit, (struct question){.subject = frame->method}, &answer))
		return;
	frame->profile = (struct profile){answer.schema.data,
	                                  (uint32_t)(answer.schema.size / sizeof(struct profile_entry)),
	                                  answer.data.data};
	uint32_t calls = count_at(frame, 0, PROFILE_CALLS);
	frame->weight_per_count = frame->entry_weight / (float)(calls ? calls : 1);
}

bool is_unseen(const struct frame *frame, uint32_t offset)
{
	return frame->profile.entry_count && !count_at(frame, offset, PROFILE_BLOCK);
}

float weight_at(const struct frame *frame, uint32_t offset)
{
	uint32_t count = count_at(frame, offset, PROFILE_BLOCK);
	float weight = frame->entry_weight * (frame->profile.entry_count ? UNSEEN_WEIGHT : 1);

	if (count)
		return (float)count * frame->weight_per_count;
	for (int depth = 0; depth < frame->loop_depths[offset] && depth < MAX_COUNTED_DEPTH; depth++)
		weight *= ASSUMED_TURNS;
	return weight;
}

void profile_block(struct importer *im, uint32_t offset)
{
	if (is_instrumenting(im))
		count_here(im, offset, PROFILE_BLOCK);
	else if (im->unit->is_optimizing)
		im->block->weight = im->block->is_cold ? 0 : weight_at(im->frame, offset);
}

void profile_fall_through(struct importer *im)
{
	struct frame *frame = im->frame;

	/* A branch that was folded here may not have been in the instrumented code, and the other way round.
	 */
	if (!(frame->marks[frame->next] & MARK_LABEL)) {
		if (is_instrumenting(im) || !im->block->first)
			profile_block(im, frame->next);
	} else if (im->unit->is_optimizing && !im->block->first && frame->next < frame->il_size) {
		float label_weight = weight_at(frame, frame->next);

		im->block->weight = label_weight < im->block->weight ? label_weight : im->block->weight;
	}
}

void profile_receiver(struct importer *im, struct value *receiver)
{
	low_address words = is_instrumenting(im) ? add_probe(im, im->frame->offset, PROFILE_CLASSES) : 0;

	if (!words)
		return;
	*receiver = evaluated(im, *receiver);
	struct value vtable = load_vtable(im, *receiver);
	call_helper(im, HELPER_sample_class, IR_VOID, pointer_constant(words), vtable);
}
