/*
 * Follows a process's series from reply to reply, at the pace that this client asked for.
 * A session is shared, so rounds may come faster: changes are taken from the totals, and add up exactly.
 */
#ifndef CLI_BOARD_H
#define CLI_BOARD_H

#include <stdbool.h>
#include <uthash.h>

#include "proto/control.pb-c.h"

enum { BOARD_HISTORY = 24 };

struct board_row {
	const Pp__Series *series;      /* in the board's latest reply */
	bool due;                      /* it has a new step since the reply before */
	double change;                 /* of the value, over the last step */
	double step_seconds;           /* 0 while the change is unknown */
	double history[BOARD_HISTORY]; /* oldest first: a total's rate, or a gauge's level */
	size_t history_count;

	char *key;
	bool has_step;
	double step_value;
	double step_at; /* the sample times of the last step and of the last value seen */
	double sample_at;
	UT_hash_handle hh;
};

/* Starts zeroed, but for the interval. */
struct board {
	double interval_seconds;
	Pp__Reply *latest;
	struct board_row *rows; /* by provider, then by name */
};

/*
 * Takes a reply that came at `now`, in seconds on a monotonic clock. The last reply makes due whatever has
 * not been reported yet. Returns whether any row is due.
 */
bool board_update(struct board *board, const Pp__Reply *reply, double now);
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

double monotonic_seconds(void);

#endif
