/* The recogniser on a small image of the known shape. Real runtimes are in tests/e2e. */
#include <sys/mman.h>
#include <unistd.h>

#include "daemon/collect/coreclr_image.h"
#include "tests/unit/collect/support.h"
#include "tests/unit/collect/tiny_image.h"

static int image_file(void)
{
	int fd = memfd_create("image", 0);
	assert_int_equal(write(fd, &image, sizeof(image)), sizeof(image));
	return fd;
}

static void expect_refusal(const char *cause)
{
	SCOPED_FD fd = image_file();
	struct coreclr_layout layout;
	assert_contains(coreclr_recognise(fd, &layout), cause);
	make_image(NULL);
}

static void the_known_shape_is_recognised(void **state)
{
	(void)state;
	SCOPED_FD fd = image_file();
	struct coreclr_layout layout;
	struct build_id id;
	assert_null(coreclr_recognise(fd, &layout));
	for (size_t i = 0; i < CORECLR_TOTAL_COUNT; i++)
		assert_int_equal(layout.totals[i], DATA + 8 * i);
	assert_true(coreclr_read_build_id(fd, 0, &id));
	assert_string_equal((char *)id.bytes, "some build id");
}

static void any_doubt_is_a_refusal(void **state)
{
	(void)state;
	image.header.e_machine = EM_AARCH64;
	expect_refusal("not an x86-64");
	strcpy(image.names[1], "GetCompiledMethodCount2");
	expect_refusal("keeps no JIT totals");
	image.relocations[6] = image.relocations[1];
	expect_refusal("unknown layout");
	image.relocations[0].r_offset -= 8;
	expect_refusal("unknown layout");
	image.code[2][7] = 0x75; /* jne, which would lead to the thread's own total */
	expect_refusal("unknown shape");
	image.code[2][8]++;
	expect_refusal("unknown shape");
	point_at(0, DATA + 4);
	expect_refusal("unknown shape");
	point_at(0, ADDRESS_OF(segments)); /* not writable */
	expect_refusal("unknown shape");
	point_at(0, DATA + 8);
	expect_refusal("share an address");
	image.segments[0].p_filesz = UINT64_C(1) << 40;
	expect_refusal("larger than the limit");
	image.dynamic[1].d_un.d_val = UINT64_MAX;
	expect_refusal("relocations cannot be read");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
	        cmocka_unit_test_setup(the_known_shape_is_recognised, make_image),
	        cmocka_unit_test_setup(any_doubt_is_a_refusal, make_image),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
