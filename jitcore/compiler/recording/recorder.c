#include "jitcore/compiler/recording/recorder.h"

#include "jitcore/base/whole_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int recording_fd = -1;
static _Atomic int first_errno;

bool recorder_open(const char *path, const struct runtime_layout *layout, struct error *error)
{
	union {
		struct recording_header header;
		uint64_t padding[(sizeof(struct recording_header) + 7) / 8];
	} start = {.padding = {0}};

	memcpy(start.header.magic, RECORDING_MAGIC, sizeof(start.header.magic));
	start.header.fingerprint = recording_fingerprint();
	start.header.layout = *layout;
	if (!whole_file_replace(path, RECORDING_MAGIC, &start, sizeof(start), error))
		return false;
	recording_fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
	return recording_fd >= 0 || error_set(error, ERROR_SYSTEM, "cannot write %s: %m", path);
}

bool recorder_check(struct error *error)
{
	return !first_errno ||
	       error_set(error, ERROR_SYSTEM, "the recording is incomplete: %s", strerror(first_errno));
}

static void write_padded(FILE *file, const void *bytes, size_t size)
{
	if (size)
		fwrite(bytes, 1, size, file);
	fwrite(&(uint64_t){0}, 1, recording_padded(size) - size, file);
}

static handle ask(struct compiler_host *host, enum query query, const struct question *question, void *answer)
{
	struct recorder *recorder = (struct recorder *)host;
	const struct query_shape *shape = &query_shapes[query];
	struct recorded_query head = {*question,
	                              recorder->inner->ask(recorder->inner, query, question, answer), query,
	                              (uint32_t)(sizeof(head) + recording_padded(shape->answer_size))};
	struct span *spans = answer;

	for (uint32_t i = 0; i < shape->span_count; i++) {
		/* A query that fails may leave a span half made. */
		if (!spans[i].data)
			spans[i].size = 0;
		head.size += (uint32_t)recording_padded(spans[i].size);
	}
	write_padded(recorder->queries, &head, sizeof(head));
	write_padded(recorder->queries, answer, shape->answer_size);
	for (uint32_t i = 0; i < shape->span_count; i++)
		write_padded(recorder->queries, spans[i].data, spans[i].size);
	recorder->query_count++;
	return head.failure;
}

struct compiler_host *recorder_begin(struct recorder *recorder, struct compiler_host *inner)
{
	*recorder = (struct recorder){.outer = {.ask = ask}, .inner = inner};
	if (!first_errno &&
	    !(recorder->queries = open_memstream(&recorder->query_bytes, &recorder->query_size)))
		first_errno = errno;
	return recorder->queries ? &recorder->outer : inner;
}

/* In one write, so that the compilations of threads do not mix. Returns an errno, or 0. */
static int append(const struct recorder *recorder, const char *name, const struct compile_request *request,
                  const struct code_image *image)
{
	size_t name_size = strlen(name) + 1;
	size_t queries_at = recording_padded(sizeof(struct recorded_compilation)) +
	                    recording_padded(name_size) + recording_padded(image->size);
	size_t size = queries_at + recorder->query_size;
	struct recorded_compilation *compilation = calloc(1, size);

	if (!compilation)
		return ENOMEM;
	*compilation = (struct recorded_compilation){.size = (uint32_t)size,
	                                             .request = *request,
	                                             .name_size = (uint32_t)name_size,
	                                             .query_count = recorder->query_count,
	                                             .code_size = image->code_size,
	                                             .image_size = image->size};
	memcpy((char *)recorded_name(compilation), name, name_size);
	if (image->size)
		memcpy((uint8_t *)recorded_image(compilation), image->bytes, image->size);
	memcpy((char *)compilation + queries_at, recorder->query_bytes, recorder->query_size);
	compilation->checksum = recording_checksum(compilation);
	ssize_t written = TEMP_FAILURE_RETRY(write(recording_fd, compilation, size));
	int failure = written < 0 ? errno : ENOSPC;
	free(compilation);
	return written == (ssize_t)size ? 0 : failure;
}

void recorder_end(struct recorder *recorder, const char *name, const struct compile_request *request,
                  const struct code_image *image)
{
	if (!recorder->queries)
		return;
	bool has_all = !ferror(recorder->queries);
	int failure = fclose(recorder->queries) == 0 && has_all
	                      ? append(recorder, name, request, image ? image : &(struct code_image){0})
	                      : ENOMEM;

	if (failure)
		first_errno = failure;
	free(recorder->query_bytes);
}
