/* MemoryMappedFile. A map's name is known only inside this process. */
#include "jitcore/runtime/icalls/system.h"
#include "jitcore/runtime/icalls/tables.h"
#include "jitcore/runtime/text.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <utlist.h>

/* What MemoryMapImpl turns into exceptions. */
enum map_error {
	MAP_ERROR_EMPTY_FILE = 1,
	MAP_ERROR_SMALLER_THAN_FILE,
	MAP_ERROR_NOT_FOUND,
	MAP_ERROR_EXISTS,
	MAP_ERROR_PATH_TOO_LONG,
	MAP_ERROR_CANNOT_OPEN,
	MAP_ERROR_NO_CAPACITY,
	MAP_ERROR_BAD_MODE,
	MAP_ERROR_CANNOT_MAP,
	MAP_ERROR_ACCESS_DENIED,
};

/* MemoryMappedFileAccess. */
enum map_access { MAP_READ_WRITE, MAP_READ, MAP_WRITE, MAP_COPY_ON_WRITE, MAP_READ_EXECUTE, MAP_ALL };

struct mapping {
	struct mapping *next;
	unsigned users; /* under mappings_lock, as the list is */
	int descriptor;
	int64_t capacity;
	char name[]; /* empty unless others may open it */
};

struct view {
	void *start;
	size_t size;
};

static pthread_mutex_t mappings_lock = PTHREAD_MUTEX_INITIALIZER;
static struct mapping *mappings;

static struct mapping *refuse(int descriptor, enum map_error reason, int32_t *error)
{
	if (descriptor >= 0)
		close(descriptor);
	*error = reason;
	return NULL;
}

/* Takes over the descriptor, and grows its file to the capacity. 0 asks for the file's own size. */
static struct mapping *add_mapping(int descriptor, const char *name, int64_t *capacity, int32_t *error)
{
	struct stat status;

	if (fstat(descriptor, &status) < 0)
		return refuse(descriptor, MAP_ERROR_CANNOT_OPEN, error);
	if (S_ISREG(status.st_mode)) {
		if (*capacity == 0)
			*capacity = status.st_size;
		if (*capacity == 0)
			return refuse(descriptor, MAP_ERROR_EMPTY_FILE, error);
		if (*capacity < status.st_size)
			return refuse(descriptor, MAP_ERROR_SMALLER_THAN_FILE, error);
		if (*capacity > status.st_size && ftruncate(descriptor, *capacity) < 0)
			return refuse(descriptor, MAP_ERROR_ACCESS_DENIED, error);
	}

	struct mapping *mapping = malloc(sizeof(*mapping) + strlen(name) + 1);

	if (!mapping)
		return refuse(descriptor, MAP_ERROR_CANNOT_OPEN, error);
	*mapping = (struct mapping){.users = 1, .descriptor = descriptor, .capacity = *capacity};
	memcpy(mapping->name, name, strlen(name) + 1);
	LL_PREPEND(mappings, mapping);
	return mapping;
}

static struct mapping *open_memory(const char *name, enum file_mode mode, int64_t *capacity, int32_t *error)
{
	struct mapping *mapping;

	if (mode != MODE_CREATE_NEW && mode != MODE_OPEN && mode != MODE_OPEN_OR_CREATE)
		return refuse(-1, MAP_ERROR_BAD_MODE, error);
	if (mode != MODE_OPEN && *capacity <= 0)
		return refuse(-1, MAP_ERROR_NO_CAPACITY, error);
	for (mapping = mappings; mapping; mapping = mapping->next) {
		if (*name && strcmp(mapping->name, name) == 0)
			break;
	}
	if (!mapping && mode == MODE_OPEN)
		return refuse(-1, MAP_ERROR_NOT_FOUND, error);
	if (!mapping)
		return add_mapping(memfd_create("mapped-file", MFD_CLOEXEC), name, capacity, error);
	if (mode == MODE_CREATE_NEW)
		return refuse(-1, MAP_ERROR_EXISTS, error);
	mapping->users++;
	return mapping;
}

static struct mapping *map_descriptor(int descriptor, const char *name, int64_t *capacity, int32_t *error)
{
	pthread_mutex_lock(&mappings_lock);

	struct mapping *mapping = add_mapping(descriptor, name, capacity, error);

	pthread_mutex_unlock(&mappings_lock);
	return mapping;
}

static enum map_error error_of_open(void)
{
	switch (errno) {
	case ENOENT:
		return MAP_ERROR_NOT_FOUND;
	case EEXIST:
		return MAP_ERROR_EXISTS;
	case ENAMETOOLONG:
		return MAP_ERROR_PATH_TOO_LONG;
	case EACCES:
		return MAP_ERROR_ACCESS_DENIED;
	default:
		return MAP_ERROR_CANNOT_OPEN;
	}
}

