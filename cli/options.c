#include "cli/options.h"

#include <getopt.h>
#include <math.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/page.h"
#include "daemon/service/parse.h"

enum value_kind {
	VALUE_TEXT,
	VALUE_COUNT,
	VALUE_DURATION,
	VALUE_SWITCH, /* true, unless a value follows: with '=', or as the next word "true" or "false" */
};

struct option_row {
	const char *name;
	char letter;
	unsigned groups;
	enum value_kind kind;
	size_t offset;
	const char *value_name;
	const char *help; /* NULL for another spelling of the row above, or for one that is refused */
};

#define FIELD(kind, member) VALUE_##kind, offsetof(struct options, member)

/* The names in camel case are dotnet-counters'. */
static const struct option_row rows[] = {
        {"process-id", 'p', FOR_TARGET, FIELD(COUNT, pid), "PID", "the target's process id"},
        {"pid", 0, FOR_TARGET, FIELD(COUNT, pid), "PID", NULL},
        {"name", 'n', FOR_TARGET, FIELD(TEXT, name), "NAME", "the name of the target's entry assembly"},
        {"counters", 0, FOR_COUNTERS, FIELD(TEXT, counters), "LIST",
         "Provider[counter,counter],Provider (System.Runtime)"},
        {"refresh-interval", 0, FOR_STREAM, FIELD(DURATION, interval_seconds), "SECONDS",
         "whole seconds between samples (1)"},
        {"duration", 0, FOR_STREAM | FOR_PAUSES, FIELD(DURATION, duration_seconds), "TIME",
         "stop after 30s, 5m, dd:hh:mm:ss..."},
        {"diagnostic-port", 0, FOR_COUNTERS, FIELD(TEXT, diagnostic_port), "PATH",
         "wait for a runtime to dial PATH; or PATH,connect"},
        {"dport", 0, FOR_COUNTERS, FIELD(TEXT, diagnostic_port), "PATH", NULL},
        {"dsrouter", 0, FOR_COUNTERS, FIELD(TEXT, dsrouter), "PLATFORM", NULL},
        {"resume-runtime", 0, FOR_COUNTERS, FIELD(SWITCH, resume_runtime), "[false]",
         "resume a runtime that waits on the port (true)"},
        {"maxHistograms", 0, FOR_COUNTERS, FIELD(COUNT, max_histograms), "N", "most Meter histograms (10)"},
        {"maxTimeSeries", 0, FOR_COUNTERS, FIELD(COUNT, max_time_series), "N", "most Meter series (1000)"},
        {"showDeltas", 0, FOR_MONITOR, FIELD(SWITCH, show_deltas), "", "show each value's last change"},
        {"abbreviateLargeNumbers", 0, FOR_MONITOR, FIELD(SWITCH, abbreviate), "[false]",
         "show 12.3M for 12,345,678 (true)"},
        {"output", 'o', FOR_OUTPUT, FIELD(TEXT, output), "FILE", "where to write; - is standard output"},
        {"all", 0, FOR_PITCH, FIELD(SWITCH, all), "", "take everything that is on no stack"},
        {"dry-run", 0, FOR_PITCH, FIELD(SWITCH, dry_run), "", "report, and change nothing"},
        {"sort", 0, FOR_SORTING, FIELD(TEXT, sort), "COLUMN", "the column to sort by"},
        {"limit", 0, FOR_SORTING, FIELD(COUNT, limit), "N", "show only the first N rows"},
        {"follow", 'f', FOR_PAUSES, FIELD(SWITCH, follow), "", "print each suspension as it happens"},
        {"format", 0, FOR_FORMAT, FIELD(TEXT, format_name), "FORMAT", ""},
        {"socket", 0, FOR_LINK, FIELD(TEXT, socket), "PATH", "the daemon's socket (PITCHPIPE_SOCKET)"},
        {"direct", 0, FOR_LINK, FIELD(SWITCH, direct), "", "attach directly even if a daemon runs"},
        {"scan-dir", 0, FOR_LINK, FIELD(TEXT, scan_dir), "DIR",
         "without a daemon, see only sockets in DIR (PITCHPIPE_SCAN_DIR)"},
        {"url", 0, FOR_LINK, FIELD(TEXT, url), "URL", "use the daemon at this HTTP or HTTPS address"},
        {"token-file", 0, FOR_LINK, FIELD(TEXT, token_file), "FILE", "holds the token for --url"},
        {"ca-file", 0, FOR_LINK, FIELD(TEXT, ca_file), "FILE", "trust these certificates for --url"},
};

