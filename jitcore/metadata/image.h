/*
 * A CIL file: its PE wrapper, heaps and tables. Opening checks only the headers. Every later read checks
 * its own bounds, and a row, string or blob that lies outside reads as zero, empty or failed.
 */
#pragma once

#include "jitcore/base/error.h"
#include "jitcore/metadata/blob.h"
#include "jitcore/metadata/schema.h"

struct image_table {
	const uint8_t *base;
	uint32_t rows;
	uint8_t row_size;
	uint8_t offsets[MAX_COLUMNS + 1]; /* a column ends where the next begins */
};

enum { IMAGE_LONGEST_NAME = 16384 };

/* Immutable once open. It borrows the bytes. */
struct image {
	struct blob file, sections, resources;
	struct blob strings, user_strings, blobs, guids;
	const char *runtime_version;
	uint32_t entry_token, cli_flags;
	uint16_t machine, tables_version;
	bool is_64_bit;
	struct image_table tables[TABLE_COUNT];
};

/* Rows from `first` up to, but without, `end`. Rows count from 1. */
struct row_range {
	uint32_t first, end;
};

/* `label` names the file in messages. */
bool image_open(struct image *image, const void *bytes, size_t size, const char *label, struct error *error);
/* For image_open(): finds the tables in the "#~" stream. */
bool image_open_tables(struct image *image, struct blob stream);

/* From a relative virtual address to the end of its section. */
struct blob image_at(const struct image *image, uint32_t rva);

static inline uint32_t image_rows(const struct image *image, enum table table)
{
	return image->tables[table].rows;
}

static inline struct row_range image_all_rows(const struct image *image, enum table table)
{
	return (struct row_range){1, image_rows(image, table) + 1};
}

static inline bool image_has(const struct image *image, uint32_t token)
{
	return token_table(token) < TABLE_COUNT &&
	       token_row(token) - 1 < image_rows(image, token_table(token));
}

static inline uint32_t image_cell(const struct image *image, enum column column, uint32_t row)
{
	const struct image_table *table = &image->tables[column >> 4];
	const uint8_t *offset = &table->offsets[column & 15];

	if (row - 1 >= table->rows)
		return 0;
	const uint8_t *cell = table->base + (size_t)(row - 1) * table->row_size + offset[0];
	uint32_t low = cell[0] | (uint32_t)cell[1] << 8;
	return offset[1] - offset[0] == 2 ? low : low | (uint32_t)cell[2] << 16 | (uint32_t)cell[3] << 24;
}

static inline const char *image_string(const struct image *image, enum column column, uint32_t row)
{
	uint32_t offset = image_cell(image, column, row);

	return offset < blob_left(&image->strings) ? (const char *)image->strings.next + offset : "";
}

/* The counted bytes at `offset` in the blob heap or the user-string heap. */
static inline struct blob image_heap_entry(struct blob heap, uint32_t offset)
{
	blob_take(&heap, offset);
	return blob_slice(&heap, blob_number(&heap));
}

static inline struct blob image_blob(const struct image *image, enum column column, uint32_t row)
{
	return image_heap_entry(image->blobs, image_cell(image, column, row));
}

/* A cell that refers to a row, plainly or by a coded index, as a token. A null reference has row 0. */
uint32_t image_token(const struct image *image, enum column column, uint32_t row);

/* The cell that refers to `token`, or UINT32_MAX if the column cannot. */
uint32_t image_encode(enum column column, uint32_t token);

/* The rows of a sorted table whose key `column` refers to `token`. */
struct row_range image_find_all(const struct image *image, enum column column, uint32_t token);
/* The first of them, or 0. */
uint32_t image_find(const struct image *image, enum column column, uint32_t token);

/* The rows that `row` owns through a list column such as TYPE_DEF_METHODS, and the owner of one (or 0). */
struct row_range image_list(const struct image *image, enum column column, uint32_t row);
uint32_t image_list_owner(const struct image *image, enum column column, uint32_t member);
/* False if the list may overlap another, as it can in a damaged file. */
bool image_list_is_own(const struct image *image, enum column column, uint32_t row);

/* The row of the first custom attribute of that class on `token`, or 0. Compares names, so loads nothing. */
uint32_t image_find_attribute(const struct image *image, uint32_t token, const char *space, const char *name);
/* Whether a TypeDef or TypeRef has that name. */
bool image_type_is_named(const struct image *image, uint32_t token, const char *space, const char *name);
