#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/client.h"
#include "cli/series.h"
#include "cli/verbs.h"

enum { BAR_COLUMNS = 40 };

struct pauses {
	const struct options *options;
	Pp__Reply *latest; /* the last one that described the process */
};

static bool is_histogram(const Pp__Series *series, enum histogram_id id)
{
	return series->kind == PP__SERIES__KIND__HISTOGRAM && series->count &&
	       !strcmp(series->name, histogram_catalogue[id].name);
}

/* The first of the two histograms to show: eBPF's, once it has seen anything. */
static enum histogram_id chosen_histogram(const Pp__Process *process)
{
	_Static_assert(HISTOGRAM_PAUSE == HISTOGRAM_SUSPENSION + 1 &&
	                       HISTOGRAM_EBPF_PAUSE == HISTOGRAM_EBPF_SUSPENSION + 1,
	               "a pause follows its suspension");
	for (size_t i = 0; i < process->n_series; i++)
		if (is_histogram(process->series[i], HISTOGRAM_EBPF_SUSPENSION))
			return HISTOGRAM_EBPF_SUSPENSION;
	return HISTOGRAM_SUSPENSION;
}

static const char *reason_of(const Pp__Series *series)
{
	return series->n_tags ? series->tags[0]->value : "";
}

static struct figure bound(double seconds)
{
	return isfinite(seconds) ? text_seconds(seconds) : (struct figure){"more"};
}

/* The bucket after the last point holds what is above every bound. */
static double bucket_count(const Pp__Series *series, size_t bucket)
{
	double up_to = bucket < series->n_points ? series->points[bucket]->value : (double)series->count;
	return up_to - (bucket ? series->points[bucket - 1]->value : 0);
}

static void draw_histogram(struct page *page, const Pp__Series *series)
{
	static const struct column columns[] = {
	        {"UP TO", .right_aligned = true}, {"COUNT", .right_aligned = true}, {"", .elastic = true}};
	size_t first = SIZE_MAX;
	size_t last = 0;
	double tallest = 0;
	for (size_t i = 0; i <= series->n_points; i++) {
		if (!(bucket_count(series, i) > 0))
			continue;
		first = i < first ? i : first;
		last = i;
		tallest = fmax(tallest, bucket_count(series, i));
	}
	page_blank(page);
	page_line(page, STYLE_TITLE, "Time to stop for %s, since %s", reason_of(series),
	          series->since_attach ? "the attach" : "the process started");
	page_table(page, columns, ARRAY_LENGTH(columns));
	for (size_t i = first; i <= last; i++) {
		char bar[BAR_COLUMNS * TEXT_GLYPH_SIZE + 1];
		text_bar(bar, BAR_COLUMNS * (bucket_count(series, i) / tallest));
		page_row(page, STYLE_PLAIN);
		page_cell(page, bound(i < series->n_points ? series->points[i]->at : INFINITY).text);
		page_cell(page, text_number(bucket_count(series, i)).text);
		page_cell(page, bar);
	}
	page_end_table(page);
}

static void list_percentiles(struct page *page, const Pp__Process *process)
{
	static const double quantiles[] = {0.5, 0.9, 0.99, 1};
	static const struct column columns[] = {{.title = ""},           {.title = "REASON"},
	                                        {"COUNT", true, false},  {"MEAN", true, false},
	                                        {"P50 <=", true, false}, {"P90 <=", true, false},
	                                        {"P99 <=", true, false}, {"ALL <=", true, false}};
	page_blank(page);
	page_table(page, columns, ARRAY_LENGTH(columns));
	enum histogram_id first = chosen_histogram(process);
	for (enum histogram_id id = first; id <= first + 1; id++) {
		for (size_t i = 0; i < process->n_series; i++) {
			const Pp__Series *series = process->series[i];
			if (!is_histogram(series, id))
				continue;
			page_row(page, STYLE_PLAIN);
			page_cell(page, id == first ? "time to stop" : "pause");
			page_cell(page, reason_of(series));
			page_cell(page, text_number((double)series->count).text);
			page_cell(page, text_seconds(series->sum / (double)series->count).text);
			for (size_t q = 0; q < ARRAY_LENGTH(quantiles); q++)
				page_cell(page, bound(histogram_quantile(series, quantiles[q])).text);
		}
	}
	page_end_table(page);
}

