/* Column widths, coded indices and searches in the metadata tables, ECMA-335 II.24.2.6. */
#include "jitcore/metadata/image.h"

/* What a column holds. A plain reference to a table is ROW(table). */
enum content {
	END,
	U16,
	U32,
	STRING,
	GUID,
	BLOB,
	TYPE_DEF_OR_REF,
	HAS_CONSTANT,
	HAS_ATTRIBUTE,
	HAS_MARSHAL,
	HAS_SECURITY,
	MEMBER_PARENT,
	HAS_SEMANTICS,
	METHOD_DEF_OR_REF,
	FORWARDED,
	IMPLEMENTATION,
	ATTRIBUTE_TYPE,
	RESOLUTION_SCOPE,
	TYPE_OR_METHOD,
	FIRST_ROW,
};

#define ROW(table) (FIRST_ROW + TABLE_##table)

enum { UNUSED_TAG = TABLE_EDIT_LOG, MAX_ROWS = 0xffffff };

static const struct coding {
	uint8_t bits, count, tables[22];
} codings[FIRST_ROW] = {
        [TYPE_DEF_OR_REF] = {2, 3, {TABLE_TYPE_DEF, TABLE_TYPE_REF, TABLE_TYPE_SPEC}},
        [HAS_CONSTANT] = {2, 3, {TABLE_FIELD, TABLE_PARAM, TABLE_PROPERTY}},
        [HAS_ATTRIBUTE] = {5, 22, {TABLE_METHOD,       TABLE_FIELD,         TABLE_TYPE_REF,
                                   TABLE_TYPE_DEF,     TABLE_PARAM,         TABLE_INTERFACE_IMPL,
                                   TABLE_MEMBER_REF,   TABLE_MODULE,        TABLE_DECL_SECURITY,
                                   TABLE_PROPERTY,     TABLE_EVENT,         TABLE_SIGNATURE,
                                   TABLE_MODULE_REF,   TABLE_TYPE_SPEC,     TABLE_ASSEMBLY,
                                   TABLE_ASSEMBLY_REF, TABLE_FILE,          TABLE_EXPORTED_TYPE,
                                   TABLE_RESOURCE,     TABLE_GENERIC_PARAM, TABLE_GENERIC_CONSTRAINT,
                                   TABLE_METHOD_SPEC}},
        [HAS_MARSHAL] = {1, 2, {TABLE_FIELD, TABLE_PARAM}},
        [HAS_SECURITY] = {2, 3, {TABLE_TYPE_DEF, TABLE_METHOD, TABLE_ASSEMBLY}},
        [MEMBER_PARENT] = {3,
                           5,
                           {TABLE_TYPE_DEF, TABLE_TYPE_REF, TABLE_MODULE_REF, TABLE_METHOD, TABLE_TYPE_SPEC}},
        [HAS_SEMANTICS] = {1, 2, {TABLE_EVENT, TABLE_PROPERTY}},
        [METHOD_DEF_OR_REF] = {1, 2, {TABLE_METHOD, TABLE_MEMBER_REF}},
        [FORWARDED] = {1, 2, {TABLE_FIELD, TABLE_METHOD}},
        [IMPLEMENTATION] = {2, 3, {TABLE_FILE, TABLE_ASSEMBLY_REF, TABLE_EXPORTED_TYPE}},
        [ATTRIBUTE_TYPE] = {3, 4, {UNUSED_TAG, UNUSED_TAG, TABLE_METHOD, TABLE_MEMBER_REF}},
        [RESOLUTION_SCOPE] = {2, 4, {TABLE_MODULE, TABLE_MODULE_REF, TABLE_ASSEMBLY_REF, TABLE_TYPE_REF}},
        [TYPE_OR_METHOD] = {1, 2, {TABLE_TYPE_DEF, TABLE_METHOD}},
};

