#include <glob.h>
#include <jansson.h>
#include <math.h>
#include <stdio.h>
#include <time.h>

#include "proto/nettrace_reader.h"
#include "tests/unit/collect/support.h"

enum { CAPTURE_COUNT = 17, PREAMBLE_SIZE = 32, STREAM_HEADER_SIZE = 102 };

static glob_t captures;

/* Events in the layout of the captures' expected values, where all numbers are read as reals. */
struct decoded {
	json_t *events;
	json_t *open[NETTRACE_MAX_NESTING * 2 + 4];
	size_t depth;
};

static json_t *filetime_json(uint64_t ticks)
{
	time_t seconds = (time_t)(ticks / 10000000 - 11644473600);
	struct tm utc;
	char text[32];
	strftime(text, sizeof(text), "%FT%T", gmtime_r(&seconds, &utc));
	return json_sprintf("%s.%07uZ", text, (unsigned)(ticks % 10000000));
}

static json_t *value_json(const struct nettrace_value *value)
{
	struct cursor in = cursor_over(value->bytes, value->size);
	switch (value->kind) {
	case NETTRACE_VALUE_BOOL:
		return json_boolean(value->as_unsigned);
	case NETTRACE_VALUE_SIGNED:
		return json_real((double)value->as_signed);
	case NETTRACE_VALUE_UNSIGNED:
		return json_real((double)value->as_unsigned);
	case NETTRACE_VALUE_REAL:
		return isfinite(value->as_real) ? json_real(value->as_real)
		                                : json_string(value->as_real < 0 ? "-Infinity" : "Infinity");
	case NETTRACE_VALUE_FILETIME:
		return filetime_json(value->as_unsigned);
	case NETTRACE_VALUE_GUID: {
		unsigned first = cursor_u32(&in), second = cursor_u16(&in), third = cursor_u16(&in);
		unsigned long long rest = __builtin_bswap64(cursor_u64(&in));
		return json_sprintf("%08x-%04x-%04x-%04llx-%012llx", first, second, third, rest >> 48,
		                    rest << 16 >> 16);
	}
	case NETTRACE_VALUE_TEXT: {
		SCOPED_TEXT text = cursor_utf16(&in, value->size / 2);
		return json_string(text);
	}
	default:
		return value->kind == NETTRACE_VALUE_ARRAY ? json_array() : json_object();
	}
}

static void add_value(void *context, const struct nettrace_value *value)
{
	struct decoded *decoded = context;
	if (value->kind == NETTRACE_VALUE_END) {
		decoded->depth--;
		return;
	}
	json_t *parent = decoded->open[decoded->depth], *child = value_json(value);
	if (json_is_array(parent))
		json_array_append_new(parent, child);
	else
		json_object_set_new(parent, value->name, child);
	if (value->kind >= NETTRACE_VALUE_STRUCT)
		decoded->open[++decoded->depth] = child;
}

/* Inserts in order of time. */
static void add_event(void *context, const struct nettrace_event *event)
{
	struct decoded *decoded = context;
	decoded->open[0] = json_object();
	assert_true(nettrace_event_visit(event, add_value, decoded));
	size_t place = json_array_size(decoded->events);
	while (place && json_real_value(json_object_get(json_array_get(decoded->events, place - 1), "ts")) >
	                        (double)event->timestamp)
		place--;
	json_array_insert_new(decoded->events, place,
	                      json_pack("{sf sf ss sf sf sf so}", "ts", (double)event->timestamp, "tid",
	                                (double)event->thread_id, "provider", event->type->provider, "id",
	                                (double)event->type->id, "version", (double)event->type->version,
	                                "size", (double)event->size, "fields", decoded->open[0]));
}

