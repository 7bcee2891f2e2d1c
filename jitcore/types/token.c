/*
 * From tokens to types and members. A result that does not depend on the scope's arguments is cached in the
 * assembly; for a member of a generic instance that does, the member's definition is.
 */
#include "jitcore/types/loader.h"

/* Tags in the low bits of a cached MemberRef. */
enum { IS_FIELD = 1, IS_DEFINITION = 2, TAGS = 3 };

static struct type *resolve_type_ref(struct scope *scope, uint32_t row, struct error *error)
{
	struct assembly *assembly = scope->assembly;
	const struct image *image = &assembly->image;
	uint32_t home = image_token(image, TYPE_REF_SCOPE, row);
	struct type *enclosing = NULL;

	if (assembly->links) {
		if (!*assembly->links[row - 1])
			error_set(error, ERROR_TYPE_LOAD,
			          "The type %s is used before its TypeBuilder has created it.",
			          image_string(image, TYPE_REF_NAME, row));
		return *assembly->links[row - 1];
	}
	if (token_table(home) == TABLE_TYPE_REF) {
		enclosing = resolve_type(scope, home, error);
		if (!enclosing)
			return NULL;
	} else if (token_table(home) == TABLE_ASSEMBLY_REF) {
		assembly = assembly_reference(assembly, token_row(home), error);
		if (!assembly)
			return NULL;
	}
	struct type_wanted wanted = {enclosing, image_string(image, TYPE_REF_SPACE, row),
	                             image_string(image, TYPE_REF_NAME, row), false};
	return type_find_by_name(assembly, &wanted, error);
}

struct type *resolve_type(struct scope *scope, uint32_t token, struct error *error)
{
	struct assembly *assembly = scope->assembly;
	enum table table = token_table(token);

	if (table == TABLE_TYPE_DEF)
		return type_from_definition(assembly, token_row(token), error);
	if ((table != TABLE_TYPE_REF && table != TABLE_TYPE_SPEC) || !image_has(&assembly->image, token))
		return bad_metadata(assembly, "type token", token, error);
	struct type *type = token_recall(assembly, token);
	if (type)
		return type;
	if (!scope_can_nest(scope, error))
		return NULL;

	struct scope inner = {assembly, scope->type_arguments, scope->method_arguments, false,
	                      scope->nesting + 1};
	if (table == TABLE_TYPE_REF) {
		type = resolve_type_ref(&inner, token_row(token), error);
	} else {
		struct blob blob = image_blob(&assembly->image, TYPE_SPEC_SIGNATURE, token_row(token));
		type = read_type(&inner, &blob, error);
	}
	scope->used_arguments |= inner.used_arguments;
	return inner.used_arguments ? type : token_remember(assembly, token, type, error);
}

static struct type *owner_of(struct assembly *assembly, enum column list, uint32_t token, struct error *error)
{
	uint32_t row = image_list_owner(&assembly->image, list, token_row(token));

	return row ? type_from_definition(assembly, row, error)
	           : bad_metadata(assembly, "member token", token, error);
}

static struct field *field_in(struct type *owner, uint32_t token, struct error *error)
{
	return type_field_at(owner, token_row(token) - type_field_rows(owner).first, error);
}

static struct field *resolve_field_def(struct assembly *assembly, uint32_t token, struct error *error)
{
	struct field *field = token_recall(assembly, token);

	if (field)
		return field;
	struct type *owner = owner_of(assembly, TYPE_DEF_FIELDS, token, error);
	return owner ? token_remember(assembly, token, field_in(owner, token, error), error) : NULL;
}

static struct method *resolve_method_def(struct assembly *assembly, uint32_t token, struct error *error)
{
	struct method *method = token_recall(assembly, token);

	if (method)
		return method;
	struct type *owner = owner_of(assembly, TYPE_DEF_METHODS, token, error);
	return owner ? method_from_row(owner, token_row(token), error) : NULL;
}

/* What a MemberRef asks for. Its signature is compared with placeholders for all generic parameters. */
struct wanted {
	const char *name;
	struct signature_head head;
	const struct signature *signature;
	struct type *field_type;
};

static uint32_t find_field_row(const struct type *type, const struct wanted *wanted)
{
	const struct image *image = &type->assembly->image;
	struct name_search search = search_fields(type, wanted->name);
	struct scope scope = {.assembly = type->assembly};
	struct error ignored;

	for (uint32_t row; (row = next_with_name(&search));)
		if (read_field_type(&scope, image_blob(image, FIELD_DEF_SIGNATURE, row), &ignored) ==
		    wanted->field_type)
			return row;
	return 0;
}

/* Stops at the first difference, so that the types of other overloads are seldom made. */
static bool has_signature(struct assembly *assembly, uint32_t row, const struct wanted *wanted)
{
	struct blob blob = image_blob(&assembly->image, METHOD_DEF_SIGNATURE, row);
	struct signature_head head = read_signature_head(&blob);
	struct scope scope = {.assembly = assembly};
	struct error ignored;

	if (head.flags != wanted->head.flags || head.count != wanted->head.count ||
	    head.generic_count != wanted->head.generic_count ||
	    read_type(&scope, &blob, &ignored) != wanted->signature->result)
		return false;
	for (unsigned index = 0; index < head.count; index++)
		if (read_type(&scope, &blob, &ignored) != wanted->signature->parameters[index])
			return false;
	return true;
}

