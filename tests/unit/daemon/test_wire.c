#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>

#include "daemon/service/wire.h"

enum { LONGEST = 3 * IPC_PAYLOAD_MAX };

static void send_in_random_pieces(const uint8_t *bytes, size_t size, unsigned *seed)
{
	Pp__Reply sent = PP__REPLY__INIT, *received = NULL;
	sent.profile = (ProtobufCBinaryData){.len = size, .data = (uint8_t *)bytes};
	struct evbuffer *wire = evbuffer_new(), *in = evbuffer_new();
	struct builder pieces = {0};
	assert_true(wire_write_reply(wire, &sent));
	while (evbuffer_get_length(wire)) {
		evbuffer_remove_buffer(wire, in, 1 + (size_t)rand_r(seed) % 3000);
		assert_int_equal(wire_read_reply(in, &pieces, &received),
		                 evbuffer_get_length(wire) ? WIRE_INCOMPLETE : WIRE_MESSAGE);
	}
	assert_int_equal(received->profile.len, size);
	assert_memory_equal(received->profile.data, bytes, size);
	pp__reply__free_unpacked(received, NULL);
	builder_fini(&pieces);
	evbuffer_free(wire);
	evbuffer_free(in);
}

static void replies_of_sizes_around_a_frame_arrive_whole(void **state)
{
	(void)state;
	static uint8_t bytes[LONGEST];
	unsigned seed = 1;
	for (size_t i = 0; i < LONGEST; i++)
		bytes[i] = (uint8_t)rand_r(&seed);
	send_in_random_pieces(bytes, 0, &seed);
	for (size_t frames = 1; frames <= 3; frames++)
		for (size_t short_by = 0; short_by < 8; short_by++)
			send_in_random_pieces(bytes, frames * IPC_PAYLOAD_MAX - short_by, &seed);
}

static void a_reply_is_not_taken_for_a_request(void **state)
{
	(void)state;
	struct evbuffer *wire = evbuffer_new();
	Pp__Request *request;
	const Pp__Reply reply = PP__REPLY__INIT;
	assert_true(wire_write_reply(wire, &reply));
	assert_int_equal(wire_read_request(wire, &request), WIRE_MALFORMED);
	evbuffer_free(wire);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
	        cmocka_unit_test(replies_of_sizes_around_a_frame_arrive_whole),
	        cmocka_unit_test(a_reply_is_not_taken_for_a_request),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
