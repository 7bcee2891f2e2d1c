/* Marshal's internal calls for structures, delegates and errno. */
#include "jitcore/base/low_memory.h"
#include "jitcore/runtime/alloc.h"
#include "jitcore/runtime/corlib.h"
#include "jitcore/runtime/icall.h"
#include "jitcore/runtime/interop/convert.h"
#include "jitcore/runtime/invoke.h"
#include "jitcore/runtime/reflection/reflection.h"
#include "jitcore/runtime/text.h"
#include "jitcore/runtime/thread.h"
#include "jitcore/runtime/throw.h"

#include <string.h>

static void require(const void *argument, const char *name)
{
	if (!argument)
		throw_argument_null(name);
}

enum { REMEMBERED_STRUCTURES = 61 };

/* A root, made on first use. Each place holds the description that was last asked for of those that hash to
 * it. */
static const struct native_type *_Atomic *remembered_structures(void)
{
	return ONCE(low_alloc(LOW_ROOTS, REMEMBERED_STRUCTURES * sizeof(void *))
	                    ?: (throw_out_of_memory(), NULL));
}

static const struct native_type *structure_of(struct type *type)
{
	const struct native_type *_Atomic *place =
	        &remembered_structures()[(uintptr_t)type % REMEMBERED_STRUCTURES];
	const struct native_type *known = *place;

	if (known && known->managed == type)
		return known;
	if (type->is_open || type->is_enum ||
	    !(type->attributes & (TYPE_ATTRIBUTE_SEQUENTIAL | TYPE_ATTRIBUTE_EXPLICIT) ||
	      type->kind == TYPE_POINTER))
		throw_new("System", "ArgumentException",
		          "Type '%s' cannot be marshalled as an unmanaged structure.", type->name);
	known = native_type_of_fields(type);
	*place = known;
	return known;
}

static const struct native_type *structure_named(struct object *type)
{
	require(type, "t");
	return structure_of(type_of_object(type));
}

static int32_t size_of(struct object *type)
{
	return (int32_t)structure_named(type)->size;
}

static intptr_t offset_of(struct object *type, struct string *name)
{
	const struct native_type *structure = structure_named(type);
	const char *wanted = string_to_utf8(name);

	require(wanted, "fieldName");
	for (uint32_t i = 0; structure->fields && i < structure->count; i++)
		if (!strcmp(structure->fields[i].field->name, wanted))
			return structure->fields[i].offset;
	throw_argument("fieldName", "Field passed in is not a marshaled member of the type.");
}

static void structure_to_pointer(struct object *object, void *native, bool frees_old)
{
	require(object, "structure");
	require(native, "ptr");
	const struct native_type *structure = structure_of(object_type(object));

	if (frees_old)
		convert_free(structure, native);
	convert_to_native(structure, object_data(object), native, NATIVE_MALLOCED);
}

static void fill_structure(const void *native, struct object *object)
{
	require(native, "ptr");
	require(object, "structure");
	if (object_type(object)->is_value_type)
		throw_argument("structure", "The structure must not be a value class.");
	convert_from_native(structure_of(object_type(object)), native, object_data(object));
}

static struct object *new_structure(const void *native, struct object *type)
{
	if (!native)
		return NULL;
	const struct native_type *structure = structure_named(type);
	struct object *object = object_new(structure->managed);

	class_initialize(structure->managed);
	convert_from_native(structure, native, object_data(object));
	return object;
}

static void destroy_structure(void *native, struct object *type)
{
	require(native, "ptr");
	convert_free(structure_named(type), native);
}

static struct object *delegate_for_pointer(void *function, struct object *type)
{
	return delegate_from_native(function, type_of_object(type));
}

static int32_t get_last_error(void)
{
	return thread_current()->runtime.last_error;
}

static void set_last_error(int32_t code)
{
	thread_current()->runtime.last_error = code;
}

const struct icall interop_icalls[] = {
        ICALL_TYPE("System.Runtime.InteropServices.Marshal"),
        ICALL("SizeOf", size_of),
        ICALL("OffsetOf", offset_of),
        ICALL("StructureToPtr", structure_to_pointer),
        ICALL("PtrToStructure(IntPtr,Object)", fill_structure),
        ICALL("PtrToStructure(IntPtr,Type)", new_structure),
        ICALL("DestroyStructure", destroy_structure),
        ICALL("GetFunctionPointerForDelegateInternal", delegate_to_native),
        ICALL("GetDelegateForFunctionPointerInternal", delegate_for_pointer),
        ICALL("GetLastWin32Error", get_last_error),
        ICALL("SetLastWin32Error", set_last_error),
        ICALL_END,
};
