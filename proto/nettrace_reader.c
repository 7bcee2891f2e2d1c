#include "proto/nettrace_reader.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "proto/nettrace_reader_types.h"

#define MAGIC "Nettrace"
#define SERIALIZER "!FastSerialization.1"
#define OBJECT_OPENING "\x05\x05\x01"

enum {
	MARK_END_OF_STREAM = 1,
	MARK_END_OF_OBJECT = 6,
	OLDEST_VERSION = 4,
	NEWEST_VERSION = 5,
	NEWEST_BLOCK_VERSION = 2,
	LONGEST_OBJECT_NAME = 64,
	TRACE_BODY_SIZE = 48,
	ACTIVITY_ID_SIZE = 16,
	BLOCK_IS_COMPRESSED = 1,
	THREAD_SLOTS = 1024,
};

enum record_flag {
	HAS_METADATA_ID = 0x01,
	HAS_SEQUENCE = 0x02,
	HAS_THREAD = 0x04,
	HAS_STACK = 0x08,
	HAS_ACTIVITY = 0x10,
	HAS_RELATED_ACTIVITY = 0x20,
	HAS_SIZE = 0x80,
};

struct record {
	uint64_t metadata_id;
	uint32_t sequence;
	uint64_t capture_thread;
	uint64_t thread;
	uint64_t timestamp;
	uint32_t size;
};

/* Direct-mapped, so that memory stays flat while threads come and go. */
struct thread_slot {
	uint64_t thread;
	uint32_t sequence;
	bool used;
};

struct nettrace_reader {
	nettrace_event_fn *on_event;
	void *context;
	enum nettrace_status status;
	struct builder pending; /* the start of an object that is not complete yet */
	uint64_t offset;        /* in the stream, of the next object */
	struct nettrace_trace trace;
	struct nettrace_types types;
	uint64_t lost;
	char error[160];
	struct thread_slot threads[THREAD_SLOTS];
};

__attribute__((format(printf, 2, 3))) static void fail(struct nettrace_reader *reader, const char *format,
                                                       ...)
{
	if (reader->status == NETTRACE_FAILED)
		return;
	reader->status = NETTRACE_FAILED;
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(reader->error, sizeof(reader->error), format, arguments);
	va_end(arguments);
}

static void fail_damaged(struct nettrace_reader *reader, const char *cause)
{
	fail(reader, "damaged nettrace object at byte %llu: %s", (unsigned long long)reader->offset, cause);
}

/* False only if the bytes differ; running out of them fails the cursor instead. */
static bool expect(struct cursor *in, const char *bytes, size_t size)
{
	size_t present = size < in->left ? size : in->left;
	bool same = present == 0 || memcmp(in->at, bytes, present) == 0;
	cursor_take(in, size);
	return same;
}

/* Notes that a thread has numbered its events up to `sequence`, of which `received` have just come. */
static void track_sequence(struct nettrace_reader *reader, uint64_t thread, uint32_t sequence,
                           uint32_t received)
{
	struct thread_slot *slot = &reader->threads[thread % THREAD_SLOTS];
	/* A step back is a new thread with an old id. Nothing is known of one that lost its slot. */
	uint32_t gap = sequence - slot->sequence - received;
	bool is_known = !slot->used || slot->thread == thread;
	if (is_known && gap <= INT32_MAX)
		reader->lost += gap;
	else if (is_known && slot->used && !received)
		return; /* A sequence point gives only a lower bound. */
	*slot = (struct thread_slot){thread, sequence, true};
}

static void read_compressed_header(struct cursor *in, struct record *record)
{
	uint8_t flags = cursor_u8(in);
	if (flags & HAS_METADATA_ID)
		record->metadata_id = cursor_varint(in);
	if (flags & HAS_SEQUENCE) {
		record->sequence += (uint32_t)cursor_varint(in);
		record->capture_thread = cursor_varint(in);
		cursor_varint(in); /* CPU */
	}
	record->sequence += record->metadata_id != 0;
	if (flags & HAS_THREAD)
		record->thread = cursor_varint(in);
	if (flags & HAS_STACK)
		cursor_varint(in);
	record->timestamp += cursor_varint(in);
	if (flags & HAS_ACTIVITY)
		cursor_take(in, ACTIVITY_ID_SIZE);
	if (flags & HAS_RELATED_ACTIVITY)
		cursor_take(in, ACTIVITY_ID_SIZE);
	if (flags & HAS_SIZE)
		record->size = (uint32_t)cursor_varint(in);
}

