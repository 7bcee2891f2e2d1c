#include "jitcore/runtime/interop/convert.h"

#include "jitcore/runtime/alloc.h"
#include "jitcore/runtime/corlib.h"
#include "jitcore/runtime/invoke.h"
#include "jitcore/runtime/text.h"
#include "jitcore/runtime/throw.h"

#include <stdlib.h>
#include <string.h>
#include <unistr.h>

/* The most UTF-8 bytes that one UTF-16 unit needs. */
enum { BYTES_PER_UNIT = 3 };

/* A packed struct may hold a pointer at any offset. */
static void *read_pointer(const void *native)
{
	void *pointer;

	memcpy(&pointer, native, sizeof pointer);
	return pointer;
}

static void write_pointer(void *native, const void *pointer)
{
	memcpy(native, &pointer, sizeof pointer);
}

/* The text in C's encoding, with a terminator that `size` leaves out. */
static void *encode(const struct native_type *type, struct string *string, size_t *size)
{
	*size = (size_t)string->length * 2;
	return type->is_wide ? (void *)string->chars : utf16_to_utf8(string->chars, string->length, size);
}

static struct string *decode(const struct native_type *type, const void *text, size_t most)
{
	if (type->is_wide)
		return string_from_utf16(text, (intptr_t)u16_strnlen(text, most));
	return string_from_utf8_sized(text, strnlen(text, most));
}

static void *string_to_native(const struct native_type *type, struct string *string,
                              enum native_memory memory)
{
	size_t size;

	if (!string)
		return NULL;
	void *text = encode(type, string, &size);
	if (memory == NATIVE_BORROWED)
		return text;
	void *copy = calloc(1, size + 2);
	if (!copy)
		throw_out_of_memory();
	return memcpy(copy, text, size);
}

/* Cuts the text between characters, so that it fits with its terminator. */
static void fill_text(const struct native_type *type, struct string *string, void *native, size_t room)
{
	size_t size = 0, most = room - (1U << type->is_wide);
	const uint8_t *text = string ? encode(type, string, &size) : NULL;

	if (size > most)
		for (size = most; !type->is_wide && size && (text[size] & 0xc0) == 0x80;)
			size--;
	memset(native, 0, room);
	if (size)
		memcpy(native, text, size);
}

static size_t builder_units(const struct native_type *type, struct object *builder)
{
	size_t capacity = (uint32_t)(uintptr_t)INVOKE(
	        CORLIB_METHOD("System.Text", "StringBuilder", "get_Capacity"), builder);

	return (capacity + 1) * (type->is_wide ? 1 : BYTES_PER_UNIT);
}

static void *builder_to_native(const struct native_type *type, struct object *builder)
{
	size_t size = builder_units(type, builder) << type->is_wide;
	void *buffer = scratch_new_data(size);

	if (type->copies_in)
		fill_text(type, INVOKE(CORLIB_METHOD("System.Text", "StringBuilder", "ToString()"), builder),
		          buffer, size);
	return buffer;
}

static void builder_from_native(const struct native_type *type, const void *text, struct object *builder)
{
	struct string *string = decode(type, text, builder_units(type, builder));

	INVOKE(CORLIB_METHOD("System.Text", "StringBuilder", "Clear"), builder);
	INVOKE(CORLIB_METHOD("System.Text", "StringBuilder", "Append(String)"), builder, string);
}

static void elements_to_native(const struct native_type *element, struct array *array, size_t count,
                               uint8_t *native, enum native_memory memory)
{
	for (size_t i = 0; i < count; i++)
		convert_to_native(element, array->data + i * array_element_size(array),
		                  native + i * element->size, memory);
}

static void elements_from_native(const struct native_type *element, const uint8_t *native,
                                 struct array *array)
{
	for (size_t i = 0; i < array->length; i++)
		convert_from_native(element, native + i * element->size,
		                    array->data + i * array_element_size(array));
}

void convert_array_from_native(const struct native_type *type, const void *elements, intptr_t length,
                               struct array **managed)
{
	*managed = elements ? vector_new(type->managed->element, length) : NULL;
	if (elements)
		elements_from_native(type->element, elements, *managed);
}

