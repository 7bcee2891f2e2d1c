/*
 * Prints a nettrace file's events as they are read. The JSON is written directly: a trace holds millions of
 * events, and integers that jansson cannot represent.
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "cli/base.h"
#include "cli/output.h"
#include "cli/text.h"
#include "cli/verbs.h"
#include "proto/bytes.h"
#include "proto/nettrace_reader.h"

enum { READ_SIZE = 1 << 16 };

struct decoder {
	enum format format;
	struct nettrace_reader *reader;
	struct builder out;
	struct builder scratch;
	const struct nettrace_event_type *last_type;
	struct builder last_type_text;
	char closers[2 * NETTRACE_MAX_NESTING + 2]; /* of the open objects and arrays */
	size_t depth;
	bool needs_comma;
};

/* Traces are mostly short pieces, for which a call to the builder would cost more than the copy. */
static inline void put_bytes(struct decoder *decoder, const char *bytes, size_t size)
{
	struct builder *out = &decoder->out;
	if (size < out->capacity - out->size) {
		memcpy(out->data + out->size, bytes, size);
		out->size += size;
	} else {
		builder_bytes(out, bytes, size);
	}
}

static inline void put(struct decoder *decoder, const char *text)
{
	put_bytes(decoder, text, strlen(text));
}

/* Right-aligned in `width` columns, or more if it needs them. */
static inline void put_padded(struct decoder *decoder, uint64_t value, size_t width, char padding)
{
	char digits[20];
	char *end = digits + sizeof(digits), *start = text_digits(end, value);
	while ((size_t)(end - start) < width)
		*--start = padding;
	put_bytes(decoder, start, end - start);
}

static void put_unsigned(struct decoder *decoder, uint64_t value)
{
	put_padded(decoder, value, 0, 0);
}

static void put_signed(struct decoder *decoder, int64_t value)
{
	if (value < 0)
		put(decoder, "-");
	put_unsigned(decoder, value < 0 ? -(uint64_t)value : (uint64_t)value);
}

static void put_real(struct decoder *decoder, double value)
{
	if (isnan(value))
		put(decoder, "\"NaN\"");
	else if (isinf(value))
		put(decoder, value > 0 ? "\"Infinity\"" : "\"-Infinity\"");
	else if (fabs(value) < 0x1p53 && value == (double)(int64_t)value)
		put_signed(decoder, (int64_t)value);
	else
		put(decoder, text_exact(value).text);
}

/* `text` is valid UTF-8. What could steer a terminal is escaped along with what JSON forbids. */
static void put_string(struct decoder *decoder, const char *text)
{
	put(decoder, "\"");
	const char *plain = text;
	while (*text) {
		bool is_ordinary = *text >= ' ' && *text < 0x7F && *text != '"' && *text != '\\';
		unsigned code = (unsigned char)*text;
		size_t length = is_ordinary                   ? 0
		                : code == '"' || code == '\\' ? 1
		                                              : text_steering(text, &code);
		if (!length) {
			text++;
			continue;
		}
		char escape[16];
		snprintf(escape, sizeof(escape), code == '"' || code == '\\' ? "\\%c" : "\\u%04x", code);
		put_bytes(decoder, plain, text - plain);
		put(decoder, escape);
		plain = text += length;
	}
	put_bytes(decoder, plain, text - plain);
	put(decoder, "\"");
}

static void put_utf16(struct decoder *decoder, const uint8_t *bytes, size_t size)
{
	decoder->scratch.size = 0;
	builder_utf8_from_utf16(&decoder->scratch, bytes, size / 2);
	builder_u8(&decoder->scratch, 0);
	put_string(decoder, allocated(decoder->scratch.failed ? NULL : decoder->scratch.data));
}

