/* What an assembly holds: its types, resources and one module. */
#include "jitcore/runtime/lifetime.h"
#include "jitcore/runtime/reflection/internal.h"
#include "jitcore/runtime/stack.h"

#include <ctype.h>
#include <stdio.h>

static const struct image *image_of(struct object *assembly)
{
	return &assembly_of_object(assembly)->image;
}

static bool is_exported(const struct type *type)
{
	for (unsigned nesting = 0; type && nesting < MAX_NESTING;
	     nesting++, type = SURELY(type_enclosing(type)))
		if ((type->attributes & TYPE_ATTRIBUTE_VISIBILITY) != TYPE_ATTRIBUTE_NESTED_PUBLIC)
			return (type->attributes & TYPE_ATTRIBUTE_VISIBILITY) == TYPE_ATTRIBUTE_PUBLIC;
	return false;
}

static _Noreturn void throw_load_failures(struct array *types, const struct pointer_list *failures)
{
	struct method *constructor = CORLIB_METHOD("System.Reflection", "ReflectionTypeLoadException",
	                                           ".ctor(Type[],Exception[])");
	struct object *exception = object_new(constructor->owner);

	INVOKE(constructor, exception, types, list_to_vector(failures, CORLIB_TYPE("System", "Exception")));
	throw_exception(exception);
}

/* Row 1 holds the module's global members, and is no type of the program's. */
struct array *assembly_types(struct assembly *assembly, bool only_exported)
{
	struct pointer_list types = {0}, failures = {0};

	for (uint32_t row = 2; row <= image_rows(&assembly->image, TABLE_TYPE_DEF); row++) {
		struct type *type = MUST(type_from_definition(assembly, row, &error_));
		struct error error;
		bool is_loaded;
		if (only_exported && !is_exported(type))
			continue;
		do
			is_loaded = type_interfaces(type, &error);
		while (!is_loaded && assembly_resolve_missing(&error));
		if (!is_loaded)
			list_add(&failures, exception_from_error(&error));
		list_add(&types, is_loaded ? type : NULL);
	}
	struct array *objects = type_objects((struct type **)types.items, (unsigned)types.count);
	if (failures.count)
		throw_load_failures(objects, &failures);
	return objects;
}

static struct array *get_types(struct object *self, bool only_exported)
{
	return assembly_types(assembly_of_object(self), only_exported);
}

static struct object *get_entry_assembly(void)
{
	return assembly_object(runtime_entry_assembly());
}

static struct object *get_executing_assembly(void)
{
	const struct method *method = stack_caller(0);

	return assembly_object(method ? method->owner->assembly : assembly_corlib());
}

static struct object *get_calling_assembly(void)
{
	const struct method *method;
	unsigned skip = 1;

	do
		method = stack_caller(skip++);
	while (method && method->owner->assembly == assembly_corlib() &&
	       strcmp(method->owner->space, "System.Reflection") == 0);
	return method ? assembly_object(method->owner->assembly) : get_executing_assembly();
}

struct string *file_url(const char *path, bool escapes)
{
	char *url = scratch_new_data(sizeof("file://") + 3 * strlen(path)), *end = stpcpy(url, "file://");

	for (const unsigned char *next = (const unsigned char *)path; *next; next++) {
		if (escapes && !(*next < 0x80 && isalnum(*next)) && !strchr("/-_.~!$&'()*+,=:@", *next))
			end += sprintf(end, "%%%02X", *next);
		else
			*end++ = (char)*next;
	}
	return string_from_utf8(url);
}

static struct string *get_code_base(struct object *self, bool escapes)
{
	return file_url(assembly_of_object(self)->path, escapes);
}

static struct string *get_location(struct object *self)
{
	return string_from_utf8(assembly_of_object(self)->path);
}

static struct string *get_full_name(struct object *self)
{
	return assembly_full_name(image_of(self), 0);
}

static struct string *get_runtime_version(struct object *self)
{
	return string_from_utf8(image_of(self)->runtime_version);
}

static bool is_in_global_cache(struct object *self)
{
	return assembly_of_object(self) == assembly_corlib() ||
	       strstr(assembly_of_object(self)->path, "/mono/gac/");
}

static struct object *get_entry_point(struct object *self)
{
	struct assembly *assembly = assembly_of_object(self);
	struct error ignored;

	return method_object(SURELY(assembly_entry_point(assembly, &ignored)), NULL);
}

static struct object *get_module(struct object *self)
{
	return module_object(assembly_of_object(self));
}

static struct array *get_modules(struct object *self)
{
	struct array *modules = vector_new(REFLECTION_TYPE("Module"), 1);

	ARRAY_AT(modules, struct object *, 0) = get_module(self);
	return modules;
}

static uint32_t find_named_row(struct object *self, enum column column, struct string *name)
{
	struct name_search names =
	        search_names(assembly_of_object(self), column, image_all_rows(image_of(self), column >> 4),
	                     string_to_utf8(name));

	return next_with_name(&names);
}

