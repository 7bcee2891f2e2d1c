#include "jitcore/runtime/ephemerons.h"

#include "jitcore/runtime/alloc.h"
#include "jitcore/runtime/marking.h"
#include "jitcore/runtime/throw.h"

#include <gc/gc.h>

#include <stdlib.h>
#include <string.h>

struct pair {
	struct object *key, *value;
};

/* In memory that is not scanned. `pairs` is cleared when the array dies. */
struct table {
	struct table *next;
	struct array *pairs;
};

/* Under libgc's lock. */
static struct table *tables;
static size_t table_count, count_to_prune;

static struct object tombstone;

bool ephemerons_is_pair(const struct type *type)
{
	return type->is_value_type && type->assembly == assembly_corlib() && !strcmp(type->name, "Ephemeron");
}

struct object *ephemerons_tombstone(void)
{
	tombstone.vtable = to_low(vtable_require(type_primitive(TYPE_OBJECT)));
	return &tombstone;
}

static void prune_tables(void)
{
	for (struct table **link = &tables, *table; (table = *link);) {
		if (table->pairs) {
			link = &table->next;
			continue;
		}
		*link = table->next;
		table_count--;
		free(table);
	}
	count_to_prune = 2 * table_count;
}

void ephemerons_register(struct array *pairs)
{
	struct table *table = malloc(sizeof *table);

	if (!table)
		throw_out_of_memory();
	GC_alloc_lock();
	table->pairs = pairs;
	table->next = tables;
	tables = table;
	if (++table_count > count_to_prune)
		prune_tables();
	GC_alloc_unlock();
}

/* Shows `visit` each pair of a live table whose value is not marked, and counts those for which it says true.
 */
static size_t count_pairs(bool (*visit)(const struct pair *pair))
{
	size_t count = 0;

	for (const struct table *table = tables; table; table = table->next) {
		if (!table->pairs || !marking_is_alive(table->pairs))
			continue;
		for (size_t i = 0; i < table->pairs->length; i++) {
			const struct pair *pair = &ARRAY_AT(table->pairs, struct pair, i);

			count += !marking_is_alive(pair->value) && visit(pair);
		}
	}
	return count;
}

static bool is_waiting(const struct pair *pair)
{
	return !marking_is_alive(pair->key);
}

static bool keep_value(const struct pair *pair)
{
	if (is_waiting(pair))
		return false;
	marking_keep(pair->value);
	return true;
}

static bool tie(const struct pair *pair)
{
	if (!is_waiting(pair))
		return false;
	marking_tie(pair->key, pair->value);
	return true;
}

void ephemerons_keep_values(void)
{
	enum { PASSES_BEFORE_TYING = 4 };

	/* A value may bring more keys and tables to life. Untied, a chain would take a pass for every few
	 * links. */
	for (unsigned passes = 1; count_pairs(keep_value); passes++)
		if (passes % PASSES_BEFORE_TYING == 0 && marking_begin_ties(count_pairs(is_waiting)))
			count_pairs(tie);
}

void ephemerons_drop_dead(void)
{
	for (struct table *table = tables; table; table = table->next) {
		if (!marking_is_alive(table->pairs))
			table->pairs = NULL;
		for (size_t i = 0; table->pairs && i < table->pairs->length; i++) {
			struct pair *pair = &ARRAY_AT(table->pairs, struct pair, i);

			if (!marking_is_alive(pair->key))
				*pair = (struct pair){&tombstone, NULL};
		}
	}
}
