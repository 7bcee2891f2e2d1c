/* Mono's <dllmap> elements, by which Debian's assemblies give their native libraries' real names. */
#pragma once

#include "jitcore/types/types.h"

/* From ASSEMBLY.config or the machine's file; `library` itself if neither maps it. Runs managed code. */
const char *library_map_find(const struct assembly *assembly, const char *library);
