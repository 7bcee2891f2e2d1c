/* AssemblyName: parsing display names, and the names in files. */
#include "jitcore/runtime/reflection/internal.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

enum { FLAG_WHOLE_KEY = 0x1, FLAG_RETARGETABLE = 0x100, MAX_KEY_SIZE = 0x3fff };

static void set_token(struct native_assembly_name *name, const uint8_t token[8])
{
	for (unsigned index = 0; index < 8; index++)
		snprintf(name->token + 2 * index, 3, "%02x", token[index]);
}

/* Returns where to put the key's bytes, after their count. */
static uint8_t *make_room_for_key(struct native_assembly_name *name, size_t size)
{
	uint8_t *counted = scratch_new_data(size + 2);

	counted[0] = (uint8_t)(0x80 | size >> 8);
	counted[1] = (uint8_t)size;
	name->counted_key = counted;
	return counted + 2;
}

static void describe(struct native_assembly_name *name, const struct image *image, uint32_t reference)
{
	struct assembly_identity identity = assembly_identity(image, reference);
	size_t key_size = blob_left(&identity.key);

	*name = (struct native_assembly_name){
	        .name = identity.name,
	        .culture = identity.culture,
	        .hash_algorithm = image_cell(image, ASSEMBLY_HASH_ALGORITHM, 1),
	        .flags = identity.flags,
	};
	memcpy(name->version, identity.version, sizeof(name->version));
	if (identity.has_token)
		set_token(name, identity.token);
	if (key_size && key_size <= MAX_KEY_SIZE)
		memcpy(make_room_for_key(name, key_size), identity.key.next, key_size);
}

struct string *assembly_full_name(const struct image *image, uint32_t reference)
{
	struct assembly_identity identity = assembly_identity(image, reference);
	size_t size = identity_format(&identity, NULL, 0) + 1;
	char *text = scratch_new_data(size);

	identity_format(&identity, text, size);
	return string_from_utf8(text);
}

/* Strips spaces, then a pair of quotes. */
static char *trim(char *text)
{
	while (isspace((unsigned char)*text))
		text++;
	char *end = text + strlen(text);
	while (end > text && isspace((unsigned char)end[-1]))
		*--end = '\0';
	if (end - text >= 2 && (*text == '"' || *text == '\'') && end[-1] == *text) {
		end[-1] = '\0';
		text++;
	}
	return text;
}

bool parse_version(char *text, uint16_t version[4])
{
	unsigned count = 0;

	for (char *part; (part = strsep(&text, ".")); count++) {
		char *end;
		unsigned long number = strtoul(part, &end, 10);
		if (count == 4 || end == part || *end || number > UINT16_MAX)
			return false;
		version[count] = (uint16_t)number;
	}
	return count >= 2;
}

static bool parse_hex(const char *text, uint8_t *bytes, size_t size)
{
	if (strlen(text) != 2 * size || text[strspn(text, "0123456789abcdefABCDEF")])
		return false;
	for (size_t index = 0; index < size; index++)
		bytes[index] =
		        (uint8_t)strtoul((char[]){text[2 * index], text[2 * index + 1], '\0'}, NULL, 16);
	return true;
}

static bool parse_key(const char *text, bool is_whole, struct native_assembly_name *name)
{
	size_t size = strlen(text) / 2;
	uint8_t token[8];

	if (strcasecmp(text, "null") == 0)
		return true;
	if (is_whole) {
		uint8_t *key = make_room_for_key(name, size);
		if (size > MAX_KEY_SIZE || !parse_hex(text, key, size))
			return false;
		public_key_token(key, size, token);
		name->flags |= FLAG_WHOLE_KEY;
	} else if (!parse_hex(text, token, sizeof(token))) {
		return false;
	}
	set_token(name, token);
	return true;
}

static bool parse_architecture(const char *text, struct native_assembly_name *name)
{
	static const char *const architectures[] = {"None", "MSIL", "X86", "IA64", "AMD64", "ARM"};

	for (size_t index = 0; index < sizeof(architectures) / sizeof(*architectures); index++) {
		name->architecture = (uint16_t)index;
		if (strcasecmp(text, architectures[index]) == 0)
			return true;
	}
	return false;
}

/* Properties that are not known are ignored. */
static bool parse_property(char *text, struct native_assembly_name *name, bool *has_version, bool *has_token)
{
	const char *key = trim(strsep(&text, "="));
	char *value = text ? trim(text) : NULL;

	if (!value || !*value)
		return false;
	if (strcasecmp(key, "Version") == 0)
		return *has_version = parse_version(value, name->version);
	if (strcasecmp(key, "PublicKeyToken") == 0)
		return *has_token = parse_key(value, false, name);
	if (strcasecmp(key, "PublicKey") == 0)
		return parse_key(value, true, name);
	if (strcasecmp(key, "ProcessorArchitecture") == 0)
		return parse_architecture(value, name);
	if (strcasecmp(key, "Culture") == 0)
		name->culture = strcasecmp(value, "neutral") == 0 ? "" : value;
	if (strcasecmp(key, "Retargetable") == 0 && strcasecmp(value, "yes") == 0)
		name->flags |= FLAG_RETARGETABLE;
	return true;
}

bool parse_assembly_name(const char *text, struct native_assembly_name *name, bool *has_version,
                         bool *has_token)
{
	size_t size = strlen(text) + 1;
	char *rest = memcpy(scratch_new_data(size), text, size);

	*name = (struct native_assembly_name){.name = trim(strsep(&rest, ","))};
	*has_version = *has_token = false;
	while (rest)
		if (!parse_property(strsep(&rest, ","), name, has_version, has_token))
			return false;
	return *name->name && !strchr(name->name, '=');
}

static struct native_assembly_name *new_name(const struct assembly *assembly, uint32_t reference)
{
	struct native_assembly_name *name = scratch_new(sizeof(*name));

	describe(name, &assembly->image, reference);
	return name;
}

static struct native_assembly_name *get_name(const struct assembly *assembly)
{
	return new_name(assembly, 0);
}

static struct pointer_list *get_references(struct object *object)
{
	const struct assembly *assembly = assembly_of_object(object);
	struct pointer_list *names = list_new();

	for (uint32_t row = 1; row <= image_rows(&assembly->image, TABLE_ASSEMBLY_REF); row++)
		list_add(names, new_name(assembly, row));
	return names;
}

/* Reads the file without loading it. The name points into the bytes, which keeps them alive. */
static void get_name_in_file(struct string *path, struct native_assembly_name *name,
                             struct string **code_base)
{
	struct array *bytes = INVOKE(CORLIB_METHOD("System.IO", "File", "ReadAllBytes(String)"), path);
	struct image image;

	MUST(image_open(&image, bytes->data, bytes->length, string_to_utf8(path), &error_));
	describe(name, &image, 0);
	*code_base = file_url(string_to_utf8(path), false);
}

static void get_token(uint8_t *token, const uint8_t *key, int32_t size)
{
	public_key_token(key, (size_t)size, token);
}

const struct icall reflection_assembly_name_icalls[] = {
        ICALL_TYPE("System.Reflection.AssemblyName"),
        ICALL("GetNativeName", get_name),
        ICALL("ParseAssemblyName", parse_assembly_name),
        ICALL("get_public_token", get_token),
        ICALL_TYPE("System.Reflection.Assembly"),
        ICALL("InternalGetAssemblyName", get_name_in_file),
        ICALL("InternalGetReferencedAssemblies", get_references),
        ICALL_TYPE("Mono.RuntimeMarshal"),
        ICALL("FreeAssemblyName", do_nothing), /* the collector frees it */
        ICALL_END,
};
