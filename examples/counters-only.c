/*
 * A C program that runs no managed code, and publishes two counters of its own.
 *
 *   counters-only [SECONDS]
 *   pitchpipe monitor -n counters-only --counters Example.Queue
 *   dotnet-counters monitor -n counters-only --counters Example.Queue
 */
#include <pitchpipe.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { JOBS_PER_SECOND = 10, DEFAULT_SECONDS = 60, DEEPEST_QUEUE = 8 };

static volatile sig_atomic_t interrupted;

static void interrupt(int number)
{
	interrupted = number;
}

int main(int argc, char **argv)
{
	long seconds = argc > 1 ? strtol(argv[1], NULL, 10) : DEFAULT_SECONDS;
	signal(SIGINT, interrupt);
	signal(SIGTERM, interrupt);

	const struct pitchpipe_counter_spec done_spec = {.provider = "Example.Queue",
	                                                 .name = "jobs-done",
	                                                 .kind = PITCHPIPE_TOTAL,
	                                                 .help = "Jobs finished"};
	const struct pitchpipe_counter_spec waiting_spec = {.provider = "Example.Queue",
	                                                    .name = "jobs-waiting",
	                                                    .kind = PITCHPIPE_GAUGE,
	                                                    .help = "Jobs in the queue"};
	struct pitchpipe_counter *done;
	struct pitchpipe_counter *waiting;
	if (pitchpipe_counter_create(&done_spec, &done) ||
	    pitchpipe_counter_create(&waiting_spec, &waiting) || pitchpipe_start_agent("counters-only")) {
		fprintf(stderr, "counters-only: %s\n", pitchpipe_last_error());
		return EXIT_FAILURE;
	}

	for (long job = 0; job / JOBS_PER_SECOND < seconds && !interrupted; job++) {
		pitchpipe_counter_set(waiting, (double)(DEEPEST_QUEUE - job % DEEPEST_QUEUE));
		nanosleep(&(struct timespec){.tv_nsec = 1000000000 / JOBS_PER_SECOND}, NULL);
		pitchpipe_counter_add(done, 1);
	}
	/* Leaving main() sends the last sample and removes the socket. */
	return EXIT_SUCCESS;
}
