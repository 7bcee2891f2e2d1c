/* The loader, on the real class library. */
#include "jitcore/base/arena.h"
#include "jitcore/types/loader.h"

#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define GENERIC "System.Collections.Generic"
#define CHECK(condition) \
	((condition) ? (void)0 : (void)print_error("%s\n", error.message), assert_true(condition))

static struct error error;

static struct type *named(const char *space, const char *name)
{
	struct type *type = assembly_find_type(assembly_corlib(), space, name, &error);

	CHECK(type != NULL);
	return type;
}

static struct type *of(const char *space, const char *name, struct type *argument)
{
	struct type *type = type_instantiate(named(space, name), &argument, 1, &error);

	CHECK(type && type_lay_out(type, &error));
	return type;
}

static struct type *vector(enum type_kind kind)
{
	return type_vector_of(type_primitive(kind), &error);
}

static void assert_runs(struct type *receiver, struct type *declaring, const char *name, const char *expected)
{
	struct method *method = type_resolve_virtual(receiver, type_find_method(declaring, name, -1), &error);
	char text[300];

	CHECK(method != NULL);
	method_format(method, text, sizeof(text));
	assert_string_equal(text, expected);
}

static void lays_out_values(void **state)
{
	struct type *nullable = of("System", "Nullable`1", type_primitive(TYPE_I8));
	struct type *date = named("System", "DateTime"), *decimal = named("System", "Decimal");

	(void)state;
	assert_int_equal(nullable->size, 16);
	assert_int_equal(type_find_field(nullable, "value")->offset, 8);
	assert_true(nullable->is_nullable && !nullable->has_references);
	CHECK(type_lay_out(date, &error) && type_lay_out(decimal, &error));
	assert_int_equal(date->repr, REPR_I64);
	assert_int_equal(decimal->size, 16);
	assert_true(of("System", "Span`1", date)->is_byref_like);
	assert_true(of("System", "ArraySegment`1", date)->has_references);
	assert_int_equal(type_find_field(type_primitive(TYPE_STRING), "_firstChar")->offset, 4);
	assert_false(named("System", "Enum")->is_value_type);
}

static void converts_by_variance_and_covariance(void **state)
{
	struct type *objects = of(GENERIC, "IEnumerable`1", type_primitive(TYPE_OBJECT));

	(void)state;
	assert_true(type_is_assignable(of(GENERIC, "List`1", type_primitive(TYPE_STRING)), objects));
	assert_false(type_is_assignable(of(GENERIC, "List`1", type_primitive(TYPE_I4)), objects));
	assert_true(
	        type_is_assignable(vector(TYPE_STRING), of(GENERIC, "IList`1", type_primitive(TYPE_OBJECT))));
	assert_true(type_is_assignable(vector(TYPE_I4), vector(TYPE_U4)));
	assert_false(type_is_assignable(vector(TYPE_CHAR), vector(TYPE_U2)));
	assert_false(type_is_assignable(vector(TYPE_I4), vector(TYPE_OBJECT)));
	assert_true(type_is_assignable(of("System", "Action`1", type_primitive(TYPE_OBJECT)),
	                               of("System", "Action`1", type_primitive(TYPE_STRING))));
}

static void finds_overrides(void **state)
{
	struct type *text = type_primitive(TYPE_STRING), *object = type_primitive(TYPE_OBJECT);

	(void)state;
	assert_runs(named("System", "DayOfWeek"), object, "ToString", "System.Enum.ToString ()");
	assert_runs(text, of("System", "IEquatable`1", text), "Equals",
	            "System.String.Equals (System.String)");
	assert_runs(vector(TYPE_STRING), of(GENERIC, "IList`1", object), "get_Item",
	            "System.Array.InternalArray__get_Item[System.Object] (System.Int32)");
	assert_runs(of(GENERIC, "List`1", text), of(GENERIC, "IReadOnlyList`1", object), "get_Item",
	            GENERIC ".List`1[System.String].get_Item (System.Int32)");
	assert_int_equal(method_slot(type_find_method(text, "GetHashCode", 0)),
	                 method_slot(type_find_method(object, "GetHashCode", 0)));
}

static void follows_forwarders_and_spells_names(void **state)
{
	struct assembly *facade = assembly_load_version("netstandard", NULL, NULL, &error);
	char name[300];

	(void)state;
	CHECK(facade != NULL);
	assert_ptr_equal(assembly_find_type(facade, GENERIC, "List`1/Enumerator", &error),
	                 named(GENERIC, "List`1/Enumerator"));
	type_format_as(of(GENERIC, "List`1/Enumerator", vector(TYPE_I4)), NAME_FULL, name, sizeof(name));
	assert_string_equal(name, GENERIC ".List`1+Enumerator[[System.Int32[], mscorlib, Version=4.0.0.0, "
	                                  "Culture=neutral, PublicKeyToken=b77a5c561934e089]]");
}

