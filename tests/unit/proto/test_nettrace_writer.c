/* What the writer writes, the reader reads. The end-to-end tests do the same with Microsoft's reader. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include "proto/nettrace_reader.h"
#include "proto/nettrace_writer.h"

#include <cmocka.h>

enum { EVENTS = 5000, LONGEST_PAYLOAD = 300, START_NS = 1000 };

/* Event number n has thread n, and everything else about it follows from that. */
static void check_event(void *context, const struct nettrace_event *event)
{
	uint32_t *seen = context;
	assert_int_equal(event->thread_id, *seen);
	assert_int_equal(event->type->id, *seen % 2);
	assert_int_equal(event->timestamp, START_NS + *seen * *seen);
	assert_int_equal(event->size, *seen % LONGEST_PAYLOAD);
	++*seen;
}

static void events_and_losses_survive_any_batching(void **state)
{
	(void)state;
	static const uint8_t payload[LONGEST_PAYLOAD];
	unsigned seed = 1;
	uint32_t seen = 0;
	struct nettrace_reader *reader = nettrace_reader_new(check_event, &seen);
	struct builder out = {0};
	struct nettrace_writer writer;
	nettrace_writer_init(&writer, &out,
	                     &(struct nettrace_origin){.monotonic_ns = START_NS,
	                                               .unix_ns = 1700000000123456789,
	                                               .pid = 7,
	                                               .writing_thread = 8});
	uint32_t declarations[2];
	for (uint32_t id = 0; id < 2; id++)
		declarations[id] = nettrace_writer_declare(
		        &writer, &(struct nettrace_declaration){.provider = "P", .name = "E", .id = id});

	uint32_t lost = 0;
	for (uint32_t n = 0; n < EVENTS; n++) {
		nettrace_writer_event(&writer, declarations[n % 2], START_NS + n * n, n, payload,
		                      n % LONGEST_PAYLOAD);
		if (rand_r(&seed) % 100 == 0 || n == EVENTS - 1) {
			nettrace_writer_drop(&writer, n);
			lost += n;
		}
		if (rand_r(&seed) % 200 == 0) {
			nettrace_writer_flush(&writer);
			assert_int_equal(nettrace_reader_feed(reader, out.data, out.size), NETTRACE_MORE);
			builder_fini(&out);
		}
	}
	nettrace_writer_end(&writer);
	assert_int_equal(nettrace_reader_feed(reader, out.data, out.size), NETTRACE_ENDED);
	assert_int_equal(seen, EVENTS);
	assert_int_equal(nettrace_reader_lost(reader), lost);
	assert_int_equal(nettrace_reader_trace(reader)->start_unix_ms, 1700000000123);
	nettrace_writer_fini(&writer);
	nettrace_reader_free(reader);
	builder_fini(&out);
}

int main(void)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(events_and_losses_survive_any_batching)};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
