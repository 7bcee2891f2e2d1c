/* Selections, tags, names and the store's limits. */
#include <stdio.h>

#include "daemon/collect/selection.h"
#include "daemon/collect/series.h"
#include "daemon/collect/tags.h"
#include "tests/unit/collect/support.h"

static struct series_set set;
static struct series_store store;
static uint64_t dropped;

static int open_store(void **state)
{
	(void)state;
	set = (struct series_set){0};
	dropped = 0;
	series_init(&store, &set, 1, &dropped);
	return 0;
}

static int close_store(void **state)
{
	(void)state;
	series_fini(&store);
	return 0;
}

static bool selects(const char *text, enum metric_origin origin, const char *provider, const char *name)
{
	struct selection selection;
	char reason[HOST_REASON_SIZE];
	assert_true(selection_parse(&selection, text, reason));
	struct metric metric = {.origin = origin, .provider = provider, .name = name};
	bool found = false;
	for (size_t i = 0; i < selection.count; i++)
		found |= selection_entry_matches(&selection.entries[i], &metric);
	selection_fini(&selection);
	return found;
}

static void selections_follow_dotnet_counters(void **state)
{
	(void)state;
	assert_true(selects("A[x,y],B", METRIC_METER, "A", "y"));
	assert_false(selects("A[x,y],B", METRIC_METER, "A", "z"));
	assert_true(selects("A[x,y],B", METRIC_EVENT_COUNTER, "B", "z"));
	assert_true(selects(" a [ x , y ] , b,\r\n", METRIC_METER, "A", "y"));
	assert_true(selects("A[]", METRIC_METER, "A", "z"));
	assert_true(selects("Shop.*", METRIC_METER, "Shop.Cart", "z"));
	assert_false(selects("Shop", METRIC_METER, "Shop.Cart", "z"));
	assert_true(selects("EventCounters\\A", METRIC_EVENT_COUNTER, "A", "z"));
	assert_false(selects("EventCounters\\A", METRIC_METER, "A", "z"));
}

static int parse_selection(const uint8_t *bytes, size_t size)
{
	SCOPED_TEXT text = strndup((const char *)bytes, size);
	struct selection selection;
	char reason[HOST_REASON_SIZE];
	selection_parse(&selection, text, reason);
	for (size_t i = 0; i < selection.count; i++)
		assert_null(strpbrk(selection.entries[i].provider, ";=,[]\"\\"));
	selection_fini(&selection);
	return 0;
}

static void bad_selections_name_their_fault(void **state)
{
	(void)state;
	static const char *const cases[][2] = {
	        {"A[x", "not closed"},
	        {"A[x[y]]", "not closed"},
	        {"A]", "has no ["},
	        {"A[x]B", "comma must follow"},
	        {"[x]", "name is missing"},
	        {"A;RefreshInterval=0", "holds one of"},
	        {"Microsoft-DotNETCore-SampleProfiler", "not counters"},
	};
	for (size_t i = 0; i < LENGTH_OF(cases); i++) {
		struct selection selection;
		char reason[HOST_REASON_SIZE];
		assert_false(selection_parse(&selection, cases[i][0], reason));
		assert_contains(reason, cases[i][1]);
	}
	const char *valid = "A[x,y],EventCounters\\B[z],C.*,D";
	for_mutations(valid, strlen(valid), 20000, 0, parse_selection);
}

static void expect_tags(const char *text, enum tags_style style, const char *expected)
{
	size_t count, length = 0;
	struct tag *tags = tags_parse(text, style, &count);
	char shown[256] = "";
	for (size_t i = 0; i < count; i++)
		length += (size_t)snprintf(shown + length, sizeof(shown) - length, "<%s|%s>", tags[i].key,
		                           tags[i].value);
	assert_string_equal(shown, expected);
	free(tags);
}

static void commas_in_tag_values_are_kept_where_that_can_be_told(void **state)
{
	(void)state;
	expect_tags("", TAGS_OF_METER, "");
	expect_tags("code=200,region=eu", TAGS_OF_METER, "<code|200><region|eu>");
	expect_tags("odd=a,b=c\\d", TAGS_OF_METER, "<odd|a,b=c\\d>");
	expect_tags("a=x,y,ab=,b=1,b=2", TAGS_OF_METER, "<a|x,y><ab|><b|1,b=2>");
	expect_tags("zone:a,tier:b,zone:c", TAGS_OF_EVENT_COUNTER, "<zone|a><tier|b,zone:c>");
	expect_tags("bare", TAGS_OF_METER, "<bare|>");
}

static struct published_metric *metric(enum metric_origin origin, enum metric_kind kind, const char *provider,
                                       const char *name, const char *unit)
{
	return series_metric(
	        &store,
	        &(struct metric){
	                .origin = origin, .kind = kind, .provider = provider, .name = name, .unit = unit});
}

