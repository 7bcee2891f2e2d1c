#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/export/exposition.h"

#define HEADER(name, type) "# TYPE " name " " type "\n# HELP " name " " name "\n"

static uint64_t conflicts;

static struct exposition *start(bool open_metrics)
{
	conflicts = 0;
	return exposition_new(open_metrics, &conflicts);
}

static struct evbuffer *finish(struct exposition *exposition)
{
	struct evbuffer *out = evbuffer_new();
	while (exposition_write(exposition, out))
		continue;
	exposition_free(exposition);
	evbuffer_add(out, "", 1);
	return out;
}

static void expect_text(struct exposition *exposition, const char *text, uint64_t left_out)
{
	struct evbuffer *out = finish(exposition);
	assert_string_equal((char *)evbuffer_pullup(out, -1), text);
	assert_int_equal(conflicts, left_out);
	evbuffer_free(out);
}

static void add(struct exposition *exposition, const char *name, enum metric_kind kind, double value)
{
	exposition_add(exposition, &(struct exposed){.name = name, .help = "", .kind = kind, .value = value});
}

static void begin(struct exposition *exposition, const char *pid)
{
	exposition_subject(exposition, (struct tag[]){{"pid", pid}, {"unit", ""}}, 2);
}

static void samples_are_grouped_by_family(void **state)
{
	(void)state;
	struct exposition *exposition = start(false);
	begin(exposition, "1");
	add(exposition, "a_total", METRIC_TOTAL, 9007199254740992.0);
	add(exposition, "b_count", METRIC_GAUGE, -0.25);
	begin(exposition, "2");
	add(exposition, "b_count", METRIC_GAUGE, NAN);
	add(exposition, "a_total", METRIC_TOTAL, INFINITY);
	expect_text(exposition,
	            HEADER("a_total", "counter") "a_total{pid=\"1\"} 9007199254740992\na_total{pid=\"2\"} "
	                                         "+Inf\n" HEADER("b_count",
	                                                         "untyped") "b_count{pid=\"1\"} "
	                                                                    "-0.25\nb_count{pid=\"2\"} NaN\n",
	            0);
}

static void tags_cannot_pose_as_our_labels(void **state)
{
	(void)state;
	const struct tag tags[] = {{"pid", "1\",x=\"\n"}, {"__name__", "up"}, {"9.a", "\\"}, {"b.c", "1"},
	                           {"b-c", "2"},          {"tag_pid", "3"},   {"empty", ""}};
	struct exposition *exposition = start(false);
	begin(exposition, "7");
	exposition_add(exposition, &(struct exposed){.name = "a", .help = "", .tags = tags, .tag_count = 7});
	expect_text(exposition,
	            HEADER("a", "gauge") "a{pid=\"7\",tag_pid=\"1\\\",x=\\\"\\n\",tag___name__=\"up\","
	                                 "tag_9_a=\"\\\\\",b_c=\"1\",b_c_2=\"2\",tag_pid_2=\"3\"} 0\n",
	            0);
}

static void tags_that_come_out_the_same_stay_apart(void **state)
{
	(void)state;
	const struct metric meter = {.origin = METRIC_METER, .provider = "P", .name = "a"};
	const struct tag sets[][2] = {{{"a.b", "x"}, {"c", "y"}},
	                              {{"c", "y"}, {"a_b", "x"}},
	                              {{"c", "y"}, {"d", ""}},
	                              {{"c", "y"}, {"e", ""}}};
	struct exposition *exposition = start(false);
	for (size_t i = 0; i < 5; i++) {
		if (i % 4 == 0)
			begin(exposition, i ? "2" : "1");
		exposition_add(exposition, &(struct exposed){.name = "a",
		                                             .help = "",
		                                             .source = &meter,
		                                             .tags = sets[i % 4],
		                                             .tag_count = 2,
		                                             .value = (double)i});
	}
	expect_text(exposition,
	            HEADER("a", "gauge") "a{pid=\"1\",a_b=\"x\",c=\"y\"} 0\n"
	                                 "a{pid=\"1\",c=\"y\",a_b=\"x\",pitchpipe_variant=\"2\"} 1\n"
	                                 "a{pid=\"1\",c=\"y\"} 2\n"
	                                 "a{pid=\"1\",c=\"y\",pitchpipe_variant=\"2\"} 3\n"
	                                 "a{pid=\"2\",a_b=\"x\",c=\"y\"} 4\n",
	            0);
}

