#include "agent/run_reports.h"

#include <unistd.h>

#include "agent/pitchpipe.h"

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

struct counter_list {
	FILE *file;
	const char *separator;
};

static void write_counter(void *context, const char *name, double value)
{
	struct counter_list *list = context;
	fprintf(list->file, "%s\n    \"%s\": %.15g", list->separator, name, value);
	list->separator = ",";
}

bool run_write_stats(FILE *file, const char *name)
{
	fprintf(file, "{\n  \"pid\": %d,\n  \"name\": ", getpid());
	write_string(file, name);
	fputs(",\n  \"runtime\": \"pitchpipe\",\n  \"counters\": {", file);
	pitchpipe_each_counter(write_counter, &(struct counter_list){file, ""});
	fputs("\n  }\n}\n", file);
	bool failed = ferror(file);
	return fclose(file) == 0 && !failed;
}

static double counter(const char *name)
{
	double value = 0;
	pitchpipe_read_counter(name, &value);
	return value;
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
}