static uint32_t find_method_row(const struct type *type, const struct wanted *wanted)
{
	struct name_search search = search_methods(type, wanted->name);

	for (uint32_t row; (row = next_with_name(&search));)
		if (has_signature(type->assembly, row, wanted))
			return row;
	return 0;
}

/* `types` starts at the result of a signature that has been read without error. */
static uint32_t count_fixed_parameters(struct scope *scope, struct blob types, uint32_t count)
{
	struct error ignored;
	uint32_t fixed = 0;

	while (read_type(scope, &types, &ignored) && fixed < count && blob_peek(&types) != ELEMENT_SENTINEL)
		fixed++;
	return fixed;
}

/* Returns a tagged member, or 0. */
static uintptr_t find_member(struct assembly *assembly, uint32_t row, struct type *parent,
                             struct error *error)
{
	struct blob blob = image_blob(&assembly->image, MEMBER_REF_SIGNATURE, row), ahead = blob;
	struct wanted wanted = {image_string(&assembly->image, MEMBER_REF_NAME, row),
	                        read_signature_head(&ahead), NULL, NULL};
	struct scope scope = {.assembly = assembly};
	bool is_field = wanted.head.flags == SIGNATURE_FIELD;

	if (is_field)
		wanted.field_type = read_field_type(&scope, blob, error);
	else
		wanted.signature = read_signature(&scope, blob, error);
	if (!wanted.field_type && !wanted.signature)
		return 0;
	if (!is_field && wanted.signature->convention == SIGNATURE_VARARG)
		wanted.head.count = count_fixed_parameters(&scope, ahead, wanted.head.count);
	struct method *accessor = !is_field && type_is_array(parent)
	                                  ? type_find_method(parent, wanted.name, wanted.signature->count)
	                                  : NULL;
	if (accessor)
		return (uintptr_t)accessor;
	for (struct type *type = parent; type; type = type->parent) {
		uint32_t found = is_field ? find_field_row(type, &wanted) : find_method_row(type, &wanted);
		if (found && !is_field)
			return (uintptr_t)method_from_row(type, found, error);
		if (found) {
			struct field *field = field_in(type, found, error);
			return field ? (uintptr_t)field | IS_FIELD : 0;
		}
		if (strcmp(wanted.name, ".ctor") == 0)
			break;
		if (!type_load(type, error))
			return 0;
	}
	char owner[200];
	type_format(parent, owner, sizeof(owner));
	error_set(error, is_field ? ERROR_MISSING_FIELD : ERROR_MISSING_METHOD, "%s not found: '%s.%s'.",
	          is_field ? "Field" : "Method", owner, wanted.name);
	return 0;
}

static struct token_target member_target(uintptr_t member)
{
	void *pointer = (void *)(member & ~(uintptr_t)TAGS);

	return member & IS_FIELD ? (struct token_target){.kind = TARGET_FIELD, .field = pointer}
	                         : (struct token_target){.kind = TARGET_METHOD, .method = pointer};
}

/* Moves a member of one instance of a generic type to another. */
static bool move_member(struct token_target *target, struct type *owner, struct error *error)
{
	if (target->kind == TARGET_FIELD) {
		target->field = field_in(owner, target->field->token, error);
		return target->field != NULL;
	}
	target->method = method_specialize(target->method->definition, owner, NULL, error);
	return target->method != NULL;
}

static struct type *member_owner(const struct token_target *target)
{
	return target->kind == TARGET_FIELD ? target->field->owner : target->method->owner;
}

static bool resolve_member_ref(struct scope *scope, uint32_t token, struct token_target *target,
                               struct error *error)
{
	struct assembly *assembly = scope->assembly;
	uintptr_t member = (uintptr_t)token_recall(assembly, token);

	*target = member_target(member);
	if (member && !(member & IS_DEFINITION))
		return true;
	uint32_t parent_token = image_token(&assembly->image, MEMBER_REF_PARENT, token_row(token));
	if (token_table(parent_token) == TABLE_METHOD)
		return resolve_token(scope, parent_token, target, error);
	struct scope inner = {assembly, scope->type_arguments, scope->method_arguments, false,
	                      scope->nesting};
	struct type *parent = resolve_type(&inner, parent_token, error);
	if (!parent)
		return false;
	scope->used_arguments |= inner.used_arguments;
	if (member && member_owner(target)->definition == parent->definition)
		return move_member(target, parent, error);

	member = UNLESS_SHORT(find_member(assembly, token_row(token), parent, error), error);
	*target = member_target(member);
	if (!member || (inner.used_arguments && (!parent->arguments || member_owner(target) != parent)))
		return member != 0;
	return token_remember(assembly, token,
	                      (void *)(inner.used_arguments ? member | IS_DEFINITION : member), error);
}

