/*
 * Input: a recording, whose checksums are put right first. In one that is accepted, every name, image, answer
 * and span lies within the file. Nothing is compiled, since the compiler trusts what answers say.
 */
#include "jitcore/base/whole_file.h"
#include "jitcore/compiler/recording/replay.h"
#include "jitcore/jitcore.h"
#include "jitcore/settings.h"
#include "jitcore/types/types.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>
#include <unistd.h>

enum { SEED_SIZE = 6000 };

static const char *file_start, *file_end;

static void require_within(const void *part, size_t size)
{
	FUZZ_REQUIRE((const char *)part >= file_start && (const char *)part <= file_end &&
	             size <= (size_t)(file_end - (const char *)part));
}

static void use_compilation(const struct recorded_compilation *compilation)
{
	const struct recorded_query *query = recorded_queries(compilation);

	FUZZ_REQUIRE(compilation->request.tier < TIER_COUNT &&
	             compilation->code_size <= compilation->image_size);
	require_within(recorded_name(compilation), strlen(recorded_name(compilation)) + 1);
	require_within(recorded_image(compilation), compilation->image_size);
	for (uint32_t index = 0; index < compilation->query_count;
	     index++, query = recorded_next_query(query)) {
		const struct query_shape *shape = &query_shapes[query->query];
		struct span *spans = malloc(shape->answer_size);
		recorded_answer(query, spans);
		for (uint32_t span = 0; span < shape->span_count; span++)
			if (spans[span].size)
				require_within(spans[span].data, spans[span].size);
		free(spans);
	}
}

static void mend_checksums(char *bytes, size_t size)
{
	for (size_t at = recording_padded(sizeof(struct recording_header));
	     at + sizeof(struct recorded_compilation) <= size;) {
		struct recorded_compilation *compilation = (void *)(bytes + at);
		if (compilation->size < sizeof(*compilation) || compilation->size > size - at)
			return;
		compilation->checksum = recording_checksum(compilation);
		at += recording_padded(compilation->size);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *bytes = memcpy(malloc(size ? size : 1), data, size);
	struct recording recording;
	struct error error;

	file_start = bytes;
	file_end = bytes + size;
	mend_checksums(bytes, size);
	if (recording_decode(bytes, size, "the input", &recording, &error))
		for (const struct recorded_compilation *next = NULL;
		     (next = recording_next(&recording, next));)
			use_compilation(next);
	free(bytes);
	return 0;
}

/* The seed is the start of a recording of this process. */
int fuzz_start(void)
{
	struct error error;
	struct jitcore_failure failure;
	char *path;
	size_t size;

	FUZZ_REQUIRE(asprintf(&path, "%s/recording-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : P_tmpdir) >
	             0);
	close(mkstemp(path));
	jit_settings.jit_record = path;
	FUZZ_REQUIRE(jitcore_start(NULL, &error));
	struct method *parse =
	        jitcore_find_method(assembly_corlib(), "System.Version", "Parse(String)", &error);
	FUZZ_REQUIRE(parse &&
	             jitcore_call(parse, &(struct jitcore_value){.kind = JITCORE_STRING, .string = "1.2"}, 1,
	                          NULL, &failure));
	void *bytes = whole_file_read(path, INT32_MAX, &size, &error);
	unlink(path);
	FUZZ_REQUIRE(bytes && size > SEED_SIZE);
	fuzz_seed(bytes, SEED_SIZE);
	free(bytes);
	return 5000;
}