static void help_and_summaries_follow_each_format(void **state)
{
	(void)state;
	const struct distribution quantiles = {
	        .count = 2, .sum = -1, .has_totals = true, .point_count = 2, .points = {{1e-6, -3}, {1, 2}}};
	const struct exposed sample = {.name = "s",
	                               .help = "\"a\\\nup 1",
	                               .kind = METRIC_SUMMARY,
	                               .distribution = &quantiles,
	                               .scale = 1};
	struct exposition *exposition = start(false);
	exposition_add(exposition, &sample);
	expect_text(exposition,
	            "# TYPE s summary\n# HELP s \"a\\\\\\nup 1\n"
	            "s{quantile=\"1e-06\"} -3\ns{quantile=\"1.0\"} 2\ns_sum -1\ns_count 2\n",
	            0);
	exposition = start(true);
	exposition_add(exposition, &sample);
	add(exposition, "s_created", METRIC_GAUGE, 1);
	expect_text(exposition,
	            "# TYPE s summary\n# HELP s \\\"a\\\\\\nup 1\n"
	            "s{quantile=\"1.0\"} 2\ns_count 2\n# EOF\n",
	            3);
}

static void a_long_text_comes_in_small_pieces(void **state)
{
	(void)state;
	enum { SUBJECTS = 50000 };
	struct exposition *exposition = start(false);
	for (int i = 0; i < SUBJECTS; i++) {
		begin(exposition, "1");
		add(exposition, "a", METRIC_GAUGE, 1);
	}
	struct evbuffer *piece = evbuffer_new();
	size_t total = 0;
	for (bool more = true; more; evbuffer_drain(piece, SIZE_MAX)) {
		more = exposition_write(exposition, piece);
		assert_in_range(evbuffer_get_length(piece), 0, 64 << 10);
		total += evbuffer_get_length(piece);
	}
	assert_int_equal(total, strlen(HEADER("a", "gauge")) + SUBJECTS * strlen("a{pid=\"1\"} 1\n"));
	evbuffer_free(piece);
	exposition_free(exposition);
}

static void clashing_families_are_left_out(void **state)
{
	(void)state;
	const struct distribution buckets = {
	        .count = 3, .sum = 700, .has_totals = true, .point_count = 1, .points = {{500, 2}}};
	struct exposition *exposition = start(true);
	exposition_add(exposition, &(struct exposed){.name = "h",
	                                             .help = "",
	                                             .kind = METRIC_HISTOGRAM,
	                                             .distribution = &buckets,
	                                             .scale = 1e-3});
	add(exposition, "c_total", METRIC_TOTAL, 1);
	add(exposition, "h_count", METRIC_GAUGE, 2);
	add(exposition, "c", METRIC_GAUGE, 3);
	add(exposition, "c_total", METRIC_GAUGE, 4);
	exposition_close_families(exposition);
	begin(exposition, "1");
	add(exposition, "c_total", METRIC_TOTAL, 5);
	expect_text(exposition,
	            HEADER("h", "histogram") "h_bucket{le=\"0.5\"} 2\nh_bucket{le=\"+Inf\"} 3\nh_sum "
	                                     "0.7\nh_count 3\n" HEADER("c", "counter") "c_total 1\n# EOF\n",
	            4);
}

static void two_metrics_never_share_a_series(void **state)
{
	(void)state;
	const struct metric dotted = {.origin = METRIC_METER, .provider = "P", .name = "a.b"};
	const struct metric dashed = {.origin = METRIC_METER, .provider = "P", .name = "a-b"};
	struct exposition *exposition = start(false);
	begin(exposition, "1");
	exposition_add(exposition,
	               &(struct exposed){.name = "a_b", .help = "", .source = &dotted, .value = 1});
	exposition_add(exposition,
	               &(struct exposed){.name = "a_b", .help = "", .source = &dashed, .value = 2});
	expect_text(exposition, HEADER("a_b", "gauge") "a_b{pid=\"1\"} 1\n", 1);
}

static void numbers_read_back_as_they_were(void **state)
{
	(void)state;
	unsigned seed = 1;
	for (int i = 0; i < 20000; i++) {
		double value = (i % 5 ? 1.0 : -1.0) * rand_r(&seed) * pow(10, rand_r(&seed) % 30 - 20) /
		               (i % 3 ? 1 : 7);
		struct exposition *exposition = start(false);
		add(exposition, "a", METRIC_GAUGE, value);
		struct evbuffer *out = finish(exposition);
		char *end;
		double read =
		        strtod((char *)evbuffer_pullup(out, -1) + strlen(HEADER("a", "gauge") "a "), &end);
		assert_true(*end == '\n' && fabs(read - value) <= 1e-14 * fabs(value));
		evbuffer_free(out);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
	        cmocka_unit_test(samples_are_grouped_by_family),
	        cmocka_unit_test(numbers_read_back_as_they_were),
	        cmocka_unit_test(tags_cannot_pose_as_our_labels),
	        cmocka_unit_test(tags_that_come_out_the_same_stay_apart),
	        cmocka_unit_test(help_and_summaries_follow_each_format),
	        cmocka_unit_test(a_long_text_comes_in_small_pieces),
	        cmocka_unit_test(clashing_families_are_left_out),
	        cmocka_unit_test(two_metrics_never_share_a_series),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
