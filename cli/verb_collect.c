/* Records counters in dotnet-counters' CSV and JSON layouts, or as JSON lines. */
#include <math.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "cli/board.h"
#include "cli/client.h"
#include "cli/output.h"
#include "cli/series.h"
#include "cli/verbs.h"

struct recording {
	const struct options *options;
	struct board board;
	struct output_file file; /* opened with the first record, so that a mistake overwrites nothing */
	struct builder round;    /* what has not been written yet */
	struct figure time;      /* of the latest sample */
	size_t count;
};

struct record {
	const Pp__Series *series;
	const Pp__Series__Point *quantile; /* or NULL */
	bool is_rate;
	double value;
};

static struct figure timestamp(uint64_t unix_ns)
{
	struct figure figure;
	struct tm utc;
	gmtime_r(&(time_t){(time_t)(unix_ns / 1000000000)}, &utc);
	size_t length = strftime(figure.text, sizeof(figure.text), "%FT%T", &utc);
	snprintf(figure.text + length, sizeof(figure.text) - length, ".%03uZ",
	         (unsigned)(unix_ns / 1000000 % 1000));
	return figure;
}

/* A daemon begins with the round that it has, which may be as old as its interval. */
static uint64_t first_round_ns(const Pp__Reply *reply)
{
	const Pp__Process *process = reply->processes[0];
	double age = INFINITY;
	for (size_t i = 0; i < process->n_series; i++)
		age = fmin(age, process->series[i]->age_seconds);
	return reply->unix_ns - (age > 0 && age * 1e9 < (double)reply->unix_ns ? (uint64_t)(age * 1e9) : 0);
}

static char *record_name(const struct recording *recording, const struct record *record)
{
	const char *title = series_title(record->series);
	const char *unit = record->series->unit;
	if (record->is_rate)
		return text_printf("%s (%s / %s sec)", title, *unit ? unit : "Count",
		                   text_exact(recording->options->interval_seconds).text);
	return *unit ? text_printf("%s (%s)", title, unit) : text_printf("%s", title);
}

static bool starts_formula(const char *text)
{
	char first = text[strspn(text, " \"")];
	return first && strchr("=+-@", first);
}

/*
 * Writes a cell and its comma. An apostrophe keeps a spreadsheet from taking the text for a formula.
 * Where the decimal mark is a comma, a spreadsheet starts a new cell at each semicolon.
 */
static void write_csv_text(struct builder *out, const char *text)
{
	struct builder copy = {0};
	const char *safe = text_add_disarmed(&copy, text);
	const char *quote = strpbrk(safe, ",\";") ? "\"" : "";
	text_add(out, quote);
	for (const char *at = safe; *at;) {
		if ((at == safe || at[-1] == ';') && starts_formula(at))
			builder_u8(out, '\'');
		size_t length = strcspn(at, "\";");
		length += at[length] != '\0';
		builder_bytes(out, at, length);
		at += length;
		if (at[-1] == '"')
			builder_u8(out, '"');
	}
	text_add(out, quote);
	builder_u8(out, ',');
	builder_fini(&copy);
}

static void write_record(struct recording *recording, const struct record *record)
{
	const Pp__Series *series = record->series;
	struct builder *out = &recording->round;
	bool is_csv = recording->options->format == FORMAT_CSV;
	const char *type = record->is_rate ? "Rate" : "Metric";
	char *name = record_name(recording, record);
	char *tags = series_tags(series, record->quantile, is_csv ? ';' : ',');
	if (is_csv) {
		char *tagged = *tags ? text_printf("%s[%s]", name, tags) : NULL;
		write_csv_text(out, recording->time.text);
		write_csv_text(out, series->provider);
		write_csv_text(out, tagged ? tagged : name);
		write_csv_text(out, type);
		text_add(out, text_exact(record->value).text);
		builder_u8(out, '\n');
		free(tagged);
	} else {
		text_add(out, recording->count ? ",\n" : "\n");
		add_json(out,
		         json_pack("{ss ss ss ss ss ss ss so}", "timestamp", recording->time.text, "provider",
		                   series->provider, "name", name, "tags", tags, "counterType", type,
		                   "meterTags", series->meter_tags, "instrumentTags", series->instrument_tags,
		                   "value", number_json(record->value)));
	}
	recording->count++;
	free(tags);
	free(name);
}

