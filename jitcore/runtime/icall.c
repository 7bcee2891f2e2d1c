#include "jitcore/runtime/icall.h"

#include "jitcore/runtime/corlib.h"
#include "jitcore/runtime/varargs.h"

#include <string.h>

static const struct icall *const own_tables[] = {
        collector_icalls,
        delegate_icalls,
        async_delegate_icalls,
        stack_icalls,
        interop_icalls,
        vararg_icalls,
        NULL,
};

/* Finds the row for a method or, if there is none, for the entry point `name`. */
static void (*search(const struct icall *row, const char *heading, struct method *method,
                     const char *name))(void)
{
	for (bool is_under_heading = false; row->name; row++) {
		if (!row->function)
			is_under_heading = !strcmp(row->name, heading);
		else if (is_under_heading &&
		         (method ? method_has_name(method, row->name) : !strcmp(row->name, name)))
			return row->function;
	}
	return NULL;
}

static void (*search_all(const char *heading, struct method *method, const char *name))(void)
{
	const struct icall *const *const lists[] = {own_tables, threading_icall_tables, library_icall_tables,
	                                            reflection_icall_tables};

	for (size_t i = 0; i < sizeof lists / sizeof *lists; i++) {
		for (const struct icall *const *table = lists[i]; *table; table++) {
			void (*function)(void) = search(*table, heading, method, name);

			if (function)
				return function;
		}
	}
	return NULL;
}

void icall_format_owner(const struct method *method, char *buffer, size_t size)
{
	type_format(method->owner->definition, buffer, size);
	/* Type.ToString() spells "Outer+Inner`1[T]". */
	buffer[strcspn(buffer, "[")] = '\0';
	for (char *plus = buffer; (plus = strchr(plus, '+'));)
		*plus = '/';
}

void (*icall_find(struct method *method))(void)
{
	char heading[256];

	icall_format_owner(method, heading, sizeof heading);
	return search_all(heading, method, NULL);
}

/* Asked for every method, so its headings are bare class names, which need no formatting. */
void (*icall_find_replacement(struct method *method))(void)
{
	if (method->owner->assembly != assembly_corlib() || !method->owner->name)
		return NULL;
	return search(replacement_icalls, method->owner->name, method, NULL);
}

void (*icall_find_entry_point(const char *library, const char *name))(void)
{
	return search_all(library, NULL, name);
}
