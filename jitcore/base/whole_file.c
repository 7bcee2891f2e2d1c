#include "jitcore/base/whole_file.h"

#include "jitcore/base/clock.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FIRST_CAPACITY = 64 * 1024 };

static bool fail(struct error *error, const char *verb, const char *path)
{
	return error_set(error, errno == ENOENT ? ERROR_FILE_NOT_FOUND : ERROR_SYSTEM, "cannot %s %s: %m",
	                 verb, path);
}

/* The file may be a pipe, whose size is not known. */
static bool read_all(FILE *file, size_t limit, char **bytes, size_t *size)
{
	struct stat status;

	if (fstat(fileno(file), &status) < 0)
		return false;
	if ((uint64_t)status.st_size > limit) {
		errno = EFBIG;
		return false;
	}
	for (size_t capacity = status.st_size ? (size_t)status.st_size + 1 : FIRST_CAPACITY;;
	     capacity = capacity < limit / 2 ? capacity * 2 : limit + 1) {
		char *grown = realloc(*bytes, capacity);

		if (!grown)
			return false;
		*bytes = grown;
		*size += fread(grown + *size, 1, capacity - *size, file);
		if (*size > limit) {
			errno = EFBIG;
			return false;
		}
		if (*size < capacity)
			return !ferror(file);
	}
}

void *whole_file_read(const char *path, size_t limit, size_t *size, struct error *error)
{
	FILE *file = fopen(path, "re");
	char *bytes = NULL;

	*size = 0;
	if (!file || !read_all(file, limit, &bytes, size)) {
		if (errno == EFBIG)
			error_set(error, ERROR_ARGUMENT, "%s is larger than the limit of %zu MB", path,
			          limit >> 20);
		else
			fail(error, "read", path);
		free(bytes);
		bytes = NULL;
	}
	if (file)
		fclose(file);
	return bytes;
}

static bool starts_with(const char *path, const char *magic)
{
	FILE *file = fopen(path, "re");

	if (!file)
		return false;
	while (*magic && fgetc(file) == (unsigned char)*magic)
		magic++;
	fclose(file);
	return !*magic;
}

/* For a file that need not exist, in a folder that can be written. */
static char *absolute_path(const char *path)
{
	char existing[PATH_MAX], folder[PATH_MAX], *result;

	if (realpath(path, existing))
		path = existing;
	const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
	char *given = slash ? strndup(path, (size_t)(name - path)) : strdup(".");
	bool is_usable = given && realpath(given, folder) && eaccess(folder, W_OK) == 0;

	free(given);
	return is_usable && asprintf(&result, "%s/%s", folder, name) >= 0 ? result : NULL;
}

char *whole_file_target(const char *path, const char *magic, struct error *error)
{
	struct stat status;

	if (stat(path, &status) == 0 &&
	    (!S_ISREG(status.st_mode) || (status.st_size && !starts_with(path, magic)))) {
		error_set(error, ERROR_ARGUMENT, "%s holds something else, and will not be replaced", path);
		return NULL;
	}
	char *target = eaccess(path, W_OK) == 0 || errno == ENOENT ? absolute_path(path) : NULL;
	if (!target)
		fail(error, "write", path);
	return target;
}

/* Its owner is kept where this process may give a file away, and its permissions always. */
static bool inherit_access(int fd, const char *old_path)
{
	struct stat old;

	if (stat(old_path, &old) < 0)
		return true;
	return (fchown(fd, old.st_uid, old.st_gid) == 0 || errno == EPERM || errno == EINVAL) &&
	       fchmod(fd, old.st_mode & ACCESSPERMS) == 0;
}

bool whole_file_replace(const char *path, const char *magic, const void *bytes, size_t size,
                        struct error *error)
{
	char *target = whole_file_target(path, magic, error), draft[PATH_MAX + 40];

	if (!target)
		return false;
	/* Not mkstemp(), which would ignore the umask. */
	snprintf(draft, sizeof(draft), "%.*s/pitchpipe-%" PRIx64 ".tmp", (int)(strrchr(target, '/') - target),
	         target, clock_ns() ^ (uint64_t)getpid() << 40);
	FILE *file = fopen(draft, "wxe");
	bool is_written = file && inherit_access(fileno(file), target) &&
	                  fwrite(bytes, 1, size, file) == size && fflush(file) == 0 &&
	                  fsync(fileno(file)) == 0 && rename(draft, target) == 0;
	if (!is_written)
		fail(error, "write", path);
	if (file) {
		fclose(file);
		if (!is_written)
			unlink(draft);
	}
	free(target);
	return is_written;
}
