/* MonoIO, which FileStream and the console are built on. A handle is a file descriptor. */
#include "jitcore/runtime/alloc.h"
#include "jitcore/runtime/icalls/system.h"
#include "jitcore/runtime/icalls/tables.h"
#include "jitcore/runtime/text.h"
#include "jitcore/runtime/throw.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <unistr.h>
#include <utlist.h>

enum {
	WINDOWS_FILE_NOT_FOUND = 2,
	WINDOWS_PATH_NOT_FOUND = 3,
	WINDOWS_TOO_MANY_OPEN_FILES = 4,
	WINDOWS_ACCESS_DENIED = 5,
	WINDOWS_INVALID_HANDLE = 6,
	WINDOWS_GENERAL_FAILURE = 31,
	WINDOWS_SHARING_VIOLATION = 32,
	WINDOWS_LOCK_VIOLATION = 33,
	WINDOWS_DISK_FULL = 39,
	WINDOWS_NOT_SUPPORTED = 50,
	WINDOWS_FILE_EXISTS = 80,
	WINDOWS_INVALID_PARAMETER = 87,
	WINDOWS_BROKEN_PIPE = 109,
	WINDOWS_NAME_TOO_LONG = 206,
	WINDOWS_ENCRYPTION_FAILED = 6000,
};

int32_t windows_error(int error_number)
{
	static const uint8_t errors[] = {
	        [ENOENT] = WINDOWS_FILE_NOT_FOUND,      [ENOTDIR] = WINDOWS_PATH_NOT_FOUND,
	        [EMFILE] = WINDOWS_TOO_MANY_OPEN_FILES, [ENFILE] = WINDOWS_TOO_MANY_OPEN_FILES,
	        [EACCES] = WINDOWS_ACCESS_DENIED,       [EPERM] = WINDOWS_ACCESS_DENIED,
	        [EROFS] = WINDOWS_ACCESS_DENIED,        [EISDIR] = WINDOWS_ACCESS_DENIED,
	        [EBADF] = WINDOWS_INVALID_HANDLE,       [EAGAIN] = WINDOWS_SHARING_VIOLATION,
	        [ETXTBSY] = WINDOWS_SHARING_VIOLATION,  [ENOSPC] = WINDOWS_DISK_FULL,
	        [EDQUOT] = WINDOWS_DISK_FULL,           [EFBIG] = WINDOWS_DISK_FULL,
	        [ENOTSUP] = WINDOWS_NOT_SUPPORTED,      [EEXIST] = WINDOWS_FILE_EXISTS,
	        [EINVAL] = WINDOWS_INVALID_PARAMETER,   [EPIPE] = WINDOWS_BROKEN_PIPE,
	        [ENAMETOOLONG] = WINDOWS_NAME_TOO_LONG,
	};

	if ((size_t)error_number < sizeof(errors) && errors[error_number])
		return errors[error_number];
	return WINDOWS_GENERAL_FAILURE;
}

void throw_if_exhausted(int error_number, const char *reading)
{
	if (error_number == EMFILE || error_number == ENFILE || error_number == ENOMEM)
		throw_new("System.IO", "IOException", "Cannot read %s: %s.", reading, strerror(error_number));
}

/* Reports the outcome of a system call that returned `result`. */
static bool succeeded(int64_t result, int32_t *error)
{
	*error = result < 0 ? windows_error(errno) : 0;
	return result >= 0;
}

char *path_to_utf8(const uint16_t *path)
{
	return utf16_to_utf8(path, u16_strlen(path), NULL);
}

/* Another process may have made a shared terminal or pipe non-blocking. */
static bool should_retry(int descriptor, short event)
{
	if (errno == EAGAIN)
		return poll(&(struct pollfd){descriptor, event, 0}, 1, -1) > 0 || errno == EINTR;
	return errno == EINTR;
}

/* Reads for POLLIN and writes for POLLOUT. */
static int32_t move_bytes(short direction, int descriptor, void *bytes, int32_t count)
{
	ssize_t moved;

	thread_begin_blocking();
	do
		moved = direction == POLLIN ? read(descriptor, bytes, count)
		                            : write(descriptor, bytes, count);
	while (moved < 0 && should_retry(descriptor, direction));
	thread_end_blocking();
	return (int32_t)moved;
}

int open_file(const char *path, enum file_mode mode, enum file_access access, unsigned permissions)
{
	int flags = O_CLOEXEC | O_NOCTTY;

	flags |= access == ACCESS_READ ? O_RDONLY : access == ACCESS_WRITE ? O_WRONLY : O_RDWR;
	flags |= mode == MODE_OPEN || mode == MODE_TRUNCATE ? 0 : O_CREAT;
	flags |= mode == MODE_CREATE_NEW ? O_EXCL : 0;
	return BLOCKING(open(path, flags, permissions));
}

