/* The condition codes of both ARM instruction sets. Flipping the lowest bit negates one. */
#pragma once

#include "jitcore/compiler/ir.h"

enum arm_condition {
	CC_EQ,
	CC_NE,
	CC_HS,
	CC_LO,
	CC_MI,
	CC_PL,
	CC_VS,
	CC_VC,
	CC_HI,
	CC_LS,
	CC_GE,
	CC_LT,
	CC_GT,
	CC_LE,
	CC_ALWAYS,
};

/* The code that tests `condition` after a comparison. Unordered floats set the carry and overflow flags. */
static inline enum arm_condition arm_condition_of(enum condition condition, enum ir_type type)
{
	static const uint8_t codes[2][10] = {
	        {CC_EQ, CC_NE, CC_LT, CC_GE, CC_LE, CC_GT, CC_LO, CC_HS, CC_LS, CC_HI},
	        {CC_EQ, CC_NE, CC_MI, CC_GE, CC_LS, CC_GT, CC_LT, CC_PL, CC_LE, CC_HI},
	};

	return codes[ir_is_float(type)][condition];
}