/* Objects never move, so C gets the managed memory itself wherever the two forms agree. */
static void *referent_to_native(const struct native_type *type, void *target)
{
	const struct native_type *element = type->element;
	struct array *array = type->kind == NATIVE_ARRAY ? target : NULL;
	void *managed = array ? array->data : type->kind == NATIVE_CLASS ? object_data(target) : target;

	if (element->kind == NATIVE_SAME)
		return managed;
	void *native = scratch_new((array ? array->length : 1) * element->size);
	if (type->copies_in && array)
		elements_to_native(element, array, array->length, native, NATIVE_BORROWED);
	else if (type->copies_in)
		convert_to_native(element, managed, native,
		                  element->kind == NATIVE_STRING ? NATIVE_MALLOCED : NATIVE_BORROWED);
	return native;
}

static void **handle_field(struct object *handle)
{
	return (void **)((char *)handle + corlib_object_offset(object_type(handle), "handle"));
}

/* Each of ICustomMarshaler's methods takes one word, and gives at most one. */
static void *ask_marshaler(const struct native_type *type, const char *method, void *argument)
{
	void *result = NULL;

	invoke_virtual(corlib_method("System.Runtime.InteropServices", "ICustomMarshaler", method),
	               type->marshaler, (void *[]){&argument}, &result);
	return result;
}

/* For the kinds whose variable and native form are both one pointer. */
static void *pointer_to_native(const struct native_type *type, void *target, enum native_memory memory)
{
	if (!target)
		return NULL;
	switch (type->kind) {
	case NATIVE_STRING:
		return string_to_native(type, target, memory);
	case NATIVE_STRING_BUILDER:
		return builder_to_native(type, target);
	case NATIVE_DELEGATE:
		return delegate_to_native(target);
	case NATIVE_CUSTOM:
		return ask_marshaler(type, "MarshalManagedToNative", target);
	case NATIVE_HANDLE:
		return *handle_field(target);
	default:
		return referent_to_native(type, target);
	}
}

static void inline_to_native(const struct native_type *type, void *target, void *native,
                             enum native_memory memory)
{
	struct array *array = target;

	if (!target)
		memset(native, 0, type->size);
	else if (type->kind == NATIVE_INLINE_STRING)
		fill_text(type, target, native, type->size);
	else if (type->kind == NATIVE_INLINE_CLASS)
		convert_to_native(type->element, object_data(target), native, memory);
	else if (array->length < type->count)
		throw_argument(NULL, "An embedded array is shorter than its declared length.");
	else
		elements_to_native(type->element, array, type->count, native, memory);
}

void convert_to_native(const struct native_type *type, void *managed, void *native, enum native_memory memory)
{
	switch (type->kind) {
	case NATIVE_SAME:
		memcpy(native, managed, type->size);
		break;
	case NATIVE_BOOL:
		memcpy(native, &(uint32_t){*(uint8_t *)managed != 0}, type->size);
		break;
	case NATIVE_ANSI_CHAR:
		*(uint8_t *)native = *(uint16_t *)managed < 0x80 ? *(uint16_t *)managed : '?';
		break;
	case NATIVE_STRUCT:
		for (const struct native_field *field = type->fields; field < type->fields + type->count;
		     field++)
			convert_to_native(field->type, (char *)managed + field->field->offset,
			                  (char *)native + field->offset, memory);
		break;
	case NATIVE_HANDLE_REF:
		write_pointer(native, STRUCT_FIELD(managed, type->managed, void *, "_handle"));
		break;
	case NATIVE_INLINE_STRING:
	case NATIVE_INLINE_ARRAY:
	case NATIVE_INLINE_CLASS:
		inline_to_native(type, *(void **)managed, native, memory);
		break;
	default:
		write_pointer(native, pointer_to_native(type, *(void **)managed, memory));
	}
}

static struct object *handle_from_native(struct type *type, void *value, struct object *old)
{
	if (old && *handle_field(old) == value)
		return old;
	struct method *constructor = SURELY(method_named(type, ".ctor()"));
	if (type->attributes & TYPE_ATTRIBUTE_ABSTRACT || !constructor || constructor->owner != type)
		throw_new("System", "MissingMethodException", "%s needs a constructor with no parameters.",
		          type->name);
	struct object *handle = object_new(type);
	INVOKE(constructor, handle);
	*handle_field(handle) = value;
	return handle;
}

static struct object *class_from_native(const struct native_type *fields, const void *native)
{
	struct object *object = object_new(fields->managed);

	convert_from_native(fields, native, object_data(object));
	return object;
}

