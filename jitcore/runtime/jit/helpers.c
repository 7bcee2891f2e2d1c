/* The helpers that do arithmetic and move bytes. */
#include "jitcore/compiler/helpers.h"

#include <math.h>
#include <stdatomic.h>
#include <string.h>

void helper_copy_bytes(void *to, const void *from, size_t size)
{
	/* The bytes may hold references to new objects. */
	atomic_thread_fence(memory_order_release);
	memmove(to, from, size);
}

void helper_fill_bytes(void *to, int32_t value, size_t size)
{
	memset(to, value, size);
}

double helper_remainder(double dividend, double divisor)
{
	return fmod(dividend, divisor);
}

double helper_unsigned_to_double(uint64_t value)
{
	return (double)value;
}

/* Out of range the result is unspecified. Negative numbers wrap, as programs written for Mono expect. */
uint64_t helper_double_to_unsigned(double value)
{
	if (value >= 0 && value < 0x1p64)
		return (uint64_t)value;
	return value < 0 && value >= -0x1p63 ? (uint64_t)(int64_t)value : value < 0 ? UINT64_C(1) << 63 : 0;
}

int64_t helper_double_to_signed_checked(double value)
{
	if (!(value >= -0x1p63 && value < 0x1p63))
		helper_throw_overflow();
	return (int64_t)value;
}

uint64_t helper_double_to_unsigned_checked(double value)
{
	if (!(value > -1 && value < 0x1p64))
		helper_throw_overflow();
	return (uint64_t)value;
}