static void read_plain_header(struct cursor *in, struct record *record)
{
	cursor_u32(in);                                   /* size of the record */
	record->metadata_id = cursor_u32(in) & INT32_MAX; /* the top bit means "sorted" */
	record->sequence = cursor_u32(in);
	record->thread = cursor_u64(in);
	record->capture_thread = cursor_u64(in);
	cursor_u32(in); /* CPU */
	cursor_u32(in); /* stack id */
	record->timestamp = cursor_u64(in);
	cursor_take(in, 2 * ACTIVITY_ID_SIZE);
	record->size = cursor_u32(in);
}

static void deliver(struct nettrace_reader *reader, const struct record *record, struct cursor payload)
{
	struct nettrace_event event = {nettrace_types_find(&reader->types, record->metadata_id),
	                               record->timestamp, record->thread, payload.at, payload.left};
	if (!event.type) {
		fail_damaged(reader, "an event has a metadata id that was never defined");
		return;
	}
	track_sequence(reader, record->capture_thread, record->sequence, 1);
	reader->on_event(reader->context, &event);
}

static void read_records(struct nettrace_reader *reader, struct cursor block, bool are_metadata)
{
	const size_t size =
	        block.left; /* A block starts at a multiple of 4, to which plain records are padded. */
	struct cursor ahead = block;
	struct cursor header = cursor_slice(&block, cursor_u16(&ahead));
	cursor_u16(&header);
	bool compressed = cursor_u16(&header) & BLOCK_IS_COMPRESSED;
	struct record record = {0};
	while (!header.failed && block.left && reader->status == NETTRACE_MORE) {
		(compressed ? read_compressed_header : read_plain_header)(&block, &record);
		struct cursor payload = cursor_slice(&block, record.size);
		if (!compressed && block.left)
			cursor_take(&block, (block.left - size) % 4);
		if (block.failed)
			break;
		if (!are_metadata)
			deliver(reader, &record, payload);
		else if (!nettrace_types_add(&reader->types, payload))
			fail_damaged(reader, reader->types.error);
	}
	if (header.failed || block.failed)
		fail_damaged(reader, "a record runs past the end of its block");
}

static void read_sequence_point(struct nettrace_reader *reader, struct cursor block)
{
	cursor_u64(&block); /* time */
	for (uint32_t count = cursor_u32(&block); count && !block.failed; count--) {
		uint64_t thread = cursor_u64(&block);
		uint32_t sequence = cursor_u32(&block);
		if (!block.failed)
			track_sequence(reader, thread, sequence, 0);
	}
	if (block.failed)
		fail_damaged(reader, "a sequence point is cut short");
}

static void read_trace(struct nettrace_reader *reader, struct cursor body)
{
	struct tm utc = {0};
	utc.tm_year = cursor_u16(&body) - 1900;
	utc.tm_mon = cursor_u16(&body) - 1;
	cursor_u16(&body); /* weekday */
	utc.tm_mday = cursor_u16(&body);
	utc.tm_hour = cursor_u16(&body);
	utc.tm_min = cursor_u16(&body);
	utc.tm_sec = cursor_u16(&body);
	struct nettrace_trace *trace = &reader->trace;
	trace->start_unix_ms = (int64_t)timegm(&utc) * 1000 + cursor_u16(&body);
	trace->start_ticks = cursor_u64(&body);
	trace->ticks_per_second = cursor_u64(&body);
	trace->pointer_size = cursor_u32(&body);
	trace->pid = cursor_u32(&body);
	if (!trace->ticks_per_second)
		fail_damaged(reader, "the clock's frequency is 0");
}

static void read_preamble(struct nettrace_reader *reader, struct cursor *in)
{
	if (!expect(in, MAGIC, strlen(MAGIC))) {
		fail(reader, "not a nettrace stream: it does not begin with \"" MAGIC "\"");
		return;
	}
	uint32_t length = cursor_u32(in);
	if (length == 0) {
		uint32_t major = cursor_u32(in);
		if (!in->failed)
			fail(reader, "nettrace version %u is not supported, only versions 4 and 5", major);
	} else if (length != strlen(SERIALIZER) || !expect(in, SERIALIZER, length)) {
		fail(reader, "not a nettrace stream: \"" SERIALIZER "\" is missing");
	}
}

static bool is_named(struct cursor name, const char *text)
{
	return name.left == strlen(text) && memcmp(name.at, text, name.left) == 0;
}

/* Steps over a block's size and padding, and returns its body. */
static struct cursor slice_block(struct nettrace_reader *reader, struct cursor *in, const uint8_t *object)
{
	uint32_t size = cursor_u32(in);
	if (size > NETTRACE_MAX_BLOCK_SIZE)
		fail_damaged(reader, "a block is larger than the limit of 4 MiB");
	cursor_take(in, -(reader->offset + (size_t)(in->at - object)) % 4);
	return cursor_slice(in, size);
}

