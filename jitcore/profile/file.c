#include "jitcore/profile/file.h"

#include "jitcore/base/whole_file.h"
#include "jitcore/profile/rewrite.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

_Static_assert(PROFILE_CALLS == 0 && PROFILE_BLOCK == 1 && PROFILE_CLASSES == 2 &&
                       PROFILE_LIKELY_CLASS == 3 && PROFILE_FIRST_CLASS == 33 && PROFILE_SAMPLE_SIZE == 16,
               "these are in the files: a change needs a new version, and a conversion from this one");

enum { WORD = 4, MAGIC_SIZE = sizeof(PROFILE_FILE_MAGIC) - 1, LEAST_ENTRY_SIZE = 3 * WORD };

static uint32_t checksum(const void *bytes, size_t size)
{
	return (uint32_t)crc32_z(0, bytes, size);
}

/* Without `bytes`, it only measures. */
struct writer {
	uint8_t *bytes;
	size_t size;
};

static void put_bytes(struct writer *out, const void *bytes, size_t size)
{
	if (out->bytes)
		memcpy(out->bytes + out->size, bytes, size);
	out->size += size;
}

static void put_word(struct writer *out, uint32_t word)
{
	word = htole32(word);
	put_bytes(out, &word, WORD);
}

static void put_method(struct writer *out, const struct named_profile *method)
{
	put_bytes(out, method->name, strlen(method->name) + 1);
	put_word(out, method->il_size);
	put_word(out, method->il_hash);
	put_word(out, method->profile.entry_count);
	for (uint32_t i = 0; i < method->profile.entry_count; i++) {
		const struct profile_entry *entry = &method->profile.schema[i];

		put_word(out, entry->il_offset);
		put_word(out, entry->kind);
		for (uint32_t word = 0; word < entry->count; word++)
			put_word(out, method->profile.data[entry->place + word]);
	}
}

static void put_set(struct writer *out, const struct profile_set *set, uint32_t file_size)
{
	put_bytes(out, PROFILE_FILE_MAGIC, MAGIC_SIZE);
	put_word(out, PROFILE_FILE_VERSION);
	put_word(out, file_size);
	put_word(out, set->runs);
	put_word(out, set->class_count);
	put_word(out, set->method_count);
	for (uint32_t i = 0; i < set->class_count; i++)
		put_bytes(out, set->classes[i], strlen(set->classes[i]) + 1);
	for (uint32_t i = 0; i < set->method_count; i++)
		put_method(out, &set->methods[i]);
	put_word(out, out->bytes ? checksum(out->bytes, out->size) : 0);
}

void *profile_file_encode(const struct profile_set *set, size_t *size, struct error *error)
{
	struct writer out = {0};

	put_set(&out, set, 0);
	*size = out.size;
	if (*size > PROFILE_FILE_LIMIT) {
		error_set(error, ERROR_NOT_SUPPORTED, "the profile would be larger than %d MB",
		          PROFILE_FILE_LIMIT >> 20);
		return NULL;
	}
	out = (struct writer){.bytes = set->has_failed ? NULL : malloc(*size)};
	if (out.bytes)
		put_set(&out, set, (uint32_t)*size);
	else
		error_set(error, ERROR_OUT_OF_MEMORY, "out of memory for the profile");
	return out.bytes;
}

/* After the first fault, nothing is left and every word is 0. */
struct reader {
	const char *at;
	size_t left;
	const char *fault;
};

static bool expect(struct reader *in, bool holds, const char *fault)
{
	if (!holds && !in->fault) {
		in->fault = fault;
		in->left = 0;
	}
	return !in->fault;
}

static const char *take(struct reader *in, size_t size)
{
	if (!expect(in, size <= in->left, "a list runs past its end"))
		return NULL;
	in->left -= size;
	in->at += size;
	return in->at - size;
}

static uint32_t get_word(struct reader *in)
{
	const char *bytes = take(in, WORD);
	uint32_t word = 0;

	if (bytes)
		memcpy(&word, bytes, WORD);
	return le32toh(word);
}

static const char *get_name(struct reader *in)
{
	const char *name = take(in, strnlen(in->at, in->left) + 1);

	return name && expect(in, profile_name_is_valid(name), "a name is not plain text") ? name : NULL;
}

static void get_words(struct reader *in, const struct profile_entry *entry, uint32_t class_count,
                      uint32_t *words)
{
	for (uint32_t i = 0; i < entry->count; i++) {
		words[i] = get_word(in);
		expect(in,
		       !profile_word_is_class(entry->kind, i) || words[i] < PROFILE_FIRST_CLASS + class_count,
		       "a sample holds a class that is not listed");
	}
	expect(in, entry->kind != PROFILE_LIKELY_CLASS || words[1] <= 100, "a share is over 100%");
}

/* `words` has room for all that is left of the file. */
static void get_profile(struct reader *in, struct profile_set *set, struct arena *scratch, uint32_t *words,
                        struct profile *profile)
{
	uint32_t count = get_word(in), place = 0;

