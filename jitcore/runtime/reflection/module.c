/* RuntimeModule. An assembly has one module, so a module's handle is its assembly. */
#include "jitcore/runtime/reflection/internal.h"

enum resolve_failure { OUT_OF_RANGE, BAD_TABLE, OTHER_FAILURE };

#define TABLE_BIT(name) (UINT64_C(1) << TABLE_##name)
#define TYPE_TABLES (TABLE_BIT(TYPE_DEF) | TABLE_BIT(TYPE_REF) | TABLE_BIT(TYPE_SPEC))
#define METHOD_TABLES (TABLE_BIT(METHOD) | TABLE_BIT(MEMBER_REF) | TABLE_BIT(METHOD_SPEC))
#define FIELD_TABLES (TABLE_BIT(FIELD) | TABLE_BIT(MEMBER_REF))

static uint32_t get_token(void)
{
	return make_token(TABLE_MODULE, 1);
}

static int32_t get_stream_version(const struct assembly *assembly)
{
	return assembly->image.tables_version >> 8 << 16 | (assembly->image.tables_version & 0xff);
}

static struct array *get_types(struct assembly *assembly)
{
	return assembly_types(assembly, false);
}

static const void *get_base_address(const struct assembly *assembly)
{
	return assembly->image.file.next;
}

static void get_version_id(const struct assembly *assembly, struct array *bytes)
{
	enum { GUID_SIZE = 16 };
	struct blob guids = assembly->image.guids;

	blob_take(&guids, (size_t)(image_cell(&assembly->image, MODULE_VERSION_ID, 1) - 1) * GUID_SIZE);
	const uint8_t *guid = blob_take(&guids, GUID_SIZE);
	if (guid)
		memcpy(bytes->data, guid, GUID_SIZE);
}

static struct object *get_global_type(struct assembly *assembly)
{
	return type_object(MUST(type_from_definition(assembly, 1, &error_)));
}

static void run_constructor(struct assembly *assembly)
{
	class_initialize(MUST(type_from_definition(assembly, 1, &error_)));
}

static void get_kind(const struct assembly *assembly, int32_t *kind, int32_t *machine)
{
	enum { IL_ONLY_AND_32_BIT = 0x3, PE32_PLUS = 0x4 };

	*kind = (int32_t)(assembly->image.cli_flags & IL_ONLY_AND_32_BIT) |
	        (assembly->image.is_64_bit ? PE32_PLUS : 0);
	*machine = assembly->image.machine;
}

static bool is_in(const struct assembly *assembly, uint32_t token, uint64_t tables,
                  enum resolve_failure *failure)
{
	bool is_right_table = token_table(token) < TABLE_COUNT && tables >> token_table(token) & 1;

	*failure = is_right_table ? OUT_OF_RANGE : BAD_TABLE;
	return is_right_table && image_has(&assembly->image, token);
}

static const struct type_list *list_of_handles(struct array *handles)
{
	return MUST(type_list_intern(handles ? &ARRAY_AT(handles, struct type *, 0) : NULL,
	                             handles ? (unsigned)handles->length : 0, &error_));
}

/* Gives TARGET_OBJECT on failure. */
static struct token_target resolve(struct assembly *assembly, uint32_t token, uint64_t tables,
                                   struct array *type_arguments, struct array *method_arguments,
                                   enum resolve_failure *failure)
{
	struct scope scope = {assembly, list_of_handles(type_arguments), list_of_handles(method_arguments),
	                      false, 0};
	struct token_target target, failed = {.kind = TARGET_OBJECT};
	struct error error;

	if (!is_in(assembly, token, tables, failure))
		return failed;
	*failure = OTHER_FAILURE;
	while (!resolve_token(&scope, token, &target, &error)) {
		if (error.kind == ERROR_BAD_IMAGE)
			return failed;
		if (!assembly_resolve_missing(&error))
			throw_error(&error);
	}
	return target;
}