/* getopt's codes: an operand, and each row's index above FIRST_ROW_CODE. */
enum { OPERAND_CODE = 1, FIRST_ROW_CODE = 256 };

static bool applies(const struct option_row *row, const struct verb *verb)
{
	return row->groups & (verb->groups | (*verb->formats ? FOR_FORMAT : 0));
}

void options_print_help(const struct verb *verb)
{
	static const struct column columns[] = {{0}, {0}};
	struct page page = {0};
	page_line(&page, STYLE_PLAIN, "Usage: pitchpipe %s [OPTION...] %s", verb->name, verb->operands);
	page_line(&page, STYLE_PLAIN, "%s.", verb->summary);
	page_blank(&page);
	page_table(&page, columns, ARRAY_LENGTH(columns));
	for (const struct option_row *row = rows; row < rows + ARRAY_LENGTH(rows); row++) {
		if (!row->help || !applies(row, verb))
			continue;
		char letter[] = {'-', row->letter, ',', '\0'};
		page_row(&page, STYLE_PLAIN);
		page_cellf(&page, "  %3s --%s %s", row->letter ? letter : "", row->name, row->value_name);
		page_cell(&page, row->groups == FOR_FORMAT ? verb->formats : row->help);
	}
	page_end_table(&page);
	page_print(&page);
}

static void store(struct options *options, const struct option_row *row, char *value)
{
	void *field = (char *)options + row->offset;
	const char *problem = NULL;
	switch (row->kind) {
	case VALUE_TEXT:
		*(char **)field = value;
		problem = *value ? NULL : "expected some text";
		break;
	case VALUE_COUNT:
		problem = parse_count(value, field);
		break;
	case VALUE_DURATION:
		problem = parse_duration(value, field);
		break;
	case VALUE_SWITCH:
		problem = parse_boolean(value ? value : "true", field);
		break;
	}
	if (problem)
		die(EXIT_BAD_ARGUMENT, "--%s '%s': %s", row->name, value, problem);
}

static void store_operand(struct options *options, const struct verb *verb, char *word)
{
	/* dotnet-counters also takes its counter list without the flag. */
	if (verb->groups & FOR_COUNTERS)
		options->counters = options->counters ? text_printf("%s,%s", options->counters, word) : word;
	else if (*verb->operands && !options->operand)
		options->operand = word;
	else
		die(EXIT_BAD_ARGUMENT, "unexpected argument '%s'; see 'pitchpipe %s --help'", word,
		    verb->name);
}

static enum format choose_format(const struct verb *verb, const char *wanted)
{
	static const char *const names[] = {[FORMAT_TEXT] = "text",
	                                    [FORMAT_JSON] = "json",
	                                    [FORMAT_JSONL] = "jsonl",
	                                    [FORMAT_CSV] = "csv"};
	for (const char *offered = verb->formats; *offered; offered += *offered == '|') {
		size_t length = strcspn(offered, "|");
		for (size_t format = 0; format < ARRAY_LENGTH(names); format++)
			if (strlen(names[format]) == length && !strncmp(offered, names[format], length) &&
			    (!wanted || !strcasecmp(wanted, names[format])))
				return format;
		offered += length;
	}
	if (wanted)
		die(EXIT_BAD_ARGUMENT, "--format '%s': %s takes %s", wanted, verb->name, verb->formats);
	return FORMAT_TEXT;
}

