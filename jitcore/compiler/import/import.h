/* Builds a unit's IR from its method's IL. */
#pragma once

#include "jitcore/compiler/unit.h"

/* Blocks come out in an order where each vreg that is not a variable is defined before it is used. */
void import_method(struct unit *unit);
