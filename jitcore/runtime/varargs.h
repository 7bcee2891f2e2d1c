/*
 * Methods that take `__arglist`. Such a method is compiled with one more argument, a RuntimeArgumentHandle,
 * and is called through a stub that has the call site's signature and makes the handle. Nothing here throws.
 */
#pragma once

#include "jitcore/runtime/icall.h"

/* The signature that the method's own code has: that of method_signature(), for most. */
const struct signature *method_code_signature(struct method *method, struct error *error);

/* What to call in place of `method`, where `token` in the body of `caller` names it. */
struct method *vararg_stub(struct method *method, struct method *caller, uint32_t token, bool is_virtual,
                           struct error *error);

extern const struct icall vararg_icalls[];
