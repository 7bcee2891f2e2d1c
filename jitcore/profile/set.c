#include "jitcore/profile/set.h"

#include "jitcore/profile/rewrite.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <unistr.h>

struct class_node {
	const char *name; /* first, like a named_profile's */
	uint32_t number;
};

static void keep_node(void *node)
{
	(void)node;
}

void profile_set_fini(struct profile_set *set)
{
	tdestroy(set->class_tree, keep_node);
	free(set->methods);
	free(set->classes);
	arena_release(&set->arena);
	*set = (struct profile_set){0};
}

bool profile_name_is_valid(const char *name)
{
	size_t length = strnlen(name, PROFILE_NAME_SIZE);

	if (!length || length == PROFILE_NAME_SIZE || u8_check((const uint8_t *)name, length))
		return false;
	for (const uint8_t *at = (const uint8_t *)name; *at; at++)
		if (*at < ' ' || *at == 0x7f || (*at == 0xc2 && at[1] < 0xa0))
			return false;
	return true;
}

static void *copy_bytes(struct profile_set *set, const void *bytes, size_t size)
{
	void *copy = set->has_failed ? NULL : arena_take(&set->arena, size);

	set->has_failed = !copy;
	return copy ? memcpy(copy, bytes, size) : NULL;
}

/* Makes room for one more. An array's capacity is the power of two at or above its count. */
static void *grown(struct profile_set *set, void *items, uint32_t count, size_t item_size)
{
	void *larger =
	        count & (count - 1) ? items : reallocarray(items, count ? 2 * (size_t)count : 1, item_size);

	set->has_failed |= !larger;
	return larger ? larger : items;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

uint32_t profile_set_class(struct profile_set *set, const char *name)
{
	struct class_node wanted = {name, PROFILE_FIRST_CLASS + set->class_count};
	struct class_node **found = tfind(&wanted, &set->class_tree, compare_names);

	if (found)
		return (*found)->number;
	set->classes = grown(set, set->classes, set->class_count, sizeof(*set->classes));
	wanted.name = copy_bytes(set, name, strlen(name) + 1);
	struct class_node *node = copy_bytes(set, &wanted, sizeof(wanted));
	if (!node || !tsearch(node, &set->class_tree, compare_names)) {
		set->has_failed = true;
		return 0;
	}
	set->classes[set->class_count++] = node->name;
	return node->number;
}

void profile_set_add(struct profile_set *set, const struct named_profile *method, class_translator *translate,
                     const void *context)
{
	struct named_profile copy = *method;

	set->methods = grown(set, set->methods, set->method_count, sizeof(*set->methods));
	copy.name = copy_bytes(set, method->name, strlen(method->name) + 1);
	copy.sequence = set->method_count;
	if (set->has_failed ||
	    !profile_sum(&method->profile, &(struct profile){0}, &set->arena, &copy.profile)) {
		set->has_failed = true;
		return;
	}
	uint32_t last = 0, translated = 0; /* most samples hold one class */
	for (uint32_t i = 0; translate && i < copy.profile.entry_count; i++) {
		const struct profile_entry *entry = &copy.profile.schema[i];
		uint32_t *words = (uint32_t *)copy.profile.data + entry->place;

		for (uint32_t word = 0; word < entry->count; word++) {
			if (!profile_word_is_class(entry->kind, word) || words[word] < PROFILE_FIRST_CLASS)
				continue;
			if (words[word] != last)
				translated = translate(set, last = words[word], context);
			words[word] = translated;
		}
	}
	set->methods[set->method_count++] = copy;
}

static uint32_t class_of_set(struct profile_set *set, uint32_t class, const void *context)
{
	const struct profile_set *source = context;

	return profile_set_class(set, source->classes[class - PROFILE_FIRST_CLASS]);
}

void profile_set_add_from(struct profile_set *set, const struct profile_set *source,
                          const struct named_profile *method)
{
	profile_set_add(set, method, class_of_set, source);
}

void profile_set_add_all(struct profile_set *set, const struct profile_set *source, bool compacts)
{
	set->runs = profile_add_counts(set->runs, source->runs);
	for (uint32_t i = 0; i < source->method_count; i++) {
		struct named_profile method = source->methods[i];

		if (compacts && !profile_compact(&source->methods[i].profile, &set->arena, &method.profile))
			set->has_failed = true;
		profile_set_add_from(set, source, &method);
	}
}

static int compare_newest_first(const void *a, const void *b)
{
	const struct named_profile *first = a, *second = b;
	int order = compare_names(a, b);

	return order ? order : (first->sequence < second->sequence) - (first->sequence > second->sequence);
}

uint32_t profile_set_settle(struct profile_set *set)
{
	uint32_t kept = 0, stale = 0;

	if (set->method_count)
		qsort(set->methods, set->method_count, sizeof(*set->methods), compare_newest_first);
	for (uint32_t i = 0; i < set->method_count; i++) {
		const struct named_profile *method = &set->methods[i];
		struct named_profile *newest = kept ? &set->methods[kept - 1] : NULL;

		if (!newest || compare_names(newest, method) != 0) {
			set->methods[kept] = *method;
			set->methods[kept].sequence = kept;
			kept++;
		} else if (newest->il_size != method->il_size || newest->il_hash != method->il_hash) {
			stale++;
		} else if (!profile_sum(&newest->profile, &method->profile, &set->arena, &newest->profile)) {
			set->has_failed = true;
		}
	}
	set->method_count = kept;
	return stale;
}

const struct named_profile *profile_set_find(const struct profile_set *set, const char *name)
{
	return set->method_count
	               ? bsearch(&name, set->methods, set->method_count, sizeof(*set->methods), compare_names)
	               : NULL;
}
