#include "proto/nettrace_writer.h"

#include <time.h>

enum { TAG_NULL = 1, TAG_BEGIN = 5, TAG_END = 6 };

enum {
	HAS_DECLARATION = 0x01,
	HAS_SEQUENCE = 0x02,
	HAS_THREAD = 0x04,
	IS_SORTED = 0x40,
	HAS_SIZE = 0x80,
};

enum {
	TRACE_VERSION = 4,
	BLOCK_VERSION = 2,
	BLOCK_HEADER_SIZE = 20,
	BLOCK_COMPRESSED = 1,
	BLOCK_FULL = 32 * 1024,
	NS_PER_MS = 1000000,
	NS_PER_SECOND = 1000000000,
};

static void write_counted(struct builder *out, const char *text)
{
	builder_u32(out, (uint32_t)strlen(text));
	builder_bytes(out, text, strlen(text));
}

/* 05 05 01, i32 version, i32 least version of a reader, the type's name, 06. The body and 06 follow. */
static void begin_object(struct builder *out, const char *type, uint32_t version)
{
	builder_bytes(out, (uint8_t[]){TAG_BEGIN, TAG_BEGIN, TAG_NULL}, 3);
	builder_u32(out, version);
	builder_u32(out, version);
	write_counted(out, type);
	builder_u8(out, TAG_END);
}

/* A block's body is i32 size, padding to a multiple of 4, then `head` and `rest`. */
static void write_block(struct nettrace_writer *writer, const char *type, const struct builder *head,
                        const struct builder *rest)
{
	struct builder *out = writer->out;
	size_t start = out->size;
	begin_object(out, type, BLOCK_VERSION);
	builder_u32(out, (uint32_t)(head->size + rest->size));
	builder_bytes(out, (uint8_t[3]){0}, -(writer->written + out->size - start) & 3);
	builder_bytes(out, head->data, head->size);
	builder_bytes(out, rest->data, rest->size);
	builder_u8(out, TAG_END);
	out->failed |= head->failed || rest->failed;
	writer->written += out->size - start;
}

static void write_records(struct nettrace_writer *writer, const char *type, uint64_t first_ns,
                          const struct builder *records)
{
	struct builder head = {0};
	builder_u16(&head, BLOCK_HEADER_SIZE);
	builder_u16(&head, BLOCK_COMPRESSED);
	builder_u64(&head, first_ns);
	builder_u64(&head, writer->latest_ns);
	write_block(writer, type, &head, records);
	builder_fini(&head);
}

void nettrace_writer_init(struct nettrace_writer *writer, struct builder *out,
                          const struct nettrace_origin *origin)
{
	*writer = (struct nettrace_writer){
	        .out = out, .latest_ns = origin->monotonic_ns, .writing_thread = origin->writing_thread};
	size_t start = out->size;
	builder_bytes(out, "Nettrace", strlen("Nettrace"));
	write_counted(out, "!FastSerialization.1");

	time_t seconds = (time_t)(origin->unix_ns / NS_PER_SECOND);
	struct tm utc = {0};
	gmtime_r(&seconds, &utc);
	const int date[] = {utc.tm_year + 1900, utc.tm_mon + 1,
	                    utc.tm_wday,        utc.tm_mday,
	                    utc.tm_hour,        utc.tm_min,
	                    utc.tm_sec,         (int)(origin->unix_ns % NS_PER_SECOND / NS_PER_MS)};
	begin_object(out, "Trace", TRACE_VERSION);
	for (size_t i = 0; i < sizeof(date) / sizeof(*date); i++)
		builder_u16(out, (uint16_t)date[i]);
	builder_u64(out, origin->monotonic_ns);
	builder_u64(out, NS_PER_SECOND);
	builder_u32(out, sizeof(void *));
	builder_u32(out, origin->pid);
	builder_u32(out, origin->cpus);
	builder_u32(out, NS_PER_MS); /* the period of a sample profiler, as .NET gives it */
	builder_u8(out, TAG_END);
	writer->written = out->size - start;
}

