/* A file that cannot be opened is refused with the cause. tests/fuzz/assembly.c tries damage further in. */
#include "jitcore/types/loader.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

static struct error error;
static const struct image *sample;

static void assert_refused(const struct assembly *assembly, enum error_kind kind, const char *cause)
{
	assert_null(assembly);
	assert_int_equal(error.kind, kind);
	if (!strstr(error.message, cause))
		fail_msg("\"%s\" does not say \"%s\"", error.message, cause);
}

static void names_the_cause(void **state)
{
	(void)state;
	for (size_t size = 2; size < blob_left(&sample->file); size += size / 8 + 1)
		assert_refused(assembly_load_bytes(sample->file.next, size, &error), ERROR_BAD_IMAGE,
		               "truncated");
	assert_refused(assembly_load_bytes("#!/bin/sh\n", 10, &error), ERROR_BAD_IMAGE, "not a CIL assembly");
	assert_refused(assembly_load_file(CLASS_LIBRARY_DIR, &error), ERROR_BAD_IMAGE, "not a regular file");
	assert_refused(assembly_load_file(CLASS_LIBRARY_DIR "/absent.exe", &error), ERROR_FILE_NOT_FOUND,
	               "absent.exe");
	assert_refused(assembly_load_version("../4.5/mscorlib", NULL, NULL, &error), ERROR_FILE_NOT_FOUND,
	               "../4.5/mscorlib");
}

/* Makes the facade System.Runtime refer to version 8 of itself, as a program for .NET 8 does. */
static void refuses_modern_dotnet(void **state)
{
	const struct image *facade =
	        assembly_image(assembly_load_version("System.Runtime", NULL, NULL, &error));
	const struct image_table *references = &facade->tables[TABLE_ASSEMBLY_REF];
	size_t size = blob_left(&facade->file);
	uint8_t *file = memcpy(test_malloc(size), facade->file.next, size);
	uint8_t *row = file + (references->base - facade->file.next);
	uint16_t name = (uint16_t)image_cell(facade, ASSEMBLY_NAME, 1);

	(void)state;
	row[0] = 8;
	memcpy(row + references->offsets[ASSEMBLY_REF_NAME & 15], &name, sizeof(name));
	assert_refused(assembly_load_bytes(file, size, &error), ERROR_FILE_LOAD, "net48 or netstandard2.0");
	test_free(file);
}

static int start(void **state)
{
	struct assembly *assembly = types_init(CLASS_LIBRARY_DIR, &error)
	                                    ? assembly_load_version("Microsoft.CSharp", NULL, NULL, &error)
	                                    : NULL;

	(void)state;
	sample = assembly ? assembly_image(assembly) : NULL;
	return !sample;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
	        cmocka_unit_test(names_the_cause),
	        cmocka_unit_test(refuses_modern_dotnet),
	};

	return cmocka_run_group_tests(tests, start, NULL);
}