static void refuses_a_type_that_nests_for_ever(void **state)
{
	struct type *type = type_primitive(TYPE_I4);
	unsigned depth = 0;

	(void)state;
	while ((type = type_instantiate(named(GENERIC, "List`1"), &type, 1, &error)))
		depth++;
	assert_int_equal(depth, MAX_TYPE_WEIGHT - 1);
	assert_int_equal(error.kind, ERROR_TYPE_LOAD);
}

static void check_dispatch(struct type *type)
{
	const struct type_list *interfaces = type_interfaces(type, &error);

	CHECK(interfaces != NULL);
	if (type->attributes & TYPE_ATTRIBUTE_ABSTRACT)
		return;
	for (unsigned slot = 0; slot < type_slot_count(type); slot++) {
		struct method *declared = type_slot_declaration(type, slot, &error);
		assert_int_equal(method_slot(declared), slot);
		struct method *found = type_resolve_virtual(type, declared, &error);
		CHECK(found != NULL);
	}
	for (unsigned index = 0; index < interfaces->count; index++) {
		struct type *interface = interfaces->types[index];
		for (unsigned member = 0; member < type_method_count(interface); member++) {
			struct method *found =
			        type_resolve_virtual(type, type_method_at(interface, member, &error), &error);
			CHECK(found != NULL);
		}
	}
}

static void loads_all_of_a_library(void **state)
{
	struct assembly *assembly = assembly_load_version(*state, NULL, NULL, &error);
	const struct image *image = assembly_image(assembly);
	struct arena scratch = {0};

	for (uint32_t row = 1; row <= image_rows(image, TABLE_TYPE_DEF); row++) {
		struct type *type = type_from_definition(assembly, row, &error);
		CHECK(type && type_lay_out(type, &error));
		check_dispatch(type);
		for (unsigned index = 0; index < type_method_count(type); index++) {
			struct method *method = type_method_at(type, index, &error);
			struct method_body body;
			CHECK(method && method_signature(method, &error));
			CHECK(!image_cell(image, METHOD_DEF_RVA, token_row(method->token)) ||
			      method_read_body(method, &scratch, &body, &error));
			arena_reset(&scratch);
		}
	}
	for (uint32_t row = 1; row <= image_rows(image, TABLE_MEMBER_REF); row++) {
		struct token_target target;
		bool is_found = resolve_token(&(struct scope){.assembly = assembly},
		                              make_token(TABLE_MEMBER_REF, row), &target, &error);
		CHECK(is_found);
	}
	arena_release(&scratch);
}

enum { THREADS = 4, RACED_TOKENS = 3000 };

/* Resolves the first methods of a library that nothing else has touched. */
static void *race(void *results)
{
	struct error own;
	struct assembly *assembly = assembly_load_version("System.Xml", NULL, NULL, &own);

	for (uint32_t row = 1; assembly && row <= RACED_TOKENS; row++) {
		struct scope scope = {.assembly = assembly};
		struct method *method = resolve_method(&scope, make_token(TABLE_METHOD, row), &own);
		struct method *other =
		        resolve_method(&scope, make_token(TABLE_MEMBER_REF, row / 4 + 1), &own);
		if (method && type_lay_out(method->owner, &own) && type_interfaces(method->owner, &own) &&
		    type_find_override(method->owner, method, &own) && method_signature(method, &own))
			((uintptr_t *)results)[row - 1] =
			        (uintptr_t)method + (uintptr_t)other + (uintptr_t)method->signature +
			        (uintptr_t)method_slot(method) + method->owner->data_size;
	}
	return NULL;
}

static void threads_agree(void **state)
{
	static uintptr_t results[THREADS][RACED_TOKENS];
	pthread_t threads[THREADS];

	(void)state;
	for (unsigned index = 0; index < THREADS; index++)
		assert_int_equal(pthread_create(&threads[index], NULL, race, results[index]), 0);
	for (unsigned index = 0; index < THREADS; index++)
		pthread_join(threads[index], NULL);
	assert_true(results[0][RACED_TOKENS - 1]);
	for (unsigned index = 1; index < THREADS; index++)
		assert_memory_equal(results[index], results[0], sizeof(results[0]));
}

static int start(void **state)
{
	(void)state;
	return !types_init(CLASS_LIBRARY_DIR, &error);
}

int main(void)
{
	static char corlib[] = "mscorlib", core[] = "System.Core";
	const struct CMUnitTest tests[] = {
	        cmocka_unit_test(threads_agree),
	        cmocka_unit_test(lays_out_values),
	        cmocka_unit_test(converts_by_variance_and_covariance),
	        cmocka_unit_test(finds_overrides),
	        cmocka_unit_test(follows_forwarders_and_spells_names),
	        cmocka_unit_test(refuses_a_type_that_nests_for_ever),
	        cmocka_unit_test_prestate(loads_all_of_a_library, corlib),
	        cmocka_unit_test_prestate(loads_all_of_a_library, core),
	};

	return cmocka_run_group_tests(tests, start, NULL);
}