void nettrace_writer_fini(struct nettrace_writer *writer)
{
	builder_fini(&writer->events);
}

/* i32 count; each field is i32 type, a struct's own list, then the name. */
static void write_layout(struct builder *out, const struct nettrace_layout *fields)
{
	uint32_t count = 0;
	while (fields && fields[count].name)
		count++;
	builder_u32(out, count);
	for (uint32_t i = 0; i < count; i++) {
		builder_u32(out, fields[i].type);
		if (fields[i].type == LAYOUT_STRUCT)
			write_layout(out, fields[i].members);
		builder_utf16z(out, fields[i].name);
	}
}

uint32_t nettrace_writer_declare(struct nettrace_writer *writer,
                                 const struct nettrace_declaration *declaration)
{
	struct builder payload = {0};
	builder_u32(&payload, ++writer->declared);
	builder_utf16z(&payload, declaration->provider);
	builder_u32(&payload, declaration->id);
	builder_utf16z(&payload, declaration->name);
	builder_u64(&payload, declaration->keywords);
	builder_u32(&payload, declaration->version);
	builder_u32(&payload, declaration->level);
	write_layout(&payload, declaration->fields);

	struct builder record = {.failed = payload.failed};
	builder_u8(&record, IS_SORTED | HAS_SIZE);
	builder_varint(&record, writer->latest_ns);
	builder_varint(&record, payload.size);
	builder_bytes(&record, payload.data, payload.size);
	write_records(writer, "MetadataBlock", writer->latest_ns, &record);
	builder_fini(&record);
	builder_fini(&payload);
	return writer->declared;
}

void nettrace_writer_event(struct nettrace_writer *writer, uint32_t declaration, uint64_t monotonic_ns,
                           uint32_t thread, const void *payload, size_t size)
{
	struct builder *events = &writer->events;
	uint64_t time = monotonic_ns > writer->latest_ns ? monotonic_ns : writer->latest_ns;
	/* A record holds differences from the one before it, and each block starts from zero. */
	uint64_t previous_time = events->size ? writer->latest_ns : 0;
	if (!events->size) {
		writer->block_start_ns = time;
		writer->block_sequence = 0;
	}
	builder_u8(events, HAS_DECLARATION | HAS_SEQUENCE | HAS_THREAD | IS_SORTED | HAS_SIZE);
	builder_varint(events, declaration);
	builder_varint(events, writer->sequence - writer->block_sequence); /* a reader adds one more */
	builder_varint(events, writer->writing_thread);
	builder_varint(events, 0); /* CPU */
	builder_varint(events, thread);
	builder_varint(events, time - previous_time);
	builder_varint(events, size);
	builder_bytes(events, payload, size);
	writer->block_sequence = ++writer->sequence;
	writer->latest_ns = time;
	if (events->size >= BLOCK_FULL)
		nettrace_writer_flush(writer);
}

void nettrace_writer_drop(struct nettrace_writer *writer, uint32_t events)
{
	writer->sequence += events;
}

void nettrace_writer_flush(struct nettrace_writer *writer)
{
	if (writer->events.size || writer->events.failed)
		write_records(writer, "EventBlock", writer->block_start_ns, &writer->events);
	builder_fini(&writer->events);
}

void nettrace_writer_end(struct nettrace_writer *writer)
{
	nettrace_writer_flush(writer);
	/* Without this sequence point, events dropped after the last one written would go uncounted. */
	struct builder point = {0};
	builder_u64(&point, writer->latest_ns);
	builder_u32(&point, 1);
	builder_u64(&point, writer->writing_thread);
	builder_u32(&point, writer->sequence);
	write_block(writer, "SPBlock", &point, &(struct builder){0});
	builder_fini(&point);
	builder_u8(writer->out, TAG_NULL);
}
