#include "daemon/history.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/log.h"
#include "daemon/service/convert.h"
#include "daemon/service/json.h"
#include "proto/counters.h"

enum { LEAST_SPACING_NS = 900000000, ALLOCATION_STEP = 256 };

_Static_assert(HISTORY_COLUMNS <= 8, "a row's changes are marked in one byte");

static const enum counter_id columns[HISTORY_COLUMNS] = {COUNTER_IL_BYTES_JITTED,     COUNTER_METHODS_JITTED,
                                                         COUNTER_TIME_IN_JIT,         COUNTER_CODE_BYTES_LIVE,
                                                         COUNTER_CODE_BYTES_RESIDENT, COUNTER_CODE_BUDGET,
                                                         COUNTER_CODE_BYTES_MAPPED,   COUNTER_CPU_TIME};

void history_fini(struct history *history)
{
	free(history->changes);
}

/* By the sample's own clock, since a row may be recorded well after it. None across a total's restart. */
static float rate(struct history_total *last, const struct series *total, float last_rate)
{
	if (total->updated_ns <= last->at_ns)
		return last_rate;
	double change = last->at_ns && total->value >= last->value ? total->value - last->value : NAN;
	double elapsed = (double)(total->updated_ns - last->at_ns) / 1e9;
	*last = (struct history_total){total->updated_ns, total->value};
	return (float)(change / elapsed);
}

/* Turns a row into the next, and returns where that one's changes end. */
static const uint8_t *apply(struct history_row *row, const uint8_t *changes)
{
	memcpy(&row->monotonic_ms, changes, sizeof(row->monotonic_ms));
	changes += sizeof(row->monotonic_ms);
	uint8_t changed = *changes++;
	for (size_t i = 0; i < HISTORY_COLUMNS; i++) {
		if (changed >> i & 1) {
			memcpy(&row->values[i], changes, sizeof(float));
			changes += sizeof(float);
		}
	}
	return changes;
}

static void append(struct history *history, const struct history_row *row)
{
	uint8_t changes[sizeof(*row) + 1];
	uint8_t *changed = mempcpy(changes, &row->monotonic_ms, sizeof(row->monotonic_ms)),
	        *end = changed + 1;
	*changed = 0;
	for (size_t i = 0; i < HISTORY_COLUMNS; i++) {
		float now = row->values[i], before = history->latest.values[i];
		if (now != before && !(isnan(now) && isnan(before))) {
			*changed |= (uint8_t)(1U << i);
			end = mempcpy(end, &now, sizeof(now));
		}
	}
	history->latest = *row;

	size_t added = (size_t)(end - changes), steps = history->size / ALLOCATION_STEP;
	if (history->row_count++ >= HISTORY_ROWS) {
		const uint8_t *rest = apply(&history->dropped, history->changes);
		history->size -= (size_t)(rest - history->changes);
		memmove(history->changes, rest, history->size);
	}
	size_t steps_needed = (history->size + added) / ALLOCATION_STEP;
	if (!history->changes || steps_needed != steps)
		history->changes = must(realloc(history->changes, (steps_needed + 1) * ALLOCATION_STEP));
	memcpy(history->changes + history->size, changes, added);
	history->size += added;
}

void history_record(struct history *history, const struct series_set *series)
{
	uint64_t now_ns = monotonic_now_ns();
	if (history->row_count && now_ns - history->last_ns < LEAST_SPACING_NS)
		return;
	history->last_ns = now_ns;

	struct history_row row = {.monotonic_ms = (uint32_t)(now_ns / 1000000)};
	for (size_t i = 0; i < HISTORY_COLUMNS; i++) {
		const struct series *found = series_find(series, counter_catalogue[columns[i]].name);
		if (!found)
			row.values[i] = NAN;
		else if (counter_is_total(columns[i]))
			row.values[i] = rate(&history->last_totals[i], found, history->latest.values[i]);
		else
			row.values[i] = (float)found->value;
	}
	append(history, &row);
}

json_t *history_json(const struct history *history, uint64_t *next)
{
	json_t *names = json_pack("[s]", "time");
	for (size_t i = 0; i < HISTORY_COLUMNS; i++)
		json_array_append_new(names, json_string(counter_catalogue[columns[i]].name));

	uint64_t now_ns = monotonic_now_ns();
	json_t *rows = json_array();
	uint64_t unix_ms = unix_ns_at(now_ns) / 1000000;
	struct history_row row = history->dropped;
	const uint8_t *changes = history->changes;
	for (uint64_t number = history->row_count > HISTORY_ROWS ? history->row_count - HISTORY_ROWS : 0;
	     number < history->row_count; number++) {
		changes = apply(&row, changes);
		if (number < *next)
			continue;
		uint32_t age_ms = (uint32_t)(now_ns / 1000000) - row.monotonic_ms;
		json_t *values = json_pack("[I]", (json_int_t)(unix_ms - age_ms));
		for (size_t i = 0; i < HISTORY_COLUMNS; i++)
			json_array_append_new(values, number_json(row.values[i]));
		json_array_append_new(rows, values);
	}
	*next = history->row_count;
	return json_pack("{s:o,s:o}", "columns", names, "rows", rows);
}
