#include "cli/board.h"

#include <math.h>
#include <time.h>

#include "cli/series.h"
#include "daemon/service/convert.h"

static struct board_row *row_for(struct board *board, const Pp__Series *series)
{
	char *tags = series_tags(series, NULL, '\n');
	char *key = text_printf("%d\n%s\n%s\n%s\n%s\n%s", series->origin, series->provider, series->name,
	                        series->meter_tags, series->instrument_tags, tags);
	free(tags);
	struct board_row *row;
	HASH_FIND_STR(board->rows, key, row);
	if (row) {
		free(key);
		return row;
	}
	row = allocated(calloc(1, sizeof(*row)));
	row->key = key;
	HASH_ADD_KEYPTR(hh, board->rows, key, strlen(key), row);
	return row;
}

static void remember(struct board_row *row, double value)
{
	if (row->history_count == BOARD_HISTORY)
		memmove(row->history, row->history + 1, --row->history_count * sizeof(value));
	row->history[row->history_count++] = value;
}

static void step(const struct board *board, struct board_row *row)
{
	const Pp__Series *series = row->series;
	bool restarted = series->kind == PP__SERIES__KIND__TOTAL && series->value < row->step_value;
	if (row->has_step && !restarted) {
		row->change = series->value - row->step_value;
		row->step_seconds = row->sample_at - row->step_at;
	} else {
		/* A round at another client's pace is only the starting point of our steps. */
		double share = series->interval_seconds / board->interval_seconds;
		bool is_our_pace = share > 0.9 && share < 2;
		row->change = is_our_pace ? series->change : 0;
		row->step_seconds = is_our_pace ? series->interval_seconds : 0;
	}
	row->due = row->has_step = true;
	row->step_value = series->value;
	row->step_at = row->sample_at;

	if (series->kind == PP__SERIES__KIND__GAUGE)
		remember(row, series->value);
	else if (series->kind == PP__SERIES__KIND__TOTAL && row->step_seconds > 0)
		remember(row, row->change / row->step_seconds);
}

static void take_series(struct board *board, const Pp__Series *series, double now)
{
	struct board_row *row = row_for(board, series);
	row->series = series;
	if (row->has_step && !series->fresh)
		return;
	row->sample_at = now - series->age_seconds;
	/* The round nearest to the wanted time is taken. */
	double slack = fmin(series->interval_seconds, board->interval_seconds) / 2;
	if (!row->has_step ||
	    row->sample_at - row->step_at >= board->interval_seconds - (slack > 0 ? slack : 0.5))
		step(board, row);
}

/* The catalogue has an order of its own, which the stable sort keeps. */
static int compare_rows(const struct board_row *a, const struct board_row *b)
{
	int order = strcmp(a->series->provider, b->series->provider);
	if (order ||
	    (a->series->origin == PP__SERIES__ORIGIN__CATALOGUE && a->series->origin == b->series->origin))
		return order;
	return strcmp(a->key, b->key);
}

static void drop(struct board *board, struct board_row *row)
{
	HASH_DEL(board->rows, row);
	free(row->key);
	free(row);
}

bool board_update(struct board *board, const Pp__Reply *reply, double now)
{
	struct board_row *row;
	struct board_row *next;
	HASH_ITER(hh, board->rows, row, next)
	{
		row->due = false;
		if (reply->n_processes)
			row->series = NULL;
	}
	if (reply->n_processes) {
		pp__reply__free_unpacked(board->latest, NULL);
		board->latest = message_copy(&reply->base);
		const Pp__Process *process = board_process(board);
		for (size_t i = 0; i < process->n_series; i++)
			take_series(board, process->series[i], now);
	}
	bool any_due = false;
	HASH_ITER(hh, board->rows, row, next)
	{
		if (!row->series) {
			drop(board, row);
			continue;
		}
		if (reply->last && row->sample_at > row->step_at)
			step(board, row);
		any_due |= row->due;
	}
	HASH_SORT(board->rows, compare_rows);
	return any_due;
}

void board_fini(struct board *board)
{
	while (board->rows)
		drop(board, board->rows);
	pp__reply__free_unpacked(board->latest, NULL);
}

double monotonic_seconds(void)
{
	return (double)monotonic_now_ns() / 1e9;
}
