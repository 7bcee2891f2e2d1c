/* Finding a type by name, through an index that is built when an assembly is first searched. */
#include "jitcore/types/loader.h"

#include <stdlib.h>

/* A word at a time, since every program hashes all the names of mscorlib. The last word may overlap. */
static uint32_t hash_name(const char *name)
{
	const uint64_t multiplier = 0x9e3779b97f4a7c15U;
	size_t length = strlen(name);
	uint64_t hash = length, word = 0;

	for (size_t offset = 0; offset + sizeof(word) < length; offset += sizeof(word)) {
		memcpy(&word, name + offset, sizeof(word));
		hash = (hash ^ hash >> 32 ^ word) * multiplier;
	}
	if (length >= sizeof(word))
		memcpy(&word, name + length - sizeof(word), sizeof(word));
	else
		memcpy(&word, name, length);
	hash = (hash ^ word) * multiplier;
	return (uint32_t)((hash ^ hash >> 32) * multiplier >> 32);
}

static const char *entry_name(const struct image *image, uint32_t token)
{
	return image_string(image, token_table(token) == TABLE_TYPE_DEF ? TYPE_DEF_NAME : EXPORTED_TYPE_NAME,
	                    token_row(token));
}

static void index_entry(struct assembly *assembly, uint32_t token)
{
	uint32_t index = hash_name(entry_name(&assembly->image, token)) & assembly->name_mask;

	while (assembly->name_index[index])
		index = (index + 1) & assembly->name_mask;
	assembly->name_index[index] = token;
}

static bool is_nested(const struct image *image, uint32_t row)
{
	return (image_cell(image, TYPE_DEF_FLAGS, row) & TYPE_ATTRIBUTE_VISIBILITY) > TYPE_ATTRIBUTE_PUBLIC;
}

/* Nested types are left out: compilers give thousands of them the same few names. */
static bool build_index(struct assembly *assembly, struct error *error)
{
	const struct image *image = &assembly->image;
	uint32_t defined = image_rows(image, TABLE_TYPE_DEF),
	         exported = image_rows(image, TABLE_EXPORTED_TYPE);
	uint32_t capacity = 8;

	while (capacity / 4 * 3 < defined + exported)
		capacity *= 2;
	assembly->name_index = types_alloc(capacity * sizeof(uint32_t), error);
	if (!assembly->name_index)
		return false;
	assembly->name_mask = capacity - 1;
	for (uint32_t row = 1; row <= defined; row++)
		if (!is_nested(image, row))
			index_entry(assembly, make_token(TABLE_TYPE_DEF, row));
	for (uint32_t row = 1; row <= exported; row++)
		if (token_table(image_token(image, EXPORTED_TYPE_IMPLEMENTATION, row)) == TABLE_ASSEMBLY_REF)
			index_entry(assembly, make_token(TABLE_EXPORTED_TYPE, row));
	return true;
}

static uint32_t find_top_level(const struct assembly *assembly, const char *space, const char *name)
{
	const struct image *image = &assembly->image;

	for (uint32_t index = hash_name(name);; index++) {
		uint32_t token = assembly->name_index[index & assembly->name_mask];
		enum column column =
		        token_table(token) == TABLE_TYPE_DEF ? TYPE_DEF_SPACE : EXPORTED_TYPE_SPACE;
		if (!token || (strcmp(entry_name(image, token), name) == 0 &&
		               strcmp(image_string(image, column, token_row(token)), space) == 0))
			return token;
	}
}

static struct type *type_of_part(struct assembly *part)
{
	return token_recall(part, make_token(TABLE_TYPE_DEF, 1));
}

struct type *type_next_nested(const struct type *enclosing, struct nested_cursor *cursor)
{
	struct assembly *assembly = enclosing->assembly;
	const struct image *image = &assembly->image;
	struct error ignored;

	while (assembly->whole && (cursor->part = cursor->part ? cursor->part->next : assembly->whole->parts))
		if (cursor->part->enclosing && *cursor->part->enclosing == enclosing->definition)
			return type_of_part(cursor->part);
	while (++cursor->row <= image_rows(image, TABLE_NESTED_CLASS))
		if (make_token(TABLE_TYPE_DEF, image_cell(image, NESTED_CLASS_ENCLOSING, cursor->row)) ==
		    enclosing->token)
			return type_from_definition(
			        assembly, image_cell(image, NESTED_CLASS_NESTED, cursor->row), &ignored);
	return NULL;
}

static struct type *not_found(const struct assembly *assembly, const char *prefix, const char *separator,
                              const char *name, struct error *error)
{
	error_set(error, ERROR_TYPE_LOAD, "Could not load type '%s%s%s' from assembly '%s'.", prefix,
	          *prefix ? separator : "", name, assembly->name);
	return NULL;
}

static struct type *find_nested(const struct type *enclosing, const char *name, struct error *error)
{
	struct nested_cursor cursor = {0};

	for (struct type *type; (type = type_next_nested(enclosing, &cursor));)
		if (strcmp(type->name, name) == 0)
			return type;
	return not_found(enclosing->assembly, enclosing->name, "+", name, error);
}

static struct type *find_built(const struct assembly *whole, const char *space, const char *name,
                               struct error *error)
{
	for (struct assembly *part = whole->parts; part; part = part->next)
		if (!part->enclosing &&
		    image_type_is_named(&part->image, type_of_part(part)->token, space, name))
			return type_of_part(part);
	return not_found(whole, space, ".", name, error);
}

struct type *type_find_by_name(struct assembly *assembly, const struct type *enclosing, const char *space,
                               const char *name, struct error *error)
{
	if (enclosing)
		return find_nested(enclosing, name, error);
	if (assembly->whole)
		return find_built(assembly->whole, space, name, error);
	for (unsigned forwards = 0; forwards < MAX_NESTING; forwards++) {
		types_lock();
		bool is_ready = assembly->name_index || build_index(assembly, error);
		types_unlock();
		if (!is_ready)
			return NULL;
		uint32_t token = find_top_level(assembly, space, name);
		if (!token)
			break;
		if (token_table(token) == TABLE_TYPE_DEF)
			return type_from_definition(assembly, token_row(token), error);
		token = image_token(&assembly->image, EXPORTED_TYPE_IMPLEMENTATION, token_row(token));
		assembly = assembly_reference(assembly, token_row(token), error);
		if (!assembly)
			return NULL;
	}
	return not_found(assembly, space, ".", name, error);
}

struct type *assembly_find_type(struct assembly *assembly, const char *space, const char *name,
                                struct error *error)
{
	struct type *enclosing = NULL;

	for (const char *slash; (slash = strchr(name, '/')); name = slash + 1) {
		char *outer = strndup(name, (size_t)(slash - name));
		enclosing = type_find_by_name(assembly, enclosing, space, outer ? outer : "", error);
		free(outer);
		if (!enclosing)
			return NULL;
	}
	return type_find_by_name(assembly, enclosing, space, name, error);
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
