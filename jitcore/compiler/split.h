/* For CPUs with 32-bit registers: the last pass before register allocation, in both tiers. */
#pragma once

#include "jitcore/compiler/unit.h"

struct splitter {
	struct unit *unit;
	vreg *high_halves; /* by vreg, for those that were 64-bit integers and are now the low half */
	struct block *block;
	struct ins *position; /* the instruction being replaced */
};

struct splitter split_vregs(struct unit *unit);
/* Leaves no 64-bit integer, nor anything else that the CPU lacks. Keeps SSA form. */
void split_block(struct splitter *splitter, struct block *block);
