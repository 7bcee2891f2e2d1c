#include "jitcore/runtime/jit/profiles.h"

#include "jitcore/profile/rewrite.h"
#include "jitcore/runtime/jit/host.h"
#include "jitcore/runtime/jit/saved_profiles.h"
#include "jitcore/runtime/jit/tiering.h"

#include <stdlib.h>
#include <string.h>

/* An entry's `place` is its low address in words, so it never moves under the code that writes it. */
static uint32_t *words_of(const struct profile_entry *entry)
{
	return from_low(entry->place * (low_address)sizeof(uint32_t));
}

static uint32_t *find_or_insert(struct method_tiering *state, struct profile_entry wanted)
{
	struct profile profile = {state->schema, state->entry_count, NULL};
	const struct profile_entry *found = profile_find(&profile, wanted.il_offset, wanted.kind);
	uint32_t index = profile_lower_bound(&profile, wanted.il_offset, wanted.kind),
	         count = state->entry_count;

	if (found)
		return found->count >= wanted.count ? words_of(found) : NULL;
	if (!(count & (count - 1))) {
		struct profile_entry *grown =
		        reallocarray(state->schema, count ? 2 * (size_t)count : 1, sizeof(*grown));

		if (!grown)
			return NULL;
		state->schema = grown;
	}
	uint32_t *words = low_alloc(LOW_PLAIN, wanted.count * sizeof(*words));
	if (!words)
		return NULL;
	wanted.place = to_low(words) / sizeof(*words);
	memmove(state->schema + index + 1, state->schema + index, (count - index) * sizeof(wanted));
	state->schema[index] = wanted;
	state->entry_count++;
	return words;
}

uint32_t *profiles_entry(struct method *method, uint32_t il_offset, enum profile_kind kind, uint16_t count)
{
	struct method_tiering *state = tiering_of(method);

	if (!state)
		return NULL;
	pthread_mutex_lock(&tiering_lock);
	uint32_t *words = find_or_insert(state, (struct profile_entry){il_offset, kind, count, 0});
	pthread_mutex_unlock(&tiering_lock);
	return words;
}

static bool copy_locked(const struct method_tiering *state, struct arena *arena, struct profile *copy)
{
	uint32_t size = 0;

	for (uint32_t i = 0; i < state->entry_count; i++)
		size += state->schema[i].count;
	struct profile_entry *schema = arena_take(arena, state->entry_count * sizeof(*schema));
	uint32_t *data = arena_take(arena, size * sizeof(*data));
	if (!schema || !data)
		return false;
	*copy = (struct profile){schema, state->entry_count, data};
	for (uint32_t i = 0, place = 0; i < state->entry_count; place += schema[i++].count) {
		schema[i] = state->schema[i];
		schema[i].place = place;
		memcpy(data + place, words_of(&state->schema[i]), schema[i].count * sizeof(*data));
	}
	return true;
}

bool profiles_copy(struct method *method, struct arena *arena, struct profile *copy)
{
	struct entry_cell *cell = method->cell;

	*copy = (struct profile){0};
	pthread_mutex_lock(&tiering_lock);
	bool is_copied = !cell || !cell->tiering || copy_locked(cell->tiering, arena, copy);
	pthread_mutex_unlock(&tiering_lock);
	return is_copied;
}

bool answer_probe(struct host *host, const struct question *question, struct probe_answer *answer)
{
	uint16_t count = profile_word_count(question->variant);

	(void)host;
	answer->words = to_low(
	        profiles_entry(from_handle(question->subject), question->token, question->variant, count));
	return true;
}

bool answer_profile(struct host *host, const struct question *question, struct profile_answer *answer)
{
	struct profile profile;
	struct method *method = from_handle(question->subject);

	/* What this run has seen counts for more than a file. */
	if (!profiles_copy(method, host->scratch, &profile) ||
	    (!profile.entry_count && !saved_profile_copy(method, host->scratch, &profile)))
		return error_set(&host->error, ERROR_OUT_OF_MEMORY, "The compiler ran out of memory.");
	if (!profile.entry_count)
		return true;
	const struct profile_entry *last = &profile.schema[profile.entry_count - 1];
	answer->schema = (struct span){profile.schema, profile.entry_count * sizeof(*last)};
	answer->data = (struct span){profile.data, (last->place + last->count) * sizeof(uint32_t)};
	return true;
}

void helper_sample_class(uint32_t *words, uint32_t vtable)
{
	/* Multiplicative hashing of the count spreads it well enough, and needs no state. */
	uint32_t random = (words[0] ^ to_low(words)) * 0x9e3779b1u;

	profile_sample_class(words, vtable, (random ^ random >> 15) * 0x85ebca6bu);
}
