/* From a TypeBuilder and its members to rows. Custom modifiers and MarshalAs are not kept. */
#include "jitcore/compiler/import/il.h"
#include "jitcore/runtime/reflection/emit/emit.h"

enum { THE_TYPE = TABLE_TYPE_DEF << 24 | 1 };

static void set_name(struct draft *draft, enum column column, const struct string *name)
{
	set_string(draft, column, string_to_utf8(name));
}

static void add_attributes(struct draft *draft, uint32_t owner, struct array *builders)
{
	for (uint32_t index = 0; index < length_of(builders); index++) {
		struct object *builder = OBJECT_AT(builders, index);
		const struct array *data = FIELD(builder, struct array *, "data");
		uint32_t constructor = token_of(draft, FIELD(builder, struct object *, "ctor"), false);
		draft_add_row(draft, TABLE_CUSTOM_ATTRIBUTE);
		set_token(draft, CUSTOM_ATTRIBUTE_PARENT, owner);
		set_token(draft, CUSTOM_ATTRIBUTE_CONSTRUCTOR, constructor);
		set_blob(draft, CUSTOM_ATTRIBUTE_VALUE, data->data, data->length);
	}
}

static void add_constant(struct draft *draft, uint32_t owner, struct object *value)
{
	const struct type *type = value ? object_type(value)->underlying : NULL;
	const struct string *text = (const struct string *)value;

	if (type && type->kind > TYPE_STRING)
		throw_argument("defaultValue", "A constant must be a number, a character, a string or null.");
	draft_add_row(draft, TABLE_CONSTANT);
	set_token(draft, CONSTANT_PARENT, owner);
	set_cell(draft, CONSTANT_KIND, type ? type->kind : TYPE_CLASS);
	if (type && type->kind == TYPE_STRING)
		set_blob(draft, CONSTANT_VALUE, text->chars, (size_t)text->length * 2);
	else if (type)
		set_blob(draft, CONSTANT_VALUE, object_data(value), type->size);
}

static void add_constraint(struct draft *draft, uint32_t parameter, struct object *type)
{
	uint32_t token = token_of(draft, type, false);

	draft_add_row(draft, TABLE_GENERIC_CONSTRAINT);
	set_token(draft, GENERIC_CONSTRAINT_OWNER, parameter);
	set_token(draft, GENERIC_CONSTRAINT_TYPE, token);
}

static void add_generic_parameters(struct draft *draft, uint32_t owner, struct array *builders)
{
	for (uint32_t index = 0; index < length_of(builders); index++) {
		struct object *builder = OBJECT_AT(builders, index),
		              *base = FIELD(builder, struct object *, "base_type");
		struct array *interfaces = FIELD(builder, struct array *, "iface_constraints");
		uint32_t token = draft_add_row(draft, TABLE_GENERIC_PARAM);
		set_cell(draft, GENERIC_PARAM_NUMBER, index);
		set_cell(draft, GENERIC_PARAM_FLAGS, FIELD(builder, uint32_t, "attrs"));
		set_token(draft, GENERIC_PARAM_OWNER, owner);
		set_name(draft, GENERIC_PARAM_NAME, FIELD(builder, struct string *, "name"));
		if (base)
			add_constraint(draft, token, base);
		for (uint32_t constraint = 0; constraint < length_of(interfaces); constraint++)
			add_constraint(draft, token, OBJECT_AT(interfaces, constraint));
		add_attributes(draft, token, FIELD(builder, struct array *, "cattrs"));
	}
}

static void add_field(struct draft *draft, struct object *builder)
{
	struct buffer signature = field_signature_of(draft, builder);
	struct object *constant = FIELD(builder, struct object *, "def_value");
	const struct array *data = FIELD(builder, struct array *, "rva_data");
	uint32_t attributes = FIELD(builder, uint32_t, "attrs"), token = draft_add_row(draft, TABLE_FIELD);
	int32_t offset = FIELD(builder, int32_t, "offset");

	set_cell(draft, FIELD_DEF_FLAGS, attributes | (data ? FIELD_ATTRIBUTE_HAS_RVA : 0));
	set_name(draft, FIELD_DEF_NAME, FIELD(builder, struct string *, "name"));
	set_blob(draft, FIELD_DEF_SIGNATURE, signature.bytes, signature.size);
	if (constant || attributes & FIELD_ATTRIBUTE_LITERAL)
		add_constant(draft, token, constant);
	if (offset >= 0) {
		draft_add_row(draft, TABLE_FIELD_LAYOUT);
		set_token(draft, FIELD_LAYOUT_FIELD, token);
		set_cell(draft, FIELD_LAYOUT_OFFSET, (uint32_t)offset);
	}
	if (data) {
		draft_add_row(draft, TABLE_FIELD_RVA);
		set_token(draft, FIELD_RVA_FIELD, token);
		set_cell(draft, FIELD_RVA_RVA, draft_add_data(draft, data->data, data->length));
	}
	add_attributes(draft, token, FIELD(builder, struct array *, "cattrs"));
}