/* The late thread and what it was doing. The caller frees the result. */
static char *describe_delay(const Pp__Suspension *suspension)
{
	const struct {
		const char *name;
		double seconds;
	} parts[] = {{"running", suspension->running_seconds},
	             {"waiting for a CPU", suspension->waiting_seconds},
	             {"blocked", suspension->blocked_seconds}};
	double total = parts[0].seconds + parts[1].seconds + parts[2].seconds;
	char *text = NULL;
	size_t length;
	FILE *out = allocated(open_memstream(&text, &length));
	if (suspension->thread_id)
		fprintf(out, "thread %u", suspension->thread_id);
	if (*suspension->thread_name)
		fprintf(out, " (%s)", suspension->thread_name);
	const char *separator = ":";
	for (size_t i = 0; i < ARRAY_LENGTH(parts); i++) {
		if (total > 0 && parts[i].seconds >= total / 20) {
			fprintf(out, "%s %s %s", separator, text_seconds(parts[i].seconds).text,
			        parts[i].name);
			separator = ",";
		}
	}
	if (*suspension->method)
		fprintf(out, "%s in %s", total > 0 ? "," : "", suspension->method);
	if (suspension->inferred)
		fputs(" [inferred]", out);
	fclose(out);
	return text;
}

/* Frees `delay`. */
static void add_suspension_line(struct page *page, const Pp__Suspension *suspension, char *delay)
{
	page_line(page, STYLE_PLAIN, "%s  %-7s  %9s  %11s%s%s", text_clock(suspension->unix_ns, true).text,
	          suspension->reason, text_seconds(suspension->suspension_seconds).text,
	          suspension->in_progress ? "IN PROGRESS" : text_seconds(suspension->pause_seconds).text,
	          *delay ? "  " : "", delay);
	free(delay);
}

static void add_suspension_header(struct page *page)
{
	page_line(page, STYLE_HEADER, "%-12s  %-7s  %9s  %11s  %s", "TIME", "REASON", "TO STOP", "PAUSE",
	          "LAST TO STOP");
}

static bool is_stock(const Pp__Process *process)
{
	return !strcmp(process->runtime, "coreclr");
}

static bool is_traced(const Pp__Process *process)
{
	return !strcmp(process->suspension_source, "ebpf");
}

static void add_heading(struct page *page, const Pp__Process *process)
{
	page_process_heading(page, process);
	if (is_traced(process))
		page_line(page, STYLE_PLAIN, "Source: %s",
		          is_stock(process) ? "the runtime's events, and eBPF" : "eBPF");
	else
		page_line(page, STYLE_PLAIN,
		          "Source: the runtime's own %s. Naming the late thread needs pitchpiped with eBPF.",
		          is_stock(process) ? "events" : "timers");
}

static void add_summary(struct page *page, const Pp__Process *process)
{
	enum histogram_id chosen = chosen_histogram(process);
	bool any = false;
	for (size_t i = 0; i < process->n_series; i++) {
		if (is_histogram(process->series[i], chosen)) {
			draw_histogram(page, process->series[i]);
			any = true;
		}
	}
	if (any)
		list_percentiles(page, process);
	else
		page_line(page, STYLE_PLAIN, "No suspension has been seen.%s",
		          is_stock(process)
		                  ? " .NET reports them only while watched: see --duration and --follow."
		                  : "");
	if (!process->n_suspensions)
		return;
	page_blank(page);
	page_line(page, STYLE_TITLE, "Slowest to stop");
	add_suspension_header(page);
	for (size_t i = 0; i < process->n_suspensions; i++)
		add_suspension_line(page, process->suspensions[i], describe_delay(process->suspensions[i]));
}

