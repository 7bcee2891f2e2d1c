#include "cli/output.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/base.h"

enum { GRACE_SECONDS = 2, NEW_FILE_MODE = 0666 };

static volatile sig_atomic_t is_hurried, has_given_up;

/* Curses retries an interrupted write for as long as its descriptor is good. */
static void give_up(int signal_number)
{
	(void)signal_number;
	int error = errno;
	has_given_up = true;
	int unwritable = open("/dev/null", O_RDONLY | O_CLOEXEC);
	dup2(unwritable, STDOUT_FILENO);
	close(unwritable);
	alarm(1); /* The complaint may block too. */
	errno = error;
}

void output_prepare(void)
{
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	/* Otherwise a socket would get the number, and the output. Opened the wrong way, it still fails. */
	for (int standard = STDIN_FILENO; standard <= STDERR_FILENO; standard++)
		if (fcntl(standard, F_GETFD) < 0)
			open("/dev/null", standard == STDIN_FILENO ? O_WRONLY : O_RDONLY);
}

void output_hurry(void)
{
	sigaction(SIGALRM, &(struct sigaction){.sa_handler = give_up}, NULL);
	if (!is_hurried)
		alarm(GRACE_SECONDS);
	is_hurried = true;
}

void output_relax(void)
{
	if (!has_given_up)
		alarm(0);
	is_hurried = false;
}

/* Returns how much was written. If that is not all, errno has the cause. */
static size_t write_all(int descriptor, const void *data, size_t size)
{
	size_t done = 0;
	while (done < size) {
		ssize_t written = write(descriptor, (const char *)data + done, size - done);
		if (written >= 0)
			done += (size_t)written;
		else if (has_given_up || (errno != EINTR && errno != EAGAIN))
			break;
		else if (errno == EAGAIN) /* Whoever shares the descriptor has made it non-blocking. */
			poll(&(struct pollfd){descriptor, POLLOUT, 0}, 1, -1);
	}
	return done;
}

static _Noreturn void die_writing(const char *what, int error)
{
	die(EXIT_BROKEN, "cannot write %s: %s", what,
	    has_given_up ? "its reader has stalled" : strerror(error));
}

/* Takes back the last bytes written, unless another writer has added to the file since. */
static bool take_back(int descriptor, size_t size)
{
	struct stat status;
	return fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) &&
	       lseek(descriptor, 0, SEEK_CUR) == status.st_size &&
	       ftruncate(descriptor, status.st_size - (off_t)size) == 0;
}

static void append(int descriptor, const char *what, const void *data, size_t size)
{
	size_t written = write_all(descriptor, data, size);
	if (written == size)
		return;
	int error = errno;
	if (error == EPIPE && descriptor == STDOUT_FILENO)
		exit(EXIT_SUCCESS);
	take_back(descriptor, written);
	die_writing(what, error);
}

void output_print(const void *data, size_t size)
{
	append(STDOUT_FILENO, "the output", data, size);
}

void output_print_built(struct builder *text)
{
	if (text->failed)
		allocated(NULL);
	output_print(text->data, text->size);
	text->size = 0;
}

void output_file_check(const struct output_file *file)
{
	if (!file->path)
		return;
	int created = open(file->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0);
	struct stat status;
	if (created >= 0) {
		close(created);
		unlink(file->path);
	} else if (errno != EEXIST || (access(file->path, W_OK) != 0 && errno != ENOENT)) {
		die_writing(file->path, errno);
	} else if (stat(file->path, &status) == 0 && S_ISDIR(status.st_mode)) {
		die_writing(file->path, EISDIR);
	}
}

/* Puts a piece and the ending at an offset of a regular file. */
static bool place(const struct output_file *file, off_t at, const void *data, size_t size)
{
	size_t ending_size = strlen(file->ending);
	return lseek(file->descriptor, at, SEEK_SET) == at &&
	       write_all(file->descriptor, data, size) == size &&
	       write_all(file->descriptor, file->ending, ending_size) == ending_size;
}

static bool cut_after(const struct output_file *file, off_t size)
{
	return ftruncate(file->descriptor, size + (off_t)strlen(file->ending)) == 0;
}

/* The piece is first tried behind the old contents. Unlike a rename, this keeps links, owner and mode. */
static void replace(const struct output_file *file, off_t old_size, const void *data, size_t size)
{
	if (!place(file, old_size, data, size)) {
		int error = errno;
		die_writing(file->path, ftruncate(file->descriptor, old_size) == 0 ? error : errno);
	}
	if (old_size && !(place(file, 0, data, size) && cut_after(file, (off_t)size)))
		die_writing(file->path, errno);
}

/* After a failure the ending goes back into the blocks that it had, so that needs no room. */
static void extend(const struct output_file *file, const void *data, size_t size)
{
	if (place(file, file->size, data, size))
		return;
	int error = errno;
	place(file, file->size, "", 0);
	cut_after(file, file->size);
	die_writing(file->path, error);
}

/* Returns the size of what it holds. */
static off_t open_file(struct output_file *file)
{
	file->is_open = true;
	file->descriptor = STDOUT_FILENO;
	if (!file->path)
		return 0;
	do /* A FIFO waits for its reader here. */
		file->descriptor = open(file->path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY, NEW_FILE_MODE);
	while (file->descriptor < 0 && errno == EINTR && !has_given_up);
	struct stat status;
	if (file->descriptor < 0 || fstat(file->descriptor, &status) != 0)
		die_writing(file->path, errno);
	file->is_regular = S_ISREG(status.st_mode);
	return status.st_size;
}

void output_file_add(struct output_file *file, const void *data, size_t size)
{
	bool is_first = !file->is_open;
	off_t old_size = is_first ? open_file(file) : 0;
	if (!file->is_regular)
		append(file->descriptor, file->path ? file->path : "the output", data, size);
	else if (is_first)
		replace(file, old_size, data, size);
	else
		extend(file, data, size);
	file->size += (off_t)size;
}

void output_file_close(struct output_file *file)
{
	if (!file->is_open)
		return;
	if (!file->is_regular)
		output_file_add(file, file->ending, strlen(file->ending));
	if (file->path && close(file->descriptor) != 0)
		die_writing(file->path, errno);
}
