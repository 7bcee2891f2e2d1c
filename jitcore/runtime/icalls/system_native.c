/*
 * System.Native: the thin layer over POSIX behind File, Directory, pipes and FileSystemWatcher. Its flags,
 * structs and error numbers are the same on every system, so they are translated here.
 */
#include "jitcore/runtime/icalls/tables.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <unistd.h>

/* Interop.Error is PORTABLE_ERROR plus the index in this list. */
enum { PORTABLE_ERROR = 0x10000, PORTABLE_ERROR_UNKNOWN = 0x1ffff };

/* clang-format off */
static const uint8_t portable_errors[] = {
	[0x01] = E2BIG, EACCES, EADDRINUSE, EADDRNOTAVAIL, EAFNOSUPPORT, EAGAIN, EALREADY, EBADF, EBADMSG, EBUSY,
	         ECANCELED, ECHILD, ECONNABORTED, ECONNREFUSED, ECONNRESET, EDEADLK, EDESTADDRREQ, EDOM, EDQUOT,
	         EEXIST, EFAULT, EFBIG, EHOSTUNREACH, EIDRM, EILSEQ, EINPROGRESS, EINTR, EINVAL, EIO, EISCONN,
	         EISDIR, ELOOP, EMFILE, EMLINK, EMSGSIZE, EMULTIHOP, ENAMETOOLONG, ENETDOWN, ENETRESET,
	         ENETUNREACH, ENFILE, ENOBUFS,
	[0x2c] = ENODEV, ENOENT, ENOEXEC, ENOLCK, ENOLINK, ENOMEM, ENOMSG, ENOPROTOOPT, ENOSPC,
	[0x37] = ENOSYS, ENOTCONN, ENOTDIR, ENOTEMPTY,
	[0x3c] = ENOTSOCK, ENOTSUP, ENOTTY, ENXIO, EOVERFLOW,
	[0x42] = EPERM, EPIPE, EPROTO, EPROTONOSUPPORT, EPROTOTYPE, ERANGE, EROFS, ESPIPE, ESRCH, ESTALE,
	[0x4d] = ETIMEDOUT, ETXTBSY, EXDEV,
	[0x5e] = ESOCKTNOSUPPORT, [0x60] = EPFNOSUPPORT, [0x6c] = ESHUTDOWN, [0x70] = EHOSTDOWN, ENODATA,
};
/* clang-format on */

static int32_t to_portable_error(int32_t error_number)
{
	if (error_number == 0)
		return 0;
	for (size_t i = 0; i < sizeof(portable_errors); i++) {
		if (portable_errors[i] == error_number)
			return PORTABLE_ERROR + (int32_t)i;
	}
	return PORTABLE_ERROR_UNKNOWN;
}

static int32_t from_portable_error(int32_t error)
{
	uint32_t index = (uint32_t)error - PORTABLE_ERROR;

	if (error == 0)
		return 0;
	return index < sizeof(portable_errors) && portable_errors[index] ? portable_errors[index] : -1;
}

static const char *describe_error(int32_t error_number, char *buffer, int32_t size)
{
	return strerror_r(error_number, buffer, size);
}

struct portable_time {
	int64_t seconds, fraction;
};

/* Interop.Sys.FileStatus. Fractions are nanoseconds. */
struct file_status {
	int32_t flags, mode;
	uint32_t user, group;
	int64_t size;
	struct portable_time accessed, modified, changed, born;
	int64_t device, inode;
	uint32_t user_flags;
};

static int32_t read_status(int folder, const char *path, int flags, struct file_status *result)
{
	struct stat status;

	if (TEMP_FAILURE_RETRY(fstatat(folder, path, &status, flags)) < 0)
		return -1;
	*result = (struct file_status){
	        .mode = (int32_t)status.st_mode,
	        .user = status.st_uid,
	        .group = status.st_gid,
	        .size = status.st_size,
	        .accessed = {status.st_atim.tv_sec, status.st_atim.tv_nsec},
	        .modified = {status.st_mtim.tv_sec, status.st_mtim.tv_nsec},
	        .changed = {status.st_ctim.tv_sec, status.st_ctim.tv_nsec},
	        .device = (int64_t)status.st_dev,
	        .inode = (int64_t)status.st_ino,
	};
	return 0;
}

