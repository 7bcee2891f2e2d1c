/* The likely class, the compact form, sums, and profile files. */
#include "jitcore/profile/file.h"
#include "jitcore/profile/rewrite.h"
#include "tests/unit/jitcore/unit.h"

#include <stdlib.h>
#include <string.h>
#include <zlib.h>

enum { UNKNOWN = 7, OTHER_UNKNOWN = PROFILE_UNKNOWN_CLASSES, A = PROFILE_FIRST_CLASS, B, C, SITE = 12 };

static struct arena arena;

/* A method with one call site. */
struct site {
	uint32_t words[1 + PROFILE_SAMPLE_SIZE];
};

static struct profile profile_of(const struct site *site)
{
	static const struct profile_entry schema = {SITE, PROFILE_CLASSES, 1 + PROFILE_SAMPLE_SIZE, 0};

	return (struct profile){&schema, 1, site->words};
}

/* The same of the full form and of the compact one. */
static struct likely_class likely_of(struct site site)
{
	struct profile full = profile_of(&site), compact;

	assert_true(profile_compact(&full, &arena, &compact));
	assert_null(profile_find(&compact, SITE, PROFILE_CLASSES));
	struct likely_class likely = profile_likely_class(&full, SITE),
	                    again = profile_likely_class(&compact, SITE);
	assert_memory_equal(&likely, &again, sizeof(likely));
	return likely;
}

static void expect_likely(struct likely_class likely, uint32_t class, uint32_t share, uint32_t class_count)
{
	assert_int_equal(likely.class, class);
	assert_int_equal(likely.share, share);
	assert_int_equal(likely.class_count, class_count);
}

static void the_likely_class_is_the_commonest_known_one(void **state)
{
	(void)state;
	expect_likely(profile_likely_class(&(struct profile){0}, SITE), 0, 0, 0);
	expect_likely(likely_of((struct site){{0}}), 0, 0, 0);
	expect_likely(likely_of((struct site){{3, A, A, A}}), A, 100, 1);
	expect_likely(likely_of((struct site){{3, A, B, B}}), B, 66, 2);
	expect_likely(likely_of((struct site){{4, B, A, A, B}}), B, 50, 2);
	expect_likely(likely_of((struct site){{5, UNKNOWN, UNKNOWN, A, UNKNOWN, OTHER_UNKNOWN}}), A, 20, 3);
	expect_likely(likely_of((struct site){{2, UNKNOWN, OTHER_UNKNOWN}}), 0, 0, 2);
}

static void a_call_is_guarded_from_its_kinds_share(void **state)
{
	(void)state;
	for (uint32_t share = 0; share <= 100; share++) {
		assert_int_equal(profile_should_guard((struct likely_class){A, share, 4}, true), share >= 25);
		assert_int_equal(profile_should_guard((struct likely_class){A, share, 4}, false),
		                 share >= 30);
		assert_false(profile_should_guard((struct likely_class){UNKNOWN, share, 4}, true));
	}
}

/* Half of the calls go to one class, all of them late, and each of the rest to a class of its own. */
static void a_sample_is_fair_with_more_classes_than_it_holds(void **state)
{
	enum { TRIALS = 300, CALLS = 400 };
	unsigned short seed[3] = {1};
	uint32_t shares = 0;

	(void)state;
	for (int trial = 0; trial < TRIALS; trial++) {
		struct site site = {{0}};

		for (uint32_t call = 0; call < CALLS; call++)
			profile_sample_class(site.words, call < CALLS / 2 ? B + call : A,
			                     (uint32_t)jrand48(seed));
		struct likely_class likely = likely_of(site);
		assert_int_equal(site.words[0], CALLS);
		assert_in_range(likely.class_count, 1, PROFILE_SAMPLE_SIZE);
		shares += likely.class == A ? likely.share : 0;
	}
	assert_in_range(shares / TRIALS, 47, 52);
}

static struct site filled(uint32_t calls, uint32_t class)
{
	struct site site = {{calls}};

	for (uint32_t i = 1; i <= PROFILE_SAMPLE_SIZE; i++)
		site.words[i] = class;
	return site;
}

static struct site sum_of(struct site a, struct site b)
{
	struct profile first = profile_of(&a), second = profile_of(&b), sum;

	assert_true(profile_sum(&first, &second, &arena, &sum));
	assert_int_equal(sum.entry_count, 1);
	return *(const struct site *)sum.data;
}

static void samples_are_mixed_by_the_calls_they_stand_for(void **state)
{
	(void)state;
	expect_likely(likely_of(sum_of(filled(1000, A), filled(3000, B))), B, 75, 2);
	expect_likely(likely_of(sum_of(filled(1000000, A), filled(16, B))), A, 100, 1);
	expect_likely(likely_of(sum_of((struct site){{2, A, B}}, (struct site){{2, C, B}})), B, 50, 3);
	expect_likely(likely_of(sum_of((struct site){{0}}, (struct site){{0}})), 0, 0, 0);
	assert_int_equal(sum_of(filled(1000, A), filled(3000, B)).words[0], 4000);
	assert_int_equal(sum_of(filled(UINT32_MAX - 1, A), filled(20, A)).words[0], UINT32_MAX);
}

static uint32_t by_letter(struct profile_set *set, uint32_t class, const void *unused)
{
	(void)unused;
	return profile_set_class(set, (char[]){(char)('A' + class - A), '\0'});
}

