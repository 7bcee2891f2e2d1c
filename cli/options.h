/* The command line. One table gives parsing and help; a verb takes the options of its groups. */
#ifndef CLI_OPTIONS_H
#define CLI_OPTIONS_H

#include <stdbool.h>
#include <stdint.h>

enum option_group {
	FOR_LINK = 1 << 0,
	FOR_TARGET = 1 << 1,
	FOR_STREAM = 1 << 2,
	FOR_COUNTERS = 1 << 3,
	FOR_MONITOR = 1 << 4,
	FOR_OUTPUT = 1 << 5,
	FOR_PITCH = 1 << 6,
	FOR_SORTING = 1 << 7,
	FOR_PAUSES = 1 << 8,
	FOR_FORMAT = 1 << 9, /* implied by a verb's having formats */
};

enum format { FORMAT_TEXT, FORMAT_JSON, FORMAT_JSONL, FORMAT_CSV };

/* Strings point into the arguments or the environment, and are NULL when not given; numbers are then 0. */
struct options {
	uint32_t pid;
	char *name;

	char *socket;
	char *scan_dir;
	bool direct;
	char *url;
	char *token_file;
	char *ca_file;

	char *format_name;
	enum format format;
	char *output;

	double interval_seconds; /* whole, and 1 by default */
	double duration_seconds;
	char *counters;
	uint32_t max_histograms;
	uint32_t max_time_series;
	char *diagnostic_port; /* without its ",listen" or ",connect" */
	bool connects_to_port;
	char *dsrouter; /* refused */
	bool resume_runtime;
	bool show_deltas;
	bool abbreviate;

	bool all;
	bool dry_run;
	char *sort;
	uint32_t limit;
	bool follow;

	char *operand;
	char **command; /* to launch; ends with NULL */
};

struct verb {
	const char *name;
	unsigned groups;
	const char *formats;
	const char *operands;
	const char *summary;
	int (*run)(const struct options *options);
};

/* argv[0] is the verb. Ends the program after --help or a mistake. */
struct options options_parse(const struct verb *verb, int argc, char **argv);
void options_print_help(const struct verb *verb);

#endif
