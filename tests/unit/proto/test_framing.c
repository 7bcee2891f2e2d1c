/* The cursor, the builder, text conversion and IPC frames. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include "proto/ipc.h"

#include <cmocka.h>

#define REPLACEMENT "\xEF\xBF\xBD"

static void a_failed_cursor_stays_failed(void **state)
{
	(void)state;
	struct cursor in = cursor_over("\x01\x02\x03\x04\x05", 5);
	assert_int_equal(cursor_u32(&in), 0x04030201);
	assert_int_equal(cursor_u16(&in), 0);
	assert_int_equal(cursor_u8(&in), 0);
	assert_true(cursor_slice(&in, 0).failed);
}

static void varints_round_trip_and_have_a_limit(void **state)
{
	(void)state;
	struct builder out = {0};
	for (unsigned shift = 0; shift < 64; shift++)
		builder_varint(&out, UINT64_MAX >> shift);
	struct cursor in = cursor_over(out.data, out.size);
	for (unsigned shift = 0; shift < 64; shift++)
		assert_int_equal(cursor_varint(&in), UINT64_MAX >> shift);
	assert_int_equal(in.left, 0);
	memset(out.data, 0x80, out.size);
	in = cursor_over(out.data, out.size);
	cursor_varint(&in);
	assert_true(in.failed);
	builder_fini(&out);
}

static void text_round_trips_and_invalid_bytes_are_replaced(void **state)
{
	(void)state;
	static const char *const cases[][2] = {
	        {"", ""},
	        {"a\u00e9\u20ac\U0001F600\U0010FFFF", "a\u00e9\u20ac\U0001F600\U0010FFFF"},
	        {"a\xC3", "a" REPLACEMENT},
	        {"\xE2\x82z", REPLACEMENT "z"},
	        {"\xC0\x80", REPLACEMENT},
	        {"\xED\xA0\x80", REPLACEMENT},
	        {"\xF4\x90\x80\x80\xFF", REPLACEMENT REPLACEMENT},
	};
	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
		struct builder out = {0};
		ipc_write_string(&out, cases[i][0]);
		struct cursor in = cursor_over(out.data, out.size);
		char *text = ipc_read_string(&in);
		assert_string_equal(text, cases[i][1]);
		assert_int_equal(in.left, 0);
		free(text);
		builder_fini(&out);
	}
}

static void lone_surrogates_are_replaced_and_cut_text_fails(void **state)
{
	(void)state;
	static const uint16_t units[] = {0xD83D, 'a', 0xDE00, 0xD83D, 0};
	struct cursor in = cursor_over(units, sizeof(units));
	char *text = cursor_utf16z(&in);
	assert_string_equal(text, REPLACEMENT "a" REPLACEMENT REPLACEMENT);
	free(text);
	in = cursor_over(units, sizeof(units) - 1);
	assert_null(cursor_utf16z(&in));
	in = cursor_over("\xFF\xFF\xFF\xFFxx", 6);
	assert_null(ipc_read_string(&in));
}

static void a_frame_is_incomplete_until_its_last_byte(void **state)
{
	(void)state;
	static const char expected[] = "DOTNET_IPC_V1\0\x16\0\x02\x01\0\0hi";
	struct builder out = {0};
	size_t start = ipc_begin(&out, IPC_STOP_TRACING);
	builder_bytes(&out, "hi", 2);
	assert_true(ipc_end(&out, start));
	assert_int_equal(out.size, sizeof(expected) - 1);
	assert_memory_equal(out.data, expected, out.size);
	struct ipc_frame frame;
	for (size_t size = 0; size < out.size; size++) {
		assert_int_equal(ipc_parse(out.data, size, &frame), IPC_PARSE_INCOMPLETE);
		assert_in_range(frame.size, size + 1, out.size);
	}
	assert_int_equal(ipc_parse(expected, sizeof(expected), &frame), IPC_PARSE_OK);
	assert_int_equal(frame.command, IPC_STOP_TRACING);
	assert_int_equal(frame.payload.left, 2);
	builder_fini(&out);
}

static void a_frame_that_is_too_long_is_taken_back(void **state)
{
	(void)state;
	struct builder out = {0};
	for (size_t extra = 0; extra < 2; extra++) {
		size_t start = ipc_begin(&out, IPC_OK);
		builder_extend(&out, IPC_PAYLOAD_MAX + extra);
		assert_int_equal(ipc_end(&out, start), !extra);
		assert_int_equal(out.size, IPC_FRAME_MAX);
	}
	builder_fini(&out);
}

static void an_error_gives_its_reason_or_else_its_meaning(void **state)
{
	(void)state;
	static const char *const cases[][2] = {{"because", "because"}, {NULL, "the command is unknown"}};
	for (size_t i = 0; i < 2; i++) {
		struct builder out = {0};
		struct ipc_frame frame;
		char reason[64];
		ipc_write_error(&out, IPC_E_UNKNOWN_COMMAND, cases[i][0]);
		assert_int_equal(ipc_parse(out.data, out.size, &frame), IPC_PARSE_OK);
		assert_int_equal(ipc_read_error(&frame, reason, sizeof(reason)), IPC_E_UNKNOWN_COMMAND);
		assert_string_equal(reason, cases[i][1]);
		builder_fini(&out);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
	        cmocka_unit_test(a_failed_cursor_stays_failed),
	        cmocka_unit_test(varints_round_trip_and_have_a_limit),
	        cmocka_unit_test(text_round_trips_and_invalid_bytes_are_replaced),
	        cmocka_unit_test(lone_surrogates_are_replaced_and_cut_text_fails),
	        cmocka_unit_test(a_frame_is_incomplete_until_its_last_byte),
	        cmocka_unit_test(a_frame_that_is_too_long_is_taken_back),
	        cmocka_unit_test(an_error_gives_its_reason_or_else_its_meaning),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
