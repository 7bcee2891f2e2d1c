/* The names of types and methods, as reflection spells them. */
#include "jitcore/types/loader.h"

/* Counts every byte, and stores those that fit. */
struct text {
	char *buffer;
	size_t size, length;
};

static void put_char(struct text *text, char character)
{
	if (text->length < text->size)
		text->buffer[text->length] = character;
	text->length++;
}

static void put_bytes(struct text *text, const char *bytes, size_t count)
{
	size_t room = text->length < text->size ? text->size - text->length : 0;

	if (room)
		memcpy(text->buffer + text->length, bytes, count < room ? count : room);
	text->length += count;
}

static void put(struct text *text, const char *string)
{
	put_bytes(text, string, strlen(string));
}

static void put_escaped(struct text *text, const char *name)
{
	for (;;) {
		size_t plain = strcspn(name, ",+&*[]\\");
		put_bytes(text, name, plain);
		name += plain;
		if (!*name)
			return;
		put_char(text, '\\');
		put_char(text, *name++);
	}
}

static size_t finish(struct text *text)
{
	if (!text->size)
		return text->length;
	size_t end = text->length < text->size ? text->length : text->size - 1;

	/* A name that does not fit loses its last character if that is not ASCII, so none is cut in two. */
	if (end < text->length) {
		while (end && (text->buffer[end - 1] & 0xC0) == 0x80)
			end--;
		end -= end && (text->buffer[end - 1] & 0x80);
	}
	text->buffer[end] = '\0';
	return text->length;
}

static void put_path(struct text *text, const struct type *type, unsigned nesting)
{
	const struct type *enclosing = nesting < MAX_NESTING ? type_enclosing(type) : NULL;

	if (enclosing) {
		put_path(text, enclosing, nesting + 1);
		put_char(text, '+');
	} else if (*type->space) {
		put_escaped(text, type->space);
		put_char(text, '.');
	}
	put_escaped(text, type->name);
}

static void put_type(struct text *text, const struct type *type, enum name_style style);

static void put_arguments(struct text *text, const struct type_list *arguments, enum name_style style)
{
	if (!arguments || !arguments->count)
		return;
	for (unsigned index = 0; index < arguments->count; index++) {
		put_char(text, index ? ',' : '[');
		if (style == NAME_DISPLAY) {
			put_type(text, arguments->types[index], NAME_DISPLAY);
			continue;
		}
		put_char(text, '[');
		put_type(text, arguments->types[index], NAME_QUALIFIED);
		put_char(text, ']');
	}
	put_char(text, ']');
}

static void put_suffix(struct text *text, const struct type *type)
{
	if (!type_is_array(type)) {
		put_char(text, type->kind == TYPE_BYREF ? '&' : '*');
		return;
	}
	put(text, type->kind == TYPE_ARRAY && type->rank == 1 ? "[*" : "[");
	for (unsigned dimension = 1; dimension < type->rank; dimension++)
		put_char(text, ',');
	put_char(text, ']');
}

/* This and the next are not inlined, so that their variables are not on the stack for each level of a type.
 */
static __attribute__((noinline)) void put_assembly(struct text *text, const struct assembly *assembly)
{
	struct assembly_identity identity = assembly_identity(&assembly->image, 0);
	bool has_room = text->length < text->size;

	text->length += identity_format(&identity, has_room ? text->buffer + text->length : NULL,
	                                has_room ? text->size - text->length : 0);
}

static __attribute__((noinline)) const struct type_list *parameters_of(const struct type *type)
{
	struct error ignored;

	return type_generic_arguments(type->definition, &ignored);
}

static void put_type(struct text *text, const struct type *type, enum name_style style)
{
	if (style == NAME_QUALIFIED) {
		put_type(text, type, NAME_FULL);
		put(text, ", ");
		put_assembly(text, type->assembly);
	} else if (type->element) {
		put_type(text, type->element, style);
		put_suffix(text, type);
	} else if (style == NAME_SHORT) {
		put(text, type->name);
	} else {
		put_path(text, type, 0);
		bool shows_parameters = style == NAME_DISPLAY && !type->arguments;
		put_arguments(text, shows_parameters ? parameters_of(type) : type->arguments, style);
	}
}

size_t type_format_as(const struct type *type, enum name_style style, char *buffer, size_t size)
{
	struct text text = {buffer, size, 0};

	put_type(&text, type, style);
	return finish(&text);
}

size_t type_format(const struct type *type, char *buffer, size_t size)
{
	return type_format_as(type, NAME_DISPLAY, buffer, size);
}

size_t method_format(struct method *method, char *buffer, size_t size)
{
	struct text text = {buffer, size, 0};
	struct error ignored;
	const struct signature *signature = method_signature(method, &ignored);

	put_type(&text, method->owner, NAME_DISPLAY);
	put_char(&text, '.');
	put(&text, method->name);
	put_arguments(&text, method->arguments, NAME_DISPLAY);
	put(&text, " (");
	for (unsigned index = 0; signature && index < signature->count; index++) {
		put(&text, index ? ", " : "");
		put_type(&text, signature->parameters[index], NAME_DISPLAY);
	}
	put_char(&text, ')');
	return finish(&text);
}
