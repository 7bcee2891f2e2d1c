/* Type.GetType: from "Space.Outer+Inner`1[[Argument, Assembly]][], Assembly" to a type. */
#include "jitcore/runtime/reflection/internal.h"

/* Among suffixes; a positive number is an array's rank. */
enum { SUFFIX_VECTOR = -1, SUFFIX_POINTER = -2, SUFFIX_BYREF = -3 };

struct type_name {
	struct pointer_list path, arguments, suffixes;
	const char *assembly;
};

/* Where a name stands decides what a comma after it means. */
enum place { ALONE, IN_BRACKETS, IN_LIST };

static bool accept(const char **text, char wanted)
{
	*text += strspn(*text, " ");
	if (**text != wanted)
		return false;
	++*text;
	return true;
}

static char *parse_identifier(const char **text)
{
	const char *end = *text;

	while (*end && !strchr(",+&*[]", *end))
		end += *end == '\\' && end[1] ? 2 : 1;
	char *identifier = scratch_new_data((size_t)(end - *text) + 1), *out = identifier;
	for (; *text < end; ++*text) {
		*text += **text == '\\' && *text + 1 < end;
		*out++ = **text;
	}
	return *identifier ? identifier : NULL;
}

static struct type_name *parse(const char **text, enum place place, unsigned *nesting);

static bool parse_arguments(const char **text, struct type_name *name, unsigned *nesting)
{
	if (++*nesting > MAX_NESTING)
		return false;
	do {
		bool is_bracketed = accept(text, '[');
		struct type_name *argument = parse(text, is_bracketed ? IN_BRACKETS : IN_LIST, nesting);
		if (!argument || (is_bracketed && !accept(text, ']')))
			return false;
		list_add(&name->arguments, argument);
	} while (accept(text, ','));
	--*nesting;
	return accept(text, ']');
}

/* Returns 0 at the end of the suffixes, leaving a malformed one unread. */
static intptr_t parse_suffix(const char **text)
{
	if (accept(text, '*'))
		return SUFFIX_POINTER;
	if (accept(text, '&'))
		return SUFFIX_BYREF;
	const char *ahead = *text;
	if (!accept(&ahead, '['))
		return 0;
	intptr_t rank = accept(&ahead, '*') ? 1 : SUFFIX_VECTOR;
	while (accept(&ahead, ','))
		rank = rank == SUFFIX_VECTOR ? 2 : rank + 1;
	if (!accept(&ahead, ']'))
		return 0;
	*text = ahead;
	return rank;
}

static struct type_name *parse(const char **text, enum place place, unsigned *nesting)
{
	struct type_name *name = scratch_new(sizeof(*name));

	*text += strspn(*text, " ");
	do {
		char *identifier = parse_identifier(text);
		if (!identifier)
			return NULL;
		list_add(&name->path, identifier);
	} while (accept(text, '+'));
	const char *ahead = *text;
	if (!parse_suffix(&ahead) && accept(text, '[') && !parse_arguments(text, name, nesting))
		return NULL;
	for (intptr_t suffix; (suffix = parse_suffix(text));)
		list_add(&name->suffixes, (void *)suffix);
	if (place != IN_LIST && accept(text, ',')) {
		*text += strspn(*text, " ");
		size_t length = strcspn(*text, place == ALONE ? "" : "]");
		name->assembly = memcpy(scratch_new_data(length + 1), *text, length);
		*text += length;
		if (!length)
			return NULL;
	}
	return name;
}

static struct type *find_path(struct assembly *assembly, const struct pointer_list *path, bool ignores_case)
{
	const char *first = path->items[0], *dot = strrchr(first, '.');
	struct type_wanted wanted = {.space = "", .name = dot ? dot + 1 : first};
	struct type *type = NULL;
	struct error ignored;

	if (dot)
		wanted.space =
		        memcpy(scratch_new_data((size_t)(dot - first) + 1), first, (size_t)(dot - first));
	for (int32_t index = 0; assembly && index < path->count; index++) {
		wanted = (struct type_wanted){type, wanted.space, index ? path->items[index] : wanted.name,
		                              false};
		type = SURELY(type_find_by_name(assembly, &wanted, &ignored));
		wanted.ignores_case = true;
		if (!type && ignores_case)
			type = SURELY(type_find_by_name(assembly, &wanted, &ignored));
		assembly = type ? type->assembly : NULL;
	}
	return type;
}

