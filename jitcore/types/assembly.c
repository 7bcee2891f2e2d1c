/* Finding and opening assemblies. They are never unloaded, and a reference is matched by simple name. */
#include "jitcore/base/arena.h"
#include "jitcore/types/loader.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

struct search_dir {
	struct search_dir *next;
	const char *path;
};

/* Written under the lock. The list of assemblies starts with mscorlib, and may be read without it. */
static struct assembly *_Atomic first_assembly;
static struct assembly *last_assembly;
static _Atomic unsigned loaded_count;
static const char *library_dir;
static struct search_dir *search_dirs;

static __thread struct {
	struct assembly *referrer;
	uint32_t row;
} missing;

struct assembly *assembly_corlib(void)
{
	return LOAD_ACQUIRE(first_assembly);
}

unsigned assembly_count(void)
{
	return loaded_count;
}

struct assembly *assembly_at(unsigned index)
{
	struct assembly *assembly = first_assembly;

	while (assembly && index--)
		assembly = assembly->next;
	return assembly;
}

const char *assembly_simple_name(const struct assembly *assembly)
{
	return assembly->name;
}

/* The attribute's one property is a bool, so its value is the last byte. */
bool assembly_wraps_thrown_objects(const struct assembly *assembly)
{
	const struct image *image = &assembly->image;
	uint32_t row =
	        image_find_attribute(image, make_token(TABLE_ASSEMBLY, 1), "System.Runtime.CompilerServices",
	                             "RuntimeCompatibilityAttribute");
	struct blob value = image_blob(image, CUSTOM_ATTRIBUTE_VALUE, row);

	return row && blob_left(&value) && value.end[-1];
}

const char *assembly_path(const struct assembly *assembly)
{
	return assembly->path;
}

const struct image *assembly_image(const struct assembly *assembly)
{
	return &assembly->image;
}

/* System.Runtime above 4.1 is .NET Core's; up to there it is a facade of .NET Standard 1. */
static bool check_target_framework(const struct image *image, const char *label, struct error *error)
{
	for (uint32_t row = 1; row <= image_rows(image, TABLE_ASSEMBLY_REF); row++) {
		const char *name = image_string(image, ASSEMBLY_REF_NAME, row);
		unsigned major = image_cell(image, ASSEMBLY_REF_VERSION, row);
		unsigned minor = image_cell(image, ASSEMBLY_REF_VERSION + 1, row);
		if (strcmp(name, "System.Private.CoreLib") == 0 ||
		    (strcmp(name, "System.Runtime") == 0 && (major << 16 | minor) > (4 << 16 | 1)))
			return error_set(error, ERROR_FILE_LOAD,
			                 "%s needs the modern .NET class library (%s %u.%u); rebuild it with "
			                 "<TargetFramework> set to net48 or netstandard2.0, or with mcs",
			                 label, name, major, minor);
	}
	return true;
}

void assembly_register(struct assembly *assembly)
{
	types_lock();
	*(last_assembly ? &last_assembly->next : &first_assembly) = assembly;
	last_assembly = assembly;
	loaded_count++;
	types_unlock();
}

static struct assembly *add_assembly(const void *bytes, size_t size, const char *path, const char *label,
                                     struct error *error)
{
	struct image image;

	if (!image_open(&image, bytes, size, label, error) || !check_target_framework(&image, label, error))
		return NULL;
	if (!image_rows(&image, TABLE_ASSEMBLY)) {
		error_set(error, ERROR_BAD_IMAGE, "%s is a module without an assembly manifest", label);
		return NULL;
	}
	struct assembly *assembly = types_alloc(sizeof(*assembly), error);
	const char *own_path = types_copy_string(path, error);
	if (!assembly || !own_path)
		return NULL;
	assembly->image = image;
	assembly->path = own_path;
	assembly->name = image_string(&image, ASSEMBLY_NAME, 1);
	assembly_register(assembly);
	return assembly;
}

struct assembly *assembly_load_bytes(const void *bytes, size_t size, struct error *error)
{
	void *copy = malloc(size ? size : 1);

	if (!copy) {
		error_set(error, ERROR_OUT_OF_MEMORY, "out of memory for an assembly of %zu bytes", size);
		return NULL;
	}
	struct assembly *assembly =
	        add_assembly(memcpy(copy, bytes, size), size, "", "the image in memory", error);
	if (!assembly)
		free(copy);
	return assembly;
}

static struct assembly *cannot_open(const char *path, struct error *error)
{
	enum error_kind kind = errno == ENOMEM ? ERROR_OUT_OF_MEMORY : ERROR_FILE_LOAD;