static int32_t status_of_path(const char *path, struct file_status *result)
{
	return read_status(AT_FDCWD, path, 0, result);
}

static int32_t status_of_link(const char *path, struct file_status *result)
{
	return read_status(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, result);
}

static int32_t status_of_handle(intptr_t handle, struct file_status *result)
{
	return read_status((int)handle, "", AT_EMPTY_PATH, result);
}

/* Accessed, then modified. Fractions are microseconds. */
static int32_t set_times(const char *path, const struct portable_time times[2])
{
	return utimes(path, (struct timeval[]){{(time_t)times[0].seconds, (suseconds_t)times[0].fraction},
	                                       {(time_t)times[1].seconds, (suseconds_t)times[1].fraction}});
}

static int32_t set_whole_times(const char *path, const int64_t seconds[2])
{
	return set_times(path, (struct portable_time[]){{seconds[0], 0}, {seconds[1], 0}});
}

static int32_t read_link(const char *path, char *buffer, int32_t size)
{
	return (int32_t)readlink(path, buffer, size);
}

struct directory_entry {
	const char *name; /* valid until the next entry is read */
	int32_t name_length, type;
};

/* readdir() needs no buffer from the caller. */
static int32_t directory_buffer_size(void)
{
	return 0;
}

/* 0, -1 at the end, or an errno. */
static int32_t read_directory(DIR *directory, void *buffer, int32_t size, struct directory_entry *result)
{
	(void)buffer, (void)size;
	errno = 0;

	const struct dirent *entry = readdir(directory);

	if (!entry) {
		*result = (struct directory_entry){0};
		return errno ? errno : -1;
	}
	*result = (struct directory_entry){entry->d_name, (int32_t)strlen(entry->d_name), entry->d_type};
	return 0;
}

static int32_t read_handle(intptr_t handle, void *bytes, int32_t count)
{
	return (int32_t)TEMP_FAILURE_RETRY(read((int)handle, bytes, count));
}

static int32_t write_handle(intptr_t handle, const void *bytes, int32_t count)
{
	return (int32_t)TEMP_FAILURE_RETRY(write((int)handle, bytes, count));
}

/* For the files that sendfile() refuses, such as those of /proc. */
static int copy_through_buffer(intptr_t source, intptr_t target)
{
	char buffer[16384];
	int32_t count;

	while ((count = read_handle(source, buffer, sizeof(buffer))) > 0) {
		for (int32_t done = 0, written; done < count; done += written) {
			written = write_handle(target, buffer + done, count - done);
			if (written < 0)
				return -1;
		}
	}
	return count;
}

/* Permissions go first, so that a private file's copy is never readable; not every file system has them. */
static int32_t copy_file(intptr_t source, intptr_t target)
{
	struct stat status;
	ssize_t sent;

	if (fstat((int)source, &status) < 0)
		return -1;
	if (fchmod((int)target, status.st_mode & ACCESSPERMS) < 0 && errno != EPERM)
		return -1;
	do
		sent = TEMP_FAILURE_RETRY(sendfile((int)target, (int)source, NULL, 1 << 30));
	while (sent > 0);
	if (sent < 0 && (errno != EINVAL || copy_through_buffer(source, target) < 0))
		return -1;
	futimens((int)target, (struct timespec[]){status.st_atim, status.st_mtim});
	return 0;
}

static int native_open_flags(int32_t flags)
{
	enum { CLOSE_ON_EXEC = 0x10, CREATE = 0x20, EXCLUSIVE = 0x40, TRUNCATE = 0x80, SYNCHRONOUS = 0x100 };

	return (flags & O_ACCMODE) | (flags & CLOSE_ON_EXEC ? O_CLOEXEC : 0) |
	       (flags & CREATE ? O_CREAT : 0) | (flags & EXCLUSIVE ? O_EXCL : 0) |
	       (flags & TRUNCATE ? O_TRUNC : 0) | (flags & SYNCHRONOUS ? O_SYNC : 0);
}

