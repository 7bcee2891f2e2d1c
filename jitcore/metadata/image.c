/* The PE wrapper and the metadata root, ECMA-335 II.24 and II.25. */
#include "jitcore/metadata/image.h"

enum {
	DOS_MAGIC = 0x5a4d,
	DOS_PE_OFFSET = 0x3c,
	PE_MAGIC = 0x4550,
	PE_64_BIT = 0x20b,
	SECTION_HEADER_SIZE = 40,
	CLI_DIRECTORY = 14,
	METADATA_MAGIC = 0x424a5342,
	MAX_SECTIONS = 96, /* as the PE format has it */
};

static struct blob from_offset(struct blob whole, size_t offset)
{
	blob_take(&whole, offset);
	return whole;
}

struct section {
	uint32_t rva;
	struct blob bytes;
};

static struct section read_section(const struct image *image, struct blob *headers)
{
	struct blob header = from_offset(blob_slice(headers, SECTION_HEADER_SIZE), 12);
	uint32_t rva = blob_u32(&header);
	uint32_t size = blob_u32(&header);
	struct blob bytes = from_offset(image->file, blob_u32(&header));

	return (struct section){rva, blob_slice(&bytes, size)};
}

struct blob image_at(const struct image *image, uint32_t rva)
{
	for (struct blob headers = image->sections; blob_left(&headers);) {
		struct section section = read_section(image, &headers);
		if (rva >= section.rva && rva - section.rva < blob_left(&section.bytes))
			return from_offset(section.bytes, rva - section.rva);
	}
	return (struct blob){image->file.end, image->file.end, true};
}

static struct blob read_directory(const struct image *image, struct blob *header)
{
	struct blob bytes = image_at(image, blob_u32(header));

	return blob_slice(&bytes, blob_u32(header));
}

static bool sections_are_whole(const struct image *image)
{
	for (struct blob headers = image->sections; blob_left(&headers);)
		if (read_section(image, &headers).bytes.failed)
			return false;
	return !image->sections.failed;
}

/* A zero-terminated name, padded to 4 bytes. */
static const char *read_stream_name(struct blob *root)
{
	size_t length = strnlen((const char *)root->next, blob_left(root));

	return (const char *)blob_take(root, (length + 4) & ~(size_t)3);
}

static bool open_metadata(struct image *image, struct blob metadata)
{
	struct blob root = metadata;
	struct blob tables = {root.end, root.end, true};

	image->strings = image->user_strings = image->blobs = image->guids = tables;
	if (blob_u32(&root) != METADATA_MAGIC)
		return false;
	blob_take(&root, 8);
	struct blob version = blob_slice(&root, blob_u32(&root));
	image->runtime_version =
	        memchr(version.next, 0, blob_left(&version)) ? (const char *)version.next : "";
	blob_take(&root, 2);
	for (unsigned count = blob_u16(&root); count; count--) {
		struct blob rest = from_offset(metadata, blob_u32(&root));
		struct blob stream = blob_slice(&rest, blob_u32(&root));
		const char *name = read_stream_name(&root);
		if (!name || stream.failed)
			return false;
		if (strcmp(name, "#~") == 0 || strcmp(name, "#-") == 0)
			tables = stream;
		else if (strcmp(name, "#Strings") == 0)
			image->strings = stream;
		else if (strcmp(name, "#US") == 0)
			image->user_strings = stream;
		else if (strcmp(name, "#Blob") == 0)
			image->blobs = stream;
		else if (strcmp(name, "#GUID") == 0)
			image->guids = stream;
	}
	/* With a zero at the heap's end, every offset inside it starts a terminated string. */
	return blob_left(&image->strings) && !image->strings.end[-1] && image_open_tables(image, tables);
}

/* A name that is too long must lie across one of the places looked at, so most of the heap stays unread. */
static bool names_are_short(struct blob strings)
{
	for (size_t offset = IMAGE_LONGEST_NAME; offset < blob_left(&strings); offset += IMAGE_LONGEST_NAME) {
		const uint8_t *place = strings.next + offset;
		const uint8_t *before = memrchr(place - IMAGE_LONGEST_NAME, 0, IMAGE_LONGEST_NAME + 1);
		if (!before || (before < place && strlen((const char *)before + 1) > IMAGE_LONGEST_NAME))
			return false;
	}
	return true;
}

bool image_open(struct image *image, const void *bytes, size_t size, const char *label, struct error *error)
{
	*image = (struct image){.file = {bytes, (const uint8_t *)bytes + size, false}};

	struct blob dos = image->file;
	if (blob_u16(&dos) != DOS_MAGIC)
		return error_set(error, ERROR_BAD_IMAGE, "%s is not a CIL assembly: it has no PE header",
		                 label);
	dos = from_offset(image->file, DOS_PE_OFFSET);
	struct blob header = from_offset(image->file, blob_u32(&dos));
	if (blob_u32(&header) != PE_MAGIC && !header.failed && !dos.failed)
		return error_set(error, ERROR_BAD_IMAGE, "%s is not a CIL assembly: it has no PE header",
		                 label);
	image->machine = blob_u16(&header);
	size_t section_count = blob_u16(&header);
	if (section_count > MAX_SECTIONS)
		return error_set(error, ERROR_BAD_IMAGE, "%s has more than %d sections", label, MAX_SECTIONS);
	blob_take(&header, 12);
	size_t optional_size = blob_u16(&header);
	blob_take(&header, 2);
	struct blob optional = blob_slice(&header, optional_size);
	image->sections = blob_slice(&header, section_count * SECTION_HEADER_SIZE);
	if (dos.failed || !sections_are_whole(image))
		return error_set(error, ERROR_BAD_IMAGE,
		                 "%s is truncated: its headers describe more than its %zu bytes", label,
		                 size);

	image->is_64_bit = blob_u16(&optional) == PE_64_BIT;
	blob_take(&optional, (image->is_64_bit ? 110 : 94) + CLI_DIRECTORY * 8);
	struct blob cli = read_directory(image, &optional);
	if (cli.failed || !blob_left(&cli))
		return error_set(error, ERROR_BAD_IMAGE,
		                 "%s is not a CIL assembly: it is a native Windows file", label);
	blob_take(&cli, 8);
	struct blob metadata = read_directory(image, &cli);
	image->cli_flags = blob_u32(&cli);
	image->entry_token = blob_u32(&cli);
	image->resources = read_directory(image, &cli);
	if (cli.failed || !open_metadata(image, metadata))
		return error_set(error, ERROR_BAD_IMAGE, "%s has damaged metadata headers", label);
	return names_are_short(image->strings) ||
	       error_set(error, ERROR_BAD_IMAGE, "%s has a name of more than %d bytes", label,
	                 IMAGE_LONGEST_NAME);
}
