/* The C functions that compiled code calls. The runtime defines each as helper_NAME. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct array;
struct entry_cell;
struct error;
struct field;
struct method;
struct object;
struct unwind;
struct vtable;

/* In the frame of a method that may leave a long loop for better code. */
struct loop_counter {
	int32_t turns_left;
	const void *entry; /* of that code: while it is here, no cycle takes the body */
};

/* Those up to check_unbox and from remainder on write nothing that the program can see. */
#define HELPERS(X)                                                                                   \
	X(new_object, struct object *, (struct vtable * vtable)) /* also an empty box */             \
	X(new_vector, struct array *, (struct vtable * vtable, intptr_t length))                     \
	X(is_instance, struct object *, (struct object * object, struct vtable * vtable))            \
	X(cast, struct object *, (struct object * object, struct vtable * vtable))                   \
	X(type_object, struct object *, (struct object * object))                                    \
	X(check_unbox, void, (struct object * object, struct vtable * vtable))                       \
	X(store_element, void, (struct array * array, intptr_t index, struct object * value))        \
	X(initialize_class, void, (struct vtable * vtable))                                          \
	X(thread_static_address, void *, (struct field * field))                                     \
	X(virtual_function, struct entry_cell *, (struct object * object, struct method * declared)) \
	X(throw, void, (struct object * exception))                                                  \
	X(rethrow, void, (struct object * exception))                                                \
	X(resume_unwind, void, (struct unwind * unwind))                                             \
	X(throw_error, void, (const struct error *error))                                            \
	X(throw_index_out_of_range, void, (void))                                                    \
	X(throw_overflow, void, (void))                                                              \
	X(throw_divide_by_zero, void, (void))                                                        \
	X(throw_not_finite, void, (void))                                                            \
	X(throw_array_type_mismatch, void, (void))                                                   \
	X(throw_invalid_cast, void, (void))                                                          \
	X(sample_class, void, (uint32_t * words, uint32_t vtable))                                   \
	X(loop_entry, struct entry_cell *,                                                           \
	  (struct loop_counter * counter, uint32_t il_offset)) /* or NULL, to stay */                \
	X(copy_bytes, void, (void *to, const void *from, size_t size))                               \
	X(fill_bytes, void, (void *to, int32_t value, size_t size))                                  \
	X(remainder, double, (double dividend, double divisor))                                      \
	X(unsigned_to_double, double, (uint64_t value))                                              \
	X(double_to_unsigned, uint64_t, (double value))                                              \
	X(double_to_signed_checked, int64_t, (double value))                                         \
	X(double_to_unsigned_checked, uint64_t, (double value))                                      \
	LONG_HELPERS(X)

#if UINTPTR_MAX == UINT32_MAX
/* In the order of the IR's divisions. */
#define DIVISION_HELPERS(X, name, type)                                 \
	X(divide_##name, type, (type dividend, type divisor))           \
	X(divide_u##name, u##type, (u##type dividend, u##type divisor)) \
	X(remainder_##name, type, (type dividend, type divisor))        \
	X(remainder_u##name, u##type, (u##type dividend, u##type divisor))
#define LONG_HELPERS(X)                                                      \
	DIVISION_HELPERS(X, int, int32_t)                                    \
	DIVISION_HELPERS(X, long, int64_t)                                   \
	X(multiply_long_checked, int64_t, (int64_t left, int64_t right))     \
	X(multiply_ulong_checked, uint64_t, (uint64_t left, uint64_t right)) \
	X(long_to_double, double, (int64_t value))                           \
	X(long_to_single, float, (int64_t value))                            \
	X(double_to_long, int64_t, (double value))                           \
	X(single_to_long, int64_t, (float value))
#else
#define LONG_HELPERS(X)
#endif

#define AS_ENUM(name, result, parameters) HELPER_##name,
enum helper { HELPERS(AS_ENUM) HELPER_COUNT };
#undef AS_ENUM

#define AS_PROTOTYPE(name, result, parameters) result helper_##name parameters;
HELPERS(AS_PROTOTYPE)
#undef AS_PROTOTYPE