/* The indirection tables of edit-and-continue images have no entry, and so are refused. */
static const uint8_t schema[TABLE_COUNT][MAX_COLUMNS + 1] = {
        [TABLE_MODULE] = {U16, STRING, GUID, GUID, GUID},
        [TABLE_TYPE_REF] = {RESOLUTION_SCOPE, STRING, STRING},
        [TABLE_TYPE_DEF] = {U32, STRING, STRING, TYPE_DEF_OR_REF, ROW(FIELD), ROW(METHOD)},
        [TABLE_FIELD] = {U16, STRING, BLOB},
        [TABLE_METHOD] = {U32, U16, U16, STRING, BLOB, ROW(PARAM)},
        [TABLE_PARAM] = {U16, U16, STRING},
        [TABLE_INTERFACE_IMPL] = {ROW(TYPE_DEF), TYPE_DEF_OR_REF},
        [TABLE_MEMBER_REF] = {MEMBER_PARENT, STRING, BLOB},
        [TABLE_CONSTANT] = {U16, HAS_CONSTANT, BLOB},
        [TABLE_CUSTOM_ATTRIBUTE] = {HAS_ATTRIBUTE, ATTRIBUTE_TYPE, BLOB},
        [TABLE_FIELD_MARSHAL] = {HAS_MARSHAL, BLOB},
        [TABLE_DECL_SECURITY] = {U16, HAS_SECURITY, BLOB},
        [TABLE_CLASS_LAYOUT] = {U16, U32, ROW(TYPE_DEF)},
        [TABLE_FIELD_LAYOUT] = {U32, ROW(FIELD)},
        [TABLE_SIGNATURE] = {BLOB},
        [TABLE_EVENT_MAP] = {ROW(TYPE_DEF), ROW(EVENT)},
        [TABLE_EVENT] = {U16, STRING, TYPE_DEF_OR_REF},
        [TABLE_PROPERTY_MAP] = {ROW(TYPE_DEF), ROW(PROPERTY)},
        [TABLE_PROPERTY] = {U16, STRING, BLOB},
        [TABLE_METHOD_SEMANTICS] = {U16, ROW(METHOD), HAS_SEMANTICS},
        [TABLE_METHOD_IMPL] = {ROW(TYPE_DEF), METHOD_DEF_OR_REF, METHOD_DEF_OR_REF},
        [TABLE_MODULE_REF] = {STRING},
        [TABLE_TYPE_SPEC] = {BLOB},
        [TABLE_IMPL_MAP] = {U16, FORWARDED, STRING, ROW(MODULE_REF)},
        [TABLE_FIELD_RVA] = {U32, ROW(FIELD)},
        [TABLE_ASSEMBLY] = {U32, U16, U16, U16, U16, U32, BLOB, STRING, STRING},
        [TABLE_ASSEMBLY_PROCESSOR] = {U32},
        [TABLE_ASSEMBLY_OS] = {U32, U32, U32},
        [TABLE_ASSEMBLY_REF] = {U16, U16, U16, U16, U32, BLOB, STRING, STRING, BLOB},
        [TABLE_ASSEMBLY_REF_PROCESSOR] = {U32, ROW(ASSEMBLY_REF)},
        [TABLE_ASSEMBLY_REF_OS] = {U32, U32, U32, ROW(ASSEMBLY_REF)},
        [TABLE_FILE] = {U32, STRING, BLOB},
        [TABLE_EXPORTED_TYPE] = {U32, U32, STRING, STRING, IMPLEMENTATION},
        [TABLE_RESOURCE] = {U32, U32, STRING, IMPLEMENTATION},
        [TABLE_NESTED_CLASS] = {ROW(TYPE_DEF), ROW(TYPE_DEF)},
        [TABLE_GENERIC_PARAM] = {U16, U16, TYPE_OR_METHOD, STRING},
        [TABLE_METHOD_SPEC] = {METHOD_DEF_OR_REF, BLOB},
        [TABLE_GENERIC_CONSTRAINT] = {ROW(GENERIC_PARAM), TYPE_DEF_OR_REF},
};

static unsigned content_of(enum column column)
{
	return schema[column >> 4][column & 15];
}

static bool is_wide(const struct image *image, unsigned content, unsigned wide_heaps)
{
	if (content >= FIRST_ROW)
		return image_rows(image, content - FIRST_ROW) > 0xffff;
	if (content <= U32)
		return content == U32;
	if (content <= BLOB)
		return wide_heaps >> (content - STRING) & 1;
	const struct coding *coding = &codings[content];
	for (unsigned tag = 0; tag < coding->count; tag++)
		if (image_rows(image, coding->tables[tag]) >> (16 - coding->bits))
			return true;
	return false;
}

bool image_open_tables(struct image *image, struct blob stream)
{
	enum { HAS_EXTRA_WORD = 0x40 };

	blob_take(&stream, 4);
	image->tables_version = __builtin_bswap16(blob_u16(&stream));
	unsigned wide_heaps = blob_u16(&stream) & 0xff;
	uint64_t present = blob_integer(&stream, 8);
	blob_take(&stream, 8);
	if (present >> TABLE_COUNT)
		return false;
	for (unsigned index = 0; index < TABLE_COUNT; index++) {
		uint32_t rows = present >> index & 1 ? blob_u32(&stream) : 0;
		if (rows > MAX_ROWS || (rows && schema[index][0] == END))
			return false;
		image->tables[index].rows = rows;
	}
	if (wide_heaps & HAS_EXTRA_WORD)
		blob_take(&stream, 4);
	for (unsigned index = 0; index < TABLE_COUNT; index++) {
		struct image_table *table = &image->tables[index];
		for (unsigned column = 0; schema[index][column] != END; column++) {
			table->row_size += is_wide(image, schema[index][column], wide_heaps) ? 4 : 2;
			table->offsets[column + 1] = table->row_size;
		}
		table->base = blob_take(&stream, (size_t)table->rows * table->row_size);
	}
	return !stream.failed;
}