#define EXPORTED_AS(...) (metric(__VA_ARGS__)->metric.prometheus_name)

static void exported_names_are_valid_and_distinct(void **state)
{
	(void)state;
	assert_string_equal(
	        EXPORTED_AS(METRIC_METER, METRIC_SUMMARY, "Web", "http.server.request.duration", "s"),
	        "http_server_request_duration_seconds");
	assert_string_equal(EXPORTED_AS(METRIC_METER, METRIC_TOTAL, "Web", "sent.bytes.total", "By"),
	                    "sent_bytes_total");
	assert_string_equal(EXPORTED_AS(METRIC_METER, METRIC_GAUGE, "Web", "5xx \"<b>\"", ""), "m_5xx_b");
	assert_string_equal(EXPORTED_AS(METRIC_EVENT_COUNTER, METRIC_GAUGE, "My-App", "wait", "ms"),
	                    "my_app_wait_seconds");
	assert_string_equal(
	        EXPORTED_AS(METRIC_METER, METRIC_TOTAL, "System.Runtime", "dotnet.gc.collections", ""), "");

	assert_string_equal(EXPORTED_AS(METRIC_METER, METRIC_GAUGE, "A", "queue", ""), "queue");
	const char *second = EXPORTED_AS(METRIC_METER, METRIC_GAUGE, "B", "queue", "");
	assert_true(collect_has_suffix(second, "_queue"));
	const char *forged = EXPORTED_AS(METRIC_METER, METRIC_TOTAL, "A", "dotnet.jit.compiled_methods", "");
	assert_true(collect_has_suffix(forged, "_dotnet_jit_compiled_methods_total"));
}

static void text_stays_valid(void **state)
{
	(void)state;
	char text[8];
	collect_copy_text(text, sizeof(text), "a\xFFz");
	assert_string_equal(text, "a\xEF\xBF\xBDz");
	collect_copy_text(text, sizeof(text), "日本語");
	assert_string_equal(text, "日本");
}

static void what_passes_a_limit_is_dropped_and_counted(void **state)
{
	(void)state;
	struct published_metric *wide = metric(METRIC_METER, METRIC_TOTAL, "A", "wide", "");
	for (int i = 0; i < SERIES_MAX_COUNT + 10; i++) {
		SCOPED_TEXT tags = collect_format("n=%d", i);
		assert_int_equal(series_tagged(&store, wide, tags) != NULL, i < SERIES_MAX_COUNT);
	}
	assert_int_equal(dropped, 10);
	assert_non_null(series_tagged(&store, wide, "n=7"));
	assert_non_null(series_row(&store, COUNTER_METHODS_JITTED, SOURCE_DIRECT));

	SCOPED_TEXT long_name = collect_format("%0*d", SERIES_MAX_NAME, 0);
	assert_null(metric(METRIC_METER, METRIC_TOTAL, "A", long_name, ""));
	for (int i = 1; i <= SERIES_MAX_METRICS; i++) {
		SCOPED_TEXT name = collect_format("m%d", i);
		assert_int_equal(metric(METRIC_METER, METRIC_GAUGE, "A", name, "") != NULL,
		                 i < SERIES_MAX_METRICS);
	}
	assert_int_equal(dropped, 12);
}

static void a_change_spans_the_whole_round(void **state)
{
	(void)state;
	struct series *series = series_row(&store, COUNTER_METHODS_JITTED, SOURCE_DIRECT);
	series_put(&store, series, 100, NS_PER_SECOND);
	assert_true(series_end_round(&store));
	assert_false(series_end_round(&store));
	series_put(&store, series, 110, 2 * NS_PER_SECOND);
	series_put(&store, series, 130, 3 * NS_PER_SECOND);
	assert_true(series->change == 30 && series->interval_seconds == 2 && !series->since_attach);
	assert_null(series_row(&store, COUNTER_METHODS_JITTED, SOURCE_EVENT_COUNTER));

	series = series_row(&store, COUNTER_EXCEPTIONS, SOURCE_EVENT_COUNTER);
	series_add(&store, series, 5, NS_PER_SECOND);
	series_add(&store, series, -2, 2 * NS_PER_SECOND);
	assert_true(series->value == 5 && series->since_attach && series->start_ns == NS_PER_SECOND);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
	        cmocka_unit_test(selections_follow_dotnet_counters),
	        cmocka_unit_test(bad_selections_name_their_fault),
	        cmocka_unit_test(commas_in_tag_values_are_kept_where_that_can_be_told),
	        cmocka_unit_test(text_stays_valid),
	        cmocka_unit_test_setup_teardown(exported_names_are_valid_and_distinct, open_store,
	                                        close_store),
	        cmocka_unit_test_setup_teardown(what_passes_a_limit_is_dropped_and_counted, open_store,
	                                        close_store),
	        cmocka_unit_test_setup_teardown(a_change_spans_the_whole_round, open_store, close_store),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
