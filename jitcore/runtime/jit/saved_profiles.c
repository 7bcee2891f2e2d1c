#include "jitcore/runtime/jit/saved_profiles.h"

#include "jitcore/base/scratch.h"
#include "jitcore/base/whole_file.h"
#include "jitcore/profile/file.h"
#include "jitcore/profile/rewrite.h"
#include "jitcore/runtime/jit/profile_names.h"
#include "jitcore/runtime/jit/profiles.h"
#include "jitcore/runtime/jit/tiering.h"
#include "jitcore/runtime/object.h"
#include "jitcore/runtime/threading/threading.h"
#include "jitcore/settings.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

/* A method whose busiest block ran less often had only just become warm. */
enum { HOT_COUNT = 100 };

/*
 * A few milliseconds of optimizing. Where a second CPU can do the rest, a large program would lose more by
 * waiting than the better code wins.
 */
enum { MOST_IL_TO_WAIT_FOR = 8192 };

enum verdict { NOT_MET, MATCHES, IS_STALE };

/* Constant once the runtime has started, but for the atomics. */
static struct profile_set input;
static _Atomic uint8_t *verdicts; /* one for each method of `input` */
static _Atomic uint32_t verdict_counts[IS_STALE + 1];
static bool has_second_cpu;
static _Atomic uint64_t hot_il_bytes;
static char *output_path;

bool saved_profiles_init(struct error *error)
{
	/* A start that failed may be tried again, with other settings. */
	profile_set_fini(&input);
	free(output_path);
	output_path = NULL;
	if (jit_settings.profile_out &&
	    !(output_path = whole_file_target(jit_settings.profile_out, PROFILE_FILE_MAGIC, error)))
		return false;
	if (!jit_settings.profile_in)
		return true;
	if (!profile_file_read(jit_settings.profile_in, &input, error))
		return false;
	has_second_cpu = threading_processor_count() > 1;
	verdicts = arena_alloc(&input.arena, input.method_count);
	return verdicts || error_set(error, ERROR_OUT_OF_MEMORY, "out of memory for the profile");
}

static bool identify_il(struct method *method, struct arena *scratch, struct named_profile *named)
{
	struct method_body body;
	struct error ignored;

	if (!method_read_body(method, scratch, &body, &ignored))
		return false;
	named->il_size = body.il_size;
	named->il_hash = (uint32_t)crc32_z(0, body.il, body.il_size);
	return true;
}

static const struct named_profile *find_matching(struct method *method, struct arena *scratch)
{
	char name[PROFILE_NAME_SIZE];
	struct named_profile now;
	const struct named_profile *saved = input.method_count && profile_name_method(method, name)
	                                            ? profile_set_find(&input, name)
	                                            : NULL;

	if (!saved || !identify_il(method, scratch, &now))
		return NULL;
	uint8_t before = NOT_MET,
	        verdict = now.il_size == saved->il_size && now.il_hash == saved->il_hash ? MATCHES : IS_STALE;
	if (atomic_compare_exchange_strong(&verdicts[saved - input.methods], &before, verdict))
		verdict_counts[verdict]++;
	return verdict == MATCHES ? saved : NULL;
}

/* Not by the runs that the file sums: a method that starts optimized adds nothing to its counts. */
static bool is_hot(const struct profile *profile)
{
	for (uint32_t i = 0; i < profile->entry_count; i++)
		if (profile->schema[i].kind <= PROFILE_BLOCK &&
		    profile->data[profile->schema[i].place] >= HOT_COUNT)
			return true;
	return false;
}

enum first_step saved_profile_first_step(struct method *method)
{
	if (!input.method_count || jit_settings.no_pgo)
		return CLIMB_AS_USUAL;
	struct arena scratch = scratch_take();
	const struct named_profile *saved = find_matching(method, &scratch);

