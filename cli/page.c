#include "cli/page.h"

#include <assert.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "cli/text.h"

enum { COLUMN_GAP = 2, NARROWEST_ELASTIC_COLUMN = 12 };

static void add_line(struct page *page, struct line line)
{
	if (page->count == page->capacity) {
		page->capacity = page->capacity * 2 + 32;
		page->lines = allocated(reallocarray(page->lines, page->capacity, sizeof(line)));
	}
	page->lines[page->count++] = line;
}

__attribute__((format(printf, 1, 0))) static char *disarmed(const char *format, va_list arguments)
{
	char *text = NULL;
	text_disarm(allocated(vasprintf(&text, format, arguments) < 0 ? NULL : text));
	return text;
}

void page_line(struct page *page, enum line_style style, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	add_line(page, (struct line){.style = style, .text = disarmed(format, arguments)});
	va_end(arguments);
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
	if (!columns[0].title)
		return;
	page_row(page, STYLE_HEADER);
	for (size_t i = 0; i < count; i++)
		page_cell(page, columns[i].title);
}

void page_row(struct page *page, enum line_style style)
{
	add_line(page, (struct line){.style = style, .text = allocated(strdup("")), .is_row = true});
}

void page_cellf(struct page *page, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	char *cell = disarmed(format, arguments);
	va_end(arguments);

	struct line *row = &page->lines[page->count - 1];
	char *before = row->text;
	row->text = text_printf("%s%s\t", before, cell);
	free(before);
	free(cell);
}

void page_cell(struct page *page, const char *text)
{
	page_cellf(page, "%s", text);
}

static void widen_for_row(const struct page *page, const char *row, size_t *widths)
{
	char *copy = allocated(strdup(row));
	char *rest = copy;
	for (size_t i = 0; i < page->column_count && rest; i++) {
		size_t width = text_width(strsep(&rest, "\t"));
		widths[i] = width > widths[i] ? width : widths[i];
	}
	free(copy);
}

/* Takes what is too much from the widest elastic column, one terminal column at a time. */
static void shrink_to_page(const struct page *page, size_t *widths)
{
	size_t total = COLUMN_GAP * (page->column_count - 1);
	for (size_t i = 0; i < page->column_count; i++)
		total += widths[i];
	for (; page->width && total > page->width; total--) {
		size_t *widest = NULL;
		for (size_t i = 0; i < page->column_count; i++)
			if (page->columns[i].elastic &&
			    widths[i] > (widest ? *widest : NARROWEST_ELASTIC_COLUMN))
				widest = &widths[i];
		if (!widest)
			return;
		--*widest;
	}
}

static void align_row(const struct page *page, struct line *row, const size_t *widths)
{
	char *aligned = NULL;
	size_t length = 0;
	FILE *out = allocated(open_memstream(&aligned, &length));
	char *rest = row->text;
	for (size_t i = 0; i < page->column_count && rest; i++) {
		char *cell = strsep(&rest, "\t");
		text_elide(cell, widths[i]);
		int padding = (int)(widths[i] - text_width(cell));
		int before = page->columns[i].right_aligned ? padding : 0;
		fprintf(out, "%*s%s%*s", before, "", cell, padding - before + COLUMN_GAP, "");
	}
	fclose(out);
	while (length > 0 && aligned[length - 1] == ' ')
		aligned[--length] = '\0';
	free(row->text);
	row->text = aligned;
	row->is_row = false;
}

void page_end_table(struct page *page)
{
	size_t widths[PAGE_MAX_COLUMNS] = {0};
	for (size_t i = page->table_start; i < page->count; i++)
		if (page->lines[i].is_row)
			widen_for_row(page, page->lines[i].text, widths);
	shrink_to_page(page, widths);
	for (size_t i = page->table_start; i < page->count; i++)
		if (page->lines[i].is_row)
			align_row(page, &page->lines[i], widths);
}

struct page page_for_output(void)
{
	struct winsize window;
	return (struct page){.width = ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 ? window.ws_col : 0};
}

void page_print(struct page *page)
{
	for (size_t i = 0; i < page->count; i++)
		puts(page->lines[i].text);
	page_clear(page);
	output_flush();
}

void page_clear(struct page *page)
{
	for (size_t i = 0; i < page->count; i++)
		free(page->lines[i].text);
	free(page->lines);
	*page = (struct page){.width = page->width};
}

void output_flush(void)
{
	if (fflush(stdout) == 0 && !ferror(stdout))
		return;
	if (errno == EPIPE)
		exit(EXIT_SUCCESS);
	die(EXIT_BROKEN, "cannot write the output: %s", strerror(errno));
}
