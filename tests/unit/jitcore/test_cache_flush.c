/* An emulator runs new code whether or not the caches were flushed, so the linker intercepts the calls. */
#include "tests/unit/jitcore/fake_code.h"

#include <linux/membarrier.h>
#include <string.h>
#include <sys/syscall.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
void __real___clear_cache(void *start, void *end);
void __wrap___clear_cache(void *start, void *end);
long __real_syscall(long number, long a, long b, long c, long d, long e, long f);
long __wrap_syscall(long number, long a, long b, long c, long d, long e, long f);

static struct entry_cell *watched;
static struct flush {
	const uint8_t *start, *end;
	uint8_t last_byte;
	bool was_linked;
} flush;
static _Atomic unsigned synchronisations;

void __wrap___clear_cache(void *start, void *end)
{
	flush = (struct flush){start, end, ((uint8_t *)end)[-1], watched && watched->code != fake_unlinked};
	__real___clear_cache(start, end);
}

long __wrap_syscall(long number, long a, long b, long c, long d, long e, long f)
{
	synchronisations += number == SYS_membarrier && (int)a == MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE;
	return __real_syscall(number, a, b, c, d, e, f);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static void code_is_flushed_after_it_is_written_and_before_it_is_linked(void **state UNUSED)
{
	watched = fake_cell();
	assert_non_null(fake_compile(watched, FAKE_SIZE));
	assert_ptr_equal(flush.start, watched->body->start);
	assert_ptr_equal(flush.end, watched->body->start + FAKE_SIZE);
	assert_int_not_equal(flush.last_byte, 0);
	assert_int_equal(flush.last_byte, watched->body->start[FAKE_SIZE - 1]);
	assert_false(flush.was_linked);
	watched = NULL;
}

static void every_core_is_synchronised_before_an_address_is_reused(void **state UNUSED)
{
	const uint8_t *first = fake_method()->body->start;

	synchronisations = 0;
	pitch_all();
	assert_true(synchronisations > 0);
	flush.start = NULL;
	assert_ptr_equal(fake_method()->body->start, first);
	assert_ptr_equal(flush.start, first);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
	        cmocka_unit_test_teardown(code_is_flushed_after_it_is_written_and_before_it_is_linked,
	                                  fake_code_clear),
	        cmocka_unit_test_teardown(every_core_is_synchronised_before_an_address_is_reused,
	                                  fake_code_clear),
	};

	return cmocka_run_group_tests(tests, fake_code_start, NULL);
}