static struct type *resolve_type_token(struct assembly *assembly, uint32_t token, struct array *types,
                                       struct array *methods, enum resolve_failure *failure)
{
	struct token_target target = resolve(assembly, token, TYPE_TABLES, types, methods, failure);

	return target.kind == TARGET_TYPE ? target.type : NULL;
}

static struct method *resolve_method_token(struct assembly *assembly, uint32_t token, struct array *types,
                                           struct array *methods, enum resolve_failure *failure)
{
	struct token_target target = resolve(assembly, token, METHOD_TABLES, types, methods, failure);

	return target.kind == TARGET_METHOD ? target.method : NULL;
}

static struct field *resolve_field_token(struct assembly *assembly, uint32_t token, struct array *types,
                                         struct array *methods, enum resolve_failure *failure)
{
	struct token_target target = resolve(assembly, token, FIELD_TABLES, types, methods, failure);

	return target.kind == TARGET_FIELD ? target.field : NULL;
}

static struct object *resolve_member_token(struct assembly *assembly, uint32_t token, struct array *types,
                                           struct array *methods, enum resolve_failure *failure)
{
	struct token_target target = resolve(assembly, token, TYPE_TABLES | METHOD_TABLES | TABLE_BIT(FIELD),
	                                     types, methods, failure);

	return target.kind == TARGET_TYPE     ? type_object(target.type)
	       : target.kind == TARGET_METHOD ? method_object(target.method, NULL)
	       : target.kind == TARGET_FIELD  ? field_object(target.field, NULL)
	                                      : NULL;
}

static struct string *resolve_string_token(struct assembly *assembly, uint32_t token,
                                           enum resolve_failure *failure)
{
	struct token_target target;
	struct error ignored;

	*failure = token_table(token) == TABLE_USER_STRING ? OUT_OF_RANGE : BAD_TABLE;
	if (*failure == BAD_TABLE ||
	    !resolve_token(&(struct scope){.assembly = assembly}, token, &target, &ignored))
		return NULL;
	return MUST(string_intern_utf16(target.text.utf16, target.text.length, &error_));
}

static struct array *resolve_signature(struct assembly *assembly, uint32_t token,
                                       enum resolve_failure *failure)
{
	static const enum column columns[] = {SIGNATURE_BLOB, FIELD_DEF_SIGNATURE, METHOD_DEF_SIGNATURE,
	                                      MEMBER_REF_SIGNATURE, TYPE_SPEC_SIGNATURE};

	*failure = BAD_TABLE;
	for (size_t index = 0; index < sizeof(columns) / sizeof(*columns) && *failure == BAD_TABLE; index++) {
		if (!is_in(assembly, token, UINT64_C(1) << (columns[index] >> 4), failure))
			continue;
		struct blob blob = image_blob(&assembly->image, columns[index], token_row(token));
		struct array *bytes = vector_new(type_primitive(TYPE_U1), (intptr_t)blob_left(&blob));
		memcpy(bytes->data, blob.next, bytes->length);
		return bytes;
	}
	return NULL;
}

const struct icall reflection_module_icalls[] = {
        ICALL_TYPE("System.Reflection.RuntimeModule"),
        ICALL("GetGlobalType", get_global_type),
        ICALL("GetGuidInternal", get_version_id),
        ICALL("GetHINSTANCE", get_base_address),
        ICALL("GetMDStreamVersion", get_stream_version),
        ICALL("GetPEKind", get_kind),
        ICALL("InternalGetTypes", get_types),
        ICALL("ResolveFieldToken", resolve_field_token),
        ICALL("ResolveMemberToken", resolve_member_token),
        ICALL("ResolveMethodToken", resolve_method_token),
        ICALL("ResolveSignature", resolve_signature),
        ICALL("ResolveStringToken", resolve_string_token),
        ICALL("ResolveTypeToken", resolve_type_token),
        ICALL("get_MetadataToken", get_token),
        ICALL_TYPE("System.Runtime.CompilerServices.RuntimeHelpers"),
        ICALL("RunModuleConstructor", run_constructor),
        ICALL_END,
};
