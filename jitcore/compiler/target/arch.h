/*
 * What the runtime needs of the CPU that it runs on.
 *
 * Managed code uses C's convention for scalars, so an internal call is an ordinary C function. Its
 * arguments are `this`, then a pointer to the result if that is a REPR_STRUCT, then the parameters, a
 * REPR_STRUCT as a pointer to a copy that the callee may change. Every frame pointer points to a
 * struct frame_link.
 */
#pragma once

#include "jitcore/base/repr.h"
#include "jitcore/code/cell.h"

#include <ucontext.h>

struct frame_link {
	struct frame_link *caller;
	const void *return_address;
};

/* Where managed code last called C. Written by the thunks, and meaningful only until that call returns. */
struct exit_record {
	struct frame_link *frame; /* the managed caller's */
	const void *pc;           /* the return address in it */
	struct entry_cell *cell;  /* what it called */
};

/* Points at the first member of the runtime's struct thread; NULL on a thread that is not attached. */
extern __thread struct exit_record *arch_thread __attribute__((tls_model("initial-exec")));

/* Values for entry_cell.code; never called from C. */
extern const char arch_exit_thunk[], arch_resolve_thunk[], arch_dispatch_thunk[];

/*
 * The runtime's side of the resolve thunk, and of the dispatch thunk when its lookup misses. Returns the
 * address to go to, and leaves in `*cell` the cell that stands for it.
 */
const void *runtime_resolve_call(struct entry_cell **cell, void *first_argument);

/*
 * An open-addressed table that the dispatch thunk probes from (key >> 3) & mask upwards, wrapping, until
 * it finds the key or a zero key. The first member of a vtable points to one.
 */
struct dispatch_table {
	uint32_t mask;
	uint32_t used;
	struct dispatch_entry {
		_Atomic uint32_t key, value; /* low addresses; the key is stored last, with release order */
	} entries[];
};

/* A class's dispatch table also remembers its casts, under the target's vtable. */
enum { CAST_UNKNOWN, CAST_FAILS, CAST_SUCCEEDS };

/* A scalar argument or result. Integers narrower than 32 bits are extended in `i32`. */
union scalar {
	int32_t i32;
	int64_t i64;
	float f32;
	double f64;
	void *pointer;
};

/*
 * Calls managed code. `reprs` holds no REPR_STRUCT. Returns NULL, or the value that the unwinder passed
 * to arch_resume() with `arch_call_landing` and the frame at which its walk left the code heaps.
 */
void *arch_call(struct entry_cell *cell, const uint8_t *reprs, const union scalar *arguments, unsigned count,
                enum repr result_repr, union scalar *result);
extern const char arch_call_landing[];

/* Abandons every frame below `frame` and continues at `pc`. */
_Noreturn void arch_resume(struct frame_link *frame, const void *pc, void *value);

/*
 * Runs a filter on top of the stack, with its method's frame pointer, and returns its verdict. A walk that
 * starts inside the filter meets `frame` at a pc of the filter's. To abandon the filter, pass `*escape` and
 * `arch_call_landing` to arch_resume() with a NULL value: the verdict is then 0.
 */
int arch_call_filter(struct frame_link *frame, const void *pc, void *exception, struct frame_link **escape);

/* Signal contexts. */
const void *arch_context_pc(const ucontext_t *context);
struct frame_link *arch_context_frame(const ucontext_t *context);
void *arch_context_stack(const ucontext_t *context);
/* Makes the interrupted thread call `function`, which must not return, when the handler returns. */
void arch_context_call(ucontext_t *context, void (*function)(void));

/* Of `arch_thread` from the CPU's thread pointer; the same on every thread. */
int32_t arch_thread_offset(void);
