/* Turns one method's IL into machine code. It keeps no state, and learns everything through its host. */
#pragma once

#include "jitcore/base/arena.h"
#include "jitcore/code/code.h"
#include "jitcore/compiler/helpers.h"
#include "jitcore/compiler/queries.h"
#include "jitcore/compiler/tables.h"

/* Fixed by the class library's IL and by the header's size. */
enum {
	OBJECT_HEADER_SIZE = 8,
	STRING_LENGTH_OFFSET = OBJECT_HEADER_SIZE,
	STRING_CHARS_OFFSET = STRING_LENGTH_OFFSET + 4,
	ARRAY_BOUNDS_OFFSET =
	        OBJECT_HEADER_SIZE, /* points to a 32-bit length and lower bound for each dimension */
	ARRAY_LENGTH_OFFSET = OBJECT_HEADER_SIZE + sizeof(void *),
	ARRAY_DATA_OFFSET = OBJECT_HEADER_SIZE + 2 * sizeof(void *),
};

/* What is the same for every compilation in a process. Offsets are in bytes. */
struct runtime_layout {
	low_address helper_cells[HELPER_COUNT];
	low_address object_vtable;
	low_address resolve_cell; /* its code is the resolve thunk */
	int32_t thread_offset;    /* of `arch_thread` from the CPU's thread pointer */
	uint32_t thread_free_lists, thread_statics, thread_static_count;
	uint32_t vtable_is_initialized, vtable_element, vtable_ancestors, vtable_type;
	uint32_t type_object;
	uint32_t delegate_cell, delegate_receiver;
};

struct compile_request {
	handle method;
	uint32_t tier; /* enum tier */

	int32_t loop_offset;       /* where to take over from a frame of the same method, or NO_IL_OFFSET */
	uint32_t most_il_to_climb; /* a larger method is compiled once, in the baseline tier; 0 for no such
	                              limit */
	bool leaves_long_loops;    /* through helper_loop_entry() */
	bool uses_profiles;
	bool counts_calls; /* count the cell's `countdown` down, and enter the resolve thunk below zero */
};

/* The image lies in `scratch`. */
bool compile_method(const struct compile_request *request, const struct runtime_layout *layout,
                    struct compiler_host *host, struct arena *scratch, struct code_image *image,
                    struct error *error);
