/*
 * Input: a profile file, whose size and checksum are put right first. One that is read is written back byte
 * for byte, and its sum with itself and its compact form are read back as they were written.
 */
#include "jitcore/profile/file.h"
#include "jitcore/profile/rewrite.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>
#include <zlib.h>

enum { SIZE_AT = 12, WORD = 4 };

static struct error error;

static void require_bytes(const struct profile_set *set, const void *expected, size_t expected_size)
{
	size_t size;
	void *bytes = profile_file_encode(set, &size, &error);

	FUZZ_REQUIRE(bytes && size == expected_size && memcmp(bytes, expected, size) == 0);
	free(bytes);
}

static const char *class_name(const struct profile_set *set, uint32_t class)
{
	return class >= PROFILE_FIRST_CLASS ? set->classes[class - PROFILE_FIRST_CLASS] : "";
}

static void require_same_guesses(const struct profile_set *first, const struct profile_set *second)
{
	for (uint32_t index = 0; index < first->method_count; index++) {
		const struct profile *profile = &first->methods[index].profile;
		for (uint32_t entry = 0; entry < profile->entry_count; entry++) {
			uint32_t offset = profile->schema[entry].il_offset;
			struct likely_class old = profile_likely_class(profile, offset),
			                    new = profile_likely_class(&second->methods[index].profile,
			                                               offset);
			FUZZ_REQUIRE(old.share == new.share &&old.class_count == new.class_count);
			FUZZ_REQUIRE(strcmp(class_name(first, old.class), class_name(second, new.class)) ==
			             0);
		}
	}
}

static void rewrite(const struct profile_set *set, unsigned copies, bool compacts)
{
	struct profile_set sum = {0}, again = {0};
	size_t size;

	for (unsigned copy = 0; copy < copies; copy++)
		profile_set_add_all(&sum, set, compacts);
	FUZZ_REQUIRE(profile_set_settle(&sum) == 0 && sum.method_count == set->method_count);
	void *bytes = profile_file_encode(&sum, &size, &error);
	FUZZ_REQUIRE(bytes && profile_file_decode(bytes, size, "the sum", &again, &error));
	require_bytes(&again, bytes, size);
	if (copies == 1)
		require_same_guesses(set, &again);
	free(bytes);
	profile_set_fini(&sum);
	profile_set_fini(&again);
}

static bool reads(const uint8_t *bytes, size_t size, struct profile_set *set)
{
	error.kind = ERROR_NONE;
	bool is_read = profile_file_decode(bytes, size, "the input", set, &error);

	FUZZ_REQUIRE(is_read || (error.kind == ERROR_ARGUMENT && !set->method_count));
	return is_read;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct profile_set set = {0};

	reads(data, size, &set);
	profile_set_fini(&set);
	if (size < SIZE_AT + 2 * WORD)
		return 0;
	uint8_t *bytes = memcpy(malloc(size), data, size);
	memcpy(bytes + SIZE_AT, &(uint32_t){(uint32_t)size}, WORD);
	memcpy(bytes + size - WORD, &(uint32_t){(uint32_t)crc32_z(0, bytes, size - WORD)}, WORD);
	if (reads(bytes, size, &set)) {
		require_bytes(&set, bytes, size);
		rewrite(&set, 1, true);
		rewrite(&set, 2, false);
	}
	profile_set_fini(&set);
	free(bytes);
	return 0;
}

int fuzz_start(void)
{
	fuzz_seed_files("tests/hosts/*.profile");
	return 2000;
}
