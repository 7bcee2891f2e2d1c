/* Files that are read or written in one piece. Error messages name the path. */
#pragma once

#include "jitcore/base/error.h"

#include <stddef.h>

/* The caller frees the bytes, which are aligned as by malloc(). A file larger than `limit` is refused. */
void *whole_file_read(const char *path, size_t limit, size_t *size, struct error *error);

/*
 * Gives the absolute path to write, with links followed; the caller frees it. So that a slip on the command
 * line loses nothing, what is there already must be an empty file or one that starts with `magic`.
 */
char *whole_file_target(const char *path, const char *magic, struct error *error);

/* Checks as above. A reader finds the old file or the new one, never a part. It keeps its permissions. */
bool whole_file_replace(const char *path, const char *magic, const void *bytes, size_t size,
                        struct error *error);