/* From the module's tokens to the draft's. */
static void translate_tokens(struct draft *draft, uint8_t *il, uint32_t size)
{
	for (uint64_t offset = 0; offset < size;) {
		struct il_instruction instruction = il_decode(il, size, (uint32_t)offset);
		if (instruction.action == IL_invalid)
			return;
		unsigned code = il[offset] == IL_TWO_BYTE_LEAD ? 256U + il[offset + 1] : il[offset];
		offset = instruction.next +
		         (instruction.action == IL_switch ? 4 * (uint64_t)instruction.operand : 0);
		if (il_opcodes[code].operand != OPERAND_U32 || instruction.action == IL_switch)
			continue;
		struct object *object = kept_object(draft->module, (void *)(uintptr_t)instruction.operand);
		uint32_t token = object ? token_of(draft, object, instruction.action == IL_token) : 0;
		memcpy(il + instruction.next - sizeof(token), &token, sizeof(token));
	}
}

static uint32_t add_locals(struct draft *draft, struct array *types)
{
	struct buffer blob = {0};

	put_number(&blob, SIGNATURE_LOCALS);
	put_number(&blob, length_of(types));
	for (uint32_t index = 0; index < length_of(types); index++)
		put_type(draft, &blob, OBJECT_AT(types, index));
	uint32_t token = draft_add_row(draft, TABLE_SIGNATURE);
	set_blob(draft, SIGNATURE_BLOB, blob.bytes, blob.size);
	return token;
}

static void put_clauses(struct draft *draft, struct buffer *bytes, const struct generated *generated)
{
	put_bytes(bytes, NULL, -bytes->size % 4);
	put_integer(bytes,
	            SECTION_CLAUSES | SECTION_FAT | (4 + generated->body.clause_count * FAT_CLAUSE_SIZE) << 8,
	            4);
	for (uint32_t index = 0; index < generated->body.clause_count; index++) {
		const struct il_clause *clause = &generated->clauses[index];
		uint32_t cells[] = {
		        clause->kind,
		        clause->try_start,
		        clause->try_end - clause->try_start,
		        clause->handler_start,
		        clause->handler_end - clause->handler_start,
		        clause->kind == CLAUSE_CATCH ? token_of(draft, generated->caught.items[index], false)
		                                     : clause->filter_start,
		};
		put_bytes(bytes, cells, sizeof(cells));
	}
}

/* Returns its RVA, or 0 for none. */
static uint32_t add_body(struct draft *draft, struct object *generator, const struct array *code,
                         bool init_locals)
{
	struct generated generated = {
	        .body = {.il = code ? code->data : NULL, .il_size = length_of(code), .max_stack = 16}};
	const struct method_body *body = &generated.body;
	struct buffer bytes = {0};

	if (generator && !code)
		generated = read_generator(generator);
	if (!body->il_size)
		return 0;
	put_integer(&bytes,
	            FAT_HEADER_SIZE / 4 << 12 | HEADER_FAT | (init_locals ? HEADER_INIT_LOCALS : 0) |
	                    (body->clause_count ? HEADER_MORE_SECTIONS : 0),
	            2);
	put_integer(&bytes, body->max_stack, 2);
	put_integer(&bytes, body->il_size, 4);
	put_integer(&bytes, body->local_count ? add_locals(draft, generated.locals) : 0, 4);
	translate_tokens(draft, put_bytes(&bytes, body->il, body->il_size), body->il_size);
	if (body->clause_count)
		put_clauses(draft, &bytes, &generated);
	return draft_add_data(draft, bytes.bytes, bytes.size);
}

static void add_parameter(struct draft *draft, struct object *builder)
{
	uint32_t attributes = FIELD(builder, uint32_t, "attrs"), token = draft_add_row(draft, TABLE_PARAM);

	set_cell(draft, PARAM_FLAGS, attributes);
	set_cell(draft, PARAM_SEQUENCE, FIELD(builder, uint32_t, "position"));
	set_name(draft, PARAM_NAME, FIELD(builder, struct string *, "name"));
	if (attributes & PARAMETER_HAS_DEFAULT)
		add_constant(draft, token, FIELD(builder, struct object *, "def_value"));
	add_attributes(draft, token, FIELD(builder, struct array *, "cattrs"));
}

/* The two kinds of builder have fields of the same names in different places. */
#define EITHER(builder, ctype, name)                                                      \
	(object_type(builder) == EMIT_TYPE("MethodBuilder") ? FIELD(builder, ctype, name) \
	                                                    : FIELD(builder, ctype, name))

