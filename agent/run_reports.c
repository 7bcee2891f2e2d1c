#include "agent/run_reports.h"

#include <inttypes.h>
#include <unistd.h>

#include "agent/pitchpipe.h"

static const double TICKS_PER_MS = 10000;

/* A JSON library would be loaded at every start, and be one more to cross-build, for this one string. */
static void write_string(FILE *file, const char *text)
{
	fputc('"', file);
	for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
		if (*at < ' ' || *at == '"' || *at == '\\')
			fprintf(file, "\\u%04x", *at);
		else
			fputc(*at, file);
	}
	fputc('"', file);
}

struct json_list {
	FILE *file;
	const char *separator;
};

static void write_counter(void *context, const char *name, double value)
{
	struct json_list *list = context;
	fprintf(list->file, "%s\n    ", list->separator);
	write_string(list->file, name);
	fprintf(list->file, ": %.15g", value);
	list->separator = ",";
}

static void write_jit_row(void *context, const struct pitchpipe_jit_row *row)
{
	static const char *const groups[] = {
	        [PITCHPIPE_BY_TIER] = "tier", [PITCHPIPE_BY_PHASE] = "phase", [PITCHPIPE_BY_QUERY] = "query"};
	struct json_list *list = context;
	fprintf(list->file, "%s\n    {\"by\": \"%s\", \"name\": \"%s\", \"count\": %" PRIu64 ", \"ms\": %.4f",
	        list->separator, groups[row->group], row->name, row->count,
	        (double)row->ticks / TICKS_PER_MS);
	if (row->group == PITCHPIPE_BY_TIER)
		fprintf(list->file,
		        ", \"query_ms\": %.4f, \"il_bytes\": %" PRIu64 ", \"native_bytes\": %" PRIu64,
		        (double)row->query_ticks / TICKS_PER_MS, row->il_bytes, row->native_bytes);
	if (row->group == PITCHPIPE_BY_PHASE)
		fprintf(list->file, ", \"tier\": \"%s\"", row->tier);
	fputc('}', list->file);
	list->separator = ",";
}

bool run_write_stats(FILE *file, const char *name)
{
	fprintf(file, "{\n  \"pid\": %d,\n  \"name\": ", getpid());
	write_string(file, name);
	fputs(",\n  \"runtime\": \"pitchpipe\",\n  \"counters\": {", file);
	pitchpipe_each_counter(write_counter, &(struct json_list){file, ""});
	fputs("\n  },\n  \"jit\": [", file);
	pitchpipe_each_jit_row(write_jit_row, &(struct json_list){file, ""});
	fputs("\n  ]\n}\n", file);
	bool failed = ferror(file);
	return fclose(file) == 0 && !failed;
}

static double counter(const char *name)
{
	double value = 0;
	pitchpipe_read_counter(name, &value);
	return value;
}

struct jit_table {
	FILE *file;
	bool has_query_heading;
};

static void print_jit_row(void *context, const struct pitchpipe_jit_row *row)
{
	struct jit_table *table = context;
	double ms = (double)row->ticks / TICKS_PER_MS;
	if (row->group == PITCHPIPE_BY_QUERY && !table->has_query_heading) {
		fprintf(table->file, "\nThe runtime's answers, by query:\n");
		table->has_query_heading = true;
	}
	if (row->group != PITCHPIPE_BY_TIER)
		fprintf(table->file, "  %-14s %10.3f ms %9" PRIu64 " times\n", row->name, ms, row->count);
	else if (row->count)
		fprintf(table->file,
		        "\nThe %s tier: %" PRIu64 " methods, %" PRIu64 " bytes of IL to %" PRIu64
		        " of code, in %.3f ms\n"
		        "  %-14s %10.3f ms\n",
		        row->name, row->count, row->il_bytes, row->native_bytes, ms, "queries",
		        (double)row->query_ticks / TICKS_PER_MS);
}

void run_print_jit_report(FILE *file)
{
	double il = counter("il-bytes-jitted");
	double native = counter("native-bytes-jitted");
	/* Read first, so that a thread that is still compiling cannot make the share exceed the whole. */
	double queries_ms = counter("time-in-jit-queries");
	double total_ms = counter("time-in-jit");
	fprintf(file,
	        "Methods compiled   %.0f\n"
	        "IL bytes           %.0f\n"
	        "Native bytes       %.0f (%.2f per IL byte)\n"
	        "Time               %.3f ms\n"
	        "  in the compiler  %.3f ms\n"
	        "  in the runtime   %.3f ms, answering the compiler's queries\n",
	        counter("methods-jitted-count"), il, native, il > 0 ? native / il : 0, total_ms,
	        total_ms - queries_ms, queries_ms);
	double used;
	if (pitchpipe_read_counter("profiles-used-count", &used) == PITCHPIPE_OK)
		fprintf(file, "Saved profiles     %.0f used, %.0f dropped as stale\n", used,
		        counter("profiles-stale-count"));
	pitchpipe_each_jit_row(print_jit_row, &(struct jit_table){.file = file});
}
