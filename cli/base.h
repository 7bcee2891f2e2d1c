/* Exit statuses, fatal errors and allocation. The client is short-lived, so it ends on the first error. */
#ifndef CLI_BASE_H
#define CLI_BASE_H

#include <stdarg.h>
#include <stddef.h>

#define ARRAY_LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, format_index + 1)))

/* The values are dotnet-counters'. */
enum exit_status {
	EXIT_REFUSED = 1,      /* the target could not be found or reached, or said no */
	EXIT_BROKEN = 2,       /* a stream or an output failed part of the way */
	EXIT_BAD_ARGUMENT = 3, /* nothing was tried */
};

/* Each prints one line to standard error, with control characters made harmless. */
_Noreturn void die(enum exit_status status, const char *format, ...) PRINTF_LIKE(2);
void notice(const char *format, ...) PRINTF_LIKE(1);

/* Runs before die() prints, so that the line outlasts a full-screen view. */
extern void (*die_hook)(void);

/* Returns its argument, or fails for lack of memory if that is NULL. */
void *allocated(void *pointer) __attribute__((returns_nonnull));
/* The caller frees the result. */
char *text_printf(const char *format, ...) PRINTF_LIKE(1);
char *text_vprintf(const char *format, va_list arguments) __attribute__((format(printf, 1, 0)));

/* The variable's value, unless that is missing or empty. */
const char *environment(const char *name, const char *otherwise);

#endif