static uint32_t add_callable(struct draft *draft, struct object *builder, const struct array *code)
{
	struct buffer signature = method_signature_of(draft, builder);
	struct array *parameters = EITHER(builder, struct array *, "pinfo");
	uint32_t rva = add_body(draft, EITHER(builder, struct object *, "ilgen"), code,
	                        EITHER(builder, bool, "init_locals"));
	uint32_t token = draft_add_row(draft, TABLE_METHOD);

	set_cell(draft, METHOD_DEF_RVA, rva);
	set_cell(draft, METHOD_DEF_IMPL_FLAGS, EITHER(builder, uint32_t, "iattrs"));
	set_cell(draft, METHOD_DEF_FLAGS, EITHER(builder, uint32_t, "attrs"));
	set_name(draft, METHOD_DEF_NAME, ASK(builder, "System.Reflection", "MemberInfo", "get_Name"));
	set_blob(draft, METHOD_DEF_SIGNATURE, signature.bytes, signature.size);
	set_cell(draft, METHOD_DEF_PARAMS, draft_next_row(draft, TABLE_PARAM));
	for (uint32_t index = 0; index < length_of(parameters); index++)
		if (OBJECT_AT(parameters, index))
			add_parameter(draft, OBJECT_AT(parameters, index));
	add_attributes(draft, token, EITHER(builder, struct array *, "cattrs"));
	return token;
}

static void add_import(struct draft *draft, uint32_t method, struct object *builder)
{
	uint32_t library = draft_add_row(draft, TABLE_MODULE_REF),
	         character_set = FIELD(builder, uint32_t, "charset");
	const struct string *entry = FIELD(builder, struct string *, "pi_entry");

	set_name(draft, MODULE_REF_NAME, FIELD(builder, struct string *, "pi_dll"));
	draft_add_row(draft, TABLE_IMPL_MAP);
	set_cell(draft, IMPL_MAP_FLAGS,
	         FIELD(builder, uint32_t, "native_cc") << 8 | FIELD(builder, uint32_t, "extra_flags") |
	                 (character_set ? (character_set - 1) * 2 : 0));
	set_token(draft, IMPL_MAP_MEMBER, method);
	set_name(draft, IMPL_MAP_NAME, entry ? entry : FIELD(builder, struct string *, "name"));
	set_token(draft, IMPL_MAP_MODULE, library);
}

static void add_method(struct draft *draft, struct object *builder)
{
	uint32_t token = add_callable(draft, builder, FIELD(builder, struct array *, "code"));
	struct array *overridden = FIELD(builder, struct array *, "override_methods");

	add_generic_parameters(draft, token, FIELD(builder, struct array *, "generic_params"));
	for (uint32_t index = 0; index < length_of(overridden); index++) {
		uint32_t declaration = token_of(draft, OBJECT_AT(overridden, index), true);
		draft_add_row(draft, TABLE_METHOD_IMPL);
		set_token(draft, METHOD_IMPL_CLASS, THE_TYPE);
		set_token(draft, METHOD_IMPL_BODY, token);
		set_token(draft, METHOD_IMPL_DECLARATION, declaration);
	}
	if (FIELD(builder, struct string *, "pi_dll"))
		add_import(draft, token, builder);
}

static void add_accessor(struct draft *draft, const struct pointer_list *methods, uint32_t association,
                         enum accessor_kind kind, const struct object *accessor)
{
	for (int32_t index = 0; index < methods->count; index++) {
		if (methods->items[index] != accessor)
			continue;
		draft_add_row(draft, TABLE_METHOD_SEMANTICS);
		set_cell(draft, SEMANTICS_KIND, kind);
		set_cell(draft, SEMANTICS_METHOD, (uint32_t)index + 1);
		set_token(draft, SEMANTICS_ASSOCIATION, association);
	}
}

static void add_property(struct draft *draft, const struct pointer_list *methods, struct object *builder)
{
	enum { SIGNATURE_PROPERTY = 0x08 };
	struct object *constant = FIELD(builder, struct object *, "def_value");
	struct buffer signature = {0};
	uint32_t token = draft_add_row(draft, TABLE_PROPERTY);

	put_signature(draft, &signature, SIGNATURE_PROPERTY, 0, FIELD(builder, struct object *, "type"),
	              FIELD(builder, struct array *, "parameters"));
	set_cell(draft, PROPERTY_DEF_FLAGS, FIELD(builder, uint32_t, "attrs"));
	set_name(draft, PROPERTY_DEF_NAME, FIELD(builder, struct string *, "name"));
	set_blob(draft, PROPERTY_DEF_SIGNATURE, signature.bytes, signature.size);
	add_accessor(draft, methods, token, GETTER, FIELD(builder, struct object *, "get_method"));
	add_accessor(draft, methods, token, SETTER, FIELD(builder, struct object *, "set_method"));
	if (constant)
		add_constant(draft, token, constant);
	add_attributes(draft, token, FIELD(builder, struct array *, "cattrs"));
}

