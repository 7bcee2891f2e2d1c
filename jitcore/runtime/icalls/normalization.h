/* String.Normalize. The class library's own code needs tables that only Mono's runtime has. */
#pragma once

#include "jitcore/runtime/object.h"

/* `form` is a NormalizationForm. */
struct string *string_normalize(struct string *string, int32_t form);
bool string_is_normalized(struct string *string, int32_t form);