/* A file opened with FileOptions.DeleteOnClose. */
struct doomed_file {
	struct doomed_file *next;
	int descriptor;
	char path[];
};

static pthread_mutex_t doomed_lock = PTHREAD_MUTEX_INITIALIZER;
static struct doomed_file *doomed_files;

static int delete_on_close(int descriptor, const char *path)
{
	struct doomed_file *file = malloc(sizeof(*file) + strlen(path) + 1);

	if (!file)
		return -1;
	file->descriptor = descriptor;
	memcpy(file->path, path, strlen(path) + 1);
	pthread_mutex_lock(&doomed_lock);
	LL_PREPEND(doomed_files, file);
	pthread_mutex_unlock(&doomed_lock);
	return 0;
}

static bool close_handle(intptr_t handle, int32_t *error)
{
	struct doomed_file *file;

	pthread_mutex_lock(&doomed_lock);
	LL_SEARCH_SCALAR(doomed_files, file, descriptor, handle);
	if (file)
		LL_DELETE(doomed_files, file);
	pthread_mutex_unlock(&doomed_lock);
	if (file)
		unlink(file->path);
	free(file);
	/* Linux frees the descriptor even when close() is interrupted. */
	return succeeded(close((int)handle) < 0 && errno != EINTR ? -1 : 0, error);
}

/* As in .NET on Unix, FileShare.None takes an advisory lock that excludes every other FileStream. */
static int claim(int descriptor, enum file_mode mode, bool is_exclusive)
{
	struct stat status;

	if (fstat(descriptor, &status) < 0)
		return -1;
	if (S_ISDIR(status.st_mode)) {
		errno = EISDIR;
		return -1;
	}
	if (!S_ISREG(status.st_mode))
		return 0;
	if (flock(descriptor, (is_exclusive ? LOCK_EX : LOCK_SH) | LOCK_NB) < 0 && errno == EWOULDBLOCK)
		return -1;
	return (mode == MODE_CREATE || mode == MODE_TRUNCATE) && status.st_size
	               ? BLOCKING(ftruncate(descriptor, 0))
	               : 0;
}

static intptr_t open_handle(const uint16_t *name, int32_t mode, int32_t access_wanted, int32_t share,
                            int32_t options, int32_t *error)
{
	enum { SHARE_INHERITABLE = 0x10, TEMPORARY = 1, ENCRYPTED = 0x4000, DELETE_ON_CLOSE = 0x4000000 };
	char *path = path_to_utf8(name);

	if (options & ENCRYPTED) {
		*error = WINDOWS_ENCRYPTION_FAILED;
		return -1;
	}

	int descriptor = open_file(path, mode, access_wanted, options & TEMPORARY ? 0600 : 0666);

	if (!succeeded(descriptor, error)) {
		if (*error == WINDOWS_FILE_NOT_FOUND && access(dirname(path), F_OK) < 0)
			*error = WINDOWS_PATH_NOT_FOUND;
		return -1;
	}
	if (!succeeded(claim(descriptor, mode, !(share & ~SHARE_INHERITABLE)), error) ||
	    (options & DELETE_ON_CLOSE && !succeeded(delete_on_close(descriptor, path), error))) {
		close(descriptor);
		return -1;
	}
	return descriptor;
}

static int32_t transfer(short direction, intptr_t handle, struct array *buffer, int32_t offset, int32_t count,
                        int32_t *error)
{
	if (offset < 0 || count < 0 || (int64_t)offset + count > (int64_t)buffer->length) {
		*error = WINDOWS_INVALID_PARAMETER;
		return -1;
	}

	int32_t moved = move_bytes(direction, (int)handle, buffer->data + offset, count);

	succeeded(moved, error);
	return moved;
}

static int32_t read_handle(intptr_t handle, struct array *buffer, int32_t offset, int32_t count,
                           int32_t *error)
{
	return transfer(POLLIN, handle, buffer, offset, count, error);
}

static int32_t write_handle(intptr_t handle, struct array *buffer, int32_t offset, int32_t count,
                            int32_t *error)
{
	return transfer(POLLOUT, handle, buffer, offset, count, error);
}

/* FileSystemWatcher's. */
static int32_t read_events(intptr_t handle, void *bytes, int32_t count)
{
	return move_bytes(POLLIN, (int)handle, bytes, count);
}

/* Pipes and terminals have nothing to write to a disk. */
static bool flush(intptr_t handle, int32_t *error)
{
	int result = BLOCKING(fsync((int)handle));

	return succeeded(result < 0 && errno == EINVAL ? 0 : result, error);
}