uint32_t image_token(const struct image *image, enum column column, uint32_t row)
{
	uint32_t cell = image_cell(image, column, row);
	unsigned content = content_of(column);

	if (content >= FIRST_ROW)
		return make_token(content - FIRST_ROW, cell > MAX_ROWS ? MAX_ROWS : cell);
	const struct coding *coding = &codings[content];
	unsigned tag = cell & ((1U << coding->bits) - 1);
	if (tag >= coding->count || cell >> coding->bits > MAX_ROWS)
		return make_token((enum table)UNUSED_TAG, MAX_ROWS);
	return make_token(coding->tables[tag], cell >> coding->bits);
}

uint32_t image_encode(enum column column, uint32_t token)
{
	unsigned content = content_of(column);

	if (content >= FIRST_ROW)
		return token_table(token) == content - FIRST_ROW ? token_row(token) : UINT32_MAX;
	const struct coding *coding = &codings[content];
	const uint8_t *tag = memchr(coding->tables, token_table(token), coding->count);
	return tag ? token_row(token) << coding->bits | (uint32_t)(tag - coding->tables) : UINT32_MAX;
}

/*
 * The first row whose cell is at least `key`, or one past the last. Even in a table that is out of order, a
 * greater key never gives an earlier row.
 */
static uint32_t lower_bound(const struct image *image, enum column column, uint32_t key)
{
	uint32_t low = 1, high = image_rows(image, column >> 4) + 1;

	while (low < high) {
		uint32_t middle = (low + high) / 2;
		if (image_cell(image, column, middle) < key)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct row_range image_find_all(const struct image *image, enum column column, uint32_t token)
{
	enum { USUAL_MOST = 8 };
	uint32_t key = image_encode(column, token);

	if (key == UINT32_MAX)
		return (struct row_range){1, 1};
	uint32_t first = lower_bound(image, column, key), end = first;
	while (end <= image_rows(image, column >> 4) && image_cell(image, column, end) == key)
		if (++end - first == USUAL_MOST)
			return (struct row_range){first, lower_bound(image, column, key + 1)};
	return (struct row_range){first, end};
}

uint32_t image_find(const struct image *image, enum column column, uint32_t token)
{
	struct row_range rows = image_find_all(image, column, token);

	return rows.first < rows.end ? rows.first : 0;
}

struct row_range image_list(const struct image *image, enum column column, uint32_t row)
{
	uint32_t limit = image_rows(image, content_of(column) - FIRST_ROW) + 1;
	uint32_t first = image_cell(image, column, row);
	uint32_t end = row < image_rows(image, column >> 4) ? image_cell(image, column, row + 1) : limit;

	return first && first <= end && end <= limit ? (struct row_range){first, end}
	                                             : (struct row_range){1, 1};
}

uint32_t image_list_owner(const struct image *image, enum column column, uint32_t member)
{
	uint32_t owner = lower_bound(image, column, member + 1) - 1;
	struct row_range rows = image_list(image, column, owner);

	return member >= rows.first && member < rows.end ? owner : 0;
}

bool image_list_is_own(const struct image *image, enum column column, uint32_t row)
{
	struct row_range rows = image_list(image, column, row);

	return rows.first == rows.end || (image_list_owner(image, column, rows.first) == row &&
	                                  image_list_owner(image, column, rows.end - 1) == row);
}

bool image_type_is_named(const struct image *image, uint32_t token, const char *space, const char *name)
{
	bool is_definition = token_table(token) == TABLE_TYPE_DEF;
	uint32_t row = token_row(token);

	return (is_definition || token_table(token) == TABLE_TYPE_REF) &&
	       strcmp(image_string(image, is_definition ? TYPE_DEF_NAME : TYPE_REF_NAME, row), name) == 0 &&
	       strcmp(image_string(image, is_definition ? TYPE_DEF_SPACE : TYPE_REF_SPACE, row), space) == 0;
}

uint32_t image_find_attribute(const struct image *image, uint32_t token, const char *space, const char *name)
{
	struct row_range rows = image_find_all(image, CUSTOM_ATTRIBUTE_PARENT, token);

	for (uint32_t row = rows.first; row < rows.end; row++) {
		uint32_t constructor = image_token(image, CUSTOM_ATTRIBUTE_CONSTRUCTOR, row);
		uint32_t member = token_row(constructor);
		uint32_t class = token_table(constructor) == TABLE_METHOD
		                         ? make_token(TABLE_TYPE_DEF,
		                                      image_list_owner(image, TYPE_DEF_METHODS, member))
		                         : image_token(image, MEMBER_REF_PARENT, member);
		if (image_type_is_named(image, class, space, name))
			return row;
	}
	return 0;
}