	scratch_give_back(&scratch);
	if (!saved || !is_hot(&saved->profile))
		return CLIMB_AS_USUAL;
	return has_second_cpu && atomic_fetch_add(&hot_il_bytes, saved->il_size) + saved->il_size >
	                                 MOST_IL_TO_WAIT_FOR
	               ? OPTIMIZE_IN_BACKGROUND
	               : OPTIMIZE_NOW;
}

static uint32_t unknown_class(const char *name)
{
	return 1 + (uint32_t)crc32_z(0, (const uint8_t *)name, strlen(name)) % PROFILE_UNKNOWN_CLASSES;
}

static uint32_t vtable_named(const char *name)
{
	struct type *class = profile_find_class(name);
	struct error ignored;
	bool has_instances =
	        class && !class->is_open && !(class->attributes & TYPE_ATTRIBUTE_ABSTRACT && !class->element);
	struct vtable *vtable = has_instances ? vtable_of(class, &ignored) : NULL;

	return vtable ? to_low(vtable) : unknown_class(name);
}

bool saved_profile_copy(struct method *method, struct arena *arena, struct profile *copy)
{
	const struct named_profile *saved = find_matching(method, arena);

	*copy = (struct profile){0};
	/* Compacted before any class is looked for, so a full file and its compact form cannot lead apart. */
	if (saved && !profile_compact(&saved->profile, arena, copy))
		return false;
	for (uint32_t i = 0; i < copy->entry_count; i++) {
		uint32_t *class = (uint32_t *)copy->data + copy->schema[i].place;

		if (copy->schema[i].kind == PROFILE_LIKELY_CLASS && *class >= PROFILE_FIRST_CLASS)
			*class = vtable_named(input.classes[*class - PROFILE_FIRST_CLASS]);
	}
	return true;
}

struct saved_profile_counts saved_profile_counts(void)
{
	return (struct saved_profile_counts){verdict_counts[MATCHES], verdict_counts[IS_STALE]};
}

static uint32_t class_of_vtable(struct profile_set *set, uint32_t vtable, const void *unused)
{
	struct type *class = ((struct vtable *)from_low(vtable))->type;
	char name[PROFILE_NAME_SIZE];

	(void)unused;
	return profile_name_class(class, name) ? profile_set_class(set, name) : unknown_class(name);
}

static void add_this_run(struct profile_set *set)
{
	struct arena scratch = {0};

	pthread_mutex_lock(&tiering_lock);
	const struct method_tiering *state = tiering_known;
	pthread_mutex_unlock(&tiering_lock);
	for (; state; state = state->next_known) {
		struct method *method = state->cell->method;
		char name[PROFILE_NAME_SIZE];
		struct named_profile named = {.name = name};

		if (!profiles_copy(method, &scratch, &named.profile))
			set->has_failed = true;
		else if (named.profile.entry_count && profile_name_method(method, name) &&
		         profile_name_is_valid(name) && identify_il(method, &scratch, &named))
			profile_set_add(set, &named, class_of_vtable, NULL);
		arena_reset(&scratch);
	}
	arena_release(&scratch);
}

static void gather(struct profile_set *set)
{
	*set = (struct profile_set){.runs = profile_add_counts(input.runs, 1)};
	for (uint32_t i = 0; i < input.method_count; i++)
		if (verdicts[i] != IS_STALE)
			profile_set_add_from(set, &input, &input.methods[i]);
	add_this_run(set);
	profile_set_settle(set);
}

void *saved_profiles_encode(size_t *size, struct error *error)
{
	struct profile_set set;

	gather(&set);
	void *bytes = profile_file_encode(&set, size, error);
	profile_set_fini(&set);
	return bytes;
}

bool saved_profiles_write(struct error *error)
{
	struct profile_set set;
	struct stat old;

	if (!output_path)
		return true;
	gather(&set);
	/* A run that ended before anything was warm has nothing to put in the place of an earlier profile. */
	bool keeps_old = !set.method_count && !set.has_failed && stat(output_path, &old) == 0 && old.st_size;
	bool is_written = keeps_old || profile_file_write(output_path, &set, error);
	profile_set_fini(&set);
	return is_written;
}
