/* However a stream is split, the reader reports the same events and the same end, and stays in bounds. */
#include <stdlib.h>
#include <string.h>

#include "proto/nettrace_reader.h"
#include "tests/fuzz/fuzz.h"

struct digest {
	uint64_t hash;
	int depth;
};

static void mix(struct digest *digest, uint64_t value)
{
	digest->hash = (digest->hash ^ value) * UINT64_C(0x100000001B3);
}

static void on_value(void *context, const struct nettrace_value *value)
{
	struct digest *digest = context;
	mix(digest, strlen(value->name));
	if (value->kind == NETTRACE_VALUE_TEXT || value->kind == NETTRACE_VALUE_GUID)
		mix(digest, value->size ? value->bytes[value->size - 1] : 0);
	else if (value->kind < NETTRACE_VALUE_STRUCT)
		mix(digest, value->as_unsigned);
	else
		digest->depth += value->kind == NETTRACE_VALUE_END ? -1 : 1;
}

static void on_event(void *context, const struct nettrace_event *event)
{
	struct digest *digest = context;
	mix(digest, event->timestamp + event->thread_id + event->size + strlen(event->type->provider));
	mix(digest, nettrace_event_visit(event, on_value, digest));
	if (digest->depth != 0)
		abort();
}

static uint64_t digest_of(const uint8_t *data, size_t size, size_t piece)
{
	struct digest digest = {0};
	struct nettrace_reader *reader = nettrace_reader_new(on_event, &digest);
	enum nettrace_status status = NETTRACE_MORE;
	for (size_t at = 0; at < size; at += piece)
		status = nettrace_reader_feed(reader, data + at, size - at < piece ? size - at : piece);
	if ((status == NETTRACE_FAILED) != (*nettrace_reader_error(reader) != '\0'))
		abort();
	mix(&digest, status);
	mix(&digest, nettrace_reader_lost(reader));
	nettrace_reader_free(reader);
	return digest.hash;
}

int fuzz_start(void)
{
	fuzz_seed_files("tests/captures/*.nettrace");
	return 200;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (size && digest_of(data, size, size) != digest_of(data, size, 1 + data[size / 2]))
		abort();
	return 0;
}
