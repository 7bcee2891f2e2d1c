/* An incremental reader of nettrace streams (format versions 4 and 5), free of I/O. */
#ifndef PITCHPIPE_PROTO_NETTRACE_READER_H
#define PITCHPIPE_PROTO_NETTRACE_READER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define NETTRACE_MAX_BLOCK_SIZE (4u << 20)
#define NETTRACE_MAX_METADATA_SIZE (4u << 20) /* all event types of a stream together */
#define NETTRACE_MAX_NESTING 16
#define NETTRACE_MAX_TYPES 65536

#define NETTRACE_RUNTIME_PROVIDER "Microsoft-Windows-DotNETRuntime"

enum nettrace_runtime_event {
	NETTRACE_GC_START = 1,
	NETTRACE_GC_END = 2,
	NETTRACE_RESTART_END = 3,
	NETTRACE_HEAP_STATS = 4,
	NETTRACE_RESTART_BEGIN = 7,
	NETTRACE_SUSPEND_END = 8,
	NETTRACE_SUSPEND_BEGIN = 9,
};

struct nettrace_reader;
struct nettrace_field;

struct nettrace_trace {
	int64_t start_unix_ms;
	uint64_t start_ticks;
	uint64_t ticks_per_second;
	uint32_t pointer_size;
	uint32_t pid;
};

/* Lives until the reader is freed or gives up. Strings are UTF-8. The runtime's GC events get their known
 * layouts. */
struct nettrace_event_type {
	const char *provider;
	const char *name;
	uint32_t id;
	uint32_t version;
	uint32_t level;
	uint64_t keywords;
	const struct nettrace_field *fields;
	size_t field_count; /* 0: the stream does not describe the payload */
};

/* Valid during the callback. */
struct nettrace_event {
	const struct nettrace_event_type *type;
	uint64_t timestamp; /* in ticks */
	uint64_t thread_id;
	const uint8_t *payload;
	size_t size;
};

typedef void nettrace_event_fn(void *context, const struct nettrace_event *event);

enum nettrace_status {
	NETTRACE_MORE,   /* all is well so far */
	NETTRACE_ENDED,  /* the end mark was read */
	NETTRACE_FAILED, /* for good; nettrace_reader_error() has the cause */
};

/* Returns NULL without memory. */
struct nettrace_reader *nettrace_reader_new(nettrace_event_fn *on_event, void *context);
void nettrace_reader_free(struct nettrace_reader *reader);

/* Takes the next bytes, split anywhere, and reports each complete event in stream order. */
enum nettrace_status nettrace_reader_feed(struct nettrace_reader *reader, const void *bytes, size_t size);
const char *nettrace_reader_error(const struct nettrace_reader *reader);

/* Bytes that it keeps for the stream: the event types, and the start of a block. */
size_t nettrace_reader_held(const struct nettrace_reader *reader);
/* Frees those, and fails for this cause unless the stream is over. Not from the callback. */
void nettrace_reader_give_up(struct nettrace_reader *reader, const char *cause);

/* NULL until the stream's header has been read. */
const struct nettrace_trace *nettrace_reader_trace(const struct nettrace_reader *reader);

/* Events that the runtime dropped, going by sequence numbers. */
uint64_t nettrace_reader_lost(const struct nettrace_reader *reader);

enum nettrace_value_kind {
	NETTRACE_VALUE_BOOL, /* in as_unsigned */
	NETTRACE_VALUE_SIGNED,
	NETTRACE_VALUE_UNSIGNED,
	NETTRACE_VALUE_REAL,
	NETTRACE_VALUE_FILETIME, /* in as_unsigned: 100 ns since 1601 */
	NETTRACE_VALUE_GUID,     /* 16 bytes */
	NETTRACE_VALUE_TEXT,     /* UTF-16LE bytes, without the terminator */
	NETTRACE_VALUE_STRUCT,   /* its members follow, then NETTRACE_VALUE_END */
	NETTRACE_VALUE_ARRAY,    /* its elements follow, then NETTRACE_VALUE_END */
	NETTRACE_VALUE_END,
};

struct nettrace_value {
	const char *name; /* "" for elements and for the unnamed outer struct */
	enum nettrace_value_kind kind;
	union {
		int64_t as_signed;
		uint64_t as_unsigned;
		double as_real;
		struct {
			const uint8_t *bytes;
			size_t size;
		};
	};
};

typedef void nettrace_value_fn(void *context, const struct nettrace_value *value);

/* Visits the event's fields in order. Returns false, having visited none, if the payload does not fit them.
 */
bool nettrace_event_visit(const struct nettrace_event *event, nettrace_value_fn *visit, void *context);

#endif
