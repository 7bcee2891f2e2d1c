#include "jitcore/compiler/recording/replay.h"

#include "jitcore/base/whole_file.h"

#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

enum { RECORDING_LIMIT = 1 << 30 };

static const void *after(const void *part, size_t size)
{
	return (const char *)part + recording_padded(size);
}

static bool check_compilations(struct recording *recording, size_t file_size, const char *path,
                               struct error *error)
{
	recording->size = recording_padded(sizeof(*recording->header));
	while (recording->size < file_size) {
		const struct recorded_compilation *compilation = after(recording->header, recording->size);
		size_t left = file_size - recording->size;

		recording->is_cut_short = left < sizeof(*compilation) || left < compilation->size;
		if (recording->is_cut_short)
			break;
		if (compilation->size < sizeof(*compilation) ||
		    compilation->checksum != recording_checksum(compilation) ||
		    !recorded_parts_fit(compilation))
			return error_set(error, ERROR_ARGUMENT, "%s is damaged at byte %zu", path,
			                 recording->size);
		recording->size += compilation->size;
	}
	return true;
}

bool recording_decode(void *bytes, size_t size, const char *label, struct recording *recording,
                      struct error *error)
{
	struct recording_header *header = bytes;

	*recording = (struct recording){.header = header};
	if (size < recording_padded(sizeof(*header)) ||
	    memcmp(header->magic, RECORDING_MAGIC, sizeof(header->magic)) != 0)
		return error_set(error, ERROR_ARGUMENT, "%s is not a recording", label);
	if (header->fingerprint != recording_fingerprint())
		return error_set(error, ERROR_ARGUMENT,
		                 "%s was recorded by a build with other queries; record it again", label);
	return check_compilations(recording, size, label, error);
}

bool recording_read(const char *path, struct recording *recording, struct error *error)
{
	size_t size;
	void *bytes = whole_file_read(path, RECORDING_LIMIT, &size, error);

	if (bytes && recording_decode(bytes, size, path, recording, error))
		return true;
	free(bytes);
	return false;
}

const struct recorded_compilation *recording_next(const struct recording *recording,
                                                  const struct recorded_compilation *previous)
{
	const void *next = previous ? after(previous, previous->size)
	                            : after(recording->header, sizeof(*recording->header));

	return next < after(recording->header, recording->size) ? next : NULL;
}

struct replayer {
	struct compiler_host host;
	const struct recorded_query *first, *next, *end;
	uint32_t query_count;
	jmp_buf unanswered;
};

/* The same compiler finds each answer next in line; a changed one may ask in any order. */
static const struct recorded_query *find(struct replayer *replayer, enum query query,
                                         const struct question *question)
{
	for (uint32_t tries = 0; tries < replayer->query_count; tries++) {
		const struct recorded_query *candidate =
		        replayer->next == replayer->end ? replayer->first : replayer->next;

		replayer->next = recorded_next_query(candidate);
		if (candidate->query == query &&
		    memcmp(&candidate->question, question, sizeof(*question)) == 0)
			return candidate;
	}
	/* The compiler holds nothing but its arena. */
	longjmp(replayer->unanswered, 1);
}

static handle ask(struct compiler_host *host, enum query query, const struct question *question, void *answer)
{
	const struct recorded_query *recorded = find((struct replayer *)host, query, question);

	recorded_answer(recorded, answer);
	return recorded->failure;
}

enum replay_result replay_compilation(const struct recording *recording,
                                      const struct recorded_compilation *compilation, struct arena *scratch,
                                      struct code_image *image)
{
	struct replayer replayer = {.host = {.ask = ask},
	                            .first = recorded_queries(compilation),
	                            .end = after(compilation, compilation->size),
	                            .query_count = compilation->query_count};
	struct error ignored;

	replayer.next = replayer.first;
	if (setjmp(replayer.unanswered))
		return REPLAY_UNANSWERED;
	if (!compile_method(&compilation->request, &recording->header->layout, &replayer.host, scratch, image,
	                    &ignored))
		*image = (struct code_image){0};
	return REPLAY_DONE;
}
