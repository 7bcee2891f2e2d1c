/*
 * Internal calls: C functions that are the bodies of the class library's `extern` methods. They follow
 * the convention in arch.h, may allocate, throw and call managed code, and are bound when first called.
 *
 *	const struct icall math_icalls[] = {
 *		ICALL_TYPE("System.Math"),
 *		ICALL("Sqrt", sqrt),
 *		ICALL("Abs(Double)", fabs),
 *		ICALL_LIBRARY("System.Native"),
 *		ICALL("SystemNative_Unlink", unlink),
 *		ICALL_END,
 *	};
 */
#pragma once

#include "jitcore/runtime/object.h"

struct icall {
	const char *name;
	void (*function)(void);
};

/* clang-format off */
/* Heads the rows of "Space.Name", "Space.Outer/Inner" or "Space.Generic`1". */
#define ICALL_TYPE(name) {name, NULL}
/*
 * Heads the entry points of a library that P/Invokes name. These are plain C functions: they get marshalled
 * arguments (UTF-8 strings), run outside managed code, and may set errno.
 */
#define ICALL_LIBRARY(name) {name, NULL}
/* `name` is as for method_has_name(). The first row that matches wins. */
#define ICALL(name, function) {name, (void (*)(void))(function)}
#define ICALL_END {NULL, NULL}
/* clang-format on */

/* Lists of tables, each ended by NULL. */
extern const struct icall *const library_icall_tables[];    /* in icalls/ */
extern const struct icall *const reflection_icall_tables[]; /* in reflection/ */
extern const struct icall *const threading_icall_tables[];  /* beside the threads */

/* NULL when there is none. */
void (*icall_find(struct method *method))(void);
void (*icall_find_replacement(struct method *method))(void); /* for a method that has IL of its own */
void (*icall_find_entry_point(const char *library, const char *name))(void);

/* The running internal call's own method, with its generic arguments. */
static inline struct method *icall_method(void)
{
	return arch_thread->cell->method;
}

/* The runtime's own, each beside what it serves. */
extern const struct icall collector_icalls[], delegate_icalls[], async_delegate_icalls[], stack_icalls[],
        interop_icalls[], replacement_icalls[];

/* The method's class as ICALL_TYPE spells it. */
void icall_format_owner(const struct method *method, char *buffer, size_t size);
