/* The tables that follow a body's code: which IL offset and which exception clauses cover each address. */
#pragma once

#include "jitcore/base/il_body.h"
#include "jitcore/base/low_memory.h"
#include "jitcore/code/code.h"

enum {
	NO_CLAUSE = -1,
	NO_IL_OFFSET = -1,
	REPLACED_IL_OFFSET = -2, /* the frame has handed its long loop to the one that it called */
};

/*
 * A method with clauses saves every callee-saved register on entry and keeps in its frame whatever a
 * handler reads, so a handler is entered with only the frame pointer restored (arch_resume). A catch or
 * a filter's handler receives the exception. A finally or fault handler receives a value of the
 * unwinder's choice, and ends by passing it to helper_resume_unwind().
 */
struct code_clause {
	uint32_t kind;    /* enum il_clause_kind */
	int32_t next;     /* the clause to try after this one, or NO_CLAUSE */
	uint32_t handler; /* bytes from the start of the code */
	union {
		low_address caught; /* the class's vtable */
		uint32_t filter;    /* bytes from the start of the code, for arch_call_filter() */
	};
};

struct code_site {
	int32_t il_offset; /* or NO_IL_OFFSET */
	int32_t clause;    /* the innermost one that protects the site, or NO_CLAUSE */
};

/* `pc` is a return address, or one past the first byte of an instruction that faulted. */
struct code_site tables_find_site(const struct code_body *body, const void *pc);
const struct code_clause *tables_clauses(const struct code_body *body);
