/* Damaged captures through the whole collector. */
#include "tests/fuzz/fuzz.h"
#include "tests/unit/collect/support.h"

static void damaged_streams_leave_the_series_sound(void **state)
{
	(void)state;
	static const char *const names[] = {"net31-counters", "net10-metrics", "net8-contended", "net10-gc"};
	for (size_t i = 0; i < LENGTH_OF(names); i++) {
		SCOPED_TEXT path =
		        collect_format("%s/tests/captures/%s.nettrace", getenv("srcdir"), names[i]);
		struct builder bytes = read_file(path);
		for_mutations(bytes.data, bytes.size, 400, LLVMFuzzerTestOneInput);
		builder_fini(&bytes);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(damaged_streams_leave_the_series_sound)};
	setenv("srcdir", ".", 0);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
