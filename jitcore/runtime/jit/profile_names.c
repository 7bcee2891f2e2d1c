#include "jitcore/runtime/jit/profile_names.h"

#include "jitcore/types/loader.h"

#include <stdio.h>

enum { MAX_NAME_DEPTH = 32 };

/* A name that has outgrown its buffer has a length of PROFILE_NAME_SIZE - 1. */
struct name {
	char *text;
	size_t length;
};

static size_t room_in(const struct name *name)
{
	return PROFILE_NAME_SIZE - name->length;
}

static void advance(struct name *name, size_t length)
{
	name->length += length < room_in(name) ? length : room_in(name) - 1;
}

static void put(struct name *name, const char *text)
{
	size_t length = strnlen(text, room_in(name) - 1);

	*(char *)mempcpy(name->text + name->length, text, length) = '\0';
	name->length += length;
}

static bool is_whole(const struct name *name)
{
	return room_in(name) > 1;
}

static void put_assembly(struct name *name, const struct type *type)
{
	put(name, "[");
	put(name, type->assembly ? assembly_simple_name(type->assembly) : "");
	put(name, "]");
}

bool profile_name_method(struct method *method, char *text)
{
	struct name name = {text, 0};
	struct error ignored;

	if (method->dynamic || !method->token)
		return false;
	put_assembly(&name, method->owner);
	advance(&name, method_format(method, text + name.length, room_in(&name)));
	/* Conversion operators may differ in nothing but their result. */
	const struct signature *signature =
	        strncmp(method->name, "op_", 3) == 0 ? method_signature(method, &ignored) : NULL;
	if (signature) {
		put(&name, " ");
		advance(&name, type_format(signature->result, text + name.length, room_in(&name)));
	}
	return is_whole(&name);
}

static void put_path(struct name *name, const struct type *type, unsigned depth)
{
	const struct type *enclosing = depth < MAX_NAME_DEPTH ? type_enclosing(type) : NULL;

	if (enclosing) {
		put_path(name, enclosing, depth + 1);
		put(name, "/");
	} else {
		put(name, type->space);
		put(name, *type->space ? "." : "");
	}
	put(name, type->name);
}

static void put_class(struct name *name, const struct type *type, unsigned depth)
{
	if (depth > MAX_NAME_DEPTH || room_in(name) == 1)
		return;
	if (type->element) {
		put_class(name, type->element, depth + 1);
		put(name, "[]");
		return;
	}
	put_assembly(name, type);
	put_path(name, type->definition, 0);
	for (uint32_t i = 0; type->arguments && i < type->arguments->count; i++) {
		put(name, i ? "," : "[");
		put_class(name, type->arguments->types[i], depth + 1);
		put(name, i + 1 < type->arguments->count ? "" : "]");
	}
}

bool profile_name_class(struct type *class, char *text)
{
	struct name name = {text, 0};

	put_class(&name, class, 0);
	return is_whole(&name) && profile_name_is_valid(text) && profile_find_class(text) == class;
}

static bool skip(const char **at, const char *text)
{
	bool is_there = strncmp(*at, text, strlen(text)) == 0;

	*at += is_there ? strlen(text) : 0;
	return is_there;
}

static char *take_word(const char **at, char *word)
{
	size_t length = strcspn(*at, "[],");

	snprintf(word, PROFILE_NAME_SIZE, "%.*s", (int)length, *at);
	*at += length;
	return word;
}

/* Not inlined, so that its buffer is not on the stack once for each level of arguments. */
static __attribute__((noinline)) struct type *parse_definition(const char **at)
{
	char word[PROFILE_NAME_SIZE];
	struct error ignored;
	struct assembly *assembly = skip(at, "[") ? assembly_find_loaded(take_word(at, word)) : NULL;

	if (!assembly || !skip(at, "]"))
		return NULL;
	take_word(at, word);
	char *dot = memrchr(word, '.', strcspn(word, "/"));
	if (dot)
		*dot = '\0';
	return assembly_find_type(assembly, dot ? word : "", dot ? dot + 1 : word, &ignored);
}

static struct type *parse_class(const char **at, unsigned depth)
{
	struct type *type = depth < MAX_NAME_DEPTH ? parse_definition(at) : NULL, *arguments[MAX_NAME_DEPTH];
	struct error ignored;

	if (type && strncmp(*at, "[[", 2) == 0) {
		unsigned count = 0;

		while (count < MAX_NAME_DEPTH && skip(at, count ? "," : "["))
			if (!(arguments[count++] = parse_class(at, depth + 1)))
				return NULL;
		type = skip(at, "]") ? type_instantiate(type, arguments, count, &ignored) : NULL;
	}
	while (type && skip(at, "[]"))
		type = type_vector_of(type, &ignored);
	return type;
}

struct type *profile_find_class(const char *name)
{
	struct type *type = parse_class(&name, 0);

	return *name ? NULL : type;
}
