/* Writing metadata tables and heaps in memory. Every cell is 4 bytes wide. */
#include "jitcore/runtime/reflection/emit/emit.h"

#include <stdlib.h>

enum {
	ROW_SIZE = MAX_COLUMNS * sizeof(uint32_t),
	SECTION_HEADER_SIZE = 40,
	SECTION_SIZE_OFFSET = 16,
	DATA_ALIGN = 8
};

void *put_bytes(struct buffer *buffer, const void *bytes, size_t size)
{
	if (buffer->size + size >= buffer->capacity) {
		buffer->capacity = 2 * (buffer->size + size) + 32;
		uint8_t *larger = scratch_new_data(buffer->capacity);
		buffer->bytes = buffer->size ? memcpy(larger, buffer->bytes, buffer->size) : larger;
	}
	uint8_t *copy = buffer->bytes + buffer->size;
	buffer->size += size;
	return bytes ? memcpy(copy, bytes, size) : copy;
}

void put_integer(struct buffer *buffer, uint64_t value, size_t size)
{
	put_bytes(buffer, &value, size);
}

void put_number(struct buffer *buffer, uint32_t value)
{
	if (value < 0x80)
		put_integer(buffer, value, 1);
	else if (value < 0x4000)
		put_integer(buffer, __builtin_bswap16((uint16_t)(0x8000 | value)), 2);
	else
		put_integer(buffer, __builtin_bswap32(0xc0000000 | value), 4);
}

struct array *buffer_to_vector(const struct buffer *buffer)
{
	struct array *vector = vector_new(type_primitive(TYPE_U1), (intptr_t)buffer->size);

	memcpy(vector->data, buffer->bytes, buffer->size);
	return vector;
}

uint32_t draft_next_row(const struct draft *draft, enum table table)
{
	return (uint32_t)(draft->tables[table].size / ROW_SIZE) + 1;
}

uint32_t draft_add_row(struct draft *draft, enum table table)
{
	put_bytes(&draft->tables[table], NULL, ROW_SIZE);
	return make_token(table, draft_next_row(draft, table) - 1);
}

void set_cell(struct draft *draft, enum column column, uint32_t value)
{
	const struct buffer *table = &draft->tables[column >> 4];

	memcpy(table->bytes + table->size - ROW_SIZE + (column & 15) * sizeof(value), &value, sizeof(value));
}

void set_token(struct draft *draft, enum column column, uint32_t token)
{
	set_cell(draft, column, image_encode(column, token));
}

/* Offset 0 of a heap is its empty entry. */
static uint32_t next_offset(struct buffer *heap)
{
	if (!heap->size)
		put_integer(heap, 0, 1);
	return (uint32_t)heap->size;
}

void set_string(struct draft *draft, enum column column, const char *text)
{
	set_cell(draft, column, next_offset(&draft->strings));
	put_bytes(&draft->strings, text, text ? strlen(text) + 1 : 1);
}

static uint32_t add_counted(struct buffer *heap, const void *bytes, size_t size)
{
	uint32_t offset = next_offset(heap);

	put_number(heap, (uint32_t)size);
	put_bytes(heap, bytes, size);
	return offset;
}

void set_blob(struct draft *draft, enum column column, const void *bytes, size_t size)
{
	set_cell(draft, column, add_counted(&draft->blobs, bytes, size));
}

uint32_t draft_user_string(struct draft *draft, const struct string *text)
{
	uint32_t offset = add_counted(&draft->user_strings, text->chars, (size_t)text->length * 2);

	if (offset != token_row(offset))
		throw_new("System", "NotSupportedException",
		          "A type's string literals are limited to 16 MB.");
	return make_token(TABLE_USER_STRING, offset);
}

/* The data is a file of one section, at RVA 0, that starts with its own header. */
uint32_t draft_add_data(struct draft *draft, const void *bytes, size_t size)
{
	struct buffer *data = &draft->data;

	put_bytes(data, NULL, data->size ? -data->size % DATA_ALIGN : SECTION_HEADER_SIZE);
	uint32_t rva = (uint32_t)data->size;
	put_bytes(data, bytes, size);
	memcpy(data->bytes + SECTION_SIZE_OFFSET, &(uint32_t){(uint32_t)data->size}, sizeof(uint32_t));
	return rva;
}