static void *pointer_from_native(const struct native_type *type, void *pointer, void *old)
{
	struct array *array;

	if (type->kind == NATIVE_HANDLE)
		return handle_from_native(type->managed, pointer, old);
	if (!pointer)
		return NULL;
	switch (type->kind) {
	case NATIVE_STRING:
		return decode(type, pointer, INT32_MAX);
	case NATIVE_DELEGATE:
		return old && delegate_to_native(old) == pointer
		               ? old
		               : delegate_from_native(pointer, type->managed);
	case NATIVE_CUSTOM:
		return ask_marshaler(type, "MarshalNativeToManaged", pointer);
	case NATIVE_CLASS:
		return class_from_native(type->element, pointer);
	case NATIVE_ARRAY:
		if (old && !type->count)
			return old;
		convert_array_from_native(type, pointer, type->count ? type->count : 1, &array);
		return array;
	case NATIVE_BYREF:
		if (type->element->kind == NATIVE_SAME)
			return pointer;
		old = scratch_new(type->element->managed->size);
		if (type->copies_in)
			convert_from_native(type->element, pointer, old);
		return old;
	default:
		throw_new("System", "NotSupportedException", "C cannot pass a %s.", type->managed->name);
	}
}

void convert_from_native(const struct native_type *type, const void *native, void *managed)
{
	uint32_t truth = 0;

	switch (type->kind) {
	case NATIVE_SAME:
		memcpy(managed, native, type->size);
		break;
	case NATIVE_BOOL:
		memcpy(&truth, native, type->size);
		*(bool *)managed = truth;
		break;
	case NATIVE_ANSI_CHAR:
		*(uint16_t *)managed = *(const uint8_t *)native;
		break;
	case NATIVE_STRUCT:
		for (const struct native_field *field = type->fields; field < type->fields + type->count;
		     field++)
			convert_from_native(field->type, (const char *)native + field->offset,
			                    (char *)managed + field->field->offset);
		break;
	case NATIVE_INLINE_STRING:
		*(struct string **)managed = decode(type, native, type->count);
		break;
	case NATIVE_INLINE_ARRAY:
		convert_array_from_native(type, native, type->count, managed);
		break;
	case NATIVE_INLINE_CLASS:
		*(struct object **)managed = class_from_native(type->element, native);
		break;
	default:
		*(void **)managed = pointer_from_native(type, read_pointer(native), *(void **)managed);
	}
}

static bool has_copy_to_return(const struct native_type *type, const void *native)
{
	bool is_copy = type->kind == NATIVE_STRING_BUILDER || type->kind == NATIVE_ARRAY ||
	               type->kind == NATIVE_CLASS || type->kind == NATIVE_BYREF;

	return is_copy && type->copies_back && read_pointer(native);
}

void convert_back(const struct native_type *type, const void *native, void *managed)
{
	if (!has_copy_to_return(type, native) || (type->element && type->element->kind == NATIVE_SAME))
		return;
	void *copy = read_pointer(native), *target = *(void **)managed;

	if (type->kind == NATIVE_STRING_BUILDER)
		builder_from_native(type, copy, target);
	else if (type->kind == NATIVE_ARRAY)
		elements_from_native(type->element, copy, target);
	else
		convert_from_native(type->element, copy,
		                    type->kind == NATIVE_CLASS ? object_data(target) : target);
	if (type->kind == NATIVE_BYREF && convert_is_owned(type->element))
		convert_free(type->element, copy);
}

void convert_back_to_native(const struct native_type *type, void *managed, void *native)
{
	if (!has_copy_to_return(type, native))
		return;
	void *pointer = read_pointer(native), *copy = *(void **)managed;

	if (type->kind == NATIVE_ARRAY)
		elements_to_native(type->element, copy, ((struct array *)copy)->length, pointer,
		                   NATIVE_MALLOCED);
	else if (copy != pointer)
		convert_to_native(type->element, type->kind == NATIVE_CLASS ? object_data(copy) : copy,
		                  pointer, NATIVE_MALLOCED);
}

void convert_free(const struct native_type *type, void *native)
{
	if (type->kind == NATIVE_STRING) {
		free(read_pointer(native));
		write_pointer(native, NULL);
	}
	if (type->kind == NATIVE_CUSTOM && read_pointer(native))
		ask_marshaler(type, "CleanUpNativeData", read_pointer(native));
	if (type->kind == NATIVE_INLINE_CLASS)
		convert_free(type->element, native);
	for (uint32_t i = 0; type->kind == NATIVE_STRUCT && i < type->count; i++)
		convert_free(type->fields[i].type, (char *)native + type->fields[i].offset);
	for (uint32_t i = 0; type->kind == NATIVE_INLINE_ARRAY && i < type->count; i++)
		convert_free(type->element, (char *)native + (size_t)i * type->element->size);
}
