/* One thread at a time compiles a cell's method. The others sleep, outside managed mode. */
#pragma once

#include "jitcore/code/cell.h"

void claim_cell(struct entry_cell *cell);
void release_cell(struct entry_cell *cell);
