/* Marshal's native memory and strings. "ANSI" is UTF-8, and every allocator is malloc. */
#include "jitcore/runtime/alloc.h"
#include "jitcore/runtime/icalls/tables.h"
#include "jitcore/runtime/text.h"
#include "jitcore/runtime/throw.h"

#include <stdlib.h>
#include <string.h>
#include <unistr.h>

/* Never NULL, even for no bytes. */
static void *reallocate(void *old, size_t size)
{
	void *memory = size <= PTRDIFF_MAX ? realloc(old, size ? size : 1) : NULL;

	if (!memory)
		throw_out_of_memory();
	return memory;
}

static void *allocate(size_t size)
{
	return reallocate(NULL, size);
}

static void *reallocate_int32(void *old, int32_t size)
{
	return reallocate(old, (size_t)size);
}

static void *allocate_int32(int32_t size)
{
	return reallocate_int32(NULL, size);
}

/* A copy of the bytes after `prefix` free ones, ended by a zero of either width. */
static void *terminated_copy(size_t prefix, const void *bytes, size_t size)
{
	char *copy = (char *)allocate(prefix + size + sizeof(uint16_t)) + prefix;

	memset(mempcpy(copy, bytes, size), 0, sizeof(uint16_t));
	return copy;
}

static char *to_native_utf8(const uint16_t *utf16, int32_t length)
{
	size_t size;

	if (!utf16)
		return NULL;

	const char *utf8 = utf16_to_utf8(utf16, length, &size);

	return terminated_copy(0, utf8, size);
}

static char *string_to_native_utf8(const struct string *string)
{
	return string ? to_native_utf8(string->chars, string->length) : NULL;
}

static void *to_native_utf16(const uint16_t *utf16, int32_t length)
{
	return utf16 ? terminated_copy(0, utf16, length * sizeof(*utf16)) : NULL;
}

/* A BSTR's size in bytes precedes its text. */
static uint32_t *to_bstr(const uint16_t *utf16, int32_t length)
{
	uint32_t size = length * sizeof(*utf16);
	uint32_t *text = terminated_copy(sizeof(size), utf16, size);

	text[-1] = size;
	return text;
}

static struct string *from_bstr(const uint32_t *text)
{
	return text ? string_from_utf16(text, (intptr_t)(text[-1] / sizeof(uint16_t))) : NULL;
}

static void free_bstr(uint32_t *text)
{
	if (text)
		free(text - 1);
}

static void check_text(const void *text, int32_t length)
{
	if (!text)
		throw_argument_null("ptr");
	if (length < 0)
		throw_argument("len", "The length must not be negative.");
}

static struct string *from_utf8_sized(const char *text, int32_t size)
{
	check_text(text, size);
	return string_from_utf8_sized(text, size);
}

static struct string *from_utf16_sized(const uint16_t *text, int32_t length)
{
	check_text(text, length);
	return string_from_utf16(text, length);
}

static struct string *from_utf16(const uint16_t *text)
{
	return text ? string_from_utf16(text, (intptr_t)u16_strlen(text)) : NULL;
}

static void *element_address(struct array *array, int32_t index)
{
	if (!array)
		throw_argument_null("arr");
	return array->data + (intptr_t)index * (intptr_t)array_element_size(array);
}

static size_t checked_size(const struct array *array, int32_t start, int32_t count)
{
	if (start < 0 || (uintptr_t)start > array->length)
		throw_argument_out_of_range("startIndex");
	if (count < 0 || (uintptr_t)count > array->length - start)
		throw_argument_out_of_range("length");
	return (size_t)count * array_element_size(array);
}

static void copy_to_native(struct array *source, int32_t start, void *destination, int32_t count)
{
	if (!source || !destination)
		throw_argument_null(source ? "destination" : "source");
	memmove(destination, element_address(source, start), checked_size(source, start, count));
}

static void copy_from_native(const void *source, int32_t start, struct array *destination, int32_t count)
{
	if (!source || !destination)
		throw_argument_null(source ? "destination" : "source");
	memmove(element_address(destination, start), source, checked_size(destination, start, count));
}

const struct icall marshal_icalls[] = {
        ICALL_TYPE("Mono.SafeStringMarshal"),
        ICALL("StringToUtf8", string_to_native_utf8),
        ICALL("GFree", free),
        ICALL_TYPE("System.Runtime.InteropServices.Marshal"),
        ICALL("AllocHGlobal", allocate),
        ICALL("ReAllocHGlobal", reallocate),
        ICALL("FreeHGlobal", free),
        ICALL("AllocCoTaskMem", allocate_int32),
        ICALL("AllocCoTaskMemSize", allocate),
        ICALL("ReAllocCoTaskMem", reallocate_int32),
        ICALL("FreeCoTaskMem", free),
        ICALL("StringToHGlobalAnsi", to_native_utf8),
        ICALL("StringToHGlobalUni", to_native_utf16),
        ICALL("BufferToBSTR", to_bstr),
        ICALL("FreeBSTR", free_bstr),
        ICALL("PtrToStringAnsi(IntPtr)", string_from_utf8),
        ICALL("PtrToStringAnsi(IntPtr,Int32)", from_utf8_sized),
        ICALL("PtrToStringUni(IntPtr)", from_utf16),
        ICALL("PtrToStringUni(IntPtr,Int32)", from_utf16_sized),
        ICALL("PtrToStringBSTR", from_bstr),
        ICALL("copy_to_unmanaged_fixed", copy_to_native),
        ICALL("copy_from_unmanaged_fixed", copy_from_native),
        ICALL("UnsafeAddrOfPinnedArrayElement", element_address),
        ICALL("IsComObject", icall_false),
        ICALL("Prelink", icall_ignore), /* only a hint: the first call binds */
        ICALL("PrelinkAll", icall_ignore),
        ICALL_END,
};
