/* The recogniser on a small image of the known shape. Real runtimes are in tests/e2e. */
#include <elf.h>
#include <sys/mman.h>
#include <unistd.h>

#include "daemon/collect/coreclr_image.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/collect/support.h"

enum { DATA = 0x10000, TABLE = DATA + 0x100, LOAD_AT = 12, AFTER_LOAD = LOAD_AT + 7 };

static struct tiny_image {
	Elf64_Ehdr header;
	Elf64_Phdr segments[4];
	struct {
		Elf64_Nhdr header;
		char name[4];
		char id[20];
	} note;
	Elf64_Dyn dynamic[3];
	Elf64_Rela relocations[7];
	char names[CORECLR_TOTAL_COUNT][32];
	uint8_t code[CORECLR_TOTAL_COUNT][160];
} image;

#define ADDRESS_OF(member) ((uint64_t)((char *)&image.member - (char *)&image))

static void point_at(size_t total, uint64_t global)
{
	int32_t displacement = (int32_t)(global - ADDRESS_OF(code[total][AFTER_LOAD]));
	memcpy(&image.code[total][AFTER_LOAD - 4], &displacement, sizeof(displacement));
}

static int make_image(void **state)
{
	(void)state;
	image = (struct tiny_image){
	        .header = {.e_ident = {0x7F, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB},
	                   .e_type = ET_DYN,
	                   .e_machine = EM_X86_64,
	                   .e_phoff = ADDRESS_OF(segments),
	                   .e_phentsize = sizeof(Elf64_Phdr),
	                   .e_phnum = 4},
	        .segments = {{.p_type = PT_LOAD,
	                      .p_flags = PF_R | PF_X,
	                      .p_filesz = sizeof(image),
	                      .p_memsz = sizeof(image)},
	                     {.p_type = PT_LOAD, .p_flags = PF_R | PF_W, .p_vaddr = DATA, .p_memsz = 0x1000},
	                     {.p_type = PT_NOTE,
	                      .p_offset = ADDRESS_OF(note),
	                      .p_filesz = sizeof(image.note)},
	                     {.p_type = PT_DYNAMIC,
	                      .p_offset = ADDRESS_OF(dynamic),
	                      .p_filesz = sizeof(image.dynamic)}},
	        .note = {{4, 20, NT_GNU_BUILD_ID}, "GNU", "some build id"},
	        .dynamic = {{DT_RELA, {ADDRESS_OF(relocations)}}, {DT_RELASZ, {sizeof(image.relocations)}}},
	        .names = {"GetCompiledILBytes", "GetCompiledMethodCount", "GetCompilationTimeInTicks"},
	};
	for (size_t i = 0; i < CORECLR_TOTAL_COUNT; i++) {
		image.relocations[2 * i] =
		        (Elf64_Rela){TABLE + 16 * i, R_X86_64_RELATIVE, (int64_t)ADDRESS_OF(code[i])};
		image.relocations[2 * i + 1] =
		        (Elf64_Rela){TABLE + 16 * i + 8, R_X86_64_RELATIVE, (int64_t)ADDRESS_OF(names[i])};
		/* push rbp; mov rbp, rsp; test dil, dil; je +3; nop; nop; ret; mov rax, [rip + ...] */
		memcpy(image.code[i],
		       (uint8_t[]){0x55, 0x48, 0x89, 0xE5, 0x40, 0x84, 0xFF, 0x74, 3, 0x90, 0x90, 0xC3, 0x48,
		                   0x8B, 5},
		       15);
		point_at(i, DATA + 8 * i);
	}
	return 0;
}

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

static void damaged_images_stay_in_bounds(void **state)
{
	(void)state;
	for_mutations(&image, sizeof(image), 5000, LLVMFuzzerTestOneInput);
}

int main(int argc, char **argv)
{
	/* Given a file's name, it writes the image there as a seed for fuzzing. */
	FILE *seed = argc == 2 ? fopen(argv[1], "wb") : NULL;
	if (seed)
		return make_image(NULL) || fwrite(&image, sizeof(image), 1, seed) != 1 || fclose(seed);
	const struct CMUnitTest tests[] = {
	        cmocka_unit_test_setup(the_known_shape_is_recognised, make_image),
	        cmocka_unit_test_setup(any_doubt_is_a_refusal, make_image),
	        cmocka_unit_test_setup(damaged_images_stay_in_bounds, make_image),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
