/* A method body's exception clauses, as ECMA-335 II.25.4.6 gives them. */
#pragma once

#include <stdint.h>

enum il_clause_kind { CLAUSE_CATCH = 0, CLAUSE_FILTER = 1, CLAUSE_FINALLY = 2, CLAUSE_FAULT = 4 };

/* Offsets in IL bytes; ends are exclusive. A body lists inner clauses first. */
struct il_clause {
	uint32_t kind;
	uint32_t try_start, try_end;
	uint32_t handler_start, handler_end;
	union {
		uint32_t class_token;
		uint32_t filter_start;
	};
};
