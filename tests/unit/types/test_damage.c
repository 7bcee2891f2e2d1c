/* Damaged files give errors, never crashes or hangs. DAMAGE_ROUNDS sets how many are tried. */
#include "jitcore/base/arena.h"
#include "jitcore/types/loader.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

enum { DEFAULT_ROUNDS = 60, CHANGES = 150 };

static struct error error;
static const struct image *sample;
static unsigned failures[ERROR_KIND_COUNT];

static bool note(bool has_worked)
{
	if (!has_worked) {
		assert_int_not_equal(error.kind, ERROR_NONE);
		assert_true(*error.message);
		failures[error.kind]++;
	}
	error.kind = ERROR_NONE;
	return has_worked;
}

static void use_methods(struct type *type, struct arena *scratch)
{
	for (unsigned index = 0; index < type_method_count(type); index++) {
		struct method *method = type_method_at(type, index, &error);
		struct method_body body;
		char name[100];
		if (!note(method))
			continue;
		note(method_signature(method, &error));
		if (image_cell(&type->assembly->image, METHOD_DEF_RVA, token_row(method->token)))
			note(method_read_body(method, scratch, &body, &error));
		arena_reset(scratch);
		method_format(method, name, sizeof(name));
		assert_true(method_slot(method) < (int)type_slot_count(type));
	}
}

static void use_dispatch(struct type *type)
{
	const struct type_list *interfaces = type_interfaces(type, &error);

	for (unsigned slot = 0; slot < type_slot_count(type); slot++) {
		struct method *declared = type_slot_declaration(type, slot, &error);
		if (note(declared))
			note(type_find_override(type, declared, &error));
	}
	for (unsigned index = 0; interfaces && index < interfaces->count; index++) {
		struct method *declared = type_method_at(interfaces->types[index], 0, &error);
		type_is_assignable(type, interfaces->types[index]);
		if (declared)
			note(type_find_override(type, declared, &error));
	}
}

static void use_type(struct type *type, struct arena *scratch)
{
	if (!note(type_lay_out(type, &error)))
		return;
	for (unsigned index = 0; index < type_field_count(type); index++) {
		struct field *field = type_field_at(type, index, &error);
		if (note(field) && !(field->attributes & FIELD_ATTRIBUTE_STATIC) &&
		    note(type_lay_out(field->type, &error)))
			assert_true(field->offset + field->type->size <= type->data_size);
	}
	use_methods(type, scratch);
	use_dispatch(type);
}

static void use_assembly(struct assembly *assembly)
{
	static const enum table tables[] = {TABLE_TYPE_DEF, TABLE_TYPE_REF,   TABLE_TYPE_SPEC,  TABLE_FIELD,
	                                    TABLE_METHOD,   TABLE_MEMBER_REF, TABLE_METHOD_SPEC};
	struct arena scratch = {0};

	for (size_t index = 0; index < sizeof(tables) / sizeof(*tables); index++) {
		for (uint32_t row = 1; row <= image_rows(&assembly->image, tables[index]); row++) {
			struct scope scope = {.assembly = assembly};
			struct token_target target;
			if (note(resolve_token(&scope, make_token(tables[index], row), &target, &error)) &&
			    target.kind == TARGET_TYPE && target.type->assembly == assembly)
				use_type(target.type, &scratch);
		}
	}
	arena_release(&scratch);
}

/* Small changes are likelier to leave a row number or an offset that is in range, but wrong. */
static void damage(uint8_t *file, const uint8_t *start, size_t size, unsigned count, unsigned *seed)
{
	while (count--) {
		uint8_t *byte = file + (start - sample->file.next) + (size_t)rand_r(seed) % size;
		*byte = (uint8_t)(rand_r(seed) % 2 ? rand_r(seed) : *byte + rand_r(seed) % 9 - 4);
	}
}

static void survives_random_damage(void **state)
{
	const char *setting = getenv("DAMAGE_ROUNDS");
	unsigned long rounds = setting ? strtoul(setting, NULL, 10) : DEFAULT_ROUNDS;
	size_t size = blob_left(&sample->file);
	uint8_t *file = test_malloc(size);

	(void)state;
	for (unsigned round = 1; round <= rounds; round++) {
		unsigned seed = round;
		memcpy(file, sample->file.next, size);
		damage(file, sample->file.next, 1024, round % 4 == 0 ? 4 : 0, &seed);
		damage(file, sample->file.next, size, CHANGES, &seed);
		damage(file, sample->blobs.next, blob_left(&sample->blobs), CHANGES, &seed);
		for (unsigned index = 0; index < TABLE_COUNT; index++) {
			const struct image_table *table = &sample->tables[index];
			if (index != TABLE_ASSEMBLY_REF)
				damage(file, table->base, (size_t)table->rows * table->row_size,
				       (table->rows + 15) / 16, &seed);
		}
		struct assembly *assembly = assembly_load_bytes(file, size, &error);
		if (note(assembly))
			use_assembly(assembly);
	}
	test_free(file);
	assert_true(failures[ERROR_BAD_IMAGE] && failures[ERROR_TYPE_LOAD] && failures[ERROR_MISSING_METHOD]);
}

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
	assert_refused(assembly_load_name("../4.5/mscorlib", NULL, &error), ERROR_FILE_NOT_FOUND,
	               "../4.5/mscorlib");
}

/* Makes the facade System.Runtime refer to version 8 of itself, as a program for .NET 8 does. */
static void refuses_modern_dotnet(void **state)
{
	const struct image *facade = assembly_image(assembly_load_name("System.Runtime", NULL, &error));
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
	                                    ? assembly_load_name("Microsoft.CSharp", NULL, &error)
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
	        cmocka_unit_test(survives_random_damage),
	};

	return cmocka_run_group_tests(tests, start, NULL);
}
