/* The class library's IL is valid, so a method of it that does not compile shows a check that is too strict.
 */
#include "jitcore/jitcore.h"
#include "jitcore/runtime/jit/host.h"
#include "jitcore/runtime/thread.h"
#include "jitcore/types/loader.h"
#include "tests/unit/jitcore/unit.h"

#include <stdlib.h>

static struct arena scratch;
static struct error error;

static void compile(struct method *method, enum tier tier)
{
	static const struct runtime_layout layout;
	struct compile_request request = {.method = to_handle(method),
	                                  .tier = tier,
	                                  .loop_offset = NO_IL_OFFSET,
	                                  .leaves_long_loops = true,
	                                  .uses_profiles = true};
	struct jit_timing timing = {0};
	struct code_image image;
	struct host host;

	host_init(&host, &scratch, &timing, tier);
	if (!compile_method(&request, &layout, &host.compiler, &scratch, &image, &error))
		fail_msg("%s.%s: %s", method->owner->name, method->name, error.message);
	if (image.il_size && image.il_size < 10000)
		assert_int_equal(image.tier, tier);
}

static void compiles_in_every_tier(void **state UNUSED)
{
	struct assembly *corlib = assembly_corlib();
	unsigned seen = 0;

	for (uint32_t row = 1; row <= image_rows(&corlib->image, TABLE_TYPE_DEF); row++) {
		struct type *type = type_from_definition(corlib, row, &error);

		for (unsigned i = 0; type && !type->is_open && i < type_method_count(type); i++) {
			struct method *method = type_method_at(type, i, &error);
			struct method_body body;

			if (method && !method->generic_parameter_count &&
			    method_read_body(method, &scratch, &body, &error)) {
				seen++;
				for (enum tier tier = 0; tier < TIER_COUNT; tier++)
					compile(method, tier);
			}
			arena_reset(&scratch);
		}
	}
	assert_true(seen > 10000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(compiles_in_every_tier)};
	struct thread_entry entry;

	if (!jitcore_start(NULL, &error) || !thread_enter(&entry, &error))
		return EXIT_FAILURE;
	int failures = cmocka_run_group_tests(tests, NULL, NULL);
	thread_leave(&entry);
	return failures;
}
