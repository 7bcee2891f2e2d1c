/*
 * Follows a process's series from reply to reply, at the pace that this client asked for.
 * A session is shared, so rounds may come faster: changes are taken from the totals, and add up exactly.
 */
#ifndef CLI_BOARD_H
#define CLI_BOARD_H

#include <stdbool.h>
#include <uthash.h>

#include "proto/bytes.h"
#include "proto/control.pb-c.h"

enum { BOARD_HISTORY = 24 };

struct board_row {
	const Pp__Series *series;      /* in the board's latest reply */
	bool due;                      /* it has a new step since the reply before */
	double change;                 /* of the value, over the last step */
	double step_seconds;           /* 0 while the change is unknown */
	double history[BOARD_HISTORY]; /* oldest first: a total's rate, or a gauge's level */
	size_t history_count;

	bool has_step;
	double step_value;
	double step_at; /* the process's uptime at the last step, and at the last value seen */
	double sample_at;
	UT_hash_handle hh;
	char key[];
};

/* Starts zeroed, but for the interval. */
struct board {
	double interval_seconds;
	Pp__Reply *latest;
	uint64_t received_ns; /* when that came, on the monotonic clock */
	struct builder key;   /* scratch */
	bool has_new_rows;
	struct board_row *rows; /* by provider, then by name */
};

/*
 * Returns whether any row is due. The last reply makes due whatever has not been reported yet.
 * Times are the sender's, so neither a step of the wall clock nor a backlog of replies changes a rate.
 */
bool board_update(struct board *board, const Pp__Reply *reply);
/* Seconds since the row's last value was sampled. */
double board_age(const struct board *board, const struct board_row *row);
void board_fini(struct board *board);

/* NULL before the first sample. */
static inline const Pp__Process *board_process(const struct board *board)
{
	return board->latest ? board->latest->processes[0] : NULL;
}

static inline struct board_row *board_next(const struct board_row *row)
{
	return row->hh.next;
}

#endif
