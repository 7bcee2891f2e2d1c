#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <math.h>
#include <stdlib.h>

#include "daemon/collect/series.h"
#include "daemon/collect/support.h"
#include "daemon/history.h"

enum { ROUNDS = 5 * HISTORY_ROWS, METHODS_COLUMN = 2, LIVE_COLUMN = 4, MAPPED_COLUMN = 7 };

static void expect_cell(const json_t *row, size_t column, double value)
{
	const json_t *cell = json_array_get(row, column);
	assert_true(isnan(value) ? json_is_null(cell)
	                         : json_is_number(cell) && json_number_value(cell) == value);
}

/* Busy and idle stretches take turns, so that the rows grow and shrink. */
static void the_last_rows_read_back_as_recorded(void **state)
{
	(void)state;
	struct series_set set = {0};
	struct series_store store;
	struct history history = {0};
	uint64_t dropped = 0, next = 0;
	series_init(&store, &set, 1, &dropped);
	double rates[ROUNDS], levels[ROUNDS], total = 0;
	unsigned seed = 1;
	for (size_t round = 0; round < ROUNDS; round++) {
		bool busy = round / 150 % 2 == 0, restarts = round == 70;
		int step = busy ? rand_r(&seed) % 3 : 0;
		total = restarts ? 0 : total + 2 * step;
		rates[round] = round && !restarts ? (double)step : NAN;
		levels[round] = busy ? rand_r(&seed) % 3 : 7;
		uint64_t now_ns = 2 * (round + 1) * NS_PER_SECOND;
		series_put(&store, series_row(&store, COUNTER_METHODS_JITTED, SOURCE_DIRECT), total, now_ns);
		series_put(&store, series_row(&store, COUNTER_CODE_BYTES_LIVE, SOURCE_DIRECT), levels[round],
		           now_ns);
		history.last_ns = 0;
		history_record(&history, &set);

		json_t *news = history_json(&history, &next), *all = history_json(&history, &(uint64_t){0});
		assert_int_equal(json_array_size(json_object_get(news, "rows")), 1);
		const json_t *rows = json_object_get(all, "rows");
		size_t count = json_array_size(rows);
		assert_int_equal(count, round < HISTORY_ROWS ? round + 1 : HISTORY_ROWS);
		for (size_t i = 0; i < count; i++) {
			expect_cell(json_array_get(rows, i), METHODS_COLUMN, rates[round + 1 - count + i]);
			expect_cell(json_array_get(rows, i), LIVE_COLUMN, levels[round + 1 - count + i]);
			expect_cell(json_array_get(rows, i), MAPPED_COLUMN, NAN);
		}
		json_decref(news);
		json_decref(all);
	}
	assert_in_range(history.size, 0, 6 * HISTORY_ROWS);
	history_fini(&history);
	series_fini(&store);
}

int main(void)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(the_last_rows_read_back_as_recorded)};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
