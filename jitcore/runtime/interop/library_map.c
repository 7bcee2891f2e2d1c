#include "jitcore/runtime/interop/library_map.h"

#include "jitcore/runtime/alloc.h"
#include "jitcore/runtime/corlib.h"
#include "jitcore/runtime/invoke.h"
#include "jitcore/runtime/text.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const char MACHINE_FILE[] = "/etc/mono/config";

/* Stands for a folder that is on the system's library path. */
static const char LIBRARY_FOLDER[] = "$mono_libdir/";

struct search {
	const char *file, *library;
	const char *target;
};

static const char *attribute(struct object *element, const char *name)
{
	return string_to_utf8(INVOKE(CORLIB_METHOD("System.Security", "SecurityElement", "Attribute"),
	                             element, string_from_utf8(name)));
}

/* A list such as "linux,osx" or "!windows". */
static bool applies_here(const char *systems)
{
	return !systems || (systems[0] == '!') == !strstr(systems, "linux");
}

static bool names_library(const char *name, const char *library)
{
	return name && (strncmp(name, "i:", 2) ? !strcmp(name, library) : !strcasecmp(name + 2, library));
}

/* The class library's small parser reads the file. The last element that fits wins. */
static void search_file(void *argument)
{
	struct search *search = argument;
	struct string *text = INVOKE(CORLIB_METHOD("System.IO", "File", "ReadAllText(String)"),
	                             string_from_utf8(search->file));
	struct object *root = INVOKE(CORLIB_METHOD("System.Security", "SecurityElement", "FromString"), text);
	struct object *list = root ? FIELD(root, struct object *, "children") : NULL;

	for (int32_t i = 0; list && i < FIELD(list, int32_t, "_size"); i++) {
		struct object *element = ARRAY_AT(FIELD(list, struct array *, "_items"), struct object *, i);
		const char *target = attribute(element, "target");

		if (target && names_library(attribute(element, "dll"), search->library) &&
		    applies_here(attribute(element, "os")) && !attribute(element, "name"))
			search->target = target;
	}
}

const char *library_map_find(const struct assembly *assembly, const char *library)
{
	char own_file[PATH_MAX];
	const char *files[] = {own_file, MACHINE_FILE};
	struct search search = {.library = library};

	snprintf(own_file, sizeof own_file, *assembly_path(assembly) ? "%s.config" : "%s",
	         assembly_path(assembly));
	/* A file that cannot be read maps nothing. */
	for (size_t i = 0; i < sizeof files / sizeof *files && !search.target; i++) {
		search.file = files[i];
		if (!access(search.file, R_OK))
			invoke_protected(search_file, &search);
	}
	if (!search.target)
		return library;
	size_t folder = strlen(LIBRARY_FOLDER);
	return search.target + (strncmp(search.target, LIBRARY_FOLDER, folder) ? 0 : folder);
}
