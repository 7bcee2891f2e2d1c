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

/* Returns whether it marked anything, which may have brought more keys and tables to life. */
static bool keep_some_values(void)
{
	bool has_marked = false;

	for (const struct table *table = tables; table; table = table->next) {
		if (!table->pairs || !marking_is_alive(table->pairs))
			continue;
		for (size_t i = 0; i < table->pairs->length; i++) {
			const struct pair *pair = &ARRAY_AT(table->pairs, struct pair, i);

			if (marking_is_alive(pair->key) && !marking_is_alive(pair->value)) {
				marking_keep(pair->value);
				has_marked = true;
			}
		}
	}
	return has_marked;
}

void ephemerons_keep_values(void)
{
	while (keep_some_values())
		continue;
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
