/* Writes a nettrace stream: Trace version 4, blocks version 2, compressed headers. */
#ifndef PROTO_NETTRACE_WRITER_H
#define PROTO_NETTRACE_WRITER_H

#include "proto/bytes.h"

/* The same instant on two clocks, and the process that the stream describes. */
struct nettrace_origin {
	uint64_t monotonic_ns;
	uint64_t unix_ns;
	uint32_t pid;
	uint32_t cpus;
	uint32_t writing_thread; /* events are numbered as one sequence, captured by this thread */
};

enum nettrace_layout_type {
	LAYOUT_STRUCT = 1,
	LAYOUT_I32 = 9,
	LAYOUT_F32 = 13,
	LAYOUT_F64 = 14,
	LAYOUT_TEXT = 18
};

/* A field of an event. A list of them ends with a NULL name. */
struct nettrace_layout {
	const char *name;
	enum nettrace_layout_type type;
	const struct nettrace_layout *members;
};

struct nettrace_declaration {
	const char *provider;
	const char *name; /* "" for the runtime's own events, which readers know by id */
	uint32_t id;
	uint32_t version;
	uint32_t level;
	uint64_t keywords;
	const struct nettrace_layout *fields; /* may be NULL */
};

struct nettrace_writer {
	struct builder *out;   /* borrowed; its owner may consume from it between calls */
	struct builder events; /* records of the block being filled */
	uint64_t written;      /* blocks are aligned from the stream's first byte */
	uint64_t block_start_ns;
	uint64_t latest_ns;
	uint32_t writing_thread;
	uint32_t declared;
	uint32_t sequence;       /* of the latest event, written or dropped */
	uint32_t block_sequence; /* of the block's latest record */
};

/* Running out of memory marks `out` as failed. */
void nettrace_writer_init(struct nettrace_writer *writer, struct builder *out,
                          const struct nettrace_origin *origin);
void nettrace_writer_fini(struct nettrace_writer *writer);

/* Returns the id, never 0, by which events refer to the declaration. */
uint32_t nettrace_writer_declare(struct nettrace_writer *writer,
                                 const struct nettrace_declaration *declaration);
/* The stream promises order, so an event that is older than the one before it takes that one's time. */
void nettrace_writer_event(struct nettrace_writer *writer, uint32_t declaration, uint64_t monotonic_ns,
                           uint32_t thread, const void *payload, size_t size);
/* Leaves a gap in the sequence, which readers count as lost events. */
void nettrace_writer_drop(struct nettrace_writer *writer, uint32_t events);
/* Moves the events written so far to `out`. */
void nettrace_writer_flush(struct nettrace_writer *writer);
void nettrace_writer_end(struct nettrace_writer *writer);

#endif