static void write_row(struct recording *recording, const struct board_row *row)
{
	const Pp__Series *series = row->series;
	if (series->kind == PP__SERIES__KIND__SUMMARY) {
		for (size_t i = 0; i < series->n_points; i++)
			write_record(recording, &(struct record){series, series->points[i], false,
			                                         series->points[i]->value});
	} else if (series->kind == PP__SERIES__KIND__HISTOGRAM) {
		/* The layouts have no place for buckets; JSON lines carry them. */
	} else if (!series_is_rate(series)) {
		write_record(recording, &(struct record){series, NULL, false, series->value});
	} else if (row->step_seconds > 0) {
		write_record(recording, &(struct record){series, NULL, true, row->change});
	}
}

static void write_header(struct recording *recording)
{
	struct builder *out = &recording->round;
	if (recording->options->format == FORMAT_CSV) {
		text_add(out, "Timestamp,Provider,Counter Name,Counter Type,Mean/Increment\n");
	} else if (recording->options->format == FORMAT_JSON) {
		text_add(out, "{\"TargetProcess\":");
		add_json(out, json_string(board_process(&recording->board)->name));
		text_add(out, ",\"StartTime\":");
		add_json(out, json_string(recording->time.text));
		text_add(out, ",\"Events\":[");
	}
}

/* With no record at all, the bare layout is written, unless that would replace a file. */
static void flush(struct recording *recording, bool is_final)
{
	struct output_file *file = &recording->file;
	if (recording->count || (is_final && (!file->path || access(file->path, F_OK) != 0))) {
		if (!file->is_open && file->path && isatty(STDERR_FILENO))
			notice("writing %s; Ctrl-C stops", file->path);
		if (recording->round.failed)
			allocated(NULL);
		if (recording->round.size || !file->is_open)
			output_file_add(file, recording->round.data, recording->round.size);
		recording->round.size = 0;
	}
	if (is_final)
		output_file_close(file);
}

static void on_reply(void *context, const Pp__Reply *reply)
{
	struct recording *recording = context;
	bool is_first = !recording->board.latest;
	bool any_due = board_update(&recording->board, reply);
	if (!recording->board.latest)
		return;
	recording->time = timestamp(is_first ? first_round_ns(reply) : recording->board.latest->unix_ns);
	if (is_first)
		write_header(recording);
	if (recording->options->format != FORMAT_JSONL) {
		for (const struct board_row *row = recording->board.rows; row; row = board_next(row))
			if (row->due)
				write_row(recording, row);
	} else if (any_due) {
		add_json(&recording->round, sample_json(recording->board.latest));
		builder_u8(&recording->round, '\n');
		recording->count++;
	}
	flush(recording, reply->last);
}

/* Like dotnet-counters, adds the format's extension if it is missing; but not to a device or a pipe. */
static char *choose_path(const struct options *options)
{
	const char *path = options->output ? options->output : "counter";
	const char *extension = options->format == FORMAT_CSV    ? ".csv"
	                        : options->format == FORMAT_JSON ? ".json"
	                                                         : ".jsonl";
	const char *dot = strrchr(path, '.');
	struct stat status;
	if (!strcmp(path, "-") || !strcmp(path, "/dev/stdout"))
		return NULL;
	bool is_special = stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode);
	return text_printf("%s%s", path, is_special || (dot && !strcasecmp(dot, extension)) ? "" : extension);
}

int verb_collect(const struct options *options)
{
	char *path = choose_path(options);
	struct recording recording = {
	        options,
	        {.interval_seconds = options->interval_seconds},
	        .file = {path, .ending = options->format == FORMAT_JSON ? "\n]}\n" : ""}};
	output_file_check(&recording.file); /* before a command is launched or a session opened */
	int status = client_run(options, &(struct exchange){.request = request_for_counters(options),
	                                                    .on_reply = on_reply,
	                                                    .context = &recording,
	                                                    .writes_file = path != NULL});
	if (!recording.count)
		notice("none of the chosen counters was published");
	board_fini(&recording.board);
	builder_fini(&recording.round);
	free(path);
	return status;
}
