/* Memory, time and text for the rest of the collector. */
#ifndef PITCHPIPE_COLLECT_SUPPORT_H
#define PITCHPIPE_COLLECT_SUPPORT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_SECOND UINT64_C(1000000000)
#define LENGTH_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Declares a descriptor or an allocation that is released when it goes out of scope. */
#define SCOPED_FD __attribute__((cleanup(collect_close_scoped))) int
#define SCOPED_TEXT __attribute__((cleanup(collect_free_scoped))) char *
void collect_close_scoped(const int *fd);
void collect_free_scoped(char *const *text);

/* Returns a result of malloc() or the like, and aborts if it is NULL. */
void *collect_allocated(void *memory) __attribute__((returns_nonnull));
void *collect_zeroed(size_t size) __attribute__((returns_nonnull));
char *collect_format(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

/* Whether an errno value means that we are out of descriptors or memory. */
bool collect_is_shortage(int error);

/* CLOCK_MONOTONIC. */
uint64_t collect_now_ns(void);

/* Copies what fits as valid UTF-8: bad bytes become U+FFFD, and no character is cut. */
void collect_copy_text(char *to, size_t size, const char *from);
/* The same into new memory of at most `size` bytes. */
char *collect_keep_text(const char *text, size_t size);

bool collect_has_prefix(const char *text, const char *prefix);
bool collect_has_suffix(const char *text, const char *suffix);

#endif
