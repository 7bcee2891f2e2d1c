#include "jitcore/compiler/recording/recording.h"

#include "jitcore/metadata/blob.h"

#include <stdio.h>
#include <string.h>
#include <zlib.h>

#define AS_SHAPE(name, answer, spans) {#name, sizeof(answer), spans},
const struct query_shape query_shapes[QUERY_COUNT] = {QUERIES(AS_SHAPE)};
#undef AS_SHAPE

uint64_t recording_fingerprint(void)
{
	static const uint32_t sizes[] = {sizeof(void *),
	                                 sizeof(struct recording_header),
	                                 sizeof(struct recorded_compilation),
	                                 sizeof(struct recorded_query),
	                                 sizeof(struct type_info),
	                                 sizeof(struct il_clause)};
	uLong hash = crc32_z(0, (const Bytef *)sizes, sizeof(sizes));

	for (const struct query_shape *shape = query_shapes; shape < query_shapes + QUERY_COUNT; shape++) {
		char text[64];

		snprintf(text, sizeof(text), "%s %u %u", shape->name, shape->answer_size, shape->span_count);
		hash = crc32_z(hash, (const Bytef *)text, strlen(text));
	}
	return hash;
}

uint32_t recording_checksum(const struct recorded_compilation *compilation)
{
	const size_t skipped = sizeof(compilation->checksum);

	return (uint32_t)crc32_z(0, (const Bytef *)compilation + skipped, compilation->size - skipped);
}

static const void *take_padded(struct blob *rest, size_t size)
{
	const void *part = blob_take(rest, size);

	blob_take(rest, recording_padded(size) - size);
	return rest->failed ? NULL : part;
}

static bool take_query(struct blob *rest)
{
	const struct recorded_query *query = take_padded(rest, sizeof(*query));

	if (!query || query->query >= QUERY_COUNT)
		return false;
	const struct query_shape *shape = &query_shapes[query->query];
	const struct span *spans = take_padded(rest, shape->answer_size);
	for (uint32_t i = 0; spans && i < shape->span_count; i++)
		take_padded(rest, spans[i].size);
	return !rest->failed && query->size == (size_t)(rest->next - (const uint8_t *)query);
}

bool recorded_parts_fit(const struct recorded_compilation *compilation)
{
	struct blob rest = {(const uint8_t *)compilation, (const uint8_t *)compilation + compilation->size,
	                    false};

	take_padded(&rest, sizeof(*compilation));
	const char *name = take_padded(&rest, compilation->name_size);
	if (!take_padded(&rest, compilation->image_size) || !memchr(name, 0, compilation->name_size) ||
	    compilation->code_size > compilation->image_size || compilation->request.tier >= TIER_COUNT)
		return false;
	for (uint32_t i = 0; i < compilation->query_count; i++)
		if (!take_query(&rest))
			return false;
	return !blob_left(&rest);
}

void recorded_answer(const struct recorded_query *query, void *answer)
{
	const struct query_shape *shape = &query_shapes[query->query];
	const char *part = (const char *)query + recording_padded(sizeof(*query));
	struct span *spans = memcpy(answer, part, shape->answer_size);

	part += recording_padded(shape->answer_size);
	for (uint32_t i = 0; i < shape->span_count; part += recording_padded(spans[i++].size))
		if (spans[i].data || spans[i].size)
			spans[i].data = part;
}
