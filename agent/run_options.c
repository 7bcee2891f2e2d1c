#include "agent/run_options.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "agent/pitchpipe.h"

enum { OWN_STATS, OWN_JIT_REPORT, OWN_HELP, OWN_VERSION, OWN_COUNT };
/* Each flag has its own code, or getopt would take an ambiguous prefix for the first that it fits. */
enum { FIRST_CODE = 256, FLAG_TEXT_SIZE = 64 };

static const struct pitchpipe_setting own_flags[OWN_COUNT] = {
        [OWN_STATS] = {"stats", "FILE", "write the counters and the JIT report here at exit, as JSON"},
        [OWN_JIT_REPORT] = {"jit-report", NULL, "sum up the compiler's work on standard error at exit"},
        [OWN_HELP] = {"help", NULL, "show this text"},
        [OWN_VERSION] = {"version", NULL, "show the version"},
};

/* Our own flags, then the library's settings. */
static bool describe_flag(size_t index, struct pitchpipe_setting *flag)
{
	if (index >= OWN_COUNT)
		return pitchpipe_describe_setting(index - OWN_COUNT, flag);
	*flag = own_flags[index];
	return true;
}

static void print_help(void)
{
	printf("Usage: " RUN_NAME " [FLAG...] APP.exe [ARG...]\n"
	       "Runs a CIL program, which pitchpipe and dotnet-counters can then watch.\n\n");
	struct pitchpipe_setting flag;
	for (size_t i = 0; describe_flag(i, &flag); i++) {
		char usage[FLAG_TEXT_SIZE];
		snprintf(usage, sizeof(usage), "--%s %s", flag.name, flag.argument ? flag.argument : "");
		printf("%s  %-31s %s\n",
		       i == OWN_COUNT
		               ? "\nSettings, also read from variables such as PITCHPIPE_CODE_BUDGET:\n"
		               : "",
		       usage, flag.help);
	}
}

static _Noreturn void refuse(const char *reason)
{
	fprintf(stderr, RUN_NAME ": %s\n", reason);
	exit(RUN_EXIT_USAGE);
}

static struct option *list_flags(void)
{
	struct pitchpipe_setting flag;
	size_t count = 0;
	while (describe_flag(count, &flag))
		count++;
	struct option *flags = calloc(count + 1, sizeof(*flags));
	if (!flags)
		refuse("out of memory");
	for (size_t i = 0; describe_flag(i, &flag); i++) {
		/* A switch that is on, by default or by its variable, is turned off with --NAME=off. */
		int bare = i < OWN_COUNT ? no_argument : optional_argument;
		flags[i] = (struct option){flag.name, flag.argument ? required_argument : bare, NULL,
		                           FIRST_CODE + (int)i};
	}
	return flags;
}

void run_options_parse(struct run_options *options, int argc, char **argv)
{
	struct option *flags = list_flags();
	bool has_chosen_details = false;
	argv[0] = (char *)RUN_NAME; /* for getopt's messages */
	for (int code; (code = getopt_long(argc, argv, "+h", flags, NULL)) != -1;) {
		if (code == '?')
			exit(RUN_EXIT_USAGE);
		int index = code == 'h' ? OWN_HELP : code - FIRST_CODE;
		switch (index) {
		case OWN_STATS:
			options->stats_path = optarg;
			break;
		case OWN_JIT_REPORT:
			options->jit_report = true;
			break;
		case OWN_HELP:
			print_help();
			exit(EXIT_SUCCESS);
		case OWN_VERSION:
			printf(RUN_NAME " %s\n", pitchpipe_version());
			exit(EXIT_SUCCESS);
		default:
			has_chosen_details |= strcmp(flags[index].name, "jit-details") == 0;
			if (pitchpipe_set(flags[index].name, optarg ? optarg : "on") != PITCHPIPE_OK)
				refuse(pitchpipe_last_error());
		}
	}
	free(flags);
	if ((options->stats_path || options->jit_report) && !has_chosen_details &&
	    pitchpipe_set("jit-details", "on") != PITCHPIPE_OK)
		refuse(pitchpipe_last_error());
	if (optind >= argc)
		refuse("no program was given; try --help");
	options->program = argv[optind];
	options->arguments = (const char *const *)argv + optind + 1;
	options->argument_count = argc - optind - 1;
}