static struct method *resolve_method_spec(struct scope *scope, uint32_t token, struct error *error)
{
	struct assembly *assembly = scope->assembly;
	struct method *method = token_recall(assembly, token);

	if (method)
		return method;
	struct scope inner = {assembly, scope->type_arguments, scope->method_arguments, false,
	                      scope->nesting};
	struct blob blob = image_blob(&assembly->image, METHOD_SPEC_ARGUMENTS, token_row(token));
	method = resolve_method(&inner, image_token(&assembly->image, METHOD_SPEC_METHOD, token_row(token)),
	                        error);
	blob_u8(&blob);
	const struct type_list *arguments = method ? read_type_list(&inner, &blob, error) : NULL;
	if (!arguments)
		return NULL;
	method = method_specialize(method->definition, method->owner, arguments, error);
	scope->used_arguments |= inner.used_arguments;
	return inner.used_arguments ? method : token_remember(assembly, token, method, error);
}

struct method *resolve_method(struct scope *scope, uint32_t token, struct error *error)
{
	struct token_target target;

	if (!resolve_token(scope, token, &target, error))
		return NULL;
	return target.kind == TARGET_METHOD ? target.method
	                                    : bad_metadata(scope->assembly, "method token", token, error);
}

static bool resolve_text(struct assembly *assembly, uint32_t token, struct token_target *target,
                         struct error *error)
{
	struct blob text = image_heap_entry(assembly->image.user_strings, token_row(token));

	target->kind = TARGET_TEXT;
	target->text.utf16 = text.next;
	target->text.length = (uint32_t)(blob_left(&text) / 2);
	return !text.failed || bad_metadata(assembly, "string token", token, error);
}

bool resolve_token(struct scope *scope, uint32_t token, struct token_target *target, struct error *error)
{
	struct assembly *assembly = scope->assembly;

	if (token_table(token) == TABLE_USER_STRING)
		return resolve_text(assembly, token, target, error);
	if (!image_has(&assembly->image, token))
		return bad_metadata(assembly, "token", token, error);
	switch (token_table(token)) {
	case TABLE_MEMBER_REF:
		return resolve_member_ref(scope, token, target, error);
	case TABLE_FIELD:
		target->kind = TARGET_FIELD;
		target->field = resolve_field_def(assembly, token, error);
		return target->field != NULL;
	case TABLE_METHOD:
		target->kind = TARGET_METHOD;
		target->method = resolve_method_def(assembly, token, error);
		return target->method != NULL;
	case TABLE_METHOD_SPEC:
		target->kind = TARGET_METHOD;
		target->method = resolve_method_spec(scope, token, error);
		return target->method != NULL;
	case TABLE_SIGNATURE:
		target->kind = TARGET_SIGNATURE;
		target->signature = read_signature(
		        scope, image_blob(&assembly->image, SIGNATURE_BLOB, token_row(token)), error);
		return target->signature != NULL;
	default:
		target->kind = TARGET_TYPE;
		target->type = resolve_type(scope, token, error);
		return target->type != NULL;
	}
}

const struct signature *call_site_signature(struct method *method, struct method *caller, uint32_t token,
                                            struct error *error)
{
	const struct signature *declared = method_signature(method, error);
	struct scope scope;

	if (!declared || caller->dynamic || token_table(token) != TABLE_MEMBER_REF)
		return declared;
	if (!scope_of_method(&scope, caller, error))
		return NULL;
	const struct signature *site = read_signature(
	        &scope, image_blob(&scope.assembly->image, MEMBER_REF_SIGNATURE, token_row(token)), error);
	if (site && (site->count < declared->count || site->has_this != declared->has_this))
		return bad_metadata(scope.assembly, "call site", token, error);
	return site;
}

/* Whether the token's meaning is cached, and the same in every scope. Most tokens in IL are. */
static bool recall_target(const struct assembly *assembly, uint32_t token, struct token_target *target)
{
	uintptr_t cached = (uintptr_t)token_recall(assembly, token);

	switch (token_table(token)) {
	case TABLE_TYPE_DEF:
	case TABLE_TYPE_REF:
	case TABLE_TYPE_SPEC:
		*target = (struct token_target){.kind = TARGET_TYPE, .type = (struct type *)cached};
		return cached;
	case TABLE_FIELD:
		*target = member_target(cached | IS_FIELD);
		return cached;
	case TABLE_METHOD:
	case TABLE_METHOD_SPEC:
	case TABLE_MEMBER_REF:
		*target = member_target(cached);
		return cached && !(cached & IS_DEFINITION);
	default:
		return false;
	}
}

bool method_resolve_token(struct method *context, uint32_t token, struct token_target *target,
                          struct error *error)
{
	struct scope scope;

	if (!context->dynamic)
		return recall_target(context->owner->assembly, token, target) ||
		       (scope_of_method(&scope, context, error) &&
		        resolve_token(&scope, token, target, error));
	if (token_row(token) - 1 >= context->dynamic->target_count)
		return error_set(error, ERROR_INVALID_PROGRAM, "bad token 0x%08x in %s", token,
		                 context->name);
	*target = context->dynamic->targets[token_row(token) - 1];
	return true;
}
