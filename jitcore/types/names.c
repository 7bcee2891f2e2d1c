/* Finding a type by name, and which types are nested in which. */
#include "jitcore/types/loader.h"

#include <stdlib.h>

static bool is_top_level(const struct image *image, enum column column, uint32_t row)
{
	if (column == TYPE_DEF_NAME)
		return (image_cell(image, TYPE_DEF_FLAGS, row) & TYPE_ATTRIBUTE_VISIBILITY) <=
		       TYPE_ATTRIBUTE_PUBLIC;
	return token_table(image_token(image, EXPORTED_TYPE_IMPLEMENTATION, row)) == TABLE_ASSEMBLY_REF;
}

/* In TypeDef and ExportedType alike, the namespace follows the name. */
static const char *space_at(const struct image *image, enum column column, uint32_t row)
{
	return image_string(image, column + 1, row);
}

static uint32_t hash_top_level(const struct image *image, enum column column, uint32_t row)
{
	return is_top_level(image, column, row) ? hash_name(hash_name(0, space_at(image, column, row)),
	                                                    image_string(image, column, row))
	                                        : 0;
}

static bool is_wanted(const struct image *image, enum column column, uint32_t row,
                      const struct type_wanted *wanted)
{
	return names_match(image_string(image, column, row), wanted->name, wanted->ignores_case) &&
	       names_match(space_at(image, column, row), wanted->space, wanted->ignores_case) &&
	       is_top_level(image, column, row);
}

static uint32_t find_top_level(const struct assembly *assembly, enum column column,
                               const struct type_wanted *wanted)
{
	struct row_search search =
	        search_rows(assembly, column, image_all_rows(&assembly->image, column >> 4), hash_top_level,
	                    hash_name(hash_name(0, wanted->space), wanted->name));

	for (;;) {
		uint32_t row = next_row(&search);
		if (!row || is_wanted(&assembly->image, column, row, wanted))
			return row;
	}
}

static struct type *type_of_part(struct assembly *part)
{
	return token_recall(part, make_token(TABLE_TYPE_DEF, 1));
}

static const char *nested_name(const struct image *image, uint32_t row)
{
	return image_string(image, TYPE_DEF_NAME, image_cell(image, NESTED_CLASS_NESTED, row));
}

static uint32_t hash_nested(const struct image *image, enum column column, uint32_t row)
{
	return hash_name(image_cell(image, column, row), nested_name(image, row));
}

struct nested_search search_nested(const struct type_wanted *wanted)
{
	const struct assembly *assembly = wanted->enclosing->assembly;
	uint32_t row = token_row(wanted->enclosing->token);

	return (struct nested_search){
	        *wanted,
	        wanted->name ? search_rows(assembly, NESTED_CLASS_ENCLOSING,
	                                   image_all_rows(&assembly->image, TABLE_NESTED_CLASS), hash_nested,
	                                   hash_name(row, wanted->name))
	                     : search_cells(assembly, NESTED_CLASS_ENCLOSING, row).rows,
	        assembly->whole ? assembly->whole->parts : NULL};
}

static bool has_wanted_name(const struct type_wanted *wanted, const char *name)
{
	return !wanted->name || names_match(name, wanted->name, wanted->ignores_case);
}

struct type *next_nested(struct nested_search *search)
{
	const struct type *enclosing = search->wanted.enclosing;
	const struct image *image = &enclosing->assembly->image;
	struct error ignored;

	for (struct assembly *part; (part = search->part);) {
		search->part = part->next;
		if (part->enclosing && *part->enclosing == enclosing->definition &&
		    has_wanted_name(&search->wanted, type_of_part(part)->name))
			return type_of_part(part);
	}
	for (uint32_t row; (row = next_row(&search->rows));)
		if (image_token(image, NESTED_CLASS_ENCLOSING, row) == enclosing->token &&
		    has_wanted_name(&search->wanted, nested_name(image, row)))
			return type_from_definition(enclosing->assembly,
			                            image_cell(image, NESTED_CLASS_NESTED, row), &ignored);
	return NULL;
}

static struct type *not_found(const struct assembly *assembly, const struct type_wanted *wanted,
                              struct error *error)
{
	const char *prefix = wanted->enclosing ? wanted->enclosing->name : wanted->space;

	error_set(error, ERROR_TYPE_LOAD, "Could not load type '%s%s%s' from assembly '%s'.", prefix,
	          !*prefix            ? ""
	          : wanted->enclosing ? "+"
	                              : ".",
	          wanted->name, assembly->name);
	return NULL;
}

static struct type *find_built(const struct assembly *whole, const struct type_wanted *wanted,
                               struct error *error)
{
	for (struct assembly *part = whole->parts; part; part = part->next)
		if (is_wanted(&part->image, TYPE_DEF_NAME, 1, wanted))
			return type_of_part(part);
	return not_found(whole, wanted, error);
}

static struct type *find_nested(const struct type_wanted *wanted, struct error *error)
{
	struct nested_search search = search_nested(wanted);
	struct type *type = next_nested(&search);

	return type ? type : not_found(wanted->enclosing->assembly, wanted, error);
}

struct type *type_find_by_name(struct assembly *assembly, const struct type_wanted *wanted,
                               struct error *error)
{
	if (wanted->enclosing)
		return UNLESS_SHORT(find_nested(wanted, error), error);
	for (unsigned forwards = 0; forwards < MAX_NESTING; forwards++) {
		if (assembly->whole)
			return find_built(assembly->whole, wanted, error);
		uint32_t row = find_top_level(assembly, TYPE_DEF_NAME, wanted);
		if (row)
			return type_from_definition(assembly, row, error);
		row = find_top_level(assembly, EXPORTED_TYPE_NAME, wanted);
		if (!row)
			return not_found(assembly, wanted, error);
		assembly = assembly_reference(
		        assembly, token_row(image_token(&assembly->image, EXPORTED_TYPE_IMPLEMENTATION, row)),
		        error);
		if (!assembly)
			return NULL;
	}
	error_set(error, ERROR_TYPE_LOAD, "%s is forwarded in a circle, or more than %d times", wanted->name,
	          MAX_NESTING);
	return NULL;
}

struct type *assembly_find_type(struct assembly *assembly, const char *space, const char *name,
                                struct error *error)
{
	struct type_wanted wanted = {.space = space};

	for (const char *slash; (slash = strchr(name, '/')); name = slash + 1) {
		char *outer = strndup(name, (size_t)(slash - name));
		if (!outer) {
			error_set(error, ERROR_OUT_OF_MEMORY, "no memory for the name %s", name);
			return NULL;
		}
		wanted.name = outer;
		wanted.enclosing = type_find_by_name(assembly, &wanted, error);
		free(outer);
		if (!wanted.enclosing)
			return NULL;
	}
	wanted.name = name;
	return type_find_by_name(assembly, &wanted, error);
}

struct type *type_enclosing(const struct type *type)
{
	struct error ignored;

	if (!type_has_definition(type) ||
	    (type->attributes & TYPE_ATTRIBUTE_VISIBILITY) <= TYPE_ATTRIBUTE_PUBLIC)
		return NULL;
	if (type->assembly->enclosing)
		return *type->assembly->enclosing;
	const struct image *image = &type->assembly->image;
	uint32_t row = image_find(image, NESTED_CLASS_NESTED, type->token);
	return row ? type_from_definition(type->assembly, image_cell(image, NESTED_CLASS_ENCLOSING, row),
	                                  &ignored)
	           : NULL;
}
