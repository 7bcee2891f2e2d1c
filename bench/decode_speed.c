/* Decodes a nettrace file with all its fields, as DecodeSpeed.cs does. Prints events, values and best
 * seconds. */
#include <math.h>
#include <stdio.h>

#include "daemon/collect/support.h"
#include "proto/bytes.h"
#include "proto/nettrace_reader.h"

enum { PASSES = 10 };

struct tally {
	size_t events;
	size_t values;
	struct builder text;
};

static void on_value(void *context, const struct nettrace_value *value)
{
	struct tally *tally = context;
	tally->values += value->kind < NETTRACE_VALUE_STRUCT;
	tally->text.size = 0;
	if (value->kind == NETTRACE_VALUE_TEXT)
		builder_utf8_from_utf16(&tally->text, value->bytes, value->size / 2);
}

static void on_event(void *context, const struct nettrace_event *event)
{
	((struct tally *)context)->events++;
	nettrace_event_visit(event, on_value, context);
}

static bool decode(FILE *file, struct tally *tally)
{
	static uint8_t chunk[65536];
	struct nettrace_reader *reader = collect_allocated(nettrace_reader_new(on_event, tally));
	enum nettrace_status status = NETTRACE_MORE;
	rewind(file);
	for (size_t size; (size = fread(chunk, 1, sizeof(chunk), file));)
		status = nettrace_reader_feed(reader, chunk, size);
	nettrace_reader_free(reader);
	builder_fini(&tally->text);
	return status == NETTRACE_ENDED;
}

int main(int argc, char **argv)
{
	FILE *file = argc == 2 ? fopen(argv[1], "rb") : NULL;
	struct tally tally;
	double best = INFINITY;
	for (int pass = 0; pass < PASSES; pass++) {
		uint64_t began = collect_now_ns();
		tally = (struct tally){0};
		if (!file || !decode(file, &tally)) {
			fputs("decode_speed: give a whole nettrace file\n", stderr);
			return 1;
		}
		best = fmin(best, (double)(collect_now_ns() - began) / NS_PER_SECOND);
	}
	printf("%zu %zu %f\n", tally.events, tally.values, best);
	return fclose(file);
}
