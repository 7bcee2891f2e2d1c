#include "jitcore/compiler/recording/recording.h"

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