static const char *name_or_empty(const uint16_t *name, int32_t length)
{
	return name ? utf16_to_utf8(name, length, NULL) : "";
}

static struct mapping *open_path(const uint16_t *path, int32_t path_length, int32_t mode,
                                 const uint16_t *name, int32_t name_length, int64_t *capacity, int32_t access,
                                 int32_t options, int32_t *error)
{
	const char *map_name = name_or_empty(name, name_length);

	(void)options;
	*error = 0;
	if (!path) {
		pthread_mutex_lock(&mappings_lock);

		struct mapping *mapping = open_memory(map_name, mode, capacity, error);

		pthread_mutex_unlock(&mappings_lock);
		return mapping;
	}

	bool empties = mode == MODE_CREATE || mode == MODE_TRUNCATE;
	bool only_reads = access == MAP_READ || access == MAP_READ_EXECUTE || access == MAP_COPY_ON_WRITE;

	if ((empties || mode == MODE_CREATE_NEW) && *capacity == 0)
		return refuse(-1, MAP_ERROR_EMPTY_FILE, error);

	int descriptor = open_file(utf16_to_utf8(path, path_length, NULL), mode,
	                           only_reads ? ACCESS_READ : ACCESS_READ_WRITE, 0666);

	if (descriptor < 0 || (empties && ftruncate(descriptor, 0) < 0))
		return refuse(descriptor, error_of_open(), error);
	return map_descriptor(descriptor, map_name, capacity, error);
}

static struct mapping *open_handle(intptr_t handle, const uint16_t *name, int32_t name_length,
                                   int64_t *capacity, int32_t access, int32_t options, int32_t *error)
{
	const char *map_name = name_or_empty(name, name_length);

	(void)access, (void)options;
	*error = 0;
	return map_descriptor(fcntl((int)handle, F_DUPFD_CLOEXEC, 0), map_name, capacity, error);
}

static void close_mapping(struct mapping *mapping)
{
	pthread_mutex_lock(&mappings_lock);
	if (--mapping->users == 0) {
		LL_DELETE(mappings, mapping);
		close(mapping->descriptor);
		free(mapping);
	}
	pthread_mutex_unlock(&mappings_lock);
}

static void set_inheritable(struct mapping *mapping, int32_t is_inheritable)
{
	fcntl(mapping->descriptor, F_SETFD, is_inheritable ? 0 : FD_CLOEXEC);
}

/* A size of 0 reaches to the end. */
static int32_t open_view(struct mapping *mapping, int64_t offset, int64_t *size, int32_t access,
                         struct view **view, void **address)
{
	int protection = PROT_READ | (access == MAP_READ || access == MAP_READ_EXECUTE ? 0 : PROT_WRITE) |
	                 (access >= MAP_READ_EXECUTE ? PROT_EXEC : 0);
	int64_t slack = offset % getpagesize();

	if (offset < 0 || offset > mapping->capacity || *size < 0 || *size > mapping->capacity - offset)
		return MAP_ERROR_ACCESS_DENIED;
	if (*size == 0)
		*size = mapping->capacity - offset;

	size_t length = (size_t)(*size + slack);

	if ((int64_t)length != *size + slack || !(*view = malloc(sizeof(**view))))
		return MAP_ERROR_CANNOT_MAP;

	char *start = mmap(NULL, length, protection, access == MAP_COPY_ON_WRITE ? MAP_PRIVATE : MAP_SHARED,
	                   mapping->descriptor, offset - slack);

	if (start == MAP_FAILED) {
		enum map_error reason = errno == EACCES ? MAP_ERROR_ACCESS_DENIED : MAP_ERROR_CANNOT_MAP;

		free(*view);
		return reason;
	}
	**view = (struct view){start, length};
	*address = start + slack;
	return 0;
}

static void flush_view(struct view *view)
{
	BLOCKING(msync(view->start, view->size, MS_SYNC));
}

static bool close_view(struct view *view)
{
	bool is_unmapped = munmap(view->start, view->size) == 0;

	free(view);
	return is_unmapped;
}

const struct icall mapped_file_icalls[] = {
        ICALL_TYPE("System.IO.MemoryMappedFiles.MemoryMapImpl"),
        ICALL("OpenFileInternal", open_path),
        ICALL("OpenHandleInternal", open_handle),
        ICALL("CloseMapping", close_mapping),
        ICALL("ConfigureHandleInheritability", set_inheritable),
        ICALL("MapInternal", open_view),
        ICALL("Flush", flush_view),
        ICALL("Unmap", close_view),
        ICALL_END,
};
