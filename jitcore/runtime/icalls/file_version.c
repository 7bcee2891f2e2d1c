/* FileVersionInfo, from the version resource of a PE file. */
#include "jitcore/metadata/blob.h"
#include "jitcore/runtime/corlib.h"
#include "jitcore/runtime/icalls/system.h"
#include "jitcore/runtime/icalls/tables.h"
#include "jitcore/runtime/text.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

/* The resource is a tree of these: the root, the kinds of information, the languages, the texts. */
struct node {
	const char *key;
	struct blob value, children;
};

enum { NODE_HEADER_SIZE = 6, DEEPEST_NODE = 3 };

static void skip_padding(struct blob *blob)
{
	size_t padding = -(uintptr_t)blob->next % 4;

	blob_take(blob, padding < blob_left(blob) ? padding : blob_left(blob));
}

static struct string *take_text(struct blob *blob)
{
	const uint8_t *start = blob->next;
	intptr_t length = 0;

	while (blob_u16(blob))
		length++;
	return string_from_utf16(start, length);
}

static struct node take_node(struct blob *siblings)
{
	struct blob rest = blob_slice(siblings, blob_u16(siblings) - sizeof(uint16_t));
	size_t value_length = blob_u16(&rest);
	bool is_text = blob_u16(&rest);
	struct node node = {.key = string_to_utf8(take_text(&rest))};

	skip_padding(&rest);
	node.value = blob_slice(&rest, is_text && value_length ? blob_left(&rest) : value_length);
	skip_padding(&rest);
	node.children = rest;
	skip_padding(siblings);
	return node;
}

static void *member(struct object *info, const char *name)
{
	return (char *)info + corlib_object_offset(object_type(info), name);
}

/* A VS_FIXEDFILEINFO. */
static void read_numbers(struct object *info, struct blob value)
{
	static const char *const parts[] = {"fileminorpart",      "filemajorpart",    "fileprivatepart",
	                                    "filebuildpart",      "productminorpart", "productmajorpart",
	                                    "productprivatepart", "productbuildpart"};

	blob_take(&value, 2 * sizeof(uint32_t));
	for (size_t i = 0; i < sizeof(parts) / sizeof(*parts); i++)
		*(int32_t *)member(info, parts[i]) = blob_u16(&value);

	uint32_t valid = blob_u32(&value), flags = valid & blob_u32(&value);

	FIELD(info, bool, "isdebug") = flags & 0x01;
	FIELD(info, bool, "isprerelease") = flags & 0x02;
	FIELD(info, bool, "ispatched") = flags & 0x04;
	FIELD(info, bool, "isprivatebuild") = flags & 0x08;
	FIELD(info, bool, "isspecialbuild") = flags & 0x20;
}

/* The keys, as FileVersionInfo's fields spell them. */
static const char *const text_fields[] = {
        "comments",     "companyname",    "filedescription", "fileversion",
        "internalname", "legalcopyright", "legaltrademarks", "originalfilename",
        "privatebuild", "productname",    "productversion",  "specialbuild",
};

static void read_node(struct object *info, struct blob *siblings, unsigned depth)
{
	struct node node = take_node(siblings);

	if (depth == 0)
		read_numbers(info, node.value);
	while (depth < DEEPEST_NODE && blob_left(&node.children))
		read_node(info, &node.children, depth + 1);
	for (size_t i = 0; depth == DEEPEST_NODE && i < sizeof(text_fields) / sizeof(*text_fields); i++) {
		if (strcasecmp(node.key, text_fields[i]) == 0)
			*(struct string **)member(info, text_fields[i]) = take_text(&node.value);
	}
}

/* The section of Windows resources; empty if the file has none. */
static struct blob find_resources(struct blob file)
{
	enum { HEADER_POINTER = 0x3c, SECTION_SIZE = 40 };
	struct blob dos = file, header = file;

	blob_take(&dos, HEADER_POINTER);
	blob_take(&header, blob_u32(&dos));
	bool is_pe = blob_u32(&header) == ('P' | 'E' << 8);
	blob_take(&header, 2);
	unsigned count = blob_u16(&header);
	blob_take(&header, 12);
	blob_take(&header, blob_u16(&header) + sizeof(uint16_t));
	while (is_pe && count--) {
		struct blob section = blob_slice(&header, SECTION_SIZE);
		const uint8_t *name = blob_take(&section, 16);
		uint32_t size = blob_u32(&section);

		if (name && memcmp(name, ".rsrc", sizeof(".rsrc")) == 0) {
			blob_take(&file, blob_u32(&section));
			return blob_slice(&file, size);
		}
	}
	return (struct blob){file.end, file.end, false};
}

static void read_version(struct object *info, struct blob file)
{
	static const uint16_t root_key[] = u"VS_VERSION_INFO";
	struct blob resources = find_resources(file);

	blob_take(&resources, NODE_HEADER_SIZE);

	const uint8_t *key = memmem(resources.next, blob_left(&resources), root_key, sizeof(root_key));

	if (key)
		read_node(info, &(struct blob){key - NODE_HEADER_SIZE, resources.end, false}, 0);
}

/* A file that cannot be read has no version. */
static void get_version(struct object *info, const uint16_t *path, int32_t length)
{
	FIELD(info, struct string *, "filename") = string_from_utf16(path, length);

	int descriptor = open_file(utf16_to_utf8(path, length, NULL), MODE_OPEN, ACCESS_READ, 0);
	struct stat status;
	uint8_t *bytes = MAP_FAILED;

	if (descriptor < 0)
		return;
	if (fstat(descriptor, &status) == 0)
		bytes = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
	close(descriptor);
	if (bytes == MAP_FAILED)
		return;
	read_version(info, (struct blob){bytes, bytes + status.st_size, false});
	munmap(bytes, status.st_size);
}

const struct icall file_version_icalls[] = {
        ICALL_TYPE("System.Diagnostics.FileVersionInfo"),
        ICALL("GetVersionInfo_icall", get_version),
        ICALL_END,
};
