#include "jitcore/types/row_search.h"

#include "jitcore/types/loader.h"

#include <strings.h>

/* Below this, trying every row is as quick as finding the index. */
enum { LEAST_INDEXED_ROWS = 48 };

struct index_key {
	const struct assembly *assembly;
	row_hasher *hasher;
	enum column column;
	struct row_range range;
};

struct row_index {
	struct index_key key;
	uint32_t mask;
	uint32_t rows[]; /* the first of each of mask + 1 chains, then the links */
};

static struct intern_set indexes;

/* A word at a time, since every program hashes all the names of mscorlib. The last word may overlap. */
uint32_t hash_name(uint32_t seed, const char *name)
{
	const uint64_t multiplier = 0x9e3779b97f4a7c15U, lower_case = 0x2020202020202020U;
	size_t length = strlen(name);
	uint64_t hash = (uint64_t)seed << 32 | length, word = 0;

	for (size_t offset = 0; offset + sizeof(word) < length; offset += sizeof(word)) {
		memcpy(&word, name + offset, sizeof(word));
		hash = (hash ^ hash >> 32 ^ (word | lower_case)) * multiplier;
	}
	if (length >= sizeof(word))
		memcpy(&word, name + length - sizeof(word), sizeof(word));
	else
		memcpy(&word, name, length);
	hash = (hash ^ (word | lower_case)) * multiplier;
	return (uint32_t)((hash ^ hash >> 32) * multiplier >> 32) | 1U << 31;
}

static bool index_matches(const void *entry, const void *opaque)
{
	const struct index_key *key = opaque, *own = &((const struct row_index *)entry)->key;

	return own->assembly == key->assembly && own->hasher == key->hasher && own->column == key->column &&
	       own->range.first == key->range.first && own->range.end == key->range.end;
}

static struct row_index *new_index(const struct index_key *key, struct error *error)
{
	uint32_t count = key->range.end - key->range.first, chains = 1;

	while (chains <= count / 2)
		chains *= 2;
	struct row_index *index = types_alloc(sizeof(*index) + (chains + count) * sizeof(uint32_t), error);
	if (!index)
		return NULL;
	index->key = *key;
	index->mask = chains - 1;
	while (count--) {
		uint32_t hash = key->hasher(&key->assembly->image, key->column, key->range.first + count);
		if (!hash)
			continue;
		index->rows[chains + count] = index->rows[hash & index->mask];
		index->rows[hash & index->mask] = key->range.first + count;
	}
	return index;
}

/* NULL without memory. */
static const struct row_index *find_index(const struct index_key *key)
{
	uint32_t hash = hash_pointer(key->range.first << 10 ^ key->column, key->assembly);
	struct error ignored;

	types_lock();
	const struct row_index *index = intern_find(&indexes, hash, index_matches, key);
	if (!index)
		index = intern_add(&indexes, hash, new_index(key, &ignored), &ignored);
	types_unlock();
	return index;
}

static bool is_short(struct row_range range)
{
	return range.end - range.first < LEAST_INDEXED_ROWS;
}

static struct row_search every_row(struct row_range range)
{
	return (struct row_search){range.first, range, NULL};
}

struct row_search search_rows(const struct assembly *assembly, enum column column, struct row_range range,
                              row_hasher *hasher, uint32_t hash)
{
	const struct row_index *index =
	        is_short(range) ? NULL : find_index(&(struct index_key){assembly, hasher, column, range});

	return index ? (struct row_search){index->rows[hash & index->mask], range,
	                                   &index->rows[index->mask + 1]}
	             : every_row(range);
}

struct cell_search search_cells(const struct assembly *assembly, enum column column, uint32_t cell)
{
	const struct image *image = &assembly->image;

	return (struct cell_search){
	        search_rows(assembly, column, image_all_rows(image, column >> 4), image_cell, cell), image,
	        column, cell};
}

uint32_t next_with_cell(struct cell_search *search)
{
	for (;;) {
		uint32_t row = next_row(&search->rows);
		if (!row || image_cell(search->image, search->column, row) == search->cell)
			return row;
	}
}

static uint32_t hash_string(const struct image *image, enum column column, uint32_t row)
{
	return hash_name(0, image_string(image, column, row));
}

struct name_search search_names(const struct assembly *assembly, enum column column, struct row_range range,
                                const char *name)
{
	return (struct name_search){name && !is_short(range) ? search_rows(assembly, column, range,
	                                                                   hash_string, hash_name(0, name))
	                                                     : every_row(range),
	                            &assembly->image, column, name, false};
}

bool names_match(const char *first, const char *second, bool ignores_case)
{
	return ignores_case ? strcasecmp(first, second) == 0
	                    : *first == *second && strcmp(first, second) == 0;
}

uint32_t next_with_name(struct name_search *search)
{
	for (;;) {
		uint32_t row = next_row(&search->rows);
		if (!row || !search->name ||
		    names_match(image_string(search->image, search->column, row), search->name,
		                search->ignores_case))
			return row;
	}
}