static void put_guid(struct decoder *decoder, const uint8_t *bytes)
{
	struct cursor in = cursor_over(bytes, 16);
	uint32_t first = cursor_u32(&in);
	uint16_t second = cursor_u16(&in);
	uint16_t third = cursor_u16(&in);
	uint64_t rest = __builtin_bswap64(cursor_u64(&in));
	char text[48];
	snprintf(text, sizeof(text), "\"%08" PRIx32 "-%04x-%04x-%04" PRIx64 "-%012" PRIx64 "\"", first,
	         second, third, rest >> 48, rest & UINT64_C(0xFFFFFFFFFFFF));
	put(decoder, text);
}

static void put_filetime(struct decoder *decoder, uint64_t ticks)
{
	const int64_t seconds_from_1601_to_1970 = 11644473600;
	const unsigned ticks_per_second = 10000000;
	struct tm utc = {0};
	gmtime_r(&(time_t){(time_t)((int64_t)(ticks / ticks_per_second) - seconds_from_1601_to_1970)}, &utc);
	char text[64];
	size_t length = strftime(text, sizeof(text), "\"%FT%T", &utc);
	snprintf(text + length, sizeof(text) - length, ".%07uZ\"", (unsigned)(ticks % ticks_per_second));
	put(decoder, text);
}

static void open_container(struct decoder *decoder, const char brackets[2])
{
	builder_u8(&decoder->out, brackets[0]);
	decoder->closers[decoder->depth++] = brackets[1];
	decoder->needs_comma = false;
}

static void put_value(void *context, const struct nettrace_value *value)
{
	struct decoder *decoder = context;
	if (!decoder->depth)
		open_container(decoder, "{}");
	if (value->kind != NETTRACE_VALUE_END) {
		if (decoder->needs_comma)
			put(decoder, ",");
		if (decoder->closers[decoder->depth - 1] == '}') {
			put_string(decoder, value->name);
			put(decoder, ":");
		}
	}
	decoder->needs_comma = true;
	switch (value->kind) {
	case NETTRACE_VALUE_BOOL:
		put(decoder, value->as_unsigned ? "true" : "false");
		break;
	case NETTRACE_VALUE_SIGNED:
		put_signed(decoder, value->as_signed);
		break;
	case NETTRACE_VALUE_UNSIGNED:
		put_unsigned(decoder, value->as_unsigned);
		break;
	case NETTRACE_VALUE_REAL:
		put_real(decoder, value->as_real);
		break;
	case NETTRACE_VALUE_FILETIME:
		put_filetime(decoder, value->as_unsigned);
		break;
	case NETTRACE_VALUE_GUID:
		put_guid(decoder, value->bytes);
		break;
	case NETTRACE_VALUE_TEXT:
		put_utf16(decoder, value->bytes, value->size);
		break;
	case NETTRACE_VALUE_STRUCT:
		open_container(decoder, "{}");
		break;
	case NETTRACE_VALUE_ARRAY:
		open_container(decoder, "[]");
		break;
	case NETTRACE_VALUE_END:
		builder_u8(&decoder->out, decoder->closers[--decoder->depth]);
		break;
	}
}

/* null where the stream does not describe the payload, or describes it wrongly. */
static void put_fields(struct decoder *decoder, const struct nettrace_event *event)
{
	decoder->depth = 0;
	bool fits = nettrace_event_visit(event, put_value, decoder);
	put(decoder, decoder->depth ? "}" : fits && !event->size ? "{}" : "null");
}

static void spell_type(struct decoder *decoder, const struct nettrace_event_type *type)
{
	if (decoder->format == FORMAT_JSONL) {
		put(decoder, ",\"provider\":");
		put_string(decoder, type->provider);
		put(decoder, ",\"id\":");
		put_unsigned(decoder, type->id);
		put(decoder, ",\"version\":");
		put_unsigned(decoder, type->version);
		put(decoder, ",\"name\":");
		put_string(decoder, type->name);
		return;
	}
	text_add_disarmed_then(&decoder->out, type->provider, ' ');
	put_unsigned(decoder, type->id);
	put(decoder, " ");
	if (*type->name)
		text_add_disarmed_then(&decoder->out, type->name, ' ');
}