/* `count` is 0 for a single suspension, and otherwise the number that it is the mean of. */
static void stream(struct page *page, const struct options *options, const Pp__Suspension *suspension,
                   uint64_t count)
{
	if (options->format == FORMAT_JSONL) {
		json_t *line = message_json(&suspension->base);
		if (count)
			json_object_set_new(line, "mean_of", json_integer((json_int_t)count));
		print_json(line);
	} else if (options->follow) {
		char *remark = count ? text_printf("unknown; the times are the mean of %" PRIu64, count)
		                     : describe_delay(suspension);
		add_suspension_line(page, suspension, remark);
	}
}

static const Pp__Series *find_histogram(const Pp__Process *process, enum histogram_id id, const char *reason)
{
	static const Pp__Series empty = PP__SERIES__INIT;
	for (size_t i = 0; i < process->n_series; i++)
		if (is_histogram(process->series[i], id) && !strcmp(reason_of(process->series[i]), reason))
			return process->series[i];
	return &empty;
}

static double mean_since(const Pp__Process *before, const Pp__Process *now, enum histogram_id id,
                         const char *reason)
{
	const Pp__Series *from = find_histogram(before, id, reason);
	const Pp__Series *to = find_histogram(now, id, reason);
	return to->count > from->count ? (to->sum - from->sum) / (double)(to->count - from->count) : 0;
}

/* Without eBPF an agent gives only histograms, so what was added to them in a round stands in. */
static void stream_means(struct page *page, const struct pauses *pauses, const Pp__Reply *reply)
{
	const Pp__Process *before = pauses->latest->processes[0];
	const Pp__Process *now = reply->processes[0];
	for (size_t i = 0; i < now->n_series; i++) {
		const Pp__Series *series = now->series[i];
		if (!is_histogram(series, HISTOGRAM_SUSPENSION))
			continue;
		Pp__Suspension mean = PP__SUSPENSION__INIT;
		mean.unix_ns = reply->unix_ns;
		mean.reason = (char *)reason_of(series);
		mean.suspension_seconds = mean_since(before, now, HISTOGRAM_SUSPENSION, mean.reason);
		mean.pause_seconds = mean_since(before, now, HISTOGRAM_PAUSE, mean.reason);
		uint64_t count_before = find_histogram(before, HISTOGRAM_SUSPENSION, mean.reason)->count;
		if (series->count > count_before)
			stream(page, pauses->options, &mean, series->count - count_before);
	}
}

static void on_reply(void *context, const Pp__Reply *reply)
{
	struct pauses *pauses = context;
	const struct options *options = pauses->options;
	struct page page = {0};
	if (reply->n_processes) {
		const Pp__Process *process = reply->processes[0];
		if (!pauses->latest && options->follow && options->format == FORMAT_TEXT) {
			add_heading(&page, process);
			add_suspension_header(&page);
		}
		if (pauses->latest && pauses->latest->processes[0]->n_series && !is_stock(process) &&
		    !is_traced(process))
			stream_means(&page, pauses, reply);
		pp__reply__free_unpacked(pauses->latest, NULL);
		pauses->latest = reply_copy(reply);
	}
	if (reply->suspension)
		stream(&page, options, reply->suspension, 0);
	page_print(&page);
}

int verb_pauses(const struct options *options)
{
	if (options->follow && options->format == FORMAT_JSON)
		die(EXIT_BAD_ARGUMENT, "--follow is a stream: use --format jsonl");
	Pp__Request request = request_for(PP__REQUEST__VERB__PAUSES);
	request.follow = options->follow || options->duration_seconds > 0 || options->format == FORMAT_JSONL;
	struct pauses pauses = {.options = options};
	int status = client_run(
	        options, &(struct exchange){.request = request, .on_reply = on_reply, .context = &pauses});
	if (!pauses.latest)
		die(EXIT_REFUSED, "no sample came from the process");

	struct page page = page_for_output();
	if (options->format == FORMAT_JSON)
		print_json(result_json(request.verb, pauses.latest));
	if (options->format == FORMAT_TEXT && !options->follow)
		add_heading(&page, pauses.latest->processes[0]);
	if (options->format == FORMAT_TEXT)
		add_summary(&page, pauses.latest->processes[0]);
	page_print(&page);
	pp__reply__free_unpacked(pauses.latest, NULL);
	return status;
}
