#include "cli/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/base.h"

enum { GRACE_MS = 5000, POLL_MS = 10, SIGNALLED_STATUS = 128 };

/* At file scope, for the exit handlers. */
static char *folder;
static char *port;
static pid_t child; /* 0 once it has been waited for */
static int child_status;

static void remove_folder(void)
{
	unlink(port);
	rmdir(folder);
}

const char *launch_port(void)
{
	if (port)
		return port;
	const char *parent = environment("TMPDIR", "/tmp");
	folder = text_printf("%s/pitchpipe-XXXXXX", parent);
	if (!mkdtemp(folder))
		die(EXIT_REFUSED, "cannot make a folder in %s: %s", parent, strerror(errno));
	port = text_printf("%s/port", folder);
	atexit(remove_folder);
	return port;
}

bool launch_ended(int *status)
{
	int raw;
	if (child && waitpid(child, &raw, WNOHANG) == child) {
		child = 0;
		child_status = WIFEXITED(raw) ? WEXITSTATUS(raw) : SIGNALLED_STATUS + WTERMSIG(raw);
	}
	*status = child_status;
	return !child;
}

bool launch_await_end(int *status)
{
	for (int waited = 0; waited < GRACE_MS && !launch_ended(status); waited += POLL_MS)
		usleep(POLL_MS * 1000);
	return launch_ended(status);
}

static void end_child(void)
{
	int status;
	if (launch_ended(&status))
		return;
	kill(child, SIGTERM);
	if (launch_await_end(&status))
		return;
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
}

void launch_start(char **command, enum child_output output)
{
	const char *others = environment("DOTNET_DiagnosticPorts", NULL);
	char *ports = text_printf("%s%s%s", launch_port(), others ? ";" : "", others ? others : "");
	setenv("DOTNET_DiagnosticPorts", ports, true);
	free(ports);

	posix_spawn_file_actions_t files;
	posix_spawn_file_actions_init(&files);
	if (output == CHILD_OUTPUT_TO_STDERR)
		posix_spawn_file_actions_adddup2(&files, STDERR_FILENO, STDOUT_FILENO);
	for (int descriptor = 0; output == CHILD_OUTPUT_DROPPED && descriptor <= STDERR_FILENO; descriptor++)
		posix_spawn_file_actions_addopen(&files, descriptor, "/dev/null", O_RDWR, 0);

	posix_spawnattr_t attributes;
	sigset_t ignored_here;
	sigemptyset(&ignored_here);
	sigaddset(&ignored_here, SIGPIPE);
	sigaddset(&ignored_here, SIGXFSZ);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigdefault(&attributes, &ignored_here);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);

	pid_t started;
	int error = posix_spawnp(&started, command[0], &files, &attributes, command, environ);
	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&files);
	if (error)
		die(EXIT_REFUSED, "cannot run %s: %s", command[0], strerror(error));
	child = started;
	atexit(end_child);
}
