/* Interlocked, Volatile and Thread's volatile accessors, for calls that the compiler does not expand. */
#include "jitcore/runtime/threading/waiter.h"
#include "jitcore/runtime/throw.h"

#include <linux/membarrier.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A fault in C code would not become an exception. */
static void *checked(void *location)
{
	if (!location)
		throw_system("NullReferenceException");
	return location;
}

/* C11 compares floating-point values by their bits, as Interlocked does. */
#define DEFINE_ACCESS(name, type)                                        \
	static type read_##name(void *location)                          \
	{                                                                \
		return atomic_load((_Atomic(type) *)checked(location));  \
	}                                                                \
	static void write_##name(void *location, type value)             \
	{                                                                \
		atomic_store((_Atomic(type) *)checked(location), value); \
	}

#define DEFINE_EXCHANGES(name, type)                                                                   \
	DEFINE_ACCESS(name, type)                                                                      \
	static type exchange_##name(void *location, type value)                                        \
	{                                                                                              \
		return atomic_exchange((_Atomic(type) *)checked(location), value);                     \
	}                                                                                              \
	static type compare_exchange_##name(void *location, type value, type comparand)                \
	{                                                                                              \
		atomic_compare_exchange_strong((_Atomic(type) *)checked(location), &comparand, value); \
		return comparand;                                                                      \
	}

#define DEFINE_ARITHMETIC(name, type)                                                          \
	DEFINE_EXCHANGES(name, type)                                                           \
	static type add_##name(void *location, type value)                                     \
	{                                                                                      \
		return __atomic_add_fetch((type *)checked(location), value, __ATOMIC_SEQ_CST); \
	}                                                                                      \
	static type increment_##name(void *location)                                           \
	{                                                                                      \
		return add_##name(location, 1);                                                \
	}                                                                                      \
	static type decrement_##name(void *location)                                           \
	{                                                                                      \
		return add_##name(location, -1);                                               \
	}

DEFINE_ACCESS(i8, int8_t)
DEFINE_ACCESS(u8, uint8_t)
DEFINE_ACCESS(i16, int16_t)
DEFINE_ACCESS(u16, uint16_t)
DEFINE_ARITHMETIC(i32, int32_t)
DEFINE_ARITHMETIC(i64, int64_t)
DEFINE_EXCHANGES(word, intptr_t)
DEFINE_EXCHANGES(f32, float)
DEFINE_EXCHANGES(f64, double)

static int32_t compare_exchange_and_tell(void *location, int32_t value, int32_t comparand, bool *succeeded)
{
	int32_t before = compare_exchange_i32(location, value, comparand);

	*succeeded = before == comparand;
	return before;
}

static void exchange_object(void *location, const intptr_t *value, intptr_t *before)
{
	*before = exchange_word(location, *value);
}

static void compare_exchange_object(void *location, const intptr_t *value, const intptr_t *comparand,
                                    intptr_t *before)
{
	*before = compare_exchange_word(location, *value, *comparand);
}

static void barrier(void)
{
	atomic_thread_fence(memory_order_seq_cst);
}

static void barrier_on_every_core(void)
{
	syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0);
	if (syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) < 0)
		throw_new("System", "PlatformNotSupportedException",
		          "The kernel does not allow membarrier().");
}

/* clang-format off */
#define ACCESS(read, write, type, name) \
	ICALL(read "(" type "&)", read_##name), ICALL(write "(" type "&," type ")", write_##name)
#define EXCHANGES(type, name) \
	ICALL("Exchange(" type "&," type ")", exchange_##name), \
	ICALL("CompareExchange(" type "&," type "," type ")", compare_exchange_##name)
#define ARITHMETIC(type, name) \
	EXCHANGES(type, name), ICALL("Add(" type "&," type ")", add_##name), \
	ICALL("Increment(" type "&)", increment_##name), ICALL("Decrement(" type "&)", decrement_##name)
/* clang-format on */
#define THREAD_ACCESS(type, name) ACCESS("VolatileRead", "VolatileWrite", type, name)

const struct icall atomic_icalls[] = {
        ICALL_TYPE("System.Threading.Interlocked"),
        ARITHMETIC("Int32", i32),
        ARITHMETIC("Int64", i64),
        EXCHANGES("IntPtr", word),
        EXCHANGES("Single", f32),
        EXCHANGES("Double", f64),
        ICALL("Exchange(Object&,Object&,Object&)", exchange_object),
        ICALL("CompareExchange(Object&,Object&,Object&,Object&)", compare_exchange_object),
        ICALL("CompareExchange(Int32&,Int32,Int32,Boolean&)", compare_exchange_and_tell),
        ICALL("Read", read_i64),
        ICALL("MemoryBarrierProcessWide", barrier_on_every_core),
        ICALL_TYPE("System.Threading.Volatile"),
        ACCESS("Read", "Write", "Int64", i64),
        ACCESS("Read", "Write", "UInt64", i64),
        ACCESS("Read", "Write", "Double", f64),
        ICALL_TYPE("System.Threading.Thread"),
        ICALL("MemoryBarrier", barrier),
        THREAD_ACCESS("SByte", i8),
        THREAD_ACCESS("Byte", u8),
        THREAD_ACCESS("Int16", i16),
        THREAD_ACCESS("UInt16", u16),
        THREAD_ACCESS("Int32", i32),
        THREAD_ACCESS("UInt32", i32),
        THREAD_ACCESS("Int64", i64),
        THREAD_ACCESS("UInt64", i64),
        THREAD_ACCESS("IntPtr", word),
        THREAD_ACCESS("UIntPtr", word),
        THREAD_ACCESS("Object", word),
        THREAD_ACCESS("Single", f32),
        THREAD_ACCESS("Double", f64),
        ICALL_END,
};
