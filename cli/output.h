/*
 * Everything that the client prints or records. A write is whole or the program ends, and a regular file is
 * then cut back to the last whole one. Nothing is buffered here.
 */
#ifndef CLI_OUTPUT_H
#define CLI_OUTPUT_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#include "proto/bytes.h"

enum { OUTPUT_CHUNK_SIZE = 1 << 16 }; /* worth a write, for output that is made bit by bit */

/* Turns the signals of a failed write into errors, and keeps a closed descriptor 0 to 2 from being reused. */
void output_prepare(void);

/* To standard output. If its reader has left, the program ends quietly. */
void output_print(const void *data, size_t size);
/* The same, and empties the builder. */
void output_print_built(struct builder *text);

/* Fails any write that still blocks after a short grace. Safe in a signal handler. */
void output_hurry(void);
/* Takes that back. */
void output_relax(void);

/* Starts zeroed, but for the first two members. */
struct output_file {
	const char *path;   /* NULL for standard output */
	const char *ending; /* follows the last piece; in a regular file, after every piece */
	bool is_open;
	bool is_regular;
	int descriptor;
	off_t size; /* without the ending */
};

/* Ends the program if the file could not be written. Changes nothing. */
void output_file_check(const struct output_file *file);
/* The first piece replaces what the file held, but only if there is room for it. */
void output_file_add(struct output_file *file, const void *data, size_t size);
void output_file_close(struct output_file *file);

#endif