static struct array *get_resource_names(struct object *self)
{
	const struct image *image = image_of(self);
	struct pointer_list names = {0};

	for (uint32_t row = 1; row <= image_rows(image, TABLE_RESOURCE); row++)
		list_add(&names, string_from_utf8(image_string(image, RESOURCE_NAME, row)));
	return list_to_vector(&names, type_primitive(TYPE_STRING));
}

static bool get_resource_info(struct object *self, struct string *name, struct object *info)
{
	enum { EMBEDDED = 1, IN_ANOTHER_ASSEMBLY = 2, IN_MANIFEST_FILE = 4 };
	const struct image *image = image_of(self);
	uint32_t row = find_named_row(self, RESOURCE_NAME, name),
	         home = image_token(image, RESOURCE_IMPLEMENTATION, row);
	int32_t *location = &FIELD(info, int32_t, "<ResourceLocation>k__BackingField");

	if (!token_row(home)) {
		*location = EMBEDDED | IN_MANIFEST_FILE;
	} else if (token_table(home) == TABLE_FILE) {
		FIELD(info, struct string *, "<FileName>k__BackingField") =
		        string_from_utf8(image_string(image, FILE_NAME, token_row(home)));
	} else {
		struct assembly *assembly = assembly_of_object(self);
		*location = IN_ANOTHER_ASSEMBLY;
		FIELD(info, struct object *, "<ReferencedAssembly>k__BackingField") =
		        assembly_object(MUST_RESOLVE(assembly_reference(assembly, token_row(home), &error_)));
	}
	return row;
}

static const void *get_resource(struct object *self, struct string *name, uint32_t *size,
                                struct object **module)
{
	const struct image *image = image_of(self);
	uint32_t row = find_named_row(self, RESOURCE_NAME, name);
	struct blob bytes = image->resources;

	if (!row || token_row(image_token(image, RESOURCE_IMPLEMENTATION, row)))
		return NULL;
	blob_take(&bytes, image_cell(image, RESOURCE_OFFSET, row));
	*size = blob_u32(&bytes);
	*module = get_module(self);
	const void *start = blob_take(&bytes, *size);
	return bytes.failed ? MUST(bad_metadata(assembly_of_object(self), "resource",
	                                        make_token(TABLE_RESOURCE, row), &error_))
	                    : start;
}

static struct string *file_path(const struct assembly *assembly, uint32_t row)
{
	const char *name = image_string(&assembly->image, FILE_NAME, row);
	char *path = scratch_new_data(strlen(assembly->path) + strlen(name) + 1);

	stpcpy(path, assembly->path);
	char *slash = strrchr(path, '/');
	stpcpy(slash ? slash + 1 : path, name);
	return string_from_utf8(path);
}

/* The path of the one with that name or, without a name, of all. */
static void *get_files(struct object *self, struct string *name, bool with_resources)
{
	enum { HAS_NO_METADATA = 1 };
	const struct assembly *assembly = assembly_of_object(self);
	struct pointer_list paths = {0};

	if (name) {
		uint32_t row = find_named_row(self, FILE_NAME, name);
		return row ? file_path(assembly, row) : NULL;
	}
	for (uint32_t row = 1; row <= image_rows(&assembly->image, TABLE_FILE); row++)
		if (with_resources || !(image_cell(&assembly->image, FILE_FLAGS, row) & HAS_NO_METADATA))
			list_add(&paths, file_path(assembly, row));
	return list_to_vector(&paths, type_primitive(TYPE_STRING));
}

const struct icall reflection_assembly_icalls[] = {
        ICALL_TYPE("System.Reflection.Assembly"),
        ICALL("GetCallingAssembly", get_calling_assembly),
        ICALL("GetEntryAssembly", get_entry_assembly),
        ICALL("GetExecutingAssembly", get_executing_assembly),
        ICALL("GetTypes", get_types),
        ICALL_TYPE("System.Reflection.RuntimeAssembly"),
        ICALL("GetAotIdInternal", answer_zero),
        ICALL("GetFilesInternal", get_files),
        ICALL("GetManifestModuleInternal", get_module),
        ICALL("GetManifestResourceInfoInternal", get_resource_info),
        ICALL("GetManifestResourceInternal", get_resource),
        ICALL("GetManifestResourceNames", get_resource_names),
        ICALL("GetModulesInternal", get_modules),
        ICALL("InternalImageRuntimeVersion", get_runtime_version),
        ICALL("LoadPermissions", answer_zero),
        ICALL("get_EntryPoint", get_entry_point),
        ICALL("get_ReflectionOnly", answer_zero),
        ICALL("get_code_base", get_code_base),
        ICALL("get_fullname", get_full_name),
        ICALL("get_global_assembly_cache", is_in_global_cache),
        ICALL("get_location", get_location),
        ICALL_END,
};