static struct type *find_definition(const struct type_name *name, const struct type_query *query)
{
	struct assembly *assembly = name->assembly ? domain_load(name->assembly, query->home) : query->home;
	struct type *type = find_path(assembly, &name->path, query->ignores_case);
	if (!type && !name->assembly && !query->is_confined)
		type = find_path(assembly_corlib(), &name->path, query->ignores_case);
	if (!type && !query->is_confined)
		type = find_path(domain_resolve_type(name->path.items[0]), &name->path, query->ignores_case);
	return type;
}

/* Sets `cause` only if the parts are there but cannot be put together. */
static struct type *resolve(const struct type_name *name, const struct type_query *query, struct error *cause)
{
	struct type *type = find_definition(name, query);
	struct type_query argument_query = *query;
	struct pointer_list arguments = {0};

	argument_query.is_confined = false;
	for (int32_t index = 0; type && index < name->arguments.count; index++) {
		struct type *argument = resolve(name->arguments.items[index], &argument_query, cause);
		if (!argument)
			return NULL;
		list_add(&arguments, argument);
	}
	if (arguments.count)
		type = type_instantiate(type, (struct type **)arguments.items, (unsigned)arguments.count,
		                        cause);
	for (int32_t index = 0; type && index < name->suffixes.count; index++) {
		intptr_t suffix = (intptr_t)name->suffixes.items[index];
		type = suffix == SUFFIX_VECTOR    ? type_vector_of(type, cause)
		       : suffix == SUFFIX_POINTER ? type_pointer_to(type, cause)
		       : suffix == SUFFIX_BYREF   ? type_byref_to(type, cause)
		                                  : type_array_of(type, (unsigned)suffix, cause);
	}
	return type;
}

_Static_assert(MAX_NESTING == 128, "a message says so");

struct type *type_from_name(const char *text, const struct type_query *query)
{
	const char *rest = text;
	unsigned nesting = 0;
	const struct type_name *name = parse(&rest, ALONE, &nesting);
	bool is_valid = name && !*rest && !(query->is_confined && name->assembly);
	struct error cause;

	cause.kind = ERROR_NONE;
	if (!is_valid && query->throws)
		throw_argument("typeName", nesting > MAX_NESTING
		                                   ? "The type name nests arguments more than 128 deep."
		                                   : "The type name is not valid here.");
	struct type *type = is_valid ? resolve(name, query, &cause) : NULL;
	if (!type && (query->throws ? cause.kind != ERROR_NONE : cause.kind == ERROR_OUT_OF_MEMORY))
		throw_error(&cause);
	if (!type && query->throws)
		throw_new("System", "TypeLoadException", "Could not load type '%s' from assembly '%s'.", text,
		          name->assembly ? name->assembly
		                         : string_to_utf8(assembly_full_name(&query->home->image, 0)));
	return type;
}

static struct object *from_name(struct string *name, void *stack_mark, struct object *caller, bool throws,
                                bool ignores_case)
{
	struct type_query query = {caller ? assembly_of_object(caller) : calling_assembly(), false,
	                           ignores_case, throws};

	(void)stack_mark;
	return type_object(type_from_name(string_to_utf8(name), &query));
}

static struct object *from_name_in(struct object *assembly, struct object *module, struct string *name,
                                   bool throws, bool ignores_case)
{
	struct type_query query = {assembly_of_object(assembly), true, ignores_case, throws};

	(void)module;
	return type_object(type_from_name(string_to_utf8(name), &query));
}

const struct icall reflection_type_name_icalls[] = {
        ICALL_TYPE("System.RuntimeTypeHandle"),
        ICALL("internal_from_name", from_name),
        ICALL_TYPE("System.Reflection.Assembly"),
        ICALL("InternalGetType", from_name_in),
        ICALL_END,
};
