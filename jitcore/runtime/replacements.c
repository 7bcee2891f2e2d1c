/*
 * Methods of the class library that have IL, but run as C because the IL would compile much of reflection
 * in every program that prints a line or makes a dictionary.
 */
#include "jitcore/runtime/alloc.h"
#include "jitcore/runtime/corlib.h"
#include "jitcore/runtime/icall.h"
#include "jitcore/runtime/icalls/normalization.h"
#include "jitcore/runtime/invoke.h"
#include "jitcore/runtime/reflection/members.h"
#include "jitcore/runtime/throw.h"

static const char GENERIC[] = "System.Collections.Generic";

static struct type *instantiate(const char *space, const char *name, struct type *argument)
{
	return MUST(type_instantiate(corlib_type(space, name), &argument, 1, &error_));
}

static struct object *new_comparer(struct type *type)
{
	struct object *comparer = object_new(type);

	INVOKE(method_require(type, ".ctor()"), comparer);
	return comparer;
}

static bool implements_for_itself(struct type *type, const char *interface)
{
	return type_casts_to(type, instantiate("System", interface, type));
}

static struct type *compared_type(void)
{
	struct type *type = icall_method()->owner->arguments->types[0];

	MUST(type_load(type, &error_));
	return type;
}

static const char *enum_comparer_name(const struct type *type)
{
	switch (type->underlying->kind) {
	case TYPE_I1:
		return "SByteEnumEqualityComparer`1";
	case TYPE_I2:
		return "ShortEnumEqualityComparer`1";
	case TYPE_I8:
	case TYPE_U8:
		return "LongEnumEqualityComparer`1";
	default:
		return "EnumEqualityComparer`1";
	}
}

static struct object *create_equality_comparer(void)
{
	struct type *type = compared_type();

	if (type->kind == TYPE_U1)
		return new_comparer(corlib_type(GENERIC, "ByteEqualityComparer"));
	if (implements_for_itself(type, "IEquatable`1"))
		return new_comparer(instantiate(GENERIC, "GenericEqualityComparer`1", type));
	if (type->is_nullable && implements_for_itself(type->arguments->types[0], "IEquatable`1"))
		return new_comparer(
		        instantiate(GENERIC, "NullableEqualityComparer`1", type->arguments->types[0]));
	return new_comparer(instantiate(
	        GENERIC, type->is_enum ? enum_comparer_name(type) : "ObjectEqualityComparer`1", type));
}

static struct object *create_comparer(void)
{
	struct type *type = compared_type();

	if (implements_for_itself(type, "IComparable`1"))
		return new_comparer(instantiate(GENERIC, "GenericComparer`1", type));
	if (type->is_nullable && implements_for_itself(type->arguments->types[0], "IComparable`1"))
		return new_comparer(instantiate(GENERIC, "NullableComparer`1", type->arguments->types[0]));
	return new_comparer(instantiate(GENERIC, "ObjectComparer`1", type));
}

const struct icall replacement_icalls[] = {
        ICALL_TYPE("EqualityComparer`1"),
        ICALL("CreateComparer", create_equality_comparer),
        ICALL_TYPE("Comparer`1"),
        ICALL("CreateComparer", create_comparer),
        ICALL_TYPE("Normalization"),
        ICALL("Normalize(String,NormalizationForm)", string_normalize),
        ICALL("IsNormalized(String,NormalizationForm)", string_is_normalized),
        ICALL_TYPE("RuntimeType"),
        ICALL("GetMethodsByName", members_methods),
        ICALL("GetConstructors_internal", members_constructors),
        ICALL("GetFields_internal", members_fields),
        ICALL("GetPropertiesByName", members_properties),
        ICALL("GetEvents_internal", members_events),
        ICALL_END,
};
