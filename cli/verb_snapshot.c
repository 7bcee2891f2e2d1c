#include <stdlib.h>

#include "cli/client.h"
#include "cli/series.h"
#include "cli/verbs.h"

static void add_series(struct page *page, const Pp__Series *series)
{
	bool is_distribution = series->kind >= PP__SERIES__KIND__HISTOGRAM;
	bool is_built_in = series->origin == PP__SERIES__ORIGIN__CATALOGUE;
	char *tags = series_tags(series, NULL, ';');
	page_row(page, STYLE_PLAIN);
	page_cellf(page, "%s%s%s%s%s%s", is_built_in ? "" : series->provider, is_built_in ? "" : "/",
	           series->name, *tags ? "[" : "", tags, *tags ? "]" : "");
	free(tags);
	page_cell(page, text_number(is_distribution ? (double)series->count : series->value).text);
	page_cell(page, is_distribution ? "times" : series->unit);
	if (series->since_attach)
		page_cell(page, "since attach");
	else if (series->age_seconds >= 2)
		page_cellf(page, "%s old", text_uptime(series->age_seconds).text);
}

static void lay_out(struct page *page, const Pp__Reply *reply, const struct options *options)
{
	(void)options;
	static const struct column columns[] = {{"COUNTER", .elastic = true},
	                                        {"VALUE", .right_aligned = true},
	                                        {.title = "UNIT"},
	                                        {.title = ""}};
	const Pp__Process *process = reply->processes[0];
	page_process_heading(page, process);
	if (*process->totals_problem)
		page_line(page, STYLE_FAINT, "JIT totals not read from outside: %s", process->totals_problem);
	page_table(page, columns, ARRAY_LENGTH(columns));
	for (size_t i = 0; i < process->n_series; i++)
		add_series(page, process->series[i]);
	page_end_table(page);
}

int verb_snapshot(const struct options *options)
{
	return client_report(options, request_for(PP__REQUEST__VERB__SNAPSHOT), lay_out);
}