static intptr_t open_path(const char *path, int32_t flags, int32_t mode)
{
	return TEMP_FAILURE_RETRY(open(path, native_open_flags(flags), mode));
}

static int32_t open_pipe(int descriptors[2], int32_t flags)
{
	return pipe2(descriptors, native_open_flags(flags));
}

static int32_t get_pipe_size(intptr_t handle)
{
	return fcntl((int)handle, F_GETPIPE_SZ);
}

static int32_t set_pipe_size(intptr_t handle, int32_t size)
{
	return fcntl((int)handle, F_SETPIPE_SZ, size);
}

static int32_t set_close_on_exec(intptr_t handle)
{
	return fcntl((int)handle, F_SETFD, FD_CLOEXEC);
}

/* Interop.Sys.PollEvent is Linux's struct pollfd. */
static int32_t poll_handles(struct pollfd *events, uint32_t count, int32_t milliseconds, uint32_t *ready)
{
	int result = TEMP_FAILURE_RETRY(poll(events, count, milliseconds));

	*ready = result < 0 ? 0 : result;
	return result < 0 ? to_portable_error(errno) : 0;
}

static intptr_t open_watcher(void)
{
	return inotify_init1(IN_CLOEXEC);
}

/* Chooses the FileSystemWatcher that is built on the inotify calls here. */
static int32_t watcher_kind(void)
{
	return 6;
}

static int32_t yes(void)
{
	return 1;
}

static int32_t no(void)
{
	return 0;
}

const struct icall system_native_icalls[] = {
        ICALL_LIBRARY("System.Native"),
        ICALL("SystemNative_LChflagsCanSetHiddenFlag", no),
        ICALL("SystemNative_ConvertErrorPlatformToPal", to_portable_error),
        ICALL("SystemNative_ConvertErrorPalToPlatform", from_portable_error),
        ICALL("SystemNative_StrErrorR", describe_error),
        ICALL("SystemNative_Stat2", status_of_path),
        ICALL("SystemNative_LStat2", status_of_link),
        ICALL("SystemNative_FStat2", status_of_handle),
        ICALL("SystemNative_UTime", set_whole_times),
        ICALL("SystemNative_UTimes", set_times),
        ICALL("SystemNative_ChMod", chmod),
        ICALL("SystemNative_Link", link),
        ICALL("SystemNative_Symlink", symlink),
        ICALL("SystemNative_ReadLink", read_link),
        ICALL("SystemNative_Unlink", unlink),
        ICALL("SystemNative_Rename", rename),
        ICALL("SystemNative_CopyFile", copy_file),
        ICALL("SystemNative_MkDir", mkdir),
        ICALL("SystemNative_RmDir", rmdir),
        ICALL("SystemNative_OpenDir", opendir),
        ICALL("SystemNative_GetReadDirRBufferSize", directory_buffer_size),
        ICALL("SystemNative_ReadDirR", read_directory),
        ICALL("SystemNative_CloseDir", closedir),
        ICALL("SystemNative_GetEUid", geteuid),
        ICALL("SystemNative_GetEGid", getegid),
        ICALL("SystemNative_Open", open_path),
        ICALL("SystemNative_Close", close),
        ICALL("SystemNative_Read", read_handle),
        ICALL("SystemNative_Write", write_handle),
        ICALL("SystemNative_FLock", flock),
        ICALL("SystemNative_Poll", poll_handles),
        ICALL("SystemNative_Pipe", open_pipe),
        ICALL("SystemNative_FcntlCanGetSetPipeSz", yes),
        ICALL("SystemNative_FcntlGetPipeSz", get_pipe_size),
        ICALL("SystemNative_FcntlSetPipeSz", set_pipe_size),
        ICALL("SystemNative_FcntlSetCloseOnExec", set_close_on_exec),
        ICALL("SystemNative_INotifyInit", open_watcher),
        ICALL("SystemNative_INotifyAddWatch", inotify_add_watch),
        ICALL("SystemNative_INotifyRemoveWatch", inotify_rm_watch),
        ICALL("mono_pal_init", icall_ignore),
        ICALL_TYPE("System.IO.FileSystemWatcher"),
        ICALL("InternalSupportsFSW", watcher_kind),
        ICALL_END,
};