static json_t *decode(const char *path, size_t piece)
{
	struct builder bytes = read_file(path);
	struct decoded decoded = {.events = json_array()};
	struct nettrace_reader *reader = nettrace_reader_new(add_event, &decoded);
	for (size_t at = 0; at < bytes.size; at += piece) {
		bool is_last = bytes.size - at <= piece;
		assert_int_equal(
		        nettrace_reader_feed(reader, bytes.data + at, is_last ? bytes.size - at : piece),
		        is_last ? NETTRACE_ENDED : NETTRACE_MORE);
	}
	assert_int_equal(nettrace_reader_lost(reader), 0);
	assert_int_equal(nettrace_reader_trace(reader)->pointer_size, 8);
	nettrace_reader_free(reader);
	builder_fini(&bytes);
	return decoded.events;
}

static void compare_with_expected(const char *path, size_t piece)
{
	SCOPED_TEXT expected_path =
	        collect_format("%.*sjson", (int)(strlen(path) - strlen("nettrace")), path);
	json_t *file = json_load_file(expected_path, JSON_DECODE_INT_AS_REAL, NULL),
	       *events = decode(path, piece);
	json_t *expected_events = json_object_get(file, "events");
	assert_int_equal(json_array_size(events), json_array_size(expected_events));
	for (size_t i = 0; i < json_array_size(events); i++) {
		json_t *expected = json_array_get(expected_events, i), *event = json_array_get(events, i);
		json_object_del(expected, "name");
		if (json_is_null(json_object_get(expected, "fields")))
			json_object_set_new(event, "fields", json_null());
		if (!json_equal(event, expected))
			fail_msg("%s: %s is not %s", path, json_dumps(event, 0), json_dumps(expected, 0));
	}
	json_decref(file);
	json_decref(events);
}

static void every_capture_gives_its_expected_values(void **state)
{
	(void)state;
	assert_int_equal(captures.gl_pathc, CAPTURE_COUNT);
	for (size_t i = 0; i < captures.gl_pathc; i++) {
		compare_with_expected(captures.gl_pathv[i], 1 << 20);
		compare_with_expected(captures.gl_pathv[i], 1);
	}
}

static void sum_event(void *context, const struct nettrace_event *event)
{
	uint64_t *sum = context;
	*sum = *sum * 31 + event->timestamp + event->type->id +
	       (event->size ? event->payload[event->size - 1] : 0);
}

static uint64_t sum_when_split(const struct builder *bytes, size_t at)
{
	uint64_t sum = 0;
	struct nettrace_reader *reader = nettrace_reader_new(sum_event, &sum);
	nettrace_reader_feed(reader, bytes->data, at);
	assert_int_equal(nettrace_reader_feed(reader, bytes->data + at, bytes->size - at), NETTRACE_ENDED);
	nettrace_reader_free(reader);
	return sum;
}

static void a_split_at_any_byte_changes_nothing(void **state)
{
	(void)state;
	for (size_t i = 0; i < captures.gl_pathc; i++) {
		struct builder bytes = read_file(captures.gl_pathv[i]);
		uint64_t whole = sum_when_split(&bytes, 0);
		for (size_t at = 1; at < bytes.size; at++)
			assert_int_equal(sum_when_split(&bytes, at), whole);
		builder_fini(&bytes);
	}
}

static void a_one_byte_bool_is_told_by_the_fit(void **state)
{
	(void)state;
	SCOPED_TEXT path = collect_format("%s/tests/captures/net10-shapes.nettrace", getenv("srcdir"));
	json_t *events = decode(path, 4096);
	SCOPED_TEXT fields = json_dumps(json_object_get(json_array_get(events, 2), "fields"), JSON_COMPACT);
	assert_string_equal(fields, "{\"\":{\"flag\":true,\"after\":9.0}}");
	json_decref(events);
}

/* Streams made by hand, after a real header. */

static struct builder stream_header(void)
{
	struct builder stream = read_file(captures.gl_pathv[0]);
	stream.size = STREAM_HEADER_SIZE;
	return stream;
}

/* Takes the body. */
static void add_block(struct builder *stream, const char *name, struct builder *body)
{
	builder_bytes(stream, "\x05\x05\x01\x02\0\0\0\x02\0\0\0", 11);
	builder_u32(stream, (uint32_t)strlen(name));
	builder_bytes(stream, name, strlen(name));
	builder_u8(stream, 6);
	builder_u32(stream, (uint32_t)body->size);
	while (stream->size % 4)
		builder_u8(stream, 0);
	builder_bytes(stream, body->data, body->size);
	builder_u8(stream, 6);
	builder_fini(body);
}

