/* Cycles that nobody asked for: over the budget, for garbage, under stress and under memory pressure. */
#pragma once

#include "jitcore/base/error.h"

#include <stddef.h>
#include <stdint.h>

bool automatic_init(struct error *error);
bool automatic_is_stopped(void);
uint64_t automatic_yields(void);

/* How far a cycle may raise the resident size while it moves code. */
size_t automatic_resident_limit(void);

bool pressure_watch(struct error *error);