	if (!expect(in, count <= in->left / LEAST_ENTRY_SIZE, "a list runs past its end"))
		return;
	struct profile_entry *schema = arena_take(scratch, count * sizeof(*schema));
	set->has_failed |= !schema;
	for (uint32_t i = 0; schema && i < count && !in->fault; place += schema[i++].count) {
		uint32_t il_offset = get_word(in), kind = get_word(in);

		if (!expect(in, kind <= PROFILE_LIKELY_CLASS, "an entry is of an unknown kind"))
			return;
		schema[i] =
		        (struct profile_entry){il_offset, (uint16_t)kind, profile_word_count(kind), place};
		expect(in, !i || profile_compare_entries(&schema[i - 1], &schema[i]) < 0,
		       "entries are out of order");
		if (expect(in, schema[i].count <= in->left / WORD, "a list runs past its end"))
			get_words(in, &schema[i], set->class_count, words + place);
	}
	*profile = (struct profile){schema, count, words};
}

static void get_set(struct reader *in, struct profile_set *set)
{
	struct arena scratch = {0};
	uint32_t *words = malloc(in->left + WORD);

	set->has_failed = !words;
	set->runs = get_word(in);
	uint32_t class_count = get_word(in), method_count = get_word(in);
	for (uint32_t i = 0; i < class_count && !in->fault && !set->has_failed; i++) {
		const char *name = get_name(in);

		if (name)
			expect(in, profile_set_class(set, name) == PROFILE_FIRST_CLASS + i,
			       "a class is listed twice");
	}
	for (uint32_t i = 0; i < method_count && !in->fault && !set->has_failed; i++) {
		struct named_profile method = {.name = get_name(in)};

		method.il_size = get_word(in);
		method.il_hash = get_word(in);
		get_profile(in, set, &scratch, words, &method.profile);
		if (!in->fault && expect(in, !i || strcmp(set->methods[i - 1].name, method.name) < 0,
		                         "methods are out of order"))
			profile_set_add(set, &method, NULL, NULL);
		arena_reset(&scratch);
	}
	expect(in, !in->left, "there are bytes after the last method");
	arena_release(&scratch);
	free(words);
}

/* An editor or a shell may add a line end. */
static bool is_blank(const char *text, size_t size)
{
	while (size && (text[size - 1] == '\n' || text[size - 1] == '\r'))
		size--;
	return !size;
}

static bool refuse_as_text(const char *label, const char *symptom, struct error *error)
{
	return error_set(error, ERROR_ARGUMENT,
	                 "%s is damaged: %s; a profile is binary, and must not be edited or copied as text",
	                 label, symptom);
}

/* Reads up to the runs, and leaves `*size` without any line ends that follow the trailer. */
static bool get_header(struct reader *in, size_t *size, const char *label, struct error *error)
{
	const char *start = in->at, *magic = take(in, MAGIC_SIZE);

	if (magic && memcmp(magic, "\xef\xbb\xbf" PROFILE_FILE_MAGIC, MAGIC_SIZE) == 0)
		return refuse_as_text(label, "it starts with a byte order mark", error);
	if (!magic || memcmp(magic, PROFILE_FILE_MAGIC, MAGIC_SIZE) != 0)
		return error_set(error, ERROR_ARGUMENT, "%s is %s", label, *size ? "not a profile" : "empty");
	uint32_t version = get_word(in), stated_size = get_word(in);
	if (version > PROFILE_FILE_VERSION)
		return error_set(error, ERROR_ARGUMENT,
		                 "%s is a profile of version %u, and this release reads up to version %d",
		                 label, version, PROFILE_FILE_VERSION);
	if (in->left < WORD || *size < stated_size)
		return error_set(error, ERROR_ARGUMENT, "%s is damaged: it is cut short, at %zu bytes", label,
		                 *size);
	size_t extra = *size - stated_size;
	if (extra > in->left - WORD || !is_blank(start + stated_size, extra))
		return refuse_as_text(label, "it is longer than it says", error);
	*size = stated_size;
	in->left -= extra;
	return version || error_set(error, ERROR_ARGUMENT, "%s is damaged: its version is 0", label);
}

bool profile_file_decode(const void *bytes, size_t size, const char *label, struct profile_set *set,
                         struct error *error)
{
	struct reader in = {.at = bytes, .left = size};

	if (!get_header(&in, &size, label, error))
		return false;
	struct reader trailer = {.at = in.at + in.left - WORD, .left = WORD};
	in.left -= WORD;
	if (expect(&in, get_word(&trailer) == checksum(bytes, size - WORD), "its checksum is wrong"))
		get_set(&in, set);
	if (set->has_failed)
		error_set(error, ERROR_OUT_OF_MEMORY, "out of memory for %s", label);
	else if (in.fault)
		error_set(error, ERROR_ARGUMENT, "%s is damaged: %s", label, in.fault);
	else
		return true;
	profile_set_fini(set);
	return false;
}

bool profile_file_read(const char *path, struct profile_set *set, struct error *error)
{
	size_t size;
	void *bytes = whole_file_read(path, PROFILE_FILE_LIMIT, &size, error);
	bool is_read = bytes && profile_file_decode(bytes, size, path, set, error);

	free(bytes);
	return is_read;
}

bool profile_file_write(const char *path, const struct profile_set *set, struct error *error)
{
	size_t size;
	void *bytes = profile_file_encode(set, &size, error);
	bool is_written = bytes && whole_file_replace(path, PROFILE_FILE_MAGIC, bytes, size, error);

	free(bytes);
	return is_written;
}