	error_shortages += errno == EMFILE || errno == ENFILE;
	error_set(error, errno == ENOENT || errno == ENOTDIR ? ERROR_FILE_NOT_FOUND : kind,
	          "cannot open %s: %m", path);
	return NULL;
}

/* What follows a mapped file, up to the end of its last page. */
static size_t page_rest(size_t size)
{
	return -size % (size_t)getpagesize();
}

static void unmap_file(void *bytes, size_t size)
{
	ASAN_UNPOISON_MEMORY_REGION((char *)bytes + size, page_rest(size));
	munmap(bytes, size);
}

static struct assembly *map_assembly(int fd, const char *real_path, const char *path, struct error *error)
{
	struct stat status;

	if (fstat(fd, &status) < 0)
		return cannot_open(path, error);
	if (!S_ISREG(status.st_mode) || status.st_size == 0 || status.st_size > INT32_MAX) {
		error_set(error, ERROR_BAD_IMAGE, "%s is not a CIL assembly: it is %s", path,
		          !S_ISREG(status.st_mode) ? "not a regular file"
		          : status.st_size         ? "larger than 2 GB"
		                                   : "empty");
		return NULL;
	}
	size_t size = (size_t)status.st_size;
	void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (bytes == MAP_FAILED)
		return cannot_open(path, error);
	ASAN_POISON_MEMORY_REGION((char *)bytes + size, page_rest(size));
	struct assembly *assembly = add_assembly(bytes, size, real_path, path, error);
	if (!assembly)
		unmap_file(bytes, size);
	return assembly;
}

static struct assembly *open_assembly(const char *real_path, const char *path, struct error *error)
{
	for (struct assembly *assembly = first_assembly; assembly; assembly = assembly->next)
		if (strcmp(assembly->path, real_path) == 0)
			return assembly;
	int fd = open(real_path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (fd < 0)
		return cannot_open(path, error);
	struct assembly *assembly = map_assembly(fd, real_path, path, error);
	close(fd);
	return assembly;
}

struct assembly *assembly_load_file(const char *path, struct error *error)
{
	char *real_path = realpath(path, NULL);

	if (!real_path)
		return cannot_open(path, error);
	types_lock();
	struct assembly *assembly = open_assembly(real_path, path, error);
	types_unlock();
	free(real_path);
	return assembly;
}

struct assembly *assembly_find_loaded(const char *name)
{
	for (struct assembly *assembly = first_assembly; assembly; assembly = assembly->next)
		if (strcasecmp(assembly->name, name) == 0 && !assembly->whole &&
		    !*image_string(&assembly->image, ASSEMBLY_CULTURE, 1))
			return assembly;
	return NULL;
}

/* One search for a file. It ends at the first file that exists, whether or not that loads. */
struct search {
	const char *name;
	const uint16_t *version;
	struct assembly *found;
	struct error *error;
};

static bool try_dir(struct search *search, const char *dir, size_t dir_length, const char *subdir)
{
	static const char *const endings[] = {"dll", "exe"};
	char path[PATH_MAX];

	for (unsigned index = 0; index < 2; index++) {
		int length = snprintf(path, sizeof(path), "%.*s%s/%s.%s", (int)dir_length, dir, subdir,
		                      search->name, endings[index]);
		if (length < (int)sizeof(path) && access(path, F_OK) == 0) {
			search->found = assembly_load_file(path, search->error);
			return true;
		}
	}
	return false;
}

static bool try_beside(struct search *search, const struct assembly *neighbour)
{
	const char *slash = neighbour ? strrchr(neighbour->path, '/') : NULL;

	return slash && try_dir(search, neighbour->path, (size_t)(slash - neighbour->path), "");
}

static bool try_cached_version(struct search *search, const char *version)
{
	char pattern[PATH_MAX];
	int length =
	        snprintf(pattern, sizeof(pattern), "%s/../gac/%s/%s*", library_dir, search->name, version);
	glob_t matches;

	if (length >= (int)sizeof(pattern) || strpbrk(search->name, "*?[\\") ||
	    glob(pattern, 0, NULL, &matches) != 0)
		return false;
	const char *newest = matches.gl_pathv[0];
	for (size_t index = 1; index < matches.gl_pathc; index++)
		if (strverscmp(matches.gl_pathv[index], newest) > 0)
			newest = matches.gl_pathv[index];
	bool exists = try_dir(search, newest, strlen(newest), "");
	globfree(&matches);
	return exists;
}

/* Debian installs shared libraries in Mono's global cache: the version asked for, or else the newest. */
static bool try_global_cache(struct search *search)
{
	const uint16_t *wanted = search->version;
	char version[32];

	if (wanted)
		snprintf(version, sizeof(version), "%u.%u.%u.%u_", wanted[0], wanted[1], wanted[2],
		         wanted[3]);
	return (wanted && try_cached_version(search, version)) || try_cached_version(search, "");
}

static bool try_everywhere(struct search *search, const struct assembly *referrer)
{
	const struct assembly *program = assembly_corlib()->next;
	size_t length = strlen(library_dir);

	if (try_beside(search, referrer) || (program != referrer && try_beside(search, program)) ||
	    try_dir(search, library_dir, length, "") || try_dir(search, library_dir, length, "/Facades") ||
	    try_global_cache(search))
		return true;
	for (const struct search_dir *dir = search_dirs; dir; dir = dir->next)
		if (try_dir(search, dir->path, strlen(dir->path), ""))
			return true;
	return false;
}

struct assembly *assembly_load_version(const char *name, const uint16_t version[4], struct assembly *referrer,
                                       struct error *error)
{
	types_lock();
	struct search search = {name, version, assembly_find_loaded(name), error};
	if (!search.found && (!*name || strchr(name, '/') || !try_everywhere(&search, referrer)))
		error_set(error, ERROR_FILE_NOT_FOUND,
		          "Could not load file or assembly '%s': it is neither beside %s nor in %s", name,
		          referrer ? referrer->name : "the program", library_dir);
	types_unlock();
	return search.found;
}

struct assembly *assembly_reference(struct assembly *assembly, uint32_t row, struct error *error)
{
	uint32_t token = make_token(TABLE_ASSEMBLY_REF, row);
	struct assembly *found = token_recall(assembly, token);

