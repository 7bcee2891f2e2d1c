/* Searches among rows that no table sorts. A long range gets a hash index when it is first searched. */
#pragma once

#include "jitcore/metadata/image.h"

struct assembly;

/* Names that differ only in the case of ASCII letters have the same hash. */
uint32_t hash_name(uint32_t seed, const char *name);

/* Never 0, but for a row that no search is to find. */
typedef uint32_t row_hasher(const struct image *image, enum column column, uint32_t row);

struct row_search {
	uint32_t row;
	struct row_range range;
	const uint32_t *links; /* from each row to the next with a like hash; NULL tries every row */
};

/* Gives, in order, every row that `hasher` gives that hash, and perhaps any others. */
struct row_search search_rows(const struct assembly *assembly, enum column column, struct row_range range,
                              row_hasher *hasher, uint32_t hash);

/* 0 at the end. */
static inline uint32_t next_row(struct row_search *search)
{
	uint32_t row = search->row;

	if (!row || row >= search->range.end)
		return 0;
	search->row = search->links ? search->links[row - search->range.first] : row + 1;
	return row;
}

/* The rows whose `column` is the number `cell`, in a whole table. */
struct cell_search {
	struct row_search rows;
	const struct image *image;
	enum column column;
	uint32_t cell;
};

struct cell_search search_cells(const struct assembly *assembly, enum column column, uint32_t cell);
uint32_t next_with_cell(struct cell_search *search);

/* The rows whose `column` is the string `name`; for NULL, all. */
struct name_search {
	struct row_search rows;
	const struct image *image;
	enum column column;
	const char *name;
	bool ignores_case; /* false at the start, and the caller's to set */
};

struct name_search search_names(const struct assembly *assembly, enum column column, struct row_range range,
                                const char *name);
uint32_t next_with_name(struct name_search *search);

bool names_match(const char *first, const char *second, bool ignores_case);