static void add_event(struct draft *draft, const struct pointer_list *methods, struct object *builder)
{
	struct array *others = FIELD(builder, struct array *, "other_methods");
	uint32_t token = draft_add_row(draft, TABLE_EVENT);

	set_cell(draft, EVENT_DEF_FLAGS, FIELD(builder, uint32_t, "attrs"));
	set_name(draft, EVENT_DEF_NAME, FIELD(builder, struct string *, "name"));
	add_accessor(draft, methods, token, ADDER, FIELD(builder, struct object *, "add_method"));
	add_accessor(draft, methods, token, REMOVER, FIELD(builder, struct object *, "remove_method"));
	add_accessor(draft, methods, token, RAISER, FIELD(builder, struct object *, "raise_method"));
	for (uint32_t index = 0; index < length_of(others); index++)
		add_accessor(draft, methods, token, OTHER_ACCESSOR, OBJECT_AT(others, index));
	add_attributes(draft, token, FIELD(builder, struct array *, "cattrs"));
}

/* A row that gives the type all the members of one table. */
static void add_map(struct draft *draft, enum column parent, enum column list)
{
	draft_add_row(draft, parent >> 4);
	set_token(draft, parent, THE_TYPE);
	set_cell(draft, list, 1);
}

static void add_heading(struct draft *draft, struct object *builder)
{
	struct object *parent = FIELD(builder, struct object *, "parent");
	struct array *interfaces = FIELD(builder, struct array *, "interfaces");

	draft_add_row(draft, TABLE_TYPE_DEF);
	set_cell(draft, TYPE_DEF_FLAGS, FIELD(builder, uint32_t, "attrs"));
	set_name(draft, TYPE_DEF_NAME, FIELD(builder, struct string *, "tname"));
	set_name(draft, TYPE_DEF_SPACE, FIELD(builder, struct string *, "nspace"));
	set_cell(draft, TYPE_DEF_FIELDS, 1);
	set_cell(draft, TYPE_DEF_METHODS, 1);
	if (parent)
		set_token(draft, TYPE_DEF_EXTENDS, token_of(draft, parent, false));
	for (uint32_t index = 0; index < length_of(interfaces); index++) {
		draft_add_row(draft, TABLE_INTERFACE_IMPL);
		set_token(draft, INTERFACE_IMPL_CLASS, THE_TYPE);
		set_token(draft, INTERFACE_IMPL_INTERFACE,
		          token_of(draft, OBJECT_AT(interfaces, index), false));
	}
	draft_add_row(draft, TABLE_CLASS_LAYOUT);
	set_token(draft, CLASS_LAYOUT_PARENT, THE_TYPE);
	set_cell(draft, CLASS_LAYOUT_PACKING, FIELD(builder, uint32_t, "packing_size"));
	set_cell(draft, CLASS_LAYOUT_SIZE, FIELD(builder, uint32_t, "class_size"));
	add_map(draft, PROPERTY_MAP_PARENT, PROPERTY_MAP_PROPERTIES);
	add_map(draft, EVENT_MAP_PARENT, EVENT_MAP_EVENTS);
	add_generic_parameters(draft, THE_TYPE, FIELD(builder, struct array *, "generic_params"));
	add_attributes(draft, THE_TYPE, FIELD(builder, struct array *, "cattrs"));
}

/* The builder's arrays may end in unused room. */
static void append_used(struct pointer_list *list, struct array *builders)
{
	for (uint32_t index = 0; index < length_of(builders) && OBJECT_AT(builders, index); index++)
		list_add(list, OBJECT_AT(builders, index));
}

struct members define_type(struct draft *draft, struct object *builder)
{
	struct array *properties = FIELD(builder, struct array *, "properties"),
	             *events = FIELD(builder, struct array *, "events");
	struct members members = {{0}, {0}};

	add_heading(draft, builder);
	append_used(&members.fields, FIELD(builder, struct array *, "fields"));
	append_used(&members.methods, FIELD(builder, struct array *, "ctors"));
	append_used(&members.methods, FIELD(builder, struct array *, "methods"));
	for (int32_t index = 0; index < members.fields.count; index++)
		add_field(draft, members.fields.items[index]);
	for (int32_t index = 0; index < members.methods.count; index++) {
		struct object *method = members.methods.items[index];
		if (object_type(method) == EMIT_TYPE("MethodBuilder"))
			add_method(draft, method);
		else
			add_callable(draft, method, NULL);
	}
	for (uint32_t index = 0; index < length_of(properties); index++)
		add_property(draft, &members.methods, OBJECT_AT(properties, index));
	for (uint32_t index = 0; index < length_of(events); index++)
		add_event(draft, &members.methods, OBJECT_AT(events, index));
	return members;
}