/* The last cell holds the row's first place, to keep the sort stable. */
static int compare_rows(const void *first, const void *second, void *key)
{
	const uint32_t *left = first, *right = second;
	unsigned column = *(const enum column *)key & 15;

	if (left[column] == right[column])
		column = MAX_COLUMNS - 1;
	return (left[column] > right[column]) - (left[column] < right[column]);
}

/* The other tables that are searched are written in order. */
static void sort_tables(struct draft *draft)
{
	enum column keys[] = {CONSTANT_PARENT, CUSTOM_ATTRIBUTE_PARENT, SEMANTICS_ASSOCIATION};

	for (size_t index = 0; index < sizeof(keys) / sizeof(*keys); index++) {
		struct buffer *table = &draft->tables[keys[index] >> 4];
		uint32_t count = (uint32_t)(table->size / ROW_SIZE);
		for (uint32_t row = 0; row < count; row++)
			memcpy(table->bytes + (row + 1) * ROW_SIZE - sizeof(row), &row, sizeof(row));
		if (count)
			qsort_r(table->bytes, count, ROW_SIZE, compare_rows, &keys[index]);
	}
}

static struct blob make_permanent(const void *bytes, size_t size)
{
	uint8_t *copy = MUST(types_alloc(size, &error_));

	return (struct blob){size ? memcpy(copy, bytes, size) : copy, copy + size, false};
}

static struct blob keep(const struct buffer *buffer)
{
	return make_permanent(buffer->bytes, buffer->size);
}

static void add_manifest(struct draft *draft, struct object *builder)
{
	char *version_text = string_to_utf8(FIELD(builder, struct string *, "version"));
	const struct array *key = FIELD(builder, struct array *, "public_key");
	uint16_t version[4] = {0};

	draft_add_row(draft, TABLE_ASSEMBLY);
	set_string(draft, ASSEMBLY_NAME, string_to_utf8(FIELD(builder, struct string *, "name")));
	set_string(draft, ASSEMBLY_CULTURE, string_to_utf8(FIELD(builder, struct string *, "culture")));
	set_blob(draft, ASSEMBLY_KEY, key ? key->data : NULL, length_of(key));
	if (version_text)
		parse_version(version_text, version);
	for (unsigned part = 0; part < 4; part++)
		set_cell(draft, ASSEMBLY_VERSION + part, version[part]);
}

struct assembly *draft_finish(struct draft *draft, struct object *assembly_builder)
{
	struct assembly *assembly = MUST(types_alloc(sizeof(*assembly), &error_));
	struct image *image = &assembly->image;

	add_manifest(draft, assembly_builder);
	sort_tables(draft);
	draft_add_data(draft, NULL, 0);
	for (unsigned index = 0; index < TABLE_COUNT; index++) {
		struct image_table *table = &image->tables[index];
		*table = (struct image_table){
		        keep(&draft->tables[index]).next, draft_next_row(draft, index) - 1, ROW_SIZE, {0}};
		for (unsigned column = 0; column <= MAX_COLUMNS; column++)
			table->offsets[column] = (uint8_t)(column * sizeof(uint32_t));
	}
	image->file = keep(&draft->data);
	image->sections = (struct blob){image->file.next, image->file.next + SECTION_HEADER_SIZE, false};
	image->strings = keep(&draft->strings);
	image->user_strings = keep(&draft->user_strings);
	image->blobs = keep(&draft->blobs);
	image->runtime_version = assembly_corlib()->image.runtime_version;
	assembly->links = (type_link *const *)make_permanent(draft->links.items,
	                                                     (size_t)draft->links.count * sizeof(void *))
	                          .next;
	assembly->name = image_string(image, ASSEMBLY_NAME, 1);
	assembly->path = "";
	return assembly;
}
