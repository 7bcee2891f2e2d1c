/* Which of the class library's methods the compiler expands. */
#include "jitcore/runtime/jit/host.h"

#include <string.h>

struct intrinsic_method {
	const char *name; /* NULL ends a list */
	enum intrinsic intrinsic;
};

#define METHODS(...) ((const struct intrinsic_method[]){__VA_ARGS__, {0}})

static const struct {
	const char *space, *name;
	const struct intrinsic_method *methods;
} intrinsic_types[] = {
        {"System", "Object", METHODS({".ctor", INTRINSIC_NOTHING}, {"GetType", INTRINSIC_GET_TYPE})},
        {"System", "String",
         METHODS({"get_Length", INTRINSIC_STRING_LENGTH}, {"get_Chars", INTRINSIC_STRING_CHAR})},
        {"System", "Array",
         METHODS({"get_Length", INTRINSIC_ARRAY_LENGTH}, {"UnsafeMov", INTRINSIC_REINTERPRET})},
        {"System", "ByReference`1",
         METHODS({".ctor", INTRINSIC_BYREF_NEW}, {"get_Value", INTRINSIC_BYREF_VALUE})},
        {"System", "Type",
         METHODS({"GetTypeFromHandle", INTRINSIC_TYPE_FROM_HANDLE}, {"op_Equality", INTRINSIC_TYPE_EQUAL},
                 {"op_Inequality", INTRINSIC_TYPE_NOT_EQUAL},
                 {"get_IsValueType", INTRINSIC_TYPE_IS_VALUE_TYPE}, {"GetType", INTRINSIC_NEEDS_CALLER})},
        {"System", "Math", METHODS({"Sqrt", INTRINSIC_SQUARE_ROOT}, {"Abs", INTRINSIC_ABSOLUTE})},
        {"System", "MathF", METHODS({"Sqrt", INTRINSIC_SQUARE_ROOT}, {"Abs", INTRINSIC_ABSOLUTE})},
        {"System.Runtime.CompilerServices", "RuntimeHelpers",
         METHODS({"get_OffsetToStringData", INTRINSIC_CONSTANT},
                 {"IsReferenceOrContainsReferences", INTRINSIC_CONSTANT})},
        {"System.Runtime.CompilerServices", "JitHelpers",
         METHODS({"UnsafeCast", INTRINSIC_REINTERPRET}, {"UnsafeEnumCast", INTRINSIC_REINTERPRET},
                 {"UnsafeEnumCastLong", INTRINSIC_REINTERPRET})},
        {"System.Threading", "Interlocked",
         METHODS({"CompareExchange", INTRINSIC_COMPARE_EXCHANGE}, {"Exchange", INTRINSIC_EXCHANGE},
                 {"Add", INTRINSIC_ADD}, {"Increment", INTRINSIC_INCREMENT},
                 {"Decrement", INTRINSIC_DECREMENT}, {"MemoryBarrier", INTRINSIC_FENCE})},
        {"System.Threading", "Volatile",
         METHODS({"Read", INTRINSIC_VOLATILE_READ}, {"Write", INTRINSIC_VOLATILE_WRITE})},
        {"System.Threading", "Thread", METHODS({"MemoryBarrier", INTRINSIC_FENCE})},
        {"System.Reflection", "Assembly",
         METHODS({"GetExecutingAssembly", INTRINSIC_NEEDS_CALLER},
                 {"GetCallingAssembly", INTRINSIC_NEEDS_CALLER})},
        {"System.Reflection", "MethodBase", METHODS({"GetCurrentMethod", INTRINSIC_NEEDS_CALLER})},
        {"System.Diagnostics", "StackFrame", METHODS({".ctor", INTRINSIC_NEEDS_CALLER})},
        {"System.Diagnostics", "StackTrace", METHODS({".ctor", INTRINSIC_NEEDS_CALLER})},
};

static bool is_same_name(const char *a, const char *b)
{
	return a[0] == b[0] && !strcmp(a, b);
}

static enum intrinsic find_intrinsic(const struct method *method)
{
	for (size_t i = 0; i < sizeof(intrinsic_types) / sizeof(*intrinsic_types); i++) {
		if (!is_same_name(intrinsic_types[i].name, method->owner->name) ||
		    !is_same_name(intrinsic_types[i].space, method->owner->space))
			continue;
		for (const struct intrinsic_method *entry = intrinsic_types[i].methods; entry->name; entry++)
			if (is_same_name(entry->name, method->name))
				return entry->intrinsic;
		break;
	}
	return INTRINSIC_NONE;
}

void recognize_intrinsic(struct method *method, struct call_answer *answer)
{
	answer->intrinsic = find_intrinsic(method);
	/* One overload also reports success through a fourth parameter. */
	if (answer->intrinsic == INTRINSIC_COMPARE_EXCHANGE &&
	    answer->parameters.size != 3 * sizeof(struct type_info))
		answer->intrinsic = INTRINSIC_NONE;
	if (answer->intrinsic != INTRINSIC_CONSTANT)
		return;
	if (!method->arguments) {
		answer->constant = offsetof(struct string, chars);
		return;
	}
	struct type *type = method->arguments->types[0];
	struct error ignored;
	if (type->is_value_type && !type_lay_out(type, &ignored))
		answer->intrinsic = INTRINSIC_NONE;
	else
		answer->constant = !type->is_value_type || type->has_references;
}
