/* The arithmetic that a 32-bit CPU lacks. Compiled code has already checked each divisor. */
#include "jitcore/compiler/helpers.h"

#include <math.h>

#define DEFINE_DIVISIONS(name, type)                              \
	type helper_divide_##name(type dividend, type divisor)    \
	{                                                         \
		return dividend / divisor;                        \
	}                                                         \
	type helper_remainder_##name(type dividend, type divisor) \
	{                                                         \
		return dividend % divisor;                        \
	}

DEFINE_DIVISIONS(int, int32_t)
DEFINE_DIVISIONS(uint, uint32_t)
DEFINE_DIVISIONS(long, int64_t)
DEFINE_DIVISIONS(ulong, uint64_t)

#define DEFINE_CHECKED_PRODUCT(name, type)                           \
	type helper_multiply_##name##_checked(type left, type right) \
	{                                                            \
		type product;                                        \
                                                                     \
		if (__builtin_mul_overflow(left, right, &product))   \
			helper_throw_overflow();                     \
		return product;                                      \
	}

DEFINE_CHECKED_PRODUCT(long, int64_t)
DEFINE_CHECKED_PRODUCT(ulong, uint64_t)

double helper_long_to_double(int64_t value)
{
	return (double)value;
}

float helper_long_to_single(int64_t value)
{
	return (float)value;
}

/* Saturates, as the CPU's own conversion to 32 bits does. */
int64_t helper_double_to_long(double value)
{
	if (fabs(value) < 0x1p63)
		return (int64_t)value;
	return isnan(value) ? 0 : value < 0 ? INT64_MIN : INT64_MAX;
}

int64_t helper_single_to_long(float value)
{
	return helper_double_to_long(value);
}
