#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <math.h>
#include <stdlib.h>

#include "daemon/export/exposition.h"

#define HEADER(name, type) "# TYPE " name " " type "\n# HELP " name " " name "\n"

static void expect_text(struct exposition *exposition, const char *text, uint64_t conflicts)
{
	struct evbuffer *out = evbuffer_new();
	assert_int_equal(exposition->conflicts, conflicts);
	exposition_finish(exposition, out);
	evbuffer_add(out, "", 1);
	assert_string_equal((char *)evbuffer_pullup(out, -1), text);
	evbuffer_free(out);
}

static void add(struct exposition *exposition, const char *name, enum metric_kind kind, double value)
{
	exposition_add(exposition, &(struct exposed){.name = name, .help = "", .kind = kind, .value = value});
}

static void begin(struct exposition *exposition, const char *pid)
{
	exposition_subject(exposition);
	exposition_label(exposition, "pid", pid);
	exposition_label(exposition, "unit", "");
}

static void samples_are_grouped_by_family(void **state)
{
	(void)state;
	struct exposition exposition = {0};
	begin(&exposition, "1");
	add(&exposition, "a_total", METRIC_TOTAL, 9007199254740992.0);
	add(&exposition, "b_count", METRIC_GAUGE, -0.25);
	begin(&exposition, "2");
	add(&exposition, "b_count", METRIC_GAUGE, NAN);
	add(&exposition, "a_total", METRIC_TOTAL, INFINITY);
	expect_text(&exposition,
	            HEADER("a_total", "counter") "a_total{pid=\"1\"} 9007199254740992\na_total{pid=\"2\"} "
	                                         "+Inf\n" HEADER("b_count",
	                                                         "untyped") "b_count{pid=\"1\"} "
	                                                                    "-0.25\nb_count{pid=\"2\"} NaN\n",
	            0);
}

static void tags_cannot_pose_as_our_labels(void **state)
{
	(void)state;
	const struct tag tags[] = {
	        {"pid", "1\",x=\"\n"}, {"__name__", "up"}, {"9.a", "\\"}, {"b.c", ""}, {"b-c", ""}};
	struct exposed sample = {.name = "a", .help = "", .tags = tags, .tag_count = 4};
	struct exposition exposition = {0};
	begin(&exposition, "7");
	exposition_add(&exposition, &sample);
	sample.tag_count = 5;
	exposition_add(&exposition, &sample);
	expect_text(&exposition,
	            HEADER("a", "gauge") "a{pid=\"7\",tag_pid=\"1\\\",x=\\\"\\n\",tag___name__=\"up\",tag_9_"
	                                 "a=\"\\\\\",b_c=\"\"} 0\n",
	            1);
}

static void clashing_families_are_left_out(void **state)
{
	(void)state;
	const struct distribution buckets = {
	        .count = 3, .sum = 700, .has_totals = true, .point_count = 1, .points = {{500, 2}}};
	struct exposition exposition = {.open_metrics = true};
	exposition_add(&exposition, &(struct exposed){.name = "h",
	                                              .help = "",
	                                              .kind = METRIC_HISTOGRAM,
	                                              .distribution = &buckets,
	                                              .scale = 1e-3});
	add(&exposition, "c_total", METRIC_TOTAL, 1);
	add(&exposition, "h_count", METRIC_GAUGE, 2);
	add(&exposition, "c", METRIC_GAUGE, 3);
	add(&exposition, "c_total", METRIC_GAUGE, 4);
	exposition_close_families(&exposition);
	begin(&exposition, "1");
	add(&exposition, "c_total", METRIC_TOTAL, 5);
	expect_text(&exposition,
	            HEADER("h", "histogram") "h_bucket{le=\"0.5\"} 2\nh_bucket{le=\"+Inf\"} 3\nh_sum "
	                                     "0.7\nh_count 3\n" HEADER("c", "counter") "c_total 1\n# EOF\n",
	            4);
}

static void two_metrics_never_share_a_series(void **state)
{
	(void)state;
	const struct metric dotted = {.origin = METRIC_METER, .provider = "P", .name = "a.b"};
	const struct metric dashed = {.origin = METRIC_METER, .provider = "P", .name = "a-b"};
	struct exposition exposition = {0};
	begin(&exposition, "1");
	exposition_add(&exposition,
	               &(struct exposed){.name = "a_b", .help = "", .source = &dotted, .value = 1});
	exposition_add(&exposition,
	               &(struct exposed){.name = "a_b", .help = "", .source = &dashed, .value = 2});
	expect_text(&exposition, HEADER("a_b", "gauge") "a_b{pid=\"1\"} 1\n", 1);
}

static void numbers_read_back_as_they_were(void **state)
{
	(void)state;
	unsigned seed = 1;
	for (int i = 0; i < 20000; i++) {
		double value = (i % 5 ? 1.0 : -1.0) * rand_r(&seed) * pow(10, rand_r(&seed) % 30 - 20) /
		               (i % 3 ? 1 : 7);
		struct exposition exposition = {0};
		struct evbuffer *out = evbuffer_new();
		add(&exposition, "a", METRIC_GAUGE, value);
		exposition_finish(&exposition, out);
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
	        cmocka_unit_test(clashing_families_are_left_out),
	        cmocka_unit_test(two_metrics_never_share_a_series),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
