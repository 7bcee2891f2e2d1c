#include "tools/profile_view.h"

#include "cli/base.h"
#include "cli/json_output.h"
#include "cli/output.h"
#include "cli/text.h"

#include <stdlib.h>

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

PRINTF_LIKE(2) static void add_line(struct builder *out, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	char *line = text_vprintf(format, arguments);

	va_end(arguments);
	text_add_disarmed_then(out, line, '\n');
	free(line);
}

static void add_method(struct builder *out, const struct profile_set *set, const struct named_profile *method)
{
	const struct profile *profile = &method->profile;

	builder_u8(out, '\n');
	text_add_disarmed_then(out, method->name, '\n');
	add_line(out, "  %u calls; %u bytes of IL, hash %08x", calls_of(profile), method->il_size,
	         method->il_hash);
	for (const struct profile_entry *entry = profile->schema;
	     entry < profile->schema + profile->entry_count; entry++) {
		if (entry->kind == PROFILE_BLOCK)
			add_line(out, "  IL_%04x  block  %u", entry->il_offset, profile->data[entry->place]);
		if (!is_site(profile, entry))
			continue;
		struct likely_class likely = profile_likely_class(profile, entry->il_offset);
		const char *name = class_name(set, likely.class);

		add_line(out, "  IL_%04x  call   %u%% %s; classes seen: %u; guarded: %s", entry->il_offset,
		         likely.share, name ? name : "(no known class)", likely.class_count,
		         guard_of(likely));
	}
}

static json_t *method_json(const void *context, size_t index)
{
	const struct profile_set *set = context;
	const struct named_profile *method = &set->methods[index];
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

static void print_text(const struct profile_set *set)
{
	struct builder out = {0};

	add_line(&out, "%s profile; runs: %u; methods: %u; classes: %u",
	         profile_view_is_compact(set) ? "Compact" : "Full", set->runs, set->method_count,
	         set->class_count);
	for (uint32_t i = 0; i < set->method_count; i++) {
		add_method(&out, set, &set->methods[i]);
		if (out.size >= OUTPUT_CHUNK_SIZE)
			output_print_built(&out);
	}
	output_print_built(&out);
	builder_fini(&out);
}

void profile_view_print(const struct profile_set *set, bool as_json)
{
	if (!as_json) {
		print_text(set);
		return;
	}
	char *before = text_printf("{\"runs\":%u,\"compact\":%s,\"methods\":", set->runs,
	                           profile_view_is_compact(set) ? "true" : "false");

	print_json_array(before, method_json, set, set->method_count, "}");
	free(before);
}
