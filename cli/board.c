#include "cli/board.h"

#include <math.h>

#include "cli/base.h"
#include "daemon/service/convert.h"

static void add_to_key(struct builder *key, const char *part)
{
	builder_bytes(key, part, strlen(part) + 1);
}

static struct board_row *row_for(struct board *board, const Pp__Series *series)
{
	struct builder *key = &board->key;
	key->size = 0;
	builder_u8(key, (uint8_t)series->origin);
	add_to_key(key, series->provider);
	add_to_key(key, series->name);
	add_to_key(key, series->meter_tags);
	add_to_key(key, series->instrument_tags);
	for (size_t i = 0; i < series->n_tags; i++) {
		add_to_key(key, series->tags[i]->key);
		add_to_key(key, series->tags[i]->value);
	}
	const uint8_t *bytes = allocated(key->failed ? NULL : key->data);
	struct board_row *row;
	HASH_FIND(hh, board->rows, bytes, key->size, row);
	if (row)
		return row;
	row = allocated(calloc(1, sizeof(*row) + key->size));
	memcpy(row->key, bytes, key->size);
	HASH_ADD_KEYPTR(hh, board->rows, row->key, key->size, row);
	board->has_new_rows = true;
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
	order = memcmp(a->key, b->key, a->hh.keylen < b->hh.keylen ? a->hh.keylen : b->hh.keylen);
	return order ? order : (int)a->hh.keylen - (int)b->hh.keylen;
}

static void drop(struct board *board, struct board_row *row)
{
	HASH_DEL(board->rows, row);
	free(row);
}

bool board_update(struct board *board, const Pp__Reply *reply)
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
		board->received_ns = monotonic_now_ns();
		const Pp__Process *process = board_process(board);
		for (size_t i = 0; i < process->n_series; i++)
			take_series(board, process->series[i], process->uptime_seconds);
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
	if (board->has_new_rows)
		HASH_SORT(board->rows, compare_rows);
	board->has_new_rows = false;
	return any_due;
}

void board_fini(struct board *board)
{
	while (board->rows)
		drop(board, board->rows);
	pp__reply__free_unpacked(board->latest, NULL);
	builder_fini(&board->key);
}

double board_age(const struct board *board, const struct board_row *row)
{
	return row->series->age_seconds + (double)(monotonic_now_ns() - board->received_ns) / 1e9;
}