/* dotnet-counters' PATH[,listen|connect]. */
static void split_port(struct options *options)
{
	char *mode = options->diagnostic_port ? strrchr(options->diagnostic_port, ',') : NULL;
	if (!mode)
		return;
	*mode++ = '\0';
	mode += strspn(mode, " ");
	options->connects_to_port = !strcasecmp(mode, "connect");
	if (!*options->diagnostic_port || (!options->connects_to_port && strcasecmp(mode, "listen") != 0))
		die(EXIT_BAD_ARGUMENT, "--diagnostic-port: expected PATH, PATH,listen or PATH,connect");
}

static void check(const struct verb *verb, const struct options *options)
{
	if (options->dsrouter)
		die(EXIT_BAD_ARGUMENT,
		    "--dsrouter is not supported: Pitchpipe watches the processes of a Linux "
		    "host. For Android or iOS, use dotnet-counters");
	int targets = !!options->pid + !!options->name + !!options->command + !!options->diagnostic_port;
	if (verb->groups & FOR_TARGET && targets != 1)
		die(EXIT_BAD_ARGUMENT, "%s needs exactly one target: -p PID or -n NAME%s", verb->name,
		    verb->groups & FOR_COUNTERS ? ", --diagnostic-port PATH or -- COMMAND" : "");
	if (options->interval_seconds != floor(options->interval_seconds))
		die(EXIT_BAD_ARGUMENT, "--refresh-interval takes whole seconds");
	if (options->url &&
	    (options->direct || options->socket || options->command || options->diagnostic_port))
		die(EXIT_BAD_ARGUMENT,
		    "--url does not go with --direct, --socket, --diagnostic-port or a command");
	if (!options->url && (options->token_file || options->ca_file))
		die(EXIT_BAD_ARGUMENT, "--token-file and --ca-file need --url");
}

static const struct option_row *row_for(int code)
{
	if (code >= FIRST_ROW_CODE)
		return &rows[code - FIRST_ROW_CODE];
	const struct option_row *row = rows;
	while (row->letter != code)
		row++;
	return row;
}

static bool is_switch_value(const char *word)
{
	return word && (!strcasecmp(word, "true") || !strcasecmp(word, "false"));
}

/* Both lists start zeroed. */
static void list_for_getopt(const struct verb *verb, struct option *longs, char *letters)
{
	letters = stpcpy(letters, "-:h");
	*longs++ = (struct option){"help", no_argument, NULL, 'h'};
	for (size_t i = 0; i < ARRAY_LENGTH(rows); i++) {
		if (!applies(&rows[i], verb))
			continue;
		bool is_switch = rows[i].kind == VALUE_SWITCH;
		*longs++ = (struct option){rows[i].name, is_switch ? optional_argument : required_argument,
		                           NULL, FIRST_ROW_CODE + (int)i};
		if (rows[i].letter)
			letters += sprintf(letters, "%c%s", rows[i].letter, is_switch ? "" : ":");
	}
}

struct options options_parse(const struct verb *verb, int argc, char **argv)
{
	struct option longs[ARRAY_LENGTH(rows) + 2] = {0};
	char letters[2 * ARRAY_LENGTH(rows) + 4];
	list_for_getopt(verb, longs, letters);

	struct options options = {.interval_seconds = 1, .resume_runtime = true, .abbreviate = true};
	for (int code, at = 1; (code = getopt_long(argc, argv, letters, longs, NULL)) != -1; at = optind) {
		if (code == 'h') {
			options_print_help(verb);
			exit(EXIT_SUCCESS);
		} else if (code == ':') {
			die(EXIT_BAD_ARGUMENT, "%s needs a value", argv[at]);
		} else if (code == '?') {
			die(EXIT_BAD_ARGUMENT, "unknown option %s; see 'pitchpipe %s --help'", argv[at],
			    verb->name);
		} else if (code == OPERAND_CODE) {
			store_operand(&options, verb, optarg);
		} else {
			const struct option_row *row = row_for(code);
			store(&options, row,
			      !optarg && is_switch_value(argv[optind]) ? argv[optind++] : optarg);
		}
	}
	if (optind < argc && verb->groups & FOR_COUNTERS)
		options.command = argv + optind;
	else
		while (optind < argc)
			store_operand(&options, verb, argv[optind++]);

	options.format = choose_format(verb, options.format_name);
	split_port(&options);
	check(verb, &options);
	return options;
}