/* SeekOrigin has the values of SEEK_SET, SEEK_CUR and SEEK_END. */
static int64_t seek(intptr_t handle, int64_t offset, int32_t origin, int32_t *error)
{
	off_t position = lseek((int)handle, offset, origin);

	succeeded(position, error);
	return position;
}

static int64_t get_length(intptr_t handle, int32_t *error)
{
	struct stat status;

	return succeeded(fstat((int)handle, &status), error) ? status.st_size : -1;
}

static bool set_length(intptr_t handle, int64_t length, int32_t *error)
{
	return succeeded(BLOCKING(ftruncate((int)handle, length)), error);
}

/* FileStream seeks in a disk file at its own idea of the position, which a shared console file must not get.
 */
static int32_t get_file_type(intptr_t handle, int32_t *error)
{
	enum { UNKNOWN, DISK, CHARACTER, PIPE };
	struct stat status;

	if (handle >= STDIN_FILENO && handle <= STDERR_FILENO) {
		*error = 0;
		return CHARACTER;
	}
	if (!succeeded(fstat((int)handle, &status), error))
		return UNKNOWN;
	return S_ISCHR(status.st_mode)                                ? CHARACTER
	       : S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode) ? PIPE
	                                                              : DISK;
}

/* The lock belongs to the stream, so it also excludes other streams of this process. */
static void change_lock(intptr_t handle, short type, int64_t position, int64_t length, int32_t *error)
{
	struct flock range = {.l_type = type, .l_whence = SEEK_SET, .l_start = position, .l_len = length};

	if (!succeeded(fcntl((int)handle, F_OFD_SETLK, &range), error) &&
	    (errno == EAGAIN || errno == EACCES))
		*error = WINDOWS_LOCK_VIOLATION;
}

static void lock_range(intptr_t handle, int64_t position, int64_t length, int32_t *error)
{
	bool is_read_only = (fcntl((int)handle, F_GETFL) & O_ACCMODE) == O_RDONLY;

	change_lock(handle, is_read_only ? F_RDLCK : F_WRLCK, position, length, error);
}

static void unlock_range(intptr_t handle, int64_t position, int64_t length, int32_t *error)
{
	change_lock(handle, F_UNLCK, position, length, error);
}

/* Reached only with the class library's own attribute that lets whoever may read a file run it. */
static bool make_executable(const uint16_t *name, int32_t attributes, int32_t *error)
{
	enum { READ_ONLY = 1 };
	const char *path = path_to_utf8(name);
	struct stat status;

	if (!succeeded(stat(path, &status), error))
		return false;

	mode_t mode = (status.st_mode & ALLPERMS) | (status.st_mode & 0444) >> 2;

	return succeeded(chmod(path, attributes & READ_ONLY ? mode & ~0222u : mode), error);
}

static struct string *get_current_directory(int32_t *error)
{
	char path[PATH_MAX];

	return succeeded(getcwd(path, sizeof(path)) ? 0 : -1, error) ? string_from_utf8(path) : NULL;
}

static bool set_current_directory(const uint16_t *path, int32_t *error)
{
	return succeeded(chdir(path_to_utf8(path)), error);
}

static intptr_t standard_input(void)
{
	return STDIN_FILENO;
}

static intptr_t standard_output(void)
{
	return STDOUT_FILENO;
}

static intptr_t standard_error(void)
{
	return STDERR_FILENO;
}

static uint16_t slash(void)
{
	return '/';
}

static uint16_t colon(void)
{
	return ':';
}

const struct icall file_icalls[] = {
        ICALL_TYPE("System.IO.MonoIO"),
        ICALL("get_ConsoleInput", standard_input),
        ICALL("get_ConsoleOutput", standard_output),
        ICALL("get_ConsoleError", standard_error),
        ICALL("GetFileType", get_file_type),
        ICALL("Write", write_handle),
        ICALL("Read", read_handle),
        ICALL("Open", open_handle),
        ICALL("Close", close_handle),
        ICALL("Seek", seek),
        ICALL("Flush", flush),
        ICALL("GetLength", get_length),
        ICALL("SetLength", set_length),
        ICALL("Lock", lock_range),
        ICALL("Unlock", unlock_range),
        ICALL("SetFileAttributes", make_executable),
        ICALL("GetCurrentDirectory", get_current_directory),
        ICALL("SetCurrentDirectory", set_current_directory),
        ICALL("get_VolumeSeparatorChar", slash),
        ICALL("get_DirectorySeparatorChar", slash),
        ICALL("get_AltDirectorySeparatorChar", slash),
        ICALL("get_PathSeparator", colon),
        ICALL("DumpHandles", icall_ignore),
        ICALL_TYPE("Interop/Sys"),
        ICALL("Read", read_events),
        ICALL_END,
};
