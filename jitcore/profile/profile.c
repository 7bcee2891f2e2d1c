#include "jitcore/profile/profile.h"

#include <stddef.h>

enum { LEAST_INTERFACE_SHARE = 25, LEAST_VIRTUAL_SHARE = 30 };

uint32_t profile_lower_bound(const struct profile *profile, uint32_t il_offset, enum profile_kind kind)
{
	uint32_t low = 0, high = profile->entry_count;

	while (low < high) {
		uint32_t middle = low + (high - low) / 2;
		const struct profile_entry *entry = &profile->schema[middle];

		if (entry->il_offset < il_offset || (entry->il_offset == il_offset && entry->kind < kind))
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct profile_entry *profile_find(const struct profile *profile, uint32_t il_offset,
                                         enum profile_kind kind)
{
	uint32_t index = profile_lower_bound(profile, il_offset, kind);

	if (index == profile->entry_count || profile->schema[index].il_offset != il_offset ||
	    profile->schema[index].kind != kind)
		return NULL;
	return &profile->schema[index];
}

static uint32_t occurrences(const uint32_t *sample, uint32_t size, uint32_t class)
{
	uint32_t count = 0;

	for (uint32_t i = 0; i < size; i++)
		count += sample[i] == class;
	return count;
}

static struct likely_class commonest(const uint32_t *sample, uint32_t size)
{
	struct likely_class likely = {0};
	uint32_t most = 0;

	for (uint32_t i = 0; i < size; i++) {
		if (!sample[i] || occurrences(sample, i, sample[i]))
			continue;
		uint32_t count = occurrences(sample + i, size - i, sample[i]);

		likely.class_count++;
		if (sample[i] >= PROFILE_FIRST_CLASS && count > most) {
			likely.class = sample[i];
			most = count;
		}
	}
	if (most)
		likely.share = 100 * most / (size - occurrences(sample, size, 0));
	return likely;
}

struct likely_class profile_likely_class(const struct profile *profile, uint32_t il_offset)
{
	const struct profile_entry *entry = profile_find(profile, il_offset, PROFILE_CLASSES);

	if (entry)
		return commonest(profile->data + entry->place + 1, entry->count - 1u);
	entry = profile_find(profile, il_offset, PROFILE_LIKELY_CLASS);
	if (!entry)
		return (struct likely_class){0};
	const uint32_t *words = profile->data + entry->place;
	return (struct likely_class){words[0], words[1], words[2]};
}

bool profile_should_guard(struct likely_class likely, bool is_interface_call)
{
	return likely.class >= PROFILE_FIRST_CLASS &&
	       likely.share >= (is_interface_call ? LEAST_INTERFACE_SHARE : LEAST_VIRTUAL_SHARE);
}

void profile_sample_class(uint32_t *words, uint32_t class, uint32_t random)
{
	uint32_t earlier = words[0];
	uint32_t place =
	        earlier < PROFILE_SAMPLE_SIZE ? earlier : (uint32_t)(random * (earlier + UINT64_C(1)) >> 32);

	words[0] = earlier + (earlier != UINT32_MAX);
	if (place < PROFILE_SAMPLE_SIZE)
		words[1 + place] = class;
}
