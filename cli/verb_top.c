#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/client.h"
#include "cli/ranking.h"
#include "cli/series.h"
#include "cli/verbs.h"

static struct figure show_percent(double share)
{
	struct figure figure;
	snprintf(figure.text, sizeof(figure.text), "%.1f%%", 100 * share);
	return figure;
}

/* 44.0M for 44.0 MiB, so that the table fits in 80 columns. */
static struct figure show_size(double bytes)
{
	struct figure figure = text_bytes(bytes);
	char *space = strchr(figure.text, ' ');
	if (space) {
		space[0] = space[1];
		space[1] = '\0';
	}
	return figure;
}

static struct figure show_whole(double number)
{
	return text_abbreviated(rint(number));
}

/* X(title, how it is shown, counter, value or per_second) */
#define READINGS(X)                                       \
	X("CPU", show_percent, CPU_TIME, per_second)      \
	X("RSS", show_size, WORKING_SET, value)           \
	X("METHODS", show_whole, METHODS_JITTED, value)   \
	X("RATE", show_whole, METHODS_JITTED, per_second) \
	X("IL", show_size, IL_BYTES_JITTED, value)        \
	X("JIT", show_percent, TIME_IN_JIT, per_second)   \
	X("CODE", show_size, CODE_BYTES_LIVE, value)      \
	X("PITCHED", show_whole, METHODS_PITCHED, value)

enum { COLUMN_PID, COLUMN_NAME, COLUMN_RUNTIME, COLUMN_FIRST_READING };

#define AS_COLUMN(title, how, ...) {title, .show = how},
static const struct ranking_column columns[] = {{"PID", text_exact, .ascending = true},
                                                {"NAME", .elastic = true},
                                                {.title = "RUNTIME"},
                                                READINGS(AS_COLUMN)};

#define AS_SOURCE(title, how, counter, member) {COUNTER_##counter, offsetof(struct reading, member)},
static const struct {
	enum counter_id counter;
	size_t member;
} sources[] = {READINGS(AS_SOURCE)};

struct top {
	const struct options *options;
	struct ranking ranking;
	Pp__Reply *latest;
};

static union ranking_cell cell_of(const void *item, size_t column)
{
	const Pp__Process *process = item;
	switch (column) {
	case COLUMN_PID:
		return (union ranking_cell){.number = process->pid};
	case COLUMN_NAME:
		return (union ranking_cell){.text = process->name};
	case COLUMN_RUNTIME:
		return (union ranking_cell){.text = process->runtime};
	default:
		column -= COLUMN_FIRST_READING;
		struct reading reading = process_reading(process, sources[column].counter);
		return (union ranking_cell){.number = *(double *)((char *)&reading + sources[column].member)};
	}
}

static size_t sort(const struct top *top)
{
	return ranking_sort(&top->ranking, top->latest->processes, top->latest->n_processes,
	                    top->options->limit);
}

static void lay_out(void *context, struct page *page)
{
	const struct top *top = context;
	if (!top->latest) {
		page_line(page, STYLE_FAINT, "Looking for runtimes...");
		return;
	}
	size_t count = top->latest->n_processes;
	page_line(page, STYLE_TITLE, "%s  %zu runtime%s, sorted by %s",
	          text_clock(top->latest->unix_ns, false).text, count, count == 1 ? "" : "s",
	          columns[top->ranking.sort_column].title);
	ranking_lay_out(&top->ranking, page, top->latest->processes, sort(top));
}

static void on_key(void *context, int key)
{
	struct ranking *ranking = &((struct top *)context)->ranking;
	if (key == '>' || key == '<')
		ranking->sort_column += key == '>' ? 1 : ranking->column_count - 1;
	ranking->sort_column %= ranking->column_count;
}

static void on_reply(void *context, const Pp__Reply *reply)
{
	struct top *top = context;
	if (reply->last)
		return;
	pp__reply__free_unpacked(top->latest, NULL);
	top->latest = reply_copy(reply);
	if (top->options->format == FORMAT_JSONL) {
		Pp__Reply shown = *top->latest;
		shown.n_processes = sort(top);
		print_json(json_pack("{s:I, s:o}", "unix_ns", (json_int_t)reply->unix_ns, "processes",
		                     processes_json(&shown)));
	} else if (!screen_is_open()) {
		struct page page = page_for_output();
		lay_out(top, &page);
		page_blank(&page);
		page_print(&page);
	}
}

int verb_top(const struct options *options)
{
	struct top top = {options, {columns, ARRAY_LENGTH(columns), cell_of, COLUMN_FIRST_READING}, NULL};
	ranking_choose(&top.ranking, options->sort);
	struct view view = {lay_out, on_key, "< > sort", &top};
	int status = client_run(options,
	                        &(struct exchange){.request = request_for(PP__REQUEST__VERB__WATCH),
	                                           .on_reply = on_reply,
	                                           .context = &top,
	                                           .view = options->format == FORMAT_TEXT ? &view : NULL});
	pp__reply__free_unpacked(top.latest, NULL);
	return status;
}
