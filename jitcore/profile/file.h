/* Profile files. docs/profiles.md has the layout; every later release must read each earlier version. */
#pragma once

#include "jitcore/base/error.h"
#include "jitcore/profile/set.h"

#define PROFILE_FILE_MAGIC "PPROFILE"

enum { PROFILE_FILE_VERSION = 1, PROFILE_FILE_LIMIT = 64 << 20 };

/* The bytes of a settled set; the caller frees them. */
void *profile_file_encode(const struct profile_set *set, size_t *size, struct error *error);

/* Fills an empty set, which is left settled, or on failure empty. `label` stands for the file in messages. */
bool profile_file_decode(const void *bytes, size_t size, const char *label, struct profile_set *set,
                         struct error *error);

bool profile_file_read(const char *path, struct profile_set *set, struct error *error);

/* Atomically; and it replaces no file but a profile. */
bool profile_file_write(const char *path, const struct profile_set *set, struct error *error);
