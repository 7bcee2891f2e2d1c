/* An input that holds several messages. The harness frames each, so that mutations get past the framing. */
#ifndef PITCHPIPE_TESTS_FUZZ_RECORDS_H
#define PITCHPIPE_TESTS_FUZZ_RECORDS_H

#include "proto/ipc.h"
#include "tests/fuzz/fuzz.h"

enum record_form { RECORD_FRAMED, RECORD_ERROR, RECORD_RAW, RECORD_FORM_COUNT };

/* u16 command, u8 form, u16 size, payload. The last one takes what is left. */
struct record {
	uint16_t command;
	enum record_form form;
	struct cursor payload;
};

static inline bool record_next(struct cursor *in, struct record *record)
{
	record->command = cursor_u16(in);
	record->form = cursor_u8(in) % RECORD_FORM_COUNT;
	size_t size = cursor_u16(in);
	record->payload = cursor_slice(in, size < in->left ? size : in->left);
	return !in->failed;
}

/* Appends what goes on the wire. */
static inline void record_write(const struct record *record, uint16_t command, struct builder *out)
{
	size_t start = record->form == RECORD_RAW ? 0 : ipc_begin(out, record->form ? IPC_ERROR : command);
	builder_bytes(out, record->payload.at, record->payload.left);
	if (record->form != RECORD_RAW)
		ipc_end(out, start);
}

/* For seeds. It takes the payload. */
static inline void record_add(struct builder *seed, uint16_t command, enum record_form form,
                              struct builder payload)
{
	builder_u16(seed, command);
	builder_u8(seed, form);
	builder_u16(seed, (uint16_t)payload.size);
	builder_bytes(seed, payload.data, payload.size);
	builder_fini(&payload);
}

static inline struct builder packed(const ProtobufCMessage *message)
{
	struct builder bytes = {0};
	ipc_append_message(&bytes, message);
	return bytes;
}

static inline void seed_and_clear(struct builder *seed)
{
	fuzz_seed(seed->data, seed->size);
	seed->size = 0;
}

static inline bool is_utf8(const void *bytes, size_t size)
{
	char *copy = calloc(size + 1, 1);
	FUZZ_REQUIRE(copy);
	utf8_mend(memcpy(copy, bytes, size));
	bool unchanged = strlen(copy) == size && memcmp(copy, bytes, size) == 0;
	free(copy);
	return unchanged;
}

#endif
