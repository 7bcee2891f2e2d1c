#include "jitcore/settings.h"

#include "tests/unit/jitcore/unit.h"

#include <stdlib.h>
#include <string.h>

static struct settings with(const char *name, const char *value)
{
	struct settings settings = settings_defaults;
	struct error error;

	if (!settings_set(&settings, name, value, &error))
		fail_msg("%s", error.message);
	return settings;
}

static void values_are_read_as_people_type_them(void **state UNUSED)
{
	assert_int_equal(with("code-budget", "4096").code_budget, 4096);
	assert_int_equal(with("code-budget", "256k").code_budget, 256 << 10);
	assert_int_equal(with("code-budget", " 1.5 MiB\r\n").code_budget, 3 << 19);
	assert_int_equal(with("code-budget", "8GB").code_budget, UINT64_C(8) << 30);
	assert_true(with("pitch-overhead", "2.5%").pitch_overhead == 2.5);
	assert_int_equal(with("pitch-interval", "0.25s").pitch_interval, 250);
	assert_int_equal(with("pitch-interval", "40ms").pitch_interval, 40);
	assert_int_equal(with("tier", "Optimized").tier, TIERING_OPTIMIZED);
	assert_true(with("pitch-stress", NULL).pitch_stress);
	assert_false(with("pitch-stress", "off").pitch_stress);
	char *path = (char *)with("pitch-log", "a b").pitch_log;
	assert_string_equal(path, "a b");
	free(path);
}

static void a_bad_value_is_named_and_changes_nothing(void **state UNUSED)
{
	static const char *const cases[][2] = {
	        {"code-budget", "-1"},
	        {"code-budget", "1.5"},
	        {"code-budget", "1,024"},
	        {"code-budget", "12Q"},
	        {"code-budget", "99999999999999999999999"},
	        {"code-budget", ""},
	        {"pitch-overhead", "101"},
	        {"pitch-overhead", "nan"},
	        {"pitch-timeout", "0"},
	        {"tier", "fast"},
	        {"pitch-stress", "maybe"},
	        {"pitch-log", ""},
	        {"no-such-setting", "1"},
	};

	for (unsigned i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
		struct settings settings;
		struct error error;

		memcpy(&settings, &settings_defaults, sizeof(settings));
		assert_false(settings_set(&settings, cases[i][0], cases[i][1], &error));
		assert_non_null(strstr(error.message, cases[i][0]));
		assert_memory_equal(&settings, &settings_defaults, sizeof(settings));
	}
}

static void the_environment_has_the_same_names(void **state UNUSED)
{
	struct settings settings = settings_defaults;
	struct error error;

	clearenv();
	setenv("PITCHPIPE_CODE_BUDGET", "1M", 1);
	setenv("PITCHPIPE_PITCH_OVERHEAD", "", 1);
	assert_true(settings_read_environment(&settings, &error));
	assert_int_equal(settings.code_budget, 1 << 20);
	assert_true(settings.pitch_overhead == 5);

	setenv("PITCHPIPE_TIER", "9", 1);
	assert_false(settings_read_environment(&settings, &error));
	assert_string_equal(error.message, "PITCHPIPE_TIER takes auto, baseline or optimized, not '9'");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
	        cmocka_unit_test(values_are_read_as_people_type_them),
	        cmocka_unit_test(a_bad_value_is_named_and_changes_nothing),
	        cmocka_unit_test(the_environment_has_the_same_names),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
