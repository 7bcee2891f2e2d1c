/* AssemblyBuilder, ModuleBuilder and TypeBuilder. What they make is never unloaded. */
#include "jitcore/runtime/reflection/emit/emit.h"

static void start_assembly(struct object *builder)
{
	struct assembly *whole = draft_finish(&(struct draft){0}, builder);

	whole->whole = whole;
	FIELD(builder, struct assembly *, "_mono_assembly") = whole;
	keep_object(whole, NULL, builder);
	assembly_register(whole);
}

static struct object *assembly_builder_of(struct object *module)
{
	return FIELD(module, struct object *, "assemblyb");
}

static void start_module(struct object *module)
{
	FIELD(module, struct assembly *, "_impl") = assembly_of_object(assembly_builder_of(module));
	keep_object(module, NULL, module);
}

static void register_token(struct object *module, struct object *object, uint32_t token)
{
	keep_object(module, (void *)(uintptr_t)token, object);
}

static struct object *get_registered(struct object *module, uint32_t token)
{
	return kept_object(module, (void *)(uintptr_t)token);
}

/* Tokens in a builder's IL only have to differ from the class library's own, which are below these. */
static uint32_t new_token(struct object *module, struct object *object)
{
	static _Atomic uint32_t next = TABLE_COUNT << 24;
	uint32_t token = next++;

	register_token(module, object, token);
	return token;
}

static void link_members(struct type *type, const struct members *members)
{
	struct error ignored;

	for (int32_t index = 0; index < members->methods.count; index++) {
		struct object *builder = members->methods.items[index];
		struct method *method = MUST(type_method_at(type, (unsigned)index, &error_));
		if (object_type(builder) == EMIT_TYPE("MethodBuilder"))
			FIELD(builder, struct method *, "mhandle") = method;
		else
			FIELD(builder, struct method *, "mhandle") = method;
	}
	/* A field's type may not be created yet. */
	for (int32_t index = 0; index < members->fields.count; index++)
		FIELD(members->fields.items[index], struct field *, "handle") =
		        type_field_at(type, (unsigned)index, &ignored);
}

static struct object *create_type(struct object *builder)
{
	enum { MODULE_OWN_TYPE = 0xffffff };
	struct object *enclosing = FIELD(builder, struct object *, "nesting_type");
	struct draft draft = {.module = FIELD(builder, struct object *, "pmodule")};

	/* Every module builder starts by making an empty type that nothing uses. */
	if (FIELD(builder, int32_t, "table_idx") == MODULE_OWN_TYPE)
		return NULL;
	struct members members = define_type(&draft, builder);
	struct assembly *part = draft_finish(&draft, assembly_builder_of(draft.module));
	part->whole = assembly_of_object(assembly_builder_of(draft.module));
	part->enclosing = enclosing ? builder_link(enclosing) : NULL;
	keep_object(part, part, draft.module);
	struct type *type = MUST(type_from_definition(part, 1, &error_));
	*builder_link(builder) = type;
	types_lock();
	part->next = part->whole->parts;
	part->whole->parts = part;
	types_unlock();
	link_members(type, &members);
	return type_object(type);
}

static void refuse_to_save(void)
{
	throw_new("System", "PlatformNotSupportedException",
	          "This runtime can run an AssemblyBuilder's code, but not save it.");
}

const struct icall reflection_builder_icalls[] = {
        ICALL_TYPE("System.Reflection.Emit.AssemblyBuilder"),
        ICALL("UpdateNativeCustomAttributes", do_nothing),
        ICALL("basic_init", start_assembly),
        ICALL_TYPE("System.Reflection.Emit.CustomAttributeBuilder"),
        ICALL("GetBlob", make_attribute_blob),
        ICALL_TYPE("System.Reflection.Emit.EnumBuilder"),
        ICALL("setup_enum_type", do_nothing),
        ICALL_TYPE("System.Reflection.Emit.ModuleBuilder"),
        ICALL("GetRegisteredToken", get_registered),
        ICALL("RegisterToken", register_token),
        ICALL("WriteToFile", refuse_to_save),
        ICALL("basic_init", start_module),
        ICALL("build_metadata", refuse_to_save),
        ICALL("getMethodToken", new_token),
        ICALL("getToken", new_token),
        ICALL("getUSIndex", new_token),
        ICALL("set_wrappers_type", do_nothing),
        ICALL_TYPE("System.Reflection.Emit.TypeBuilder"),
        ICALL("create_runtime_class", create_type),
        ICALL_END,
};
