#include "cli/page.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "cli/output.h"
#include "cli/text.h"

enum { COLUMN_GAP = 2, NARROWEST_ELASTIC_COLUMN = 12 };
/* A longer cell sticks out, since padding every row to it would multiply the page's size. */
enum { WIDEST_COLUMN = 256 };

static void add_line(struct page *page, struct line line)
{
	if (page->count == page->capacity) {
		page->capacity = page->capacity * 2 + 32;
		page->lines = allocated(reallocarray(page->lines, page->capacity, sizeof(line)));
	}
	page->lines[page->count++] = line;
}

void page_line(struct page *page, enum line_style style, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	char *text = text_vprintf(format, arguments);
	va_end(arguments);
	add_line(page, (struct line){.style = style, .start = page->text.size});
	text_add_disarmed(&page->text, text);
	free(text);
}

void page_blank(struct page *page)
{
	page_line(page, STYLE_PLAIN, "%s", "");
}

void page_table(struct page *page, const struct column *columns, size_t count)
{
	assert(count <= PAGE_MAX_COLUMNS);
	page->columns = columns;
	page->column_count = count;
	page->table_start = page->count;
	memset(page->widths, 0, sizeof(page->widths));
	if (!columns[0].title)
		return;
	page_row(page, STYLE_HEADER);
	for (size_t i = 0; i < count; i++)
		page_cell(page, columns[i].title);
}

void page_row(struct page *page, enum line_style style)
{
	add_line(page, (struct line){.style = style, .start = page->cells.size, .is_row = true});
}

void page_cell(struct page *page, const char *text)
{
	size_t column = page->lines[page->count - 1].cell_count++;
	assert(column < page->column_count);
	size_t width = text_width(text_add_disarmed(&page->cells, text));
	if (width > page->widths[column] && (page->width || width <= WIDEST_COLUMN))
		page->widths[column] = width;
}

void page_cellf(struct page *page, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	char *text = text_vprintf(format, arguments);
	va_end(arguments);
	page_cell(page, text);
	free(text);
}

/* Takes what is too much from the widest elastic column, one terminal column at a time. */
static void shrink_to_page(struct page *page)
{
	size_t total = COLUMN_GAP * (page->column_count - 1);
	for (size_t i = 0; i < page->column_count; i++)
		total += page->widths[i];
	for (; page->width && total > page->width; total--) {
		size_t *widest = NULL;
		for (size_t i = 0; i < page->column_count; i++)
			if (page->columns[i].elastic &&
			    page->widths[i] > (widest ? *widest : NARROWEST_ELASTIC_COLUMN))
				widest = &page->widths[i];
		if (!widest)
			return;
		--*widest;
	}
}

static void align_row(struct page *page, struct line *row)
{
	size_t next = row->start;
	size_t spaces = 0; /* owed to the next cell that has text */
	row->start = page->text.size;
	row->is_row = false;
	for (size_t i = 0; i < row->cell_count; i++) {
		char *cell = (char *)page->cells.data + next;
		next += strlen(cell) + 1;
		if (page->width)
			text_elide(cell, page->widths[i]);
		size_t width = text_width(cell);
		size_t padding = width < page->widths[i] ? page->widths[i] - width : 0;
		size_t before = page->columns[i].right_aligned ? padding : 0;
		spaces += before;
		if (*cell) {
			memset(allocated(builder_extend(&page->text, spaces)), ' ', spaces);
			text_add(&page->text, cell);
			spaces = 0;
		}
		spaces += padding - before + COLUMN_GAP;
	}
	text_add_disarmed(&page->text, "");
}

void page_end_table(struct page *page)
{
	shrink_to_page(page);
	for (size_t i = page->table_start; i < page->count; i++)
		if (page->lines[i].is_row)
			align_row(page, &page->lines[i]);
	builder_fini(&page->cells);
}

struct page page_for_output(void)
{
	struct winsize window;
	return (struct page){.width = ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 ? window.ws_col : 0};
}

void page_print(struct page *page)
{
	struct builder out = {0};
	for (size_t i = 0; i < page->count; i++) {
		builder_bytes(&out, page_text(page, i), strlen(page_text(page, i)));
		builder_u8(&out, '\n');
	}
	page_clear(page);
	output_print_built(&out);
	builder_fini(&out);
}

void page_clear(struct page *page)
{
	free(page->lines);
	builder_fini(&page->text);
	*page = (struct page){.width = page->width};
}