/* Events come in runs of one type, so the last one's text is kept. */
static void put_type(struct decoder *decoder, const struct nettrace_event_type *type)
{
	struct builder *kept = &decoder->last_type_text;
	if (type == decoder->last_type && !kept->failed) {
		put_bytes(decoder, (const char *)kept->data, kept->size);
		return;
	}
	size_t start = decoder->out.size;
	spell_type(decoder, type);
	decoder->last_type = type;
	kept->size = 0;
	builder_bytes(kept, decoder->out.data + start, decoder->out.size - start);
}

static void put_json_header(struct decoder *decoder, const struct nettrace_event *event)
{
	put(decoder, "{\"ts\":");
	put_unsigned(decoder, event->timestamp);
	put(decoder, ",\"tid\":");
	put_unsigned(decoder, event->thread_id);
	put_type(decoder, event->type);
	put(decoder, ",\"size\":");
	put_unsigned(decoder, event->size);
	put(decoder, ",\"fields\":");
}

static void put_text_header(struct decoder *decoder, const struct nettrace_event *event)
{
	const struct nettrace_trace *trace = nettrace_reader_trace(decoder->reader);
	double seconds = trace ? (double)(int64_t)(event->timestamp - trace->start_ticks) /
	                                 (double)trace->ticks_per_second
	                       : 0;
	uint64_t microseconds = (uint64_t)rint(fmin(fabs(seconds) * 1e6, 1e18));
	if (seconds < 0)
		put(decoder, "-");
	put_padded(decoder, microseconds / 1000000, seconds < 0 ? 0 : 5, ' ');
	put(decoder, ".");
	put_padded(decoder, microseconds % 1000000, 6, '0');
	put(decoder, " ");
	put_padded(decoder, event->thread_id, 7, ' ');
	put(decoder, " ");
	put_type(decoder, event->type);
}

static void on_event(void *context, const struct nettrace_event *event)
{
	struct decoder *decoder = context;
	bool is_json = decoder->format == FORMAT_JSONL;
	(is_json ? put_json_header : put_text_header)(decoder, event);
	put_fields(decoder, event);
	put(decoder, is_json ? "}\n" : "\n");
	if (decoder->out.size >= OUTPUT_CHUNK_SIZE)
		output_print_built(&decoder->out);
}

int verb_decode(const struct options *options)
{
	const char *path = options->operand;
	if (!path)
		die(EXIT_BAD_ARGUMENT, "decode needs a .nettrace file, or - for standard input");
	int file = strcmp(path, "-") ? open(path, O_RDONLY | O_CLOEXEC) : STDIN_FILENO;
	if (file < 0)
		die(EXIT_REFUSED, "%s: %s", path, strerror(errno));

	struct decoder decoder = {.format = options->format};
	decoder.reader = allocated(nettrace_reader_new(on_event, &decoder));
	for (enum nettrace_status status = NETTRACE_MORE; status == NETTRACE_MORE;) {
		uint8_t bytes[READ_SIZE];
		ssize_t size = read(file, bytes, sizeof(bytes));
		if (size < 0)
			die(EXIT_BROKEN, "%s: %s", path, strerror(errno));
		if (size == 0)
			die(EXIT_BROKEN, "%s: %s", path,
			    nettrace_reader_trace(decoder.reader) ? "the trace is cut short"
			                                          : "too short to be a trace");
		status = nettrace_reader_feed(decoder.reader, bytes, size);
		output_print_built(&decoder.out);
		if (status == NETTRACE_FAILED)
			die(EXIT_BROKEN, "%s: %s", path, nettrace_reader_error(decoder.reader));
	}
	if (nettrace_reader_lost(decoder.reader))
		notice("the runtime dropped %" PRIu64 " events of this trace",
		       nettrace_reader_lost(decoder.reader));
	nettrace_reader_free(decoder.reader);
	builder_fini(&decoder.out);
	builder_fini(&decoder.scratch);
	builder_fini(&decoder.last_type_text);
	close(file);
	return 0;
}
