/*
 * A view is laid out once, as a page of lines, and then printed or put on the screen.
 * All text that enters a page is disarmed.
 */
#ifndef CLI_PAGE_H
#define CLI_PAGE_H

#include <stdbool.h>

#include "cli/base.h"
#include "proto/bytes.h"

enum line_style { STYLE_PLAIN, STYLE_TITLE, STYLE_HEADER, STYLE_FAINT, STYLE_ALERT };

enum { PAGE_MAX_COLUMNS = 16 };

struct column {
	const char *title;
	bool right_aligned;
	bool elastic; /* is cut short when the table is wider than the page */
};

struct line {
	enum line_style style;
	bool is_row;  /* of the open table */
	size_t start; /* in the page's text or, for such a row, in its cells */
	size_t cell_count;
};

/* Starts zeroed, but for the width. */
struct page {
	size_t width; /* 0 for no limit */
	struct line *lines;
	size_t count;
	size_t capacity;
	struct builder text; /* one string for each line */

	/* The open table. */
	struct builder cells; /* one string for each cell */
	size_t widths[PAGE_MAX_COLUMNS];
	const struct column *columns;
	size_t column_count;
	size_t table_start;
};

static inline const char *page_text(const struct page *page, size_t line)
{
	return (const char *)page->text.data + page->lines[line].start;
}

void page_line(struct page *page, enum line_style style, const char *format, ...) PRINTF_LIKE(3);
void page_blank(struct page *page);

/* Opens a table, with a header unless the first title is NULL. Lines may stand between its rows. */
void page_table(struct page *page, const struct column *columns, size_t count);
void page_row(struct page *page, enum line_style style);
void page_cell(struct page *page, const char *text);
void page_cellf(struct page *page, const char *format, ...) PRINTF_LIKE(2);
void page_end_table(struct page *page);

/* An empty page as wide as standard output's terminal, if there is one. */
struct page page_for_output(void);
/* Prints to standard output, and clears the page. */
void page_print(struct page *page);
void page_clear(struct page *page);

#endif