/* With an uncompressed header, which no capture has. */
static void add_record(struct builder *body, uint32_t type, uint64_t thread, uint32_t sequence,
                       struct builder payload)
{
	static const uint8_t block_header[20] = {sizeof(block_header)}, zeros[48];
	if (!body->size)
		builder_bytes(body, block_header, sizeof(block_header));
	builder_u32(body, 0);
	builder_u32(body, type);
	builder_u32(body, sequence);
	builder_u64(body, thread);
	builder_u64(body, thread);
	builder_bytes(body, zeros, sizeof(zeros));
	builder_u32(body, (uint32_t)payload.size);
	builder_bytes(body, payload.data, payload.size);
	builder_bytes(body, zeros, -body->size % 4);
	builder_fini(&payload);
}

/* An event type of structs nested this deep. */
static void add_type(struct builder *stream, uint32_t id, int depth)
{
	static const uint8_t zeros[24];
	struct builder record = {0}, body = {0};
	builder_u32(&record, id);
	builder_bytes(&record, zeros, sizeof(zeros)); /* empty names, id, keywords, version and level */
	for (int i = 0; i < depth; i++)
		builder_u64(&record, UINT64_C(0x100000001)); /* one field, a struct */
	builder_u32(&record, 0);
	for (int i = 0; i < depth; i++)
		builder_u16(&record, 0);
	add_record(&body, 0, 0, 0, record);
	add_block(stream, "MetadataBlock", &body);
}

/* Takes the stream. Returns the number of events lost. */
static uint64_t expect_outcome(struct builder stream, const char *error)
{
	uint64_t sum = 0;
	struct nettrace_reader *reader = nettrace_reader_new(sum_event, &sum);
	enum nettrace_status status = nettrace_reader_feed(reader, stream.data, stream.size);
	assert_contains(nettrace_reader_error(reader), error);
	assert_int_equal(status, *error ? NETTRACE_FAILED : NETTRACE_MORE);
	uint64_t lost = nettrace_reader_lost(reader);
	nettrace_reader_free(reader);
	builder_fini(&stream);
	return lost;
}

static void losses_show_in_gaps_and_at_sequence_points(void **state)
{
	(void)state;
	struct builder stream = stream_header(), body = {0};
	add_type(&stream, 1, 0);
	add_record(&body, 1, 7, 1, (struct builder){0});
	add_record(&body, 1, 7, 4, (struct builder){0});  /* 2 lost */
	add_record(&body, 1, 8, 11, (struct builder){0}); /* 10 lost */
	add_record(&body, 1, 8, 1, (struct builder){0});  /* a new thread with the old id */
	add_block(&stream, "EventBlock", &body);
	builder_u64(&body, 0);
	builder_u32(&body, 1);
	builder_u64(&body, 7);
	builder_u32(&body, 104); /* 100 lost, with no gap among those received */
	add_block(&stream, "SPBlock", &body);
	assert_int_equal(expect_outcome(stream, ""), 112);
}

static void a_sequence_point_is_only_a_lower_bound(void **state)
{
	(void)state;
	struct builder stream = stream_header(), body = {0};
	add_type(&stream, 1, 0);
	for (uint32_t sequence = 1; sequence <= 3; sequence++)
		add_record(&body, 1, 7, sequence, (struct builder){0});
	add_block(&stream, "EventBlock", &body);
	builder_u64(&body, 0);
	builder_u32(&body, 1);
	builder_u64(&body, 7);
	builder_u32(&body, 1);
	add_block(&stream, "SPBlock", &body);
	add_record(&body, 1, 7, 4, (struct builder){0});
	add_block(&stream, "EventBlock", &body);
	assert_int_equal(expect_outcome(stream, ""), 0);
}