	if (found)
		return found;
	if (!image_has(&assembly->image, token))
		return bad_metadata(assembly, "assembly reference", token, error);
	struct assembly_identity wanted = assembly_identity(&assembly->image, row);
	found = assembly_load_version(wanted.name, wanted.version, assembly, error);
	if (!found && error->kind == ERROR_FILE_NOT_FOUND) {
		missing.referrer = assembly;
		missing.row = row;
	}
	return token_remember(assembly, token, found, error);
}

bool assembly_take_missing_reference(struct assembly **referrer, uint32_t *row)
{
	*referrer = missing.referrer;
	*row = missing.row;
	missing.referrer = NULL;
	return *referrer != NULL;
}

struct type *assembly_initializer(struct assembly *assembly)
{
	struct error ignored;

	if (assembly->has_no_initializer || assembly->whole)
		return NULL;
	unsigned shortages = error_shortages;
	struct type *module = type_from_definition(assembly, 1, &ignored);
	if (module && type_class_constructor(module))
		return module;
	assembly->has_no_initializer = error_shortages == shortages;
	return NULL;
}

struct method *assembly_entry_point(struct assembly *assembly, struct error *error)
{
	if (token_table(assembly->image.entry_token) == TABLE_METHOD)
		return resolve_method(&(struct scope){.assembly = assembly}, assembly->image.entry_token,
		                      error);
	error_set(error, ERROR_MISSING_METHOD, "%s is a library: it has no entry point",
	          *assembly->path ? assembly->path : assembly->name);
	return NULL;
}

bool types_add_search_dir(const char *dir, struct error *error)
{
	struct search_dir *entry = types_alloc(sizeof(*entry), error);
	const char *path = types_copy_string(dir, error);

	if (!entry || !path)
		return false;
	types_lock();
	*entry = (struct search_dir){search_dirs, path};
	search_dirs = entry;
	types_unlock();
	return true;
}

bool types_init(const char *class_library_dir, struct error *error)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/mscorlib.dll", class_library_dir);
	library_dir = types_copy_string(class_library_dir, error);
	struct assembly *corlib = library_dir ? assembly_load_file(path, error) : NULL;
	if (corlib && corlib != assembly_corlib())
		return error_set(error, ERROR_FILE_LOAD, "another class library is already loaded");
	return corlib && load_core_types(corlib, error);
}

void types_fini(void)
{
	for (const struct assembly *assembly = first_assembly; assembly; assembly = assembly->next) {
		void *bytes = (void *)assembly->image.file.next;
		if (*assembly->path)
			unmap_file(bytes, blob_left(&assembly->image.file));
		else
			free(bytes);
	}
	first_assembly = last_assembly = missing.referrer = NULL;
	loaded_count = 0;
	search_dirs = NULL;
	types_free_all();
}
