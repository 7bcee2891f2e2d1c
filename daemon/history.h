/* A process's last minutes, for the page's charts: the level of some gauges and the rate of some totals. */
#ifndef PITCHPIPE_DAEMON_HISTORY_H
#define PITCHPIPE_DAEMON_HISTORY_H

#include <jansson.h>

#include "daemon/collect/sample.h"

enum { HISTORY_COLUMNS = 8, HISTORY_ROWS = 120 };

/* Starts zeroed. Most values are the same from one second to the next, so only changes are kept. */
struct history {
	uint64_t row_count; /* ever recorded */
	uint64_t last_ns;
	struct history_total {
		uint64_t at_ns;
		double value;
	} last_totals[HISTORY_COLUMNS];
	struct history_row {
		uint32_t monotonic_ms; /* wraps */
		float values[HISTORY_COLUMNS];
	} dropped, latest; /* the row before the oldest, and the newest */
	uint8_t *changes;  /* for each row: its time, a bit for each column that changed, and those values */
	size_t size;
};

void history_fini(struct history *history);

/* Takes about one row a second, however often it is called. */
void history_record(struct history *history, const struct series_set *series);

/* {"columns": ["time", NAME...], "rows": [[unix ms, value or null...]]} from row `*next` on, which it
 * advances. */
json_t *history_json(const struct history *history, uint64_t *next);

#endif
