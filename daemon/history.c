#include "daemon/history.h"

#include <math.h>

#include "daemon/service/convert.h"
#include "daemon/service/json.h"
#include "proto/counters.h"

enum { LEAST_SPACING_NS = 900000000 };

static const enum counter_id columns[HISTORY_COLUMNS] = {COUNTER_IL_BYTES_JITTED,     COUNTER_METHODS_JITTED,
                                                         COUNTER_TIME_IN_JIT,         COUNTER_CODE_BYTES_LIVE,
                                                         COUNTER_CODE_BYTES_RESIDENT, COUNTER_CODE_BUDGET,
                                                         COUNTER_CODE_BYTES_MAPPED,   COUNTER_CPU_TIME};

/* By the sample's own clock, since a row may be recorded well after it. */
static double rate(struct history_total *last, const struct series *total)
{
	if (total->updated_ns > last->at_ns) {
		double elapsed = last->at_ns ? (double)(total->updated_ns - last->at_ns) / 1e9 : NAN;
		*last = (struct history_total){total->updated_ns, total->value,
		                               (total->value - last->value) / elapsed};
	}
	return last->rate;
}

void history_record(struct history *history, const struct series_set *series)
{
	uint64_t now_ns = monotonic_now_ns();
	if (history->row_count && now_ns - history->last_ns < LEAST_SPACING_NS)
		return;

	struct history_row *row = &history->rows[history->row_count++ % HISTORY_ROWS];
	row->monotonic_ms = (uint32_t)(now_ns / 1000000);
	history->last_ns = now_ns;
	for (size_t i = 0; i < HISTORY_COLUMNS; i++) {
		const struct series *found = series_find(series, counter_catalogue[columns[i]].name);
		row->values[i] =
		        !found ? NAN
		               : (float)(counter_is_total(columns[i]) ? rate(&history->last_totals[i], found)
		                                                      : found->value);
	}
}

json_t *history_json(const struct history *history, uint64_t *next)
{
	json_t *names = json_pack("[s]", "time");
	for (size_t i = 0; i < HISTORY_COLUMNS; i++)
		json_array_append_new(names, json_string(counter_catalogue[columns[i]].name));

	uint64_t now_ns = monotonic_now_ns();
	json_t *rows = json_array();
	if (history->row_count - *next > HISTORY_ROWS)
		*next = history->row_count - HISTORY_ROWS;
	for (; *next < history->row_count; ++*next) {
		const struct history_row *row = &history->rows[*next % HISTORY_ROWS];
		uint32_t age_ms = (uint32_t)(now_ns / 1000000) - row->monotonic_ms;
		json_t *values = json_pack("[I]", (json_int_t)(unix_ns_at(now_ns) / 1000000 - age_ms));
		for (size_t i = 0; i < HISTORY_COLUMNS; i++)
			json_array_append_new(values, number_json(row->values[i]));
		json_array_append_new(rows, values);
	}
	return json_pack("{s:o,s:o}", "columns", names, "rows", rows);
}
