/* Math and MathF are the C library's functions. */
#include "jitcore/runtime/icalls/tables.h"

#include <math.h>

#define SHARED_FUNCTIONS(X) \
	X(Acos, acos)       \
	X(Acosh, acosh)     \
	X(Asin, asin)       \
	X(Asinh, asinh)     \
	X(Atan, atan)       \
	X(Atan2, atan2)     \
	X(Atanh, atanh)     \
	X(Cbrt, cbrt)       \
	X(Ceiling, ceil)    \
	X(Cos, cos)         \
	X(Cosh, cosh)       \
	X(Exp, exp)         \
	X(Floor, floor)     \
	X(FMod, fmod)       \
	X(Log, log)         \
	X(Log10, log10)     \
	X(ModF, modf)       \
	X(Pow, pow)         \
	X(Sin, sin)         \
	X(Sinh, sinh)       \
	X(Sqrt, sqrt)       \
	X(Tan, tan)         \
	X(Tanh, tanh)

#define AS_DOUBLE_ROW(name, function) ICALL(#name, function),
#define AS_SINGLE_ROW(name, function) ICALL(#name, function##f),

/* clang-format off */
const struct icall math_icalls[] = {
        ICALL_TYPE("System.Math"),
        ICALL("Abs(Double)", fabs),
        ICALL("Abs(Single)", fabsf),
        ICALL("Round(Double)", roundeven),
        SHARED_FUNCTIONS(AS_DOUBLE_ROW)
        ICALL_TYPE("System.MathF"),
        SHARED_FUNCTIONS(AS_SINGLE_ROW)
        ICALL_END,
};
/* clang-format on */
