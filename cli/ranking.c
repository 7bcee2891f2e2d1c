#include "cli/ranking.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void ranking_choose(struct ranking *ranking, const char *name)
{
	if (!name)
		return;
	char known[256] = "";
	size_t length = 0;
	for (size_t i = 0; i < ranking->column_count; i++) {
		if (!strcasecmp(name, ranking->columns[i].title)) {
			ranking->sort_column = i;
			return;
		}
		length += snprintf(known + length, sizeof(known) - length, " %s", ranking->columns[i].title);
	}
	for (char *letter = known; *letter; letter++)
		*letter = (char)tolower(*letter);
	die(EXIT_BAD_ARGUMENT, "--sort '%s': expected one of%s", name, known);
}

static int compare_by(const struct ranking *ranking, size_t index, const void *left, const void *right)
{
	const struct ranking_column *column = &ranking->columns[index];
	union ranking_cell a = ranking->cell(left, index);
	union ranking_cell b = ranking->cell(right, index);
	if (!column->show)
		return strcmp(a.text, b.text);
	if (isnan(a.number) || isnan(b.number))
		return !!isnan(a.number) - !!isnan(b.number);
	int order = (a.number > b.number) - (a.number < b.number);
	return column->ascending ? order : -order;
}

/* Ties go by the first column, so that rows do not jump about. */
static int compare_items(const void *left, const void *right, void *context)
{
	const struct ranking *ranking = context;
	const void *a = *(const void *const *)left;
	const void *b = *(const void *const *)right;
	int order = compare_by(ranking, ranking->sort_column, a, b);
	return order ? order : compare_by(ranking, 0, a, b);
}

size_t ranking_sort(const struct ranking *ranking, void *items, size_t count, size_t limit)
{
	if (count)
		qsort_r(items, count, sizeof(void *), compare_items, (void *)ranking);
	return limit && limit < count ? limit : count;
}

void ranking_lay_out(const struct ranking *ranking, struct page *page, const void *items, size_t count)
{
	struct column columns[PAGE_MAX_COLUMNS];
	for (size_t i = 0; i < ranking->column_count; i++) {
		const struct ranking_column *column = &ranking->columns[i];
		columns[i] = (struct column){column->title, column->show != NULL, column->elastic};
	}
	page_table(page, columns, ranking->column_count);
	for (size_t row = 0; row < count; row++) {
		page_row(page, STYLE_PLAIN);
		for (size_t i = 0; i < ranking->column_count; i++) {
			union ranking_cell cell = ranking->cell(((const void *const *)items)[row], i);
			if (!ranking->columns[i].show)
				page_cell(page, cell.text);
			else
				page_cell(page, isnan(cell.number)
				                        ? "-"
				                        : ranking->columns[i].show(cell.number).text);
		}
	}
	page_end_table(page);
}