static void records_are_padded_by_their_place_after_a_longer_header(void **state)
{
	(void)state;
	static const uint8_t block_header[22] = {sizeof(block_header)};
	struct builder stream = stream_header(), body = {0};
	add_type(&stream, 1, 0);
	builder_bytes(&body, block_header, sizeof(block_header));
	add_record(&body, 1, 7, 1, (struct builder){0});
	add_record(&body, 1, 7, 3, (struct builder){0});
	add_block(&stream, "EventBlock", &body);
	assert_int_equal(expect_outcome(stream, ""), 1);
}

static void thread_churn_is_not_mistaken_for_loss(void **state)
{
	(void)state;
	struct builder stream = stream_header(), body = {0};
	add_type(&stream, 1, 0);
	for (uint32_t i = 1; i <= 20000; i++) {
		add_record(&body, 1, 100 + i, 1, (struct builder){0});
		add_record(&body, 1, 7, i, (struct builder){0});
	}
	add_block(&stream, "EventBlock", &body);
	assert_int_equal(expect_outcome(stream, ""), 0);
}

static struct builder header_with(size_t offset, const char *bytes, size_t size)
{
	struct builder stream = stream_header();
	builder_patch(&stream, offset, bytes, size);
	return stream;
}

static void other_formats_are_refused_by_name(void **state)
{
	(void)state;
	expect_outcome(header_with(0, "HTTP", 4), "not a nettrace stream");
	expect_outcome(header_with(8, "\0\0\0\0\x06\0\0\0", 8), "version 6 is not supported");
	expect_outcome(header_with(PREAMBLE_SIZE + 3, "\x09\0\0\0\x09", 5),
	               "format version 9 is not supported");
	expect_outcome(header_with(STREAM_HEADER_SIZE - 1, "\x07", 1), "closing mark");

	struct builder stream = stream_header(), body = {0};
	add_record(&body, 3, 1, 1, (struct builder){0});
	add_block(&stream, "EventBlock", &body);
	expect_outcome(stream, "at byte 102: an event has a metadata id that was never defined");
}

static void limits_are_refused_at_once(void **state)
{
	(void)state;
	struct builder stream = stream_header();
	add_type(&stream, NETTRACE_MAX_TYPES - 1, NETTRACE_MAX_NESTING);
	expect_outcome(stream, "");

	stream = stream_header();
	add_type(&stream, 1, NETTRACE_MAX_NESTING + 1);
	expect_outcome(stream, "nest deeper");

	stream = stream_header();
	add_type(&stream, NETTRACE_MAX_TYPES, 0);
	expect_outcome(stream, "metadata id");

	stream = stream_header();
	for (int i = 0; i < 12000; i++)
		add_type(&stream, 1, NETTRACE_MAX_NESTING);
	expect_outcome(stream, "event types take more");

	stream = stream_header();
	builder_bytes(&stream, "\x05\x05\x01\x02\0\0\0\x02\0\0\0\x07\0\0\0SPBlock\x06", 23);
	builder_u32(&stream, NETTRACE_MAX_BLOCK_SIZE + 1);
	expect_outcome(stream, "larger than the limit");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
	        cmocka_unit_test(every_capture_gives_its_expected_values),
	        cmocka_unit_test(a_split_at_any_byte_changes_nothing),
	        cmocka_unit_test(a_one_byte_bool_is_told_by_the_fit),
	        cmocka_unit_test(losses_show_in_gaps_and_at_sequence_points),
	        cmocka_unit_test(a_sequence_point_is_only_a_lower_bound),
	        cmocka_unit_test(records_are_padded_by_their_place_after_a_longer_header),
	        cmocka_unit_test(thread_churn_is_not_mistaken_for_loss),
	        cmocka_unit_test(other_formats_are_refused_by_name),
	        cmocka_unit_test(limits_are_refused_at_once),
	};
	setenv("srcdir", ".", 0);
	SCOPED_TEXT pattern = collect_format("%s/tests/captures/*.nettrace", getenv("srcdir"));
	if (glob(pattern, 0, NULL, &captures) != 0)
		return 1;
	int failures = cmocka_run_group_tests(tests, NULL, NULL);
	globfree(&captures);
	return failures;
}
