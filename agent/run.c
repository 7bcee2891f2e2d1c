/* pitchpipe-run: runs a managed program. It is a host like any other, and uses the public API alone. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "agent/pitchpipe.h"
#include "agent/run_options.h"
#include "agent/run_reports.h"

enum { EXIT_SIGNAL_BASE = 128, FINISH_SECONDS = 10, WATCHER_STACK_SIZE = 256 * 1024 };

static struct run_options options;
static const char *program_name = "";
static FILE *stats_file;
static pid_t own_pid;

/* Signal handlers can do little, so they ask a thread to finish for them. */
static sem_t finish_wanted;
static _Atomic int ending_signal;

/* Async-signal-safe, and a single write, so that the lines of threads do not mix. */
static void print_line(const char *prefix, const char *text)
{
	struct iovec parts[] = {
	        {(char *)prefix, strlen(prefix)}, {(char *)text, strlen(text)}, {(char *)"\n", 1}};
	TEMP_FAILURE_RETRY(writev(STDERR_FILENO, parts, sizeof(parts) / sizeof(*parts)));
}

static void print_message(const char *line)
{
	print_line(RUN_NAME ": ", line);
}

/* Whichever thread comes first ends the process, and any other stays here. Returns the exit code. */
static int finish(int exit_code)
{
	static pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER;
	pthread_mutex_lock(&first);
	if (pitchpipe_finish() != PITCHPIPE_OK) {
		print_message(pitchpipe_last_error());
		exit_code = exit_code ? exit_code : EXIT_FAILURE;
	}
	if (options.jit_report)
		run_print_jit_report(stderr);
	if (stats_file && !run_write_stats(stats_file, program_name)) {
		fprintf(stderr, RUN_NAME ": cannot write %s: %s\n", options.stats_path, strerror(errno));
		return exit_code ? exit_code : EXIT_FAILURE;
	}
	return exit_code;
}

static _Noreturn void die_by_signal(int number)
{
	/* An abort would dump core, and the message has said all there is to know. */
	if (number != SIGABRT) {
		sigset_t set;
		sigemptyset(&set);
		sigaddset(&set, number);
		signal(number, SIG_DFL);
		pthread_sigmask(SIG_UNBLOCK, &set, NULL);
		raise(number);
	}
	_exit(EXIT_SIGNAL_BASE + number);
}

/* The last of the exit handlers, so that the others have run: one of them restores the terminal. */
static void pass_signal_on(void)
{
	if (ending_signal)
		die_by_signal(ending_signal);
}

static void *watch_for_ending(void *unused)
{
	(void)unused;
	TEMP_FAILURE_RETRY(sem_wait(&finish_wanted));
	exit(finish(EXIT_FAILURE));
}

static void on_signal(int number)
{
	/* A second signal does not wait, nor does a forked child, which has no thread to ask. */
	if (atomic_exchange(&ending_signal, number) || getpid() != own_pid)
		die_by_signal(number);
	sem_post(&finish_wanted);
}

static void on_broken_pipe(int number)
{
	(void)number;
}

static void on_ending(enum pitchpipe_ending ending, int exit_code, const char *text)
{
	if (ending == PITCHPIPE_ENDING_FATAL) {
		print_message(text);
		ending_signal = SIGABRT;
		sem_post(&finish_wanted);
		/* This thread may hold a lock that finishing needs. */
		for (unsigned left = FINISH_SECONDS; left;)
			left = sleep(left);
		die_by_signal(SIGABRT);
	}
	if (ending == PITCHPIPE_ENDING_UNHANDLED)
		print_line("Unhandled exception. ", text);
	exit(finish(ending == PITCHPIPE_ENDING_EXIT ? exit_code : EXIT_FAILURE));
}

/* A signal that our parent had us ignore, as nohup does, stays ignored. */
static void handle_signal(int number, void (*handler)(int))
{
	struct sigaction action;
	if (sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_IGN)
		sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_RESTART}, NULL);
}

static void watch_signals(void)
{
	own_pid = getpid();
	sem_init(&finish_wanted, 0, 0);
	/* Managed code expects an exception. Unlike SIG_IGN, a handler is not passed on to its children. */
	handle_signal(SIGPIPE, on_broken_pipe);

	pthread_attr_t attributes;
	pthread_t watcher;
	sigset_t all;
	sigfillset(&all);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, WATCHER_STACK_SIZE);
	pthread_attr_setsigmask_np(&attributes, &all);
	if (pthread_create(&watcher, &attributes, watch_for_ending, NULL) == 0) {
		handle_signal(SIGHUP, on_signal);
		handle_signal(SIGINT, on_signal);
		handle_signal(SIGTERM, on_signal);
	}
	pthread_attr_destroy(&attributes);
}

/* Were one of them closed, the program's output would go to the next file that the runtime opens. */
static void fill_standard_descriptors(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
			return;
}

/* Opened early: a bad path should not come to light after a long run, and the program may change folder. */
static bool open_stats(const char *path)
{
	/* With FILE left out, the program is taken for it. */
	const char *extension = strrchr(path, '.');
	if (extension && (strcasecmp(extension, ".exe") == 0 || strcasecmp(extension, ".dll") == 0)) {
		fprintf(stderr, RUN_NAME ": --stats would replace the assembly %s\n", path);
		return false;
	}
	stats_file = fopen(path, "we");
	if (!stats_file)
		fprintf(stderr, RUN_NAME ": cannot write %s: %s\n", path, strerror(errno));
	return stats_file != NULL;
}

static int run(struct pitchpipe_assembly *assembly)
{
	watch_signals();
	pitchpipe_on_ending(on_ending);
	/* A program is still worth running where it cannot be watched, as with a read-only TMPDIR. */
	if (pitchpipe_start_agent(program_name) != PITCHPIPE_OK)
		print_message(pitchpipe_last_error());

	int exit_code = 0;
	enum pitchpipe_status status =
	        pitchpipe_run_main(assembly, options.argument_count, options.arguments, &exit_code);
	if (status == PITCHPIPE_OK)
		return exit_code;
	print_line(status == PITCHPIPE_ERROR_EXCEPTION ? "Unhandled exception. " : RUN_NAME ": ",
	           pitchpipe_last_error());
	return EXIT_FAILURE;
}

int main(int argc, char **argv)
{
	fill_standard_descriptors();
	atexit(pass_signal_on);
	pitchpipe_on_message(print_message);
	run_options_parse(&options, argc, argv);

	struct pitchpipe_assembly *assembly;
	if (pitchpipe_start_runtime() != PITCHPIPE_OK ||
	    pitchpipe_load_file(options.program, &assembly) != PITCHPIPE_OK) {
		print_message(pitchpipe_last_error());
		return EXIT_FAILURE;
	}
	program_name = pitchpipe_assembly_name(assembly);
	if (options.stats_path && !open_stats(options.stats_path))
		return EXIT_FAILURE;
	return finish(run(assembly));
}
