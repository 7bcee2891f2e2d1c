/* Where C has called managed code. No exception passes a boundary, and stack walks step over them. */
#pragma once

#include "jitcore/code/code.h"
#include "jitcore/runtime/heap.h"

struct boundary {
	struct boundary *outer;
	struct exit_record exit;         /* the managed caller of the C code, if there is an outer boundary */
	struct frame_link *filter_frame; /* when the code is a filter: its method's frame */
	struct frame_link *filter_escape;
};

/* A place in the managed part of the calling thread's stack. */
struct frame_cursor {
	struct frame_link *frame;
	const void *pc;
	struct code_body *body; /* NULL at the boundary */
};

static inline struct frame_cursor cursor_at(struct frame_link *frame, const void *pc)
{
	pc = (const char *)pc - ((uintptr_t)pc & CODE_ADDRESS_TAG);
	/* A call that never returns may be the last instruction of its body. */
	return (struct frame_cursor){frame, pc, code_find((const char *)pc - 1)};
}

static inline struct frame_cursor cursor_caller(struct frame_cursor cursor)
{
	return cursor_at(cursor.frame->caller, cursor.frame->return_address);
}

void boundary_enter(struct boundary *boundary);
void boundary_leave(struct boundary *boundary);

/* Abandons every frame up to the innermost boundary, whose call ends with `exception`. */
_Noreturn void boundary_return(struct frame_cursor cursor, struct object *exception);

/* An exception object that needs no managed code. Without any memory, a shared OutOfMemoryException. */
struct object *exception_new_urgent(const char *name, const char *message);

/* Adds frames to an exception's trace, or starts it afresh. */
struct stack_frame;
void exception_record_trace(struct object *exception, const struct stack_frame *frames, unsigned count,
                            bool appends);

/* Installs the handlers that turn faults in compiled code into exceptions. */
bool faults_init(struct error *error);
/* Overflows now if little stack is left, since an overflow inside C cannot be recovered from. */
void faults_check_stack(void);
/* What the fault handler, which cannot allocate, gives the innermost boundary for an exception. */
extern struct object stack_overflow_marker;
/* After a jump out of the fault handler, which blocks every signal. */
void faults_restore_signals(void);
