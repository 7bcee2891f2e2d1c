/* The rules that outputs expect every row of the catalogue to keep. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include "proto/counters.h"

#include <cmocka.h>

static void names_are_unique_and_families_stand_together(void **state)
{
	(void)state;
	for (enum counter_id id = 0; id < COUNTER_COUNT; id++) {
		const struct counter_info *row = &counter_catalogue[id];
		assert_int_equal(counter_find(row->name), id);
		for (const struct counter_info *other = counter_catalogue; other < row; other++) {
			if (strcmp(other->prometheus, row->prometheus) != 0)
				continue;
			assert_string_equal(other[1].prometheus, row->prometheus);
			assert_string_not_equal(other->generation, row->generation);
			assert_string_equal(other->help, row->help);
		}
	}
	assert_int_equal(counter_find("no-such-counter"), COUNTER_COUNT);
}

static void prometheus_names_tell_the_kind_and_unit(void **state)
{
	(void)state;
	for (enum counter_id id = 0; id < COUNTER_COUNT; id++) {
		const char *name = counter_catalogue[id].prometheus;
		enum counter_unit unit = counter_catalogue[id].unit;
		assert_int_equal(strcmp(strrchr(name, '_'), "_total") == 0, counter_is_total(id));
		assert_int_equal(strstr(name, "_bytes") != NULL,
		                 unit == UNIT_BYTES || unit == UNIT_MEGABYTES);
		assert_int_equal(strstr(name, "_seconds") != NULL,
		                 unit == UNIT_SECONDS || unit == UNIT_MILLISECONDS);
	}
}

static void a_bucket_includes_its_upper_bound(void **state)
{
	(void)state;
	assert_int_equal(histogram_bucket(0), 0);
	assert_int_equal(histogram_bucket(1024e-6), 10);
	assert_int_equal(histogram_bucket(1025e-6), 11);
	assert_int_equal(histogram_bucket(1e9), HISTOGRAM_BUCKETS - 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
	        cmocka_unit_test(names_are_unique_and_families_stand_together),
	        cmocka_unit_test(prometheus_names_tell_the_kind_and_unit),
	        cmocka_unit_test(a_bucket_includes_its_upper_bound),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
