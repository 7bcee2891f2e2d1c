#include "tests/unit/jitcore/fake_code.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>

/* What the kernel says that the heap's file holds. */
static uint64_t file_bytes(void)
{
	struct stat status = {.st_blocks = -1};
	glob_t descriptors;

	glob("/proc/self/fd/*", 0, NULL, &descriptors);
	for (size_t i = 0; i < descriptors.gl_pathc; i++) {
		char target[64] = "";

		if (readlink(descriptors.gl_pathv[i], target, sizeof(target) - 1) > 0 &&
		    strstr(target, "pitchpipe-code"))
			stat(descriptors.gl_pathv[i], &status);
	}
	globfree(&descriptors);
	return (uint64_t)status.st_blocks * 512;
}

static void no_mapping_is_writable_and_executable(void **state UNUSED)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	unsigned views = 0;

	fake_method();
	for (char line[512]; fgets(line, sizeof(line), maps);) {
		if (strstr(line, "pitchpipe-code")) {
			assert_null(strstr(line, " rwx"));
			views++;
		}
	}
	fclose(maps);
	assert_int_equal(views, 2);
}

static void every_address_finds_its_body(void **state UNUSED)
{
	static const uint32_t sizes[] = {1, 12, 13, 16, 4096, 70000, 3};
	struct entry_cell *cells[7];

	for (unsigned i = 0; i < 7; i++)
		assert_int_equal((uintptr_t)fake_compile(cells[i] = fake_cell(), sizes[i]) % 16,
		                 CODE_ADDRESS_TAG);
	for (unsigned i = 0; i < 7; i++) {
		for (uint32_t offset = 0; offset <= sizes[i]; offset++)
			assert_ptr_equal(code_find(cells[i]->body->start + offset), cells[i]->body);
	}
	const uint8_t *start = cells[0]->body->start;
	assert_null(code_find(start - 1));
	assert_null(code_find(start + (1 << 20)));
	assert_null(code_find(NULL));
	pitch_all();
	assert_null(code_find(start));
}

static void empty_pages_leave_the_file(void **state UNUSED)
{
	for (unsigned i = 0; i < 2000; i++)
		fake_method();
	uint64_t before = file_bytes();
	assert_true(before >= 2000 * FAKE_SIZE);
	assert_int_equal(pitch_counters().resident_bytes, before);
	assert_int_equal(pitch_all().bytes_returned, before);
	assert_int_equal(file_bytes(), 0);
}

static void freed_neighbours_merge_and_are_reused(void **state UNUSED)
{
	struct entry_cell *small[3] = {fake_method(), fake_method(), fake_method()};
	const void *first = small[0]->code;
	struct actor actor;

	actor_start(&actor, true);
	actor_call(&actor, small[2]);
	pitch_all();
	assert_ptr_equal(fake_compile(fake_cell(), 2 * FAKE_SIZE), first);
	assert_true(fake_code_is_intact(small[2]));
	actor_end(&actor);
}

static void an_address_is_not_reused_before_the_cores_are_synchronised(void **state UNUSED)
{
	const uint8_t *block = code_heap_allocate(100, PLACE_YOUNG);

	code_heap_recycle(); /* puts the cursor back before the block */
	code_heap_free(block, 100, false);
	const uint8_t *next = code_heap_allocate(100, PLACE_YOUNG);
	assert_ptr_not_equal(next, block);
	code_heap_free(next, 100, false);
	code_heap_recycle();
	assert_ptr_equal(code_heap_allocate(100, PLACE_YOUNG), block);
	code_heap_free(block, 100, false);
}

static void scattered_survivors_are_packed(void **state UNUSED)
{
	struct entry_cell *survivors[500];

	for (unsigned i = 0; i < 5000; i++) {
		struct entry_cell *cell = fake_method();

		if (i % 10 == 0)
			survivors[i / 10] = cell;
		else
			fake_free(cell, NULL);
	}
	jit_settings.pitch_min_size = FAKE_SIZE + 1;
	assert_int_equal(pitch_all().methods_pitched, 0);
	assert_int_equal(pitch_counters().live_bytes, 500 * FAKE_SIZE);
	assert_true(file_bytes() <= 500 * FAKE_SIZE * 5 / 4 + 2 * code_heap.page_size);
	for (unsigned i = 0; i < 500; i++) {
		assert_ptr_equal(survivors[i]->code, code_entry(survivors[i]->body));
		assert_true(fake_code_is_intact(survivors[i]));
	}
}

static void random_traffic_damages_nothing(void **state UNUSED)
{
	struct entry_cell *cells[300];
	unsigned seed = 1;

	for (unsigned i = 0; i < 300; i++)
		cells[i] = fake_cell();
	for (unsigned round = 0; round < 100; round++) {
		for (unsigned i = 0; i < 60; i++)
			fake_compile(cells[rand_r(&seed) % 300], 1 + rand_r(&seed) % (i ? 900 : 20000));
		jit_settings.pitch_min_size = rand_r(&seed) % 1000;
		pitch_all();

		uint64_t live = 0;
		for (unsigned i = 0; i < 300; i++) {
			if (fake_has_code(cells[i])) {
				assert_true(fake_code_is_intact(cells[i]));
				live += cells[i]->body->code_size;
			}
		}
		assert_int_equal(pitch_counters().live_bytes, live);
		assert_int_equal(pitch_counters().resident_bytes, file_bytes());
	}
}

static void stress_fills_freed_code_with_traps(void **state UNUSED)
{
	const void *entry = fake_method()->code;
	_Alignas(16) uint8_t traps[FAKE_SIZE];

	jit_settings.pitch_stress = true;
	pitch_all();
	arch_fill_with_traps(traps, sizeof(traps));
	assert_memory_equal(entry, traps, sizeof(traps));
}

static void parent_and_child_have_code_of_their_own(void **state UNUSED)
{
	struct entry_cell *kept_by_child = fake_method(), *kept_by_parent = fake_cell();
	int parent_is_done[2], status;
	char byte;

	fake_compile(kept_by_parent, FAKE_SIZE - 1);
	assert_int_equal(pipe(parent_is_done), 0);
	pid_t child = fork();
	if (child == 0) {
		bool is_intact = read(parent_is_done[0], &byte, 1) == 1 && fake_code_is_intact(kept_by_child);

		pitch_all();
		_exit(!(is_intact && fake_compile(kept_by_child, 3 * FAKE_SIZE) &&
		        fake_code_is_intact(kept_by_child)));
	}
	jit_settings.pitch_min_size = FAKE_SIZE;
	assert_int_equal(pitch_all().methods_pitched, 1);
	fake_method();
	assert_int_equal(write(parent_is_done[1], "", 1), 1);
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
	assert_true(fake_code_is_intact(kept_by_parent));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
	        PITCH_TEST(no_mapping_is_writable_and_executable),
	        PITCH_TEST(every_address_finds_its_body),
	        PITCH_TEST(empty_pages_leave_the_file),
	        PITCH_TEST(freed_neighbours_merge_and_are_reused),
	        PITCH_TEST(an_address_is_not_reused_before_the_cores_are_synchronised),
	        PITCH_TEST(random_traffic_damages_nothing),
	        PITCH_TEST(stress_fills_freed_code_with_traps),
	        PITCH_TEST(parent_and_child_have_code_of_their_own),
	        PITCH_TEST(scattered_survivors_are_packed),
	};

	/* Cycles run only when a test asks. */
	pitch_stop();
	return cmocka_run_group_tests(tests, fake_code_start, NULL);
}
