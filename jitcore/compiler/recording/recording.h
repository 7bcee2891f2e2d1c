/*
 * A recording holds all that went into each compilation, and what came out. It is a developer's file: structs
 * as they lie in memory, good for builds that share a CPU and the structs of queries.h and compiler.h.
 *
 * The header is followed by compilations. Each is a recorded_compilation, the method's name, the image, and
 * then for each query a recorded_query, the answer and the bytes of its spans. Every part is padded to 8
 * bytes.
 */
#pragma once

#include "jitcore/compiler/compiler.h"

#define RECORDING_MAGIC "PPJITREC"

struct recording_header {
	char magic[sizeof(RECORDING_MAGIC) - 1];
	uint64_t fingerprint;
	struct runtime_layout layout;
};

struct recorded_compilation {
	uint32_t checksum; /* of all that follows, to the compilation's end */
	uint32_t size;     /* this struct included */
	struct compile_request request;
	uint32_t name_size, query_count;
	uint32_t code_size, image_size; /* 0 if the compilation failed */
};

struct recorded_query {
	struct question question;
	handle failure;
	uint32_t query;
	uint32_t size; /* this struct included */
};

struct query_shape {
	const char *name;
	uint32_t answer_size, span_count;
};

extern const struct query_shape query_shapes[QUERY_COUNT];

/* Differs between builds whose recordings are certain not to fit each other. */
uint64_t recording_fingerprint(void);

uint32_t recording_checksum(const struct recorded_compilation *compilation);

static inline size_t recording_padded(size_t size)
{
	return (size + 7) & ~(size_t)7;
}

static inline const char *recorded_name(const struct recorded_compilation *compilation)
{
	return (const char *)compilation + recording_padded(sizeof(*compilation));
}

static inline const uint8_t *recorded_image(const struct recorded_compilation *compilation)
{
	return (const uint8_t *)recorded_name(compilation) + recording_padded(compilation->name_size);
}

static inline const struct recorded_query *recorded_queries(const struct recorded_compilation *compilation)
{
	return (const void *)(recorded_image(compilation) + recording_padded(compilation->image_size));
}

static inline const struct recorded_query *recorded_next_query(const struct recorded_query *query)
{
	return (const void *)((const char *)query + query->size);
}

/* Whether the parts, queries and spans fill the compilation exactly. The functions above rely on that. */
bool recorded_parts_fit(const struct recorded_compilation *compilation);

/* Copies the answer, with its spans pointing into the recording. */
void recorded_answer(const struct recorded_query *query, void *answer);
