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
		    compilation->checksum != recording_checksum(compilation))
			return error_set(error, ERROR_ARGUMENT, "%s is damaged at byte %zu", path,
			                 recording->size);
		recording->size += compilation->size;
	}
	return true;
}

bool recording_read(const char *path, struct recording *recording, struct error *error)
{
	size_t size;
	struct recording_header *header = whole_file_read(path, RECORDING_LIMIT, &size, error);

	*recording = (struct recording){.header = header};
	if (!header)
		return false;
	if (size < sizeof(*header) || memcmp(header->magic, RECORDING_MAGIC, sizeof(header->magic)) != 0)
		error_set(error, ERROR_ARGUMENT, "%s is not a recording", path);
	else if (header->fingerprint != recording_fingerprint())
		error_set(error, ERROR_ARGUMENT,
		          "%s was recorded by a build with other queries; record it again", path);
	else if (check_compilations(recording, size, path, error))
		return true;
	free(header);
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

		replayer->next = after(candidate, candidate->size);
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
	const struct query_shape *shape = &query_shapes[query];
	const void *part = after(recorded, sizeof(*recorded));
	struct span *spans = memcpy(answer, part, shape->answer_size);

	part = after(part, shape->answer_size);
	for (uint32_t i = 0; i < shape->span_count; i++) {
		if (spans[i].data)
			spans[i].data = part;
		part = after(part, spans[i].size);
	}
	return recorded->failure;
}

enum replay_result replay_compilation(const struct recording *recording,
                                      const struct recorded_compilation *compilation, struct arena *scratch,
                                      struct code_image *image)
{
	struct replayer replayer = {.host = {.ask = ask},
	                            .first = after(recorded_image(compilation), compilation->image_size),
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
