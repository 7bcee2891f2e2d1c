#include <locale.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "cli/board.h"
#include "cli/page.h"
#include "cli/text.h"
#include "daemon/service/parse.h"

static void sizes_are_read_as_typed(void **state)
{
	(void)state;
	static const struct {
		const char *text;
		uint64_t bytes;
	} good[] = {{"4096", 4096},   {"256K", 262144}, {" 1.5 MiB\r", 1572864},
	            {"2mb", 2097152}, {"None", 0},      {"0", 0}};
	static const char *const bad[] = {"",     "K",   "-1",    "1,5M",     "1e3",
	                                  "0x10", "nan", "1.2.3", "5 apples", "9999999G"};
	uint64_t bytes;
	for (size_t i = 0; i < ARRAY_LENGTH(good); i++) {
		assert_null(parse_size(good[i].text, &bytes));
		assert_int_equal(bytes, good[i].bytes);
	}
	for (size_t i = 0; i < ARRAY_LENGTH(bad); i++)
		assert_non_null(parse_size(bad[i], &bytes));
}

static void durations_are_read_as_typed(void **state)
{
	(void)state;
	static const struct {
		const char *text;
		double seconds;
	} good[] = {{"90", 90},       {"500ms", 0.5},         {"1.5 m", 90},
	            {"00:01:05", 65}, {"01:00:00:02", 86402}, {"1.00:00:02", 86402}};
	static const char *const bad[] = {"", "0", "01:30", "1:2:3:4:5", "1::2", "-3", "00:00:01x", "soon"};
	double seconds;
	for (size_t i = 0; i < ARRAY_LENGTH(good); i++) {
		assert_null(parse_duration(good[i].text, &seconds));
		assert_float_equal(seconds, good[i].seconds, 0);
	}
	for (size_t i = 0; i < ARRAY_LENGTH(bad); i++)
		assert_non_null(parse_duration(bad[i], &seconds));
}

static void figures_are_spelled(void **state)
{
	(void)state;
	assert_string_equal(text_number(-1234567.25).text, "-1,234,567.25");
	assert_string_equal(text_number(100).text, "100");
	assert_string_equal(text_number(0).text, "0");
	assert_string_equal(text_number(0.0504).text, "0.05");
	assert_string_equal(text_number(999.9996).text, "1,000");
	assert_string_equal(text_number(-9e17).text, "-900,000,000,000,000,000");
	assert_string_equal(text_bytes(1e300).text, "9.09e+287 TiB");
	assert_string_equal(text_exact(-1234).text, "-1234");
	assert_string_equal(text_number(0.00004).text, "4e-05");
	assert_string_equal(text_abbreviated(12345678).text, "12.3M");
	assert_string_equal(text_bytes(512).text, "512 B");
	assert_string_equal(text_bytes(1048575).text, "1.00 MiB");
	assert_string_equal(text_seconds(0.0123).text, "12.3 ms");
	assert_string_equal(text_exact(0.1).text, "0.1");
	assert_string_equal(text_exact(0.1 + 0.2).text, "0.30000000000000004");
}

static void steering_characters_are_disarmed(void **state)
{
	(void)state;
	struct builder out = {0};
	assert_string_equal(text_add_disarmed(&out, "a\033[2J\u2028\u200f\u061c日本é–"), "a?[2J???日本é–");
	assert_string_equal(text_add_disarmed(&out, "\xC2\x9B \x9B \xC0\x9B \xE6\x97"),
	                    "? \ufffd \ufffd \ufffd");
	builder_fini(&out);
}

static void tables_align_wide_text_and_fit_the_page(void **state)
{
	(void)state;
	static const struct column columns[] = {{"NAME", .elastic = true}, {"N", .right_aligned = true}};
	assert_non_null(setlocale(LC_CTYPE, "C.UTF-8"));
	struct page page = {.width = 17};
	page_table(&page, columns, ARRAY_LENGTH(columns));
	page_row(&page, STYLE_PLAIN);
	page_cell(&page, "日本\t");
	page_cell(&page, "7");
	page_row(&page, STYLE_PLAIN);
	page_cell(&page, "a name that is far too long");
	page_cell(&page, "123");
	page_end_table(&page);
	assert_string_equal(page_text(&page, 0), "NAME            N");
	assert_string_equal(page_text(&page, 1), "日本?           7");
	assert_string_equal(page_text(&page, 2), "a name~ long  123");
	page_clear(&page);
}

/* A total that rises by 10 in each one-second round. */
static bool feed_round(struct board *board, int second)
{
	Pp__Series series = PP__SERIES__INIT;
	series.kind = PP__SERIES__KIND__TOTAL;
	series.value = 1000 + 10 * second;
	series.change = 10;
	series.interval_seconds = second ? 1 : 0;
	series.fresh = true;
	Pp__Process process = PP__PROCESS__INIT;
	process.n_series = 1;
	process.series = (Pp__Series *[]){&series};
	Pp__Reply reply = PP__REPLY__INIT;
	reply.n_processes = 1;
	reply.processes = (Pp__Process *[]){&process};
	process.uptime_seconds = second + (second % 2 ? 0.02 : -0.02);
	return board_update(board, &reply);
}

static void faster_rounds_are_summed_and_none_is_lost(void **state)
{
	(void)state;
	struct board board = {.interval_seconds = 3};
	assert_true(feed_round(&board, 0));
	assert_float_equal(board.rows->step_seconds, 0, 0);
	for (int second = 1; second <= 7; second++) {
		assert_int_equal(feed_round(&board, second), second % 3 == 0);
		if (board.rows->due)
			assert_float_equal(board.rows->change, 30, 0);
	}
	Pp__Reply ending = PP__REPLY__INIT;
	ending.last = true;
	assert_true(board_update(&board, &ending));
	assert_float_equal(board.rows->change, 10, 0);
	board_fini(&board);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
	        cmocka_unit_test(sizes_are_read_as_typed),
	        cmocka_unit_test(durations_are_read_as_typed),
	        cmocka_unit_test(figures_are_spelled),
	        cmocka_unit_test(steering_characters_are_disarmed),
	        cmocka_unit_test(tables_align_wide_text_and_fit_the_page),
	        cmocka_unit_test(faster_rounds_are_summed_and_none_is_lost),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
