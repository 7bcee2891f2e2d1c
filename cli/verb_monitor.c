#include <math.h>
#include <stdlib.h>

#include "cli/board.h"
#include "cli/client.h"
#include "cli/series.h"
#include "cli/verbs.h"

struct monitor {
	const struct options *options;
	struct board board;
};

static struct figure amount(const struct monitor *monitor, const Pp__Series *series, double value)
{
	return series_amount(series, value, monitor->options->abbreviate);
}

/* A step's length is measured to about a percent, so further digits of a small rate would be noise. */
static double rounded(double rate)
{
	return rate >= 100 ? rint(rate) : rate >= 0.95 ? rint(rate * 10) / 10 : rate;
}

static void add_title(struct page *page, const char *indent, const Pp__Series *series,
                      const Pp__Series__Point *quantile)
{
	char *tags = series_tags(series, quantile, ';');
	page_row(page, STYLE_PLAIN);
	page_cellf(page, "%s%s%s%s%s%s", indent, series_title(series), *tags ? " [" : "", tags,
	           *tags ? "]" : "", series->since_attach ? " *" : "");
	free(tags);
}

static void add_distribution(struct page *page, const struct monitor *monitor, const char *indent,
                             const Pp__Series *series)
{
	add_title(page, indent, series, NULL);
	page_cellf(page, "%s times", text_number((double)series->count).text);
	if (series->kind == PP__SERIES__KIND__HISTOGRAM) {
		page_cell(page, "");
		if (monitor->options->show_deltas)
			page_cell(page, "");
		if (series->count)
			page_cellf(page, "p99 <= %s",
			           amount(monitor, series, histogram_quantile(series, 0.99)).text);
		return;
	}
	for (size_t i = 0; i < series->n_points; i++) {
		add_title(page, indent, series, series->points[i]);
		page_cell(page, amount(monitor, series, series->points[i]->value).text);
	}
}

static void add_row(struct page *page, const struct monitor *monitor, const char *indent,
                    const struct board_row *row)
{
	const Pp__Series *series = row->series;
	if (series->kind >= PP__SERIES__KIND__HISTOGRAM) {
		add_distribution(page, monitor, indent, series);
		return;
	}
	add_title(page, indent, series, NULL);
	page_cell(page, amount(monitor, series, series->value).text);
	if (series->kind == PP__SERIES__KIND__TOTAL && row->step_seconds > 0) {
		page_cellf(page, "%s/s",
		           amount(monitor, series, rounded(row->change / row->step_seconds)).text);
	} else {
		page_cell(page, "");
	}
	if (monitor->options->show_deltas)
		page_cell(page, row->step_seconds > 0 ? amount(monitor, series, row->change).text : "");
	if (!screen_is_open())
		return;

	double age = board_age(&monitor->board, row);
	char graph[BOARD_HISTORY * TEXT_GLYPH_SIZE + 1];
	size_t room = page->width >= 100 ? BOARD_HISTORY : BOARD_HISTORY / 2;
	size_t shown = row->history_count < room ? row->history_count : room;
	text_sparkline(graph, row->history + row->history_count - shown, shown,
	               series->kind == PP__SERIES__KIND__TOTAL);
	if (age > 2 + 2 * fmax(monitor->options->interval_seconds, series->interval_seconds))
		page_cellf(page, "%s old", text_uptime(age).text);
	else
		page_cellf(page, "%s%*s", graph, (int)(room - shown), "");
}

static void open_table(struct page *page, const struct monitor *monitor)
{
	static const struct column plain[] = {{"COUNTER", .elastic = true},
	                                      {"VALUE", .right_aligned = true},
	                                      {"RATE", .right_aligned = true},
	                                      {.title = ""}};
	static const struct column with_deltas[] = {{"COUNTER", .elastic = true},
	                                            {"VALUE", .right_aligned = true},
	                                            {"RATE", .right_aligned = true},
	                                            {"CHANGE", .right_aligned = true},
	                                            {.title = ""}};
	if (monitor->options->show_deltas)
		page_table(page, with_deltas, ARRAY_LENGTH(with_deltas));
	else
		page_table(page, plain, ARRAY_LENGTH(plain));
}

static void lay_out(void *context, struct page *page)
{
	struct monitor *monitor = context;
	const Pp__Process *process = board_process(&monitor->board);
	if (!process) {
		page_line(page, STYLE_FAINT, "Waiting for the first sample...");
		return;
	}
	page_process_heading(page, process);
	open_table(page, monitor);
	const char *provider = NULL;
	bool any_since_attach = false;
	for (const struct board_row *row = monitor->board.rows; row; row = board_next(row)) {
		if (!provider || strcmp(provider, row->series->provider) != 0) {
			provider = row->series->provider;
			page_line(page, STYLE_TITLE, "[%s]", provider);
		}
		add_row(page, monitor, "  ", row);
		any_since_attach |= row->series->since_attach;
	}
	page_end_table(page);
	if (!provider)
		page_line(page, STYLE_FAINT, "None of the chosen counters has been published yet.");
	if (any_since_attach)
		page_line(page, STYLE_FAINT, "* counted since the attach");
}

/* Each line stands alone, for grep. */
static void print_due_rows(const struct monitor *monitor)
{
	static const struct column columns[] = {
	        {0}, {.right_aligned = true}, {.right_aligned = true}, {.right_aligned = true}, {0}};
	struct figure time = text_clock(monitor->board.latest->unix_ns, false);
	struct page page = {0};
	page_table(&page, columns, ARRAY_LENGTH(columns));
	for (const struct board_row *row = monitor->board.rows; row; row = board_next(row)) {
		if (!row->due)
			continue;
		char *prefix = text_printf("%s  %s  ", time.text, row->series->provider);
		add_row(&page, monitor, prefix, row);
		free(prefix);
	}
	page_end_table(&page);
	page_print(&page);
}

static void on_reply(void *context, const Pp__Reply *reply)
{
	struct monitor *monitor = context;
	bool any_due = board_update(&monitor->board, reply);
	if (!any_due || screen_is_open())
		return;
	if (monitor->options->format == FORMAT_JSONL)
		print_json(sample_json(monitor->board.latest));
	else
		print_due_rows(monitor);
}

int verb_monitor(const struct options *options)
{
	struct monitor monitor = {options, {.interval_seconds = options->interval_seconds}};
	struct view view = {.lay_out = lay_out, .context = &monitor};
	int status = client_run(options,
	                        &(struct exchange){.request = request_for_counters(options),
	                                           .on_reply = on_reply,
	                                           .context = &monitor,
	                                           .view = options->format == FORMAT_TEXT ? &view : NULL});
	if (!monitor.board.rows)
		notice("none of the chosen counters was published");
	board_fini(&monitor.board);
	return status;
}
