/*
 * Input: an assembly. Every token in it is resolved, and every type laid out, named and dispatched on. Each
 * failure has a kind and a message, fields lie within their types, and slots within their vtables.
 */
#include "jitcore/base/arena.h"
#include "jitcore/types/loader.h"
#include "tests/fuzz/assembly_seeds.h"
#include "tests/fuzz/fuzz.h"

/* Nothing is unloaded but by starting again, which takes longer than an input does. */
enum { INPUTS_PER_START = 64 };

static struct error error;
static struct arena scratch;
static char name[200];

static bool note(bool has_worked)
{
	FUZZ_REQUIRE(has_worked || (error.kind != ERROR_NONE && *error.message));
	error.kind = ERROR_NONE;
	return has_worked;
}

static void use_parameters(const struct type_list *parameters)
{
	for (unsigned index = 0; note(parameters) && index < parameters->count; index++) {
		note(type_interfaces(parameters->types[index], &error));
		type_is_assignable(parameters->types[index], parameters->types[0]);
	}
}

static void use_method(struct method *method)
{
	const struct image *image = &method->owner->assembly->image;
	struct method_body body;
	struct native_import import;

	note(method_signature(method, &error));
	use_parameters(method_generic_arguments(method, &error));
	if (note(method_read_body(method, &scratch, &body, &error)))
		FUZZ_REQUIRE(body.il >= image->file.next && body.il + body.il_size <= image->file.end);
	arena_reset(&scratch);
	method_format(method, name, sizeof(name));
	method_native_import(method, &import);
	method_parameter_token(method, 1);
	note(method_base_definition(method, &error));
	int slot = method_slot(method);
	FUZZ_REQUIRE(slot < 0 || slot < (int)type_slot_count(method->owner));
}

static void use_field(struct field *field)
{
	if (field->attributes & FIELD_ATTRIBUTE_HAS_RVA)
		note(field_initial_data(field, &error));
	if (!(field->attributes & FIELD_ATTRIBUTE_STATIC) && note(type_lay_out(field->type, &error)))
		FUZZ_REQUIRE(field->offset + field->type->size <= field->owner->data_size);
}

static void use_dispatch(struct type *type)
{
	const struct type_list *interfaces = type_interfaces(type, &error);

	for (unsigned index = 0; note(interfaces) && index < interfaces->count; index++) {
		struct method *declared = type_method_at(interfaces->types[index], 0, &error);
		type_is_assignable(type, interfaces->types[0]);
		if (note(declared))
			note(type_resolve_virtual(type, declared, &error));
	}
	for (unsigned slot = 0; slot < type_slot_count(type); slot++) {
		struct method *declared = type_slot_declaration(type, slot, &error);
		if (note(declared))
			note(type_resolve_virtual(type, declared, &error));
	}
}

static void use_names(struct type *type)
{
	struct nested_search nested = search_nested(&(struct type_wanted){.enclosing = type});

	type_format_as(type, NAME_QUALIFIED, name, sizeof(name));
	while (next_nested(&nested))
		continue;
	note(type_find_by_name(type->assembly,
	                       &(struct type_wanted){type_enclosing(type), type->space, type->name, true},
	                       &error));
}

static void use_type(struct type *type)
{
	use_names(type);
	use_parameters(type_generic_arguments(type, &error));
	if (!note(type_lay_out(type, &error)))
		return;
	for (unsigned index = 0; index < type_field_count(type); index++) {
		struct field *field = type_field_at(type, index, &error);
		if (note(field))
			use_field(field);
	}
	for (unsigned index = 0; index < type_method_count(type); index++) {
		struct method *method = type_method_at(type, index, &error);
		if (note(method))
			use_method(method);
	}
	type_class_constructor(type);
	use_dispatch(type);
}

/* Twice: with placeholders for generic parameters, and with arguments for them. */
static void use_token(struct assembly *assembly, uint32_t token, const struct type_list *arguments)
{
	struct scope open = {.assembly = assembly}, closed = {assembly, arguments, arguments, false, 0};
	struct token_target target;

	if (note(resolve_token(&open, token, &target, &error)) && target.kind == TARGET_TYPE &&
	    target.type->assembly == assembly)
		use_type(target.type);
	if (open.used_arguments && note(resolve_token(&closed, token, &target, &error)) &&
	    target.kind == TARGET_TYPE && target.type->assembly == assembly)
		use_type(target.type);
}

static void use_assembly(struct assembly *assembly)
{
	static const enum table tables[] = {TABLE_TYPE_DEF,    TABLE_TYPE_REF, TABLE_TYPE_SPEC,
	                                    TABLE_FIELD,       TABLE_METHOD,   TABLE_MEMBER_REF,
	                                    TABLE_METHOD_SPEC, TABLE_SIGNATURE};
	struct type *types[] = {type_primitive(TYPE_I8), type_primitive(TYPE_STRING),
	                        type_primitive(TYPE_U1)};
	const struct type_list *arguments = type_list_intern(types, sizeof(types) / sizeof(*types), &error);

	note(assembly_entry_point(assembly, &error));
	assembly_initializer(assembly);
	assembly_wraps_thrown_objects(assembly);
	use_token(assembly, make_token(TABLE_USER_STRING, 1), arguments);
	for (size_t index = 0; index < sizeof(tables) / sizeof(*tables); index++)
		for (uint32_t row = 1; row <= image_rows(&assembly->image, tables[index]); row++)
			use_token(assembly, make_token(tables[index], row), arguments);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static unsigned inputs;

	if (inputs++ % INPUTS_PER_START == 0) {
		types_fini();
		FUZZ_REQUIRE(types_init(CLASS_LIBRARY_DIR, &error));
	}
	struct assembly *assembly = assembly_load_bytes(data, size, &error);
	if (note(assembly))
		use_assembly(assembly);
	return 0;
}

int fuzz_start(void)
{
	seed_assemblies();
	return 100;
}
