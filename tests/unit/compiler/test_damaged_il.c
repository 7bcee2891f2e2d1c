/*
 * The class library compiles in every tier, and with its IL damaged it compiles or is refused as invalid.
 * DAMAGE_ROUNDS sets how many methods are tried.
 */
#include "jitcore/jitcore.h"
#include "jitcore/runtime/jit/host.h"
#include "jitcore/runtime/thread.h"
#include "jitcore/types/loader.h"
#include "tests/unit/jitcore/unit.h"

#include <stdlib.h>
#include <string.h>

enum { DEFAULT_ROUNDS = 4000 };

struct damaging_host {
	struct compiler_host compiler;
	struct host real;
	unsigned changes;
};

static unsigned short seed[3] = {1, 2, 3};
static struct arena scratch;
static struct error error;

static uint32_t below(size_t limit)
{
	return (uint32_t)((size_t)nrand48(seed) % limit);
}

static void *copy_of(struct span *span)
{
	void *copy = arena_take(&scratch, span->size);

	assert_non_null(copy);
	span->data = span->size ? memcpy(copy, span->data, span->size) : copy;
	return copy;
}

/* A byte from elsewhere in the body is more often a valid instruction than a random one is. */
static void damage(struct body_answer *body, unsigned changes)
{
	uint8_t *il = copy_of(&body->il);
	uint32_t *clause_words = copy_of(&body->clauses);

	while (changes--) {
		if (body->clauses.size && !below(3))
			clause_words[below(body->clauses.size / sizeof(uint32_t))] =
			        below(below(2) ? 5 : body->il.size);
		else
			il[below(body->il.size)] =
			        (uint8_t)(below(2) ? below(256) : il[below(body->il.size)]);
	}
}

static handle ask(struct compiler_host *compiler, enum query query, const struct question *question,
                  void *answer)
{
	struct damaging_host *host = (struct damaging_host *)compiler;
	handle failure = host->real.compiler.ask(&host->real.compiler, query, question, answer);

	if (query == QUERY_body && !failure)
		damage(answer, host->changes);
	return failure;
}

static struct method *random_method(void)
{
	struct assembly *corlib = assembly_corlib();

	for (;;) {
		struct type *type = type_from_definition(
		        corlib, 1 + below(image_rows(&corlib->image, TABLE_TYPE_DEF)), &error);
		struct method_body body;

		if (!type || type->is_open || !type_method_count(type))
			continue;
		struct method *method = type_method_at(type, below(type_method_count(type)), &error);
		if (method && !method->generic_parameter_count &&
		    method_read_body(method, &scratch, &body, &error) && body.il_size > 20)
			return method;
	}
}

static bool compiles(struct method *method, enum tier tier, unsigned changes)
{
	static const struct runtime_layout layout;
	struct compile_request request = {.method = to_handle(method),
	                                  .tier = tier,
	                                  .loop_offset = NO_IL_OFFSET,
	                                  .leaves_long_loops = true,
	                                  .uses_profiles = true};
	struct damaging_host host = {.compiler.ask = ask, .changes = changes};
	struct jit_timing timing = {0};
	struct code_image image;

	host_init(&host.real, &scratch, &timing, tier);
	bool is_compiled = compile_method(&request, &layout, &host.compiler, &scratch, &image, &error);
	if (is_compiled)
		assert_in_range(image.code_size, 1, image.size);
	arena_reset(&scratch);
	return is_compiled;
}

static unsigned rounds(void)
{
	const char *text = getenv("DAMAGE_ROUNDS");

	return text ? (unsigned)strtoul(text, NULL, 10) : DEFAULT_ROUNDS;
}

static void sound_il_compiles(void **state UNUSED)
{
	for (unsigned round = 0; round < DEFAULT_ROUNDS; round++) {
		struct method *method = random_method();

		if (!compiles(method, round % TIER_COUNT, 0))
			fail_msg("%s.%s: %s", method->owner->name, method->name, error.message);
	}
}

static void damaged_il_compiles_or_is_invalid(void **state UNUSED)
{
	unsigned refused = 0, total = rounds();

	for (unsigned round = 0; round < total; round++) {
		if (compiles(random_method(), below(2) ? TIER_OPTIMIZED : TIER_BASELINE, 1 + below(2)))
			continue;
		assert_int_equal(error.kind, ERROR_INVALID_PROGRAM);
		refused++;
	}
	assert_in_range(refused, total / 10, total - total / 10);
}

int main(void)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(sound_il_compiles),
	                                   cmocka_unit_test(damaged_il_compiles_or_is_invalid)};
	struct thread_entry entry;

	if (!jitcore_start(NULL, &error) || !thread_enter(&entry, &error))
		return EXIT_FAILURE;
	int failures = cmocka_run_group_tests(tests, NULL, NULL);
	thread_leave(&entry);
	return failures;
}
