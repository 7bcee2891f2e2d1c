/* Compiling a cell's method, and installing the result. */
#pragma once

#include "jitcore/compiler/compiler.h"

bool jit_init(struct error *error);

/*
 * Returns as code_install() does. `missing_assembly` is set if part of the code throws for want of an
 * assembly. Runs no managed code.
 */
const void *jit_compile(struct entry_cell *cell, const struct compile_request *request,
                        const struct error **missing_assembly, struct error *error);
