/* P/Invokes whose arguments C can take as they are. Compiled code calls those itself. Nothing here throws. */
#pragma once

#include "jitcore/types/types.h"

bool direct_call_is_possible(struct method *method, const struct signature *signature);
struct method *direct_call_stub(struct method *method, const struct signature *signature,
                                struct error *error);
