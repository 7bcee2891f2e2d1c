/* Operations on constants, held as the IR holds them. */
#pragma once

#include "jitcore/compiler/ir.h"

/* These return false when the result must be left to run time. */
bool fold_binary(enum ir_op op, enum ir_type type, int64_t left, int64_t right, int64_t *result);
bool fold_unary(enum ir_op op, enum ir_type from, enum ir_type to, enum repr variant, int64_t operand,
                int64_t *result);

bool fold_condition(enum condition condition, enum ir_type type, int64_t left, int64_t right);
int64_t fold_float_bits(enum ir_type type, double value);