/* Does nothing but fail the cursor while the object is incomplete. */
static void read_object(struct nettrace_reader *reader, struct cursor *in)
{
	const uint8_t *object = in->at;
	if (!expect(in, OBJECT_OPENING, strlen(OBJECT_OPENING)))
		fail_damaged(reader, "its opening marks are wrong");
	uint32_t version = cursor_u32(in);
	uint32_t reader_version = cursor_u32(in);
	uint32_t name_length = cursor_u32(in);
	if (name_length > LONGEST_OBJECT_NAME)
		fail_damaged(reader, "its name is too long");
	struct cursor name = cursor_slice(in, name_length);
	uint8_t name_end = cursor_u8(in);
	if (in->failed || reader->status != NETTRACE_MORE)
		return;

	bool is_trace = is_named(name, "Trace");
	if (is_trace == (nettrace_reader_trace(reader) != NULL))
		fail_damaged(reader, "the Trace object must come first, and once");
	else if (is_trace ? version < OLDEST_VERSION || reader_version > NEWEST_VERSION
	                  : reader_version > NEWEST_BLOCK_VERSION)
		fail(reader, "nettrace %s version %u is not supported", is_trace ? "format" : "block",
		     version);
	struct cursor body = is_trace ? cursor_slice(in, TRACE_BODY_SIZE) : slice_block(reader, in, object);
	uint8_t body_end = cursor_u8(in);
	if (in->failed || reader->status != NETTRACE_MORE)
		return;

	if (name_end != MARK_END_OF_OBJECT || body_end != MARK_END_OF_OBJECT)
		fail_damaged(reader, "its closing mark is wrong");
	else if (is_trace)
		read_trace(reader, body);
	else if (is_named(name, "EventBlock"))
		read_records(reader, body, false);
	else if (is_named(name, "MetadataBlock"))
		read_records(reader, body, true);
	else if (is_named(name, "SPBlock"))
		read_sequence_point(reader, body);
	else if (!is_named(name, "StackBlock"))
		fail_damaged(reader, "its type is unknown");
}

/* Returns how many bytes it has used. */
static size_t read_complete_objects(struct nettrace_reader *reader, const uint8_t *bytes, size_t size)
{
	size_t used = 0;
	while (used < size && reader->status == NETTRACE_MORE) {
		struct cursor in = cursor_over(bytes + used, size - used);
		if (reader->offset == 0)
			read_preamble(reader, &in);
		else if (*in.at == MARK_END_OF_STREAM)
			reader->status = NETTRACE_ENDED;
		else
			read_object(reader, &in);
		if (in.failed)
			break;
		reader->offset += size - used - in.left;
		used = size - in.left;
	}
	return used;
}

enum nettrace_status nettrace_reader_feed(struct nettrace_reader *reader, const void *bytes, size_t size)
{
	struct builder *pending = &reader->pending;
	if (pending->size) {
		builder_bytes(pending, bytes, size);
		builder_consume(pending, read_complete_objects(reader, pending->data, pending->size));
	} else if (size) {
		size_t used = read_complete_objects(reader, bytes, size);
		if (reader->status == NETTRACE_MORE)
			builder_bytes(pending, (const uint8_t *)bytes + used, size - used);
	}
	if (pending->failed)
		fail(reader, "out of memory");
	if (reader->status != NETTRACE_MORE || !pending->size)
		builder_fini(pending);
	return reader->status;
}

size_t nettrace_reader_held(const struct nettrace_reader *reader)
{
	const struct nettrace_types *types = &reader->types;
	return reader->pending.capacity + types->allocated + types->capacity * sizeof(void *);
}

void nettrace_reader_give_up(struct nettrace_reader *reader, const char *cause)
{
	if (reader->status == NETTRACE_MORE)
		fail(reader, "%s", cause);
	builder_fini(&reader->pending);
	nettrace_types_fini(&reader->types);
	reader->types = (struct nettrace_types){0};
}

struct nettrace_reader *nettrace_reader_new(nettrace_event_fn *on_event, void *context)
{
	struct nettrace_reader *reader = calloc(1, sizeof(*reader));
	if (reader) {
		reader->on_event = on_event;
		reader->context = context;
	}
	return reader;
}

void nettrace_reader_free(struct nettrace_reader *reader)
{
	if (!reader)
		return;
	builder_fini(&reader->pending);
	nettrace_types_fini(&reader->types);
	free(reader);
}

const char *nettrace_reader_error(const struct nettrace_reader *reader)
{
	return reader->error;
}

const struct nettrace_trace *nettrace_reader_trace(const struct nettrace_reader *reader)
{
	return reader->trace.ticks_per_second ? &reader->trace : NULL;
}

uint64_t nettrace_reader_lost(const struct nettrace_reader *reader)
{
	return reader->lost;
}
