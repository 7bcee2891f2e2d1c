#include "jitcore/runtime/corlib.h"

#include "jitcore/runtime/throw.h"
#include "jitcore/types/loader.h"

#include <string.h>
#include <sys/param.h>

/* The text after `prefix`, or NULL. A NULL text stays NULL, so that matches can be chained. */
static const char *after(const char *text, const char *prefix)
{
	size_t length = strlen(prefix);

	return text && !strncmp(text, prefix, length) ? text + length : NULL;
}

static const char *after_type(const char *text, const struct type *type)
{
	switch (type->kind) {
	case TYPE_POINTER:
		return after(after_type(text, type->element), "*");
	case TYPE_BYREF:
		return after(after_type(text, type->element), "&");
	case TYPE_SZARRAY:
	case TYPE_ARRAY:
		text = after(after_type(text, type->element), "[");
		for (unsigned i = 1; i < type->rank; i++)
			text = after(text, ",");
		return after(text, "]");
	default:
		return after(text, type->name ? type->name : "");
	}
}

bool method_has_name(struct method *method, const char *name)
{
	const char *rest = after(name, method->name);

	if (!rest || *rest != '(')
		return rest && !*rest;
	struct error error;
	const struct signature *signature = method_signature(method->definition, &error);
	if (!signature)
		return false;
	rest++;
	for (unsigned i = 0; i < signature->count; i++)
		rest = after_type(after(rest, i ? "," : ""), signature->parameters[i]);
	return rest && !strcmp(rest, ")");
}

struct method *own_method_named(struct type *type, const char *name, const struct method *except)
{
	const char *parameters = strrchr(name, '(');
	size_t length = parameters ? (size_t)(parameters - name) : strlen(name);
	struct name_search search = search_methods(type, strndupa(name, MIN(length, IMAGE_LONGEST_NAME)));
	struct error error;

	for (uint32_t row; (row = next_with_name(&search));) {
		struct method *method = method_from_row(type, row, &error);

		if (method && method != except && method_has_name(method, name))
			return method;
	}
	return NULL;
}

struct method *method_named(struct type *type, const char *name)
{
	struct method *method = NULL;
	struct error error;

	if (!type_load(type, &error))
		return NULL;
	for (; type && !method; type = type->parent)
		method = own_method_named(type, name, NULL);
	return method;
}

struct type *corlib_type(const char *space, const char *name)
{
	struct type *type = MUST(assembly_find_type(assembly_corlib(), space, name, &error_));

	if (!type->is_open)
		MUST(type_lay_out(type, &error_));
	return type;
}

static void *missing(enum error_kind kind, const struct type *type, const char *name, struct error *error)
{
	error_set(error, kind, "the class library's %s has no member %s", type->name, name);
	return NULL;
}

struct field *system_field(const char *type_name, const char *name, struct error *error)
{
	struct type *type = assembly_find_type(assembly_corlib(), "System", type_name, error);

	if (!type || !type_lay_out(type, error))
		return NULL;
	return UNLESS_SHORT(type_find_field(type, name) ?: missing(ERROR_MISSING_FIELD, type, name, error),
	                    error);
}

struct method *method_require(struct type *type, const char *name)
{
	return MUST(SURELY(method_named(type, name)) ?: missing(ERROR_MISSING_METHOD, type, name, &error_));
}

struct method *corlib_method(const char *space, const char *type, const char *name)
{
	return method_require(corlib_type(space, type), name);
}

/* The farthest ancestor's, since a program's own class may use the name again. */
static struct field *find_field(struct type *type, const char *name)
{
	struct field *found = NULL;

	MUST(type_lay_out(type, &error_));
	for (struct type *owner = type; owner; owner = owner->parent) {
		if (found && found->owner->assembly == assembly_corlib())
			break;
		struct field *field = SURELY(type_find_field(owner, name));
		if (field)
			found = field;
	}
	return MUST(found ?: missing(ERROR_MISSING_FIELD, type, name, &error_));
}

uint32_t corlib_struct_offset(struct type *type, const char *name)
{
	return find_field(type, name)->offset;
}

uint32_t corlib_object_offset(struct type *type, const char *name)
{
	return sizeof(struct object) + corlib_struct_offset(type, name);
}

void *corlib_static_address(struct type *type, const char *name)
{
	return MUST(static_field_address(find_field(type, name), &error_));
}
