/*
 * The class library's types, methods and fields by name. Each use of a macro looks its name up once, when
 * it first runs. All throw if the name is missing, which the check of the library's version rules out.
 */
#pragma once

#include "jitcore/runtime/object.h"

#include <stdatomic.h>

/*
 * Whether `name` is the method's: "Abs" for every overload, or "Abs(Double)" for one. Parameters have no
 * namespaces, spaces or generic arguments: "Copy(Byte*,Int32&,String[],Span`1,T)".
 */
bool method_has_name(struct method *method, const char *name);

/* The first other than `except` that a loaded class or struct declares, or NULL. */
struct method *own_method_named(struct type *type, const char *name, const struct method *except);
/* The first in the type or its ancestors, or NULL. */
struct method *method_named(struct type *type, const char *name);
struct method *method_require(struct type *type, const char *name); /* throws instead */

struct type *corlib_type(const char *space, const char *name); /* laid out, unless it is generic */
struct method *corlib_method(const char *space, const char *type, const char *name);

/* A field that a class in System declares. It does not throw. */
struct field *system_field(const char *type_name, const char *name, struct error *error);

/* Where an instance field of the type or an ancestor lies in an object, or in an unboxed struct. */
uint32_t corlib_object_offset(struct type *type, const char *name);
uint32_t corlib_struct_offset(struct type *type, const char *name);

/* Evaluates `expression`, which is never 0, only the first time. Threads that race get the same value. */
#define ONCE(expression)                                                             \
	({                                                                           \
		static __typeof__(expression) once_;                                 \
		if (__builtin_expect(!__atomic_load_n(&once_, __ATOMIC_ACQUIRE), 0)) \
			__atomic_store_n(&once_, (expression), __ATOMIC_RELEASE);    \
		__atomic_load_n(&once_, __ATOMIC_RELAXED);                           \
	})

#define CORLIB_TYPE(space, name) ONCE(corlib_type(space, name))
#define CORLIB_METHOD(space, type, name) ONCE(corlib_method(space, type, name))

/*
 * A field of an object, as an lvalue of C type `ctype`: FIELD(exception, struct string *, "_message").
 * One use must always meet the same declaring class. Classes outside the class library are passed over.
 */
#define FIELD(instance, ctype, name) \
	(*(ctype *)((char *)(instance) + ONCE(corlib_object_offset(object_type((void *)(instance)), name))))

/* The same for a struct of type `type` at `pointer`. */
#define STRUCT_FIELD(pointer, type, ctype, name) \
	(*(ctype *)((char *)(pointer) + ONCE(corlib_struct_offset(type, name) + 1) - 1))

/* Where a static field lives. Does not run the class constructor. */
void *corlib_static_address(struct type *type, const char *name);
