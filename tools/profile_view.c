#include "tools/profile_view.h"

#include <jansson.h>
#include <stdio.h>

bool profile_view_is_compact(const struct profile_set *set)
{
	for (uint32_t i = 0; i < set->method_count; i++)
		for (uint32_t entry = 0; entry < set->methods[i].profile.entry_count; entry++)
			if (set->methods[i].profile.schema[entry].kind == PROFILE_LIKELY_CLASS)
				return true;
	return false;
}

static const char *class_name(const struct profile_set *set, uint32_t class)
{
	return class >= PROFILE_FIRST_CLASS ? set->classes[class - PROFILE_FIRST_CLASS] : NULL;
}

/* A file does not say which kind of call a site is. */
static const char *guard_of(struct likely_class likely)
{
	if (profile_should_guard(likely, false))
		return "yes";
	return profile_should_guard(likely, true) ? "if an interface call" : "no";
}

/* A site may have a sample beside an older compact entry, and then the sample decides. */
static bool is_site(const struct profile *profile, const struct profile_entry *entry)
{
	return entry->kind == PROFILE_CLASSES || (entry->kind == PROFILE_LIKELY_CLASS &&
	                                          !profile_find(profile, entry->il_offset, PROFILE_CLASSES));
}

static uint32_t calls_of(const struct profile *profile)
{
	const struct profile_entry *entry = profile_find(profile, 0, PROFILE_CALLS);

	return entry ? profile->data[entry->place] : 0;
}

static void print_method(const struct profile_set *set, const struct named_profile *method)
{
	const struct profile *profile = &method->profile;

	printf("\n%s\n  %u calls; %u bytes of IL, hash %08x\n", method->name, calls_of(profile),
	       method->il_size, method->il_hash);
	for (const struct profile_entry *entry = profile->schema;
	     entry < profile->schema + profile->entry_count; entry++) {
		if (entry->kind == PROFILE_BLOCK)
			printf("  IL_%04x  block  %u\n", entry->il_offset, profile->data[entry->place]);
		if (!is_site(profile, entry))
			continue;
		struct likely_class likely = profile_likely_class(profile, entry->il_offset);
		const char *name = class_name(set, likely.class);

		printf("  IL_%04x  call   %u%% %s; classes seen: %u; guarded: %s\n", entry->il_offset,
		       likely.share, name ? name : "(no known class)", likely.class_count, guard_of(likely));
	}
}

static json_t *method_json(const struct profile_set *set, const struct named_profile *method)
{
	const struct profile *profile = &method->profile;
	json_t *blocks = json_array(), *sites = json_array();
	int failed = 0;

	for (const struct profile_entry *entry = profile->schema;
	     entry < profile->schema + profile->entry_count; entry++) {
		json_int_t offset = entry->il_offset, count = profile->data[entry->place];

		if (entry->kind == PROFILE_BLOCK)
			failed |= json_array_append_new(
			        blocks, json_pack("{sIsI}", "il_offset", offset, "count", count));
		if (!is_site(profile, entry))
			continue;
		struct likely_class likely = profile_likely_class(profile, entry->il_offset);

		failed |= json_array_append_new(
		        sites,
		        json_pack("{sIss?sIsIssso*}", "il_offset", offset, "likely_class",
		                  class_name(set, likely.class), "share", (json_int_t)likely.share, "classes",
		                  (json_int_t)likely.class_count, "guarded", guard_of(likely), "calls",
		                  entry->kind == PROFILE_CLASSES ? json_integer(count) : NULL));
	}
	json_t *object = json_pack("{sssIsIsIsoso}", "name", method->name, "il_bytes",
	                           (json_int_t)method->il_size, "il_hash", (json_int_t)method->il_hash,
	                           "calls", (json_int_t)calls_of(profile), "blocks", blocks, "sites", sites);
	if (!failed)
		return object;
	json_decref(object);
	return NULL;
}

static bool print_json(const struct profile_set *set)
{
	json_t *methods = json_array();
	int failed = 0;

	for (uint32_t i = 0; i < set->method_count; i++)
		failed |= json_array_append_new(methods, method_json(set, &set->methods[i]));
	json_t *root = json_pack("{sIsbso}", "runs", (json_int_t)set->runs, "compact",
	                         profile_view_is_compact(set), "methods", methods);
	bool is_printed = !failed && json_dumpf(root, stdout, 0) == 0 && putchar('\n') != EOF;

	json_decref(root);
	return is_printed;
}

bool profile_view_print(const struct profile_set *set, bool as_json)
{
	if (as_json)
		return print_json(set);
	printf("%s profile; runs: %u; methods: %u; classes: %u\n",
	       profile_view_is_compact(set) ? "Compact" : "Full", set->runs, set->method_count,
	       set->class_count);
	for (uint32_t i = 0; i < set->method_count; i++)
		print_method(set, &set->methods[i]);
	return true;
}
