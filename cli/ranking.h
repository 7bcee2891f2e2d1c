/* A table that can be sorted by any of its columns. */
#ifndef CLI_RANKING_H
#define CLI_RANKING_H

#include "cli/page.h"
#include "cli/text.h"

/* A column of numbers if it has `show`, and otherwise of text. NaN is shown as "-" and sorts last. */
struct ranking_column {
	const char *title; /* also its name for --sort, in any case */
	struct figure (*show)(double number);
	bool ascending; /* text always is */
	bool elastic;
};

union ranking_cell {
	double number;
	const char *text;
};

struct ranking {
	const struct ranking_column *columns;
	size_t column_count;
	union ranking_cell (*cell)(const void *item, size_t column);
	size_t sort_column;
};

/* Leaves the column as it is for NULL, and ends the program for an unknown name. */
void ranking_choose(struct ranking *ranking, const char *name);
/* Sorts an array of pointers to items. Returns how many of them `limit`, 0 for none, leaves. */
size_t ranking_sort(const struct ranking *ranking, void *items, size_t count, size_t limit);
void ranking_lay_out(const struct ranking *ranking, struct page *page, const void *items, size_t count);

#endif
