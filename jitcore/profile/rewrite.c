#include "jitcore/profile/rewrite.h"

#include <string.h>

enum { LIKELY_CLASS_WORDS = 3 };

uint16_t profile_word_count(enum profile_kind kind)
{
	if (kind == PROFILE_CLASSES)
		return 1 + PROFILE_SAMPLE_SIZE;
	return kind == PROFILE_LIKELY_CLASS ? LIKELY_CLASS_WORDS : 1;
}

int profile_compare_entries(const struct profile_entry *a, const struct profile_entry *b)
{
	if (a->il_offset != b->il_offset)
		return a->il_offset < b->il_offset ? -1 : 1;
	return a->kind - b->kind;
}

/* A profile being written. */
struct draft {
	struct profile_entry *schema;
	uint32_t *data;
	uint32_t entry_count, word_count;
};

static size_t count_words(const struct profile *profile)
{
	size_t words = 0;

	for (uint32_t i = 0; i < profile->entry_count; i++)
		words += profile->schema[i].count;
	return words;
}

static bool begin_draft(struct draft *draft, struct arena *arena, size_t entries, size_t words)
{
	*draft = (struct draft){.schema = arena_take(arena, entries * sizeof(*draft->schema)),
	                        .data = arena_take(arena, words * sizeof(*draft->data))};
	return draft->schema && draft->data;
}

/* Returns the copy of the words. */
static uint32_t *append(struct draft *draft, uint32_t il_offset, uint16_t kind, const uint32_t *words)
{
	struct profile_entry entry = {il_offset, kind, profile_word_count(kind), draft->word_count};

	draft->schema[draft->entry_count++] = entry;
	draft->word_count += entry.count;
	return memcpy(draft->data + entry.place, words, entry.count * sizeof(*words));
}

/* The classes of two samples, each with the calls that it stands for. */
struct mixture {
	uint32_t classes[2 * PROFILE_SAMPLE_SIZE];
	double calls[2 * PROFILE_SAMPLE_SIZE], total_calls;
	uint32_t class_count, samples;
};

static void pour(struct mixture *mixture, const uint32_t *words)
{
	const uint32_t *sample = words + 1;
	uint32_t filled = 0;

	for (uint32_t i = 0; i < PROFILE_SAMPLE_SIZE; i++)
		filled += sample[i] != 0;
	for (uint32_t i = 0; i < PROFILE_SAMPLE_SIZE; i++) {
		if (!sample[i])
			continue;
		double calls = words[0] > filled ? (double)words[0] / filled : 1;
		uint32_t index = 0;

		while (index < mixture->class_count && mixture->classes[index] != sample[i])
			index++;
		mixture->class_count += index == mixture->class_count;
		mixture->classes[index] = sample[i];
		mixture->calls[index] += calls;
		mixture->total_calls += calls;
	}
	mixture->samples += filled;
}

/* Lines the calls up by class, and takes them at even steps, so each class is within one place of its share.
 */
static void mix_samples(uint32_t *words, const uint32_t *other)
{
	struct mixture mixture = {0};

	pour(&mixture, words);
	pour(&mixture, other);
	uint32_t size = mixture.samples < PROFILE_SAMPLE_SIZE ? mixture.samples : PROFILE_SAMPLE_SIZE,
	         index = 0;
	double reached = mixture.calls[0];

	for (uint32_t i = 0; i < PROFILE_SAMPLE_SIZE; i++) {
		while (i < size && index + 1 < mixture.class_count &&
		       reached < mixture.total_calls * (i + 0.5) / size)
			reached += mixture.calls[++index];
		words[1 + i] = i < size ? mixture.classes[index] : 0;
	}
}

static void add_words(enum profile_kind kind, uint32_t *words, const uint32_t *other)
{
	if (kind == PROFILE_CLASSES)
		mix_samples(words, other);
	if (kind != PROFILE_LIKELY_CLASS)
		words[0] = profile_add_counts(words[0], other[0]);
}

bool profile_sum(const struct profile *a, const struct profile *b, struct arena *arena, struct profile *sum)
{
	struct draft draft;

	if (!begin_draft(&draft, arena, (size_t)a->entry_count + b->entry_count,
	                 count_words(a) + count_words(b)))
		return false;
	for (uint32_t i = 0, j = 0; i < a->entry_count || j < b->entry_count;) {
		int order = (i == a->entry_count) - (j == b->entry_count);

		if (order == 0)
			order = profile_compare_entries(&a->schema[i], &b->schema[j]);
		const struct profile *from = order <= 0 ? a : b;
		const struct profile_entry *entry = &from->schema[order <= 0 ? i++ : j++];
		uint32_t *words = append(&draft, entry->il_offset, entry->kind, from->data + entry->place);

		if (order == 0)
			add_words(entry->kind, words, b->data + b->schema[j++].place);
	}
	*sum = (struct profile){draft.schema, draft.entry_count, draft.data};
	return true;
}

bool profile_compact(const struct profile *full, struct arena *arena, struct profile *compact)
{
	struct draft draft;

	if (!begin_draft(&draft, arena, full->entry_count, count_words(full)))
		return false;
	for (uint32_t i = 0; i < full->entry_count; i++) {
		const struct profile_entry *entry = &full->schema[i];

		if (entry->kind == PROFILE_CLASSES) {
			struct likely_class likely = profile_likely_class(full, entry->il_offset);

			append(&draft, entry->il_offset, PROFILE_LIKELY_CLASS,
			       (uint32_t[]){likely.class, likely.share, likely.class_count});
		} else if (entry->kind != PROFILE_LIKELY_CLASS ||
		           !profile_find(full, entry->il_offset, PROFILE_CLASSES)) {
			append(&draft, entry->il_offset, entry->kind, full->data + entry->place);
		}
	}
	*compact = (struct profile){draft.schema, draft.entry_count, draft.data};
	return true;
}
