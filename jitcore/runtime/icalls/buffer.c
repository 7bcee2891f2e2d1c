/* Moving and clearing bytes. The collector has no write barrier, so references move like any other data. */
#include "jitcore/runtime/alloc.h"
#include "jitcore/runtime/icalls/tables.h"
#include "jitcore/runtime/throw.h"

#include <string.h>

/* -1 unless the elements are primitive. */
static int64_t size_in_bytes(const struct array *array)
{
	enum type_kind kind = object_type(&array->header)->element->underlying->kind;

	if ((kind < TYPE_BOOLEAN || kind > TYPE_R8) && kind != TYPE_I && kind != TYPE_U)
		return -1;
	return (int64_t)array->length * array_element_size(array);
}

static int32_t byte_length(const struct array *array)
{
	int64_t size = size_in_bytes(array);

	if (size > INT32_MAX)
		throw_system("OverflowException");
	return (int32_t)size;
}

/* The caller has refused negative numbers. After false, it works out which exception to throw. */
static bool block_copy(struct array *source, int32_t source_offset, struct array *target,
                       int32_t target_offset, int32_t count)
{
	if ((int64_t)source_offset + count > size_in_bytes(source) ||
	    (int64_t)target_offset + count > size_in_bytes(target))
		return false;
	memmove(target->data + target_offset, source->data + source_offset, count);
	return true;
}

static void move_bytes(void *to, const void *from, uint32_t size)
{
	memmove(to, from, size);
}

static void move_values(void *to, const void *from, uint32_t count, struct type *type)
{
	MUST(type_lay_out(type, &error_));
	memmove(to, from, (size_t)count * type->size);
}

static void clear_bytes(void *bytes, uint32_t size)
{
	memset(bytes, 0, size);
}

const struct icall buffer_icalls[] = {
        ICALL_TYPE("System.Buffer"),
        ICALL("InternalMemcpy", move_bytes),
        ICALL("InternalBlockCopy", block_copy),
        ICALL("_ByteLength", byte_length),
        ICALL_TYPE("System.Runtime.RuntimeImports"),
        ICALL("Memmove", move_bytes),
        ICALL("Memmove_wbarrier", move_values),
        ICALL("ZeroMemory", clear_bytes),
        ICALL_END,
};