static void add(struct profile_set *set, const char *name, uint32_t il_hash, uint32_t il_offset,
                uint32_t count)
{
	const struct profile_entry schema[] = {{il_offset, PROFILE_BLOCK, 1, 0},
	                                       {SITE, PROFILE_LIKELY_CLASS, 3, 1}};

	profile_set_add(
	        set,
	        &(struct named_profile){name, 20, il_hash, {schema, 2, (uint32_t[]){count, C, 75, 2}}, 0},
	        by_letter, NULL);
}

static void a_set_sums_by_name_and_drops_older_il(void **state)
{
	struct profile_set set = {0};

	(void)state;
	add(&set, "same", 1, 0, 5);
	add(&set, "changed", 1, 0, 5);
	add(&set, "same", 1, 4, 6);
	add(&set, "changed", 2, 0, 9);
	add(&set, "same", 1, 0, 7);
	assert_int_equal(profile_set_settle(&set), 1);
	assert_null(profile_set_find(&set, "other"));
	assert_int_equal(profile_set_find(&set, "changed")->profile.data[0], 9);
	const struct profile *same = &profile_set_find(&set, "same")->profile;
	assert_int_equal(same->entry_count, 3);
	assert_memory_equal(same->data, ((uint32_t[]){12, 6, PROFILE_FIRST_CLASS, 75, 2}),
	                    5 * sizeof(uint32_t));
	profile_set_fini(&set);
}

/* The checksum follows. */
static const char version_1[] = "PPROFILE\1\0\0\0\x50\0\0\0\3\0\0\0\1\0\0\0\1\0\0\0"
                                "C\0"
                                "m\0\x14\0\0\0\4\3\2\1\2\0\0\0"
                                "\0\0\0\0\1\0\0\0\5\0\0\0"
                                "\x0c\0\0\0\3\0\0\0\x21\0\0\0\x4b\0\0\0\2\0\0\0";
enum { BODY_SIZE = sizeof(version_1) - 1, FILE_SIZE = BODY_SIZE + 4 };

static void seal(uint8_t *file)
{
	uLong checksum = crc32(0, file, BODY_SIZE);

	for (int i = 0; i < 4; i++)
		file[BODY_SIZE + i] = (uint8_t)(checksum >> 8 * i);
}

static void a_file_has_the_same_bytes_on_every_cpu(void **state)
{
	struct profile_set set = {.runs = 3};
	struct error error;
	uint8_t expected[FILE_SIZE];
	size_t size;

	(void)state;
	seal(memcpy(expected, version_1, BODY_SIZE));
	add(&set, "m", 0x01020304, 0, 5);
	uint8_t *file = profile_file_encode(&set, &size, &error);
	assert_int_equal(size, FILE_SIZE);
	assert_memory_equal(file, expected, size);
	free(file);
	profile_set_fini(&set);
}

/* What is accepted must be written back as it came; what is refused must leave the set empty. */
static bool is_accepted(const uint8_t *file, size_t size)
{
	struct profile_set set = {0};
	struct error error;
	size_t size_again;

	if (!profile_file_decode(file, size, "FILE", &set, &error)) {
		assert_memory_equal(error.message, "FILE is ", 8);
		assert_int_equal(set.method_count + set.class_count, 0);
		return false;
	}
	uint8_t *again = profile_file_encode(&set, &size_again, &error);
	assert_int_equal(size_again, size);
	assert_memory_equal(again, file, size);
	free(again);
	profile_set_fini(&set);
	return true;
}

static void damage_is_refused_even_behind_a_right_checksum(void **state)
{
	static const uint8_t changes[] = {1, 2, 0x40, 0xff};
	uint8_t file[FILE_SIZE];

	(void)state;
	seal(memcpy(file, version_1, BODY_SIZE));
	for (size_t size = 0; size <= FILE_SIZE; size++)
		assert_int_equal(is_accepted(file, size), size == FILE_SIZE);
	for (size_t at = 0; at < FILE_SIZE; at++) {
		for (size_t i = 0; i < sizeof(changes); i++) {
			seal(memcpy(file, version_1, BODY_SIZE));
			file[at] ^= changes[i];
			assert_false(is_accepted(file, FILE_SIZE));
			seal(file);
			is_accepted(file, FILE_SIZE);
		}
	}
}

static void names_are_plain_text(void **state)
{
	(void)state;
	assert_true(profile_name_is_valid("[App]Caf\u00e9.M ()"));
	assert_false(profile_name_is_valid(""));
	assert_false(profile_name_is_valid("a\x1b[2J"));
	assert_false(profile_name_is_valid("a\xc2\x9b"));
	assert_false(profile_name_is_valid("a\xff"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
	        cmocka_unit_test(the_likely_class_is_the_commonest_known_one),
	        cmocka_unit_test(a_call_is_guarded_from_its_kinds_share),
	        cmocka_unit_test(a_sample_is_fair_with_more_classes_than_it_holds),
	        cmocka_unit_test(samples_are_mixed_by_the_calls_they_stand_for),
	        cmocka_unit_test(a_set_sums_by_name_and_drops_older_il),
	        cmocka_unit_test(a_file_has_the_same_bytes_on_every_cpu),
	        cmocka_unit_test(damage_is_refused_even_behind_a_right_checksum),
	        cmocka_unit_test(names_are_plain_text),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
