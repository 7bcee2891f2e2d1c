/* Records counters in dotnet-counters' CSV and JSON layouts, or as JSON lines. */
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "cli/board.h"
#include "cli/client.h"
#include "cli/series.h"
#include "cli/verbs.h"

#define JSON_ENDING "\n]}\n"

struct recording {
	const struct options *options;
	struct board board;
	char *path; /* NULL for standard output */
	FILE *file; /* opened with the first sample, so that a mistaken target overwrites nothing */
	bool can_rewind;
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

static char *record_name(const struct recording *recording, const struct record *record)
{
	const char *title = series_title(record->series);
	const char *unit = record->series->unit;
	if (record->is_rate)
		return text_printf("%s (%s / %.0f sec)", title, *unit ? unit : "Count",
		                   recording->options->interval_seconds);
	return *unit ? text_printf("%s (%s)", title, unit) : text_printf("%s", title);
}

/* Writes a cell and its comma. An apostrophe keeps a spreadsheet from taking the text for a formula. */
static void write_csv_text(FILE *file, const char *text)
{
	char *safe = text_printf("%s", text);
	text_disarm(safe);
	char first = safe[strspn(safe, " ")];
	const char *quote = strpbrk(safe, ",\";") ? "\"" : "";
	fprintf(file, "%s%s", quote, first && strchr("=+-@", first) ? "'" : "");
	for (const char *at = safe; *at; at++) {
		if (*at == '"')
			fputc('"', file);
		fputc(*at, file);
	}
	fprintf(file, "%s,", quote);
	free(safe);
}

static void write_json(FILE *file, json_t *value)
{
	json_dumpf(allocated(value), file, JSON_LINE_FLAGS | JSON_ENSURE_ASCII | JSON_ENCODE_ANY);
	json_decref(value);
}

static void write_record(struct recording *recording, const struct record *record)
{
	const Pp__Series *series = record->series;
	bool is_csv = recording->options->format == FORMAT_CSV;
	const char *type = record->is_rate ? "Rate" : "Metric";
	struct figure time = timestamp(recording->board.latest->unix_ns);
	char *name = record_name(recording, record);
	char *tags = series_tags(series, record->quantile, is_csv ? ';' : ',');
	if (is_csv) {
		char *tagged = *tags ? text_printf("%s[%s]", name, tags) : text_printf("%s", name);
		fprintf(recording->file, "%s,", time.text);
		write_csv_text(recording->file, series->provider);
		write_csv_text(recording->file, tagged);
		fprintf(recording->file, "%s,%s\n", type, text_exact(record->value).text);
		free(tagged);
	} else {
		fputs(recording->count ? ",\n" : "\n", recording->file);
		write_json(recording->file,
		           json_pack("{ss ss ss ss ss ss ss so}", "timestamp", time.text, "provider",
		                     series->provider, "name", name, "tags", tags, "counterType", type,
		                     "meterTags", series->meter_tags, "instrumentTags",
		                     series->instrument_tags, "value", number_json(record->value)));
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

static _Noreturn void die_writing(const char *path)
{
	die(EXIT_BROKEN, "cannot write %s: %s", path, strerror(errno));
}

static void begin(struct recording *recording)
{
	recording->file = recording->path ? fopen(recording->path, "we") : stdout;
	if (!recording->file)
		die_writing(recording->path);
	struct stat status;
	recording->can_rewind =
	        recording->path && fstat(fileno(recording->file), &status) == 0 && S_ISREG(status.st_mode);
	if (recording->path && isatty(STDERR_FILENO))
		notice("writing %s; Ctrl-C stops", recording->path);

	if (recording->options->format == FORMAT_CSV) {
		fputs("Timestamp,Provider,Counter Name,Counter Type,Mean/Increment\n", recording->file);
	} else if (recording->options->format == FORMAT_JSON) {
		fputs("{\"TargetProcess\":", recording->file);
		write_json(recording->file, json_string(board_process(&recording->board)->name));
		fprintf(recording->file, ",\"StartTime\":\"%s\",\"Events\":[",
		        timestamp(recording->board.latest->unix_ns).text);
	}
}

/* A JSON file is whole after every round: its ending is written each time, and then written over. */
static void flush(struct recording *recording, bool is_final)
{
	bool ends = recording->options->format == FORMAT_JSON && (recording->can_rewind || is_final);
	if (ends)
		fputs(JSON_ENDING, recording->file);
	if (!recording->path)
		output_flush();
	else if (fflush(recording->file) != 0 || ferror(recording->file))
		die_writing(recording->path);
	if (ends && recording->can_rewind)
		fseek(recording->file, -(long)strlen(JSON_ENDING), SEEK_CUR);
}

static void on_reply(void *context, const Pp__Reply *reply)
{
	struct recording *recording = context;
	bool any_due = board_update(&recording->board, reply, monotonic_seconds());
	if (!recording->file && recording->board.latest)
		begin(recording);
	if (!recording->file)
		return;
	if (recording->options->format != FORMAT_JSONL) {
		for (const struct board_row *row = recording->board.rows; row; row = board_next(row))
			if (row->due)
				write_row(recording, row);
	} else if (any_due) {
		write_json(recording->file, sample_json(recording->board.latest));
		fputc('\n', recording->file);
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

/* Finds out now, before a command is launched or a session opened. */
static void check_writable(const char *path)
{
	int created = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (created >= 0) {
		close(created);
		unlink(path);
	} else if (errno != EEXIST || access(path, W_OK) != 0) {
		die_writing(path);
	}
}

int verb_collect(const struct options *options)
{
	struct recording recording = {
	        options, {.interval_seconds = options->interval_seconds}, .path = choose_path(options)};
	if (recording.path)
		check_writable(recording.path);
	int status = client_run(options, &(struct exchange){.request = request_for_counters(options),
	                                                    .on_reply = on_reply,
	                                                    .context = &recording,
	                                                    .writes_file = recording.path != NULL});
	if (!recording.count)
		notice("none of the chosen counters was published");
	if (recording.path && recording.file && fclose(recording.file) != 0)
		die_writing(recording.path);
	board_fini(&recording.board);
	free(recording.path);
	return status;
}
