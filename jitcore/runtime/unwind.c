/*
 * Throwing, in two passes over the frames up to the innermost boundary. The first runs filters and finds
 * the handler; the second runs the finally and fault handlers on the way to it.
 */
#include "jitcore/compiler/helpers.h"
#include "jitcore/compiler/tables.h"
#include "jitcore/runtime/alloc.h"
#include "jitcore/runtime/boundary.h"
#include "jitcore/runtime/corlib.h"
#include "jitcore/runtime/invoke.h"
#include "jitcore/runtime/lifetime.h"
#include "jitcore/runtime/stack.h"
#include "jitcore/runtime/thread.h"
#include "jitcore/runtime/throw.h"

#include <stdatomic.h>

enum { TRACE_BATCH = 32 };

/* Without memory for a struct unwind, a finally handler holds the exception plus this, and throws it anew. */
enum { BARE_EXCEPTION = 1 };

struct unwind {
	struct object *exception;
	struct frame_link *handler_frame; /* NULL when the exception goes to the boundary */
	int32_t handler_clause;
	int32_t next_clause; /* in the frame of the finally handler that is running */
};

/* Frames that the first pass has seen and the exception does not have yet. */
struct pending_trace {
	struct stack_frame frames[TRACE_BATCH];
	unsigned count;
	bool appends;
};

static void flush_trace(struct pending_trace *trace, struct object *exception)
{
	exception_record_trace(exception, trace->frames, trace->count, trace->appends);
	trace->count = 0;
	trace->appends = true;
}

static bool is_boundary(struct frame_cursor cursor, const struct boundary *boundary)
{
	return !cursor.body || cursor.frame == boundary->filter_frame;
}

void boundary_return(struct frame_cursor cursor, struct object *exception)
{
	const struct boundary *boundary = thread_current()->runtime.boundary;

	/* An exception that leaves a filter is dropped, and the filter declines. */
	if (boundary->filter_frame)
		arch_resume(boundary->filter_escape, arch_call_landing, NULL);
	while (cursor.body)
		cursor = cursor_caller(cursor);
	arch_resume(cursor.frame, arch_call_landing, exception);
}

static struct type *wrapper_type(void)
{
	return CORLIB_TYPE("System.Runtime.CompilerServices", "RuntimeWrappedException");
}

/* A thrown object that is no Exception travels in a wrapper, which only some assemblies ask to see. */
static struct object *as_seen_from(struct frame_cursor cursor, struct object *exception)
{
	if (object_type(exception) != wrapper_type() ||
	    assembly_wraps_thrown_objects(cursor.body->cell->method->owner->assembly))
		return exception;
	struct object *thrown = FIELD(exception, struct object *, "_wrappedException");

	return thrown ? thrown : exception;
}

static struct object *wrapped_if_needed(struct object *thrown)
{
	if (vtable_is_assignable(object_vtable(thrown),
	                         ONCE(vtable_require(corlib_type("System", "Exception")))))
		return thrown;
	struct object *wrapper = object_new(wrapper_type());

	INVOKE(method_require(wrapper_type(), ".ctor(Object)"), wrapper, thrown);
	return wrapper;
}

static bool run_filter(struct frame_cursor cursor, const struct code_clause *clause, struct object *exception)
{
	struct boundary boundary = {.filter_frame = cursor.frame};

	boundary_enter(&boundary);
	int verdict = arch_call_filter(cursor.frame, cursor.body->start + clause->filter,
	                               as_seen_from(cursor, exception), &boundary.filter_escape);
	boundary_leave(&boundary);
	if (thread_current()->runtime.abandonment)
		boundary_return(cursor, exception);
	return verdict;
}

static bool catches(struct frame_cursor cursor, const struct code_clause *clause, struct object *exception,
                    struct pending_trace *trace)
{
	if (clause->kind == CLAUSE_CATCH)
		return vtable_is_assignable(object_vtable(as_seen_from(cursor, exception)),
		                            from_low(clause->caught));
	if (clause->kind != CLAUSE_FILTER)
		return false;
	flush_trace(trace, exception);
	return run_filter(cursor, clause, exception);
}

static void find_handler(struct frame_cursor cursor, struct unwind *unwind, struct pending_trace *trace)
{
	const struct boundary *boundary = thread_current()->runtime.boundary;

	for (; !is_boundary(cursor, boundary); cursor = cursor_caller(cursor)) {
		struct code_site site = tables_find_site(cursor.body, cursor.pc);
		struct method *method = cursor.body->cell->method;

		if (trace->count == TRACE_BATCH)
			flush_trace(trace, unwind->exception);
		if (stack_shows(method) && site.il_offset != REPLACED_IL_OFFSET)
			trace->frames[trace->count++] = (struct stack_frame){method, site.il_offset};
		for (int32_t index = site.clause; index != NO_CLAUSE;) {
			const struct code_clause *clause = &tables_clauses(cursor.body)[index];

			if (catches(cursor, clause, unwind->exception, trace)) {
				unwind->handler_frame = cursor.frame;
				unwind->handler_clause = index;
				return;
			}
			index = clause->next;
		}
	}
}

/* Goes to the frame's next handler that must run, from clause `index` outwards. Returns if there is none. */
static void enter_handler(struct frame_cursor cursor, int32_t index, const struct unwind *unwind)
{
	while (index != NO_CLAUSE) {
		const struct code_clause *clause = &tables_clauses(cursor.body)[index];
		const void *handler = cursor.body->start + clause->handler;

		if (cursor.frame == unwind->handler_frame && index == unwind->handler_clause)
			arch_resume(cursor.frame, handler, as_seen_from(cursor, unwind->exception));
		index = clause->next;
		if (clause->kind == CLAUSE_FINALLY || clause->kind == CLAUSE_FAULT) {
			/* In the heap, since the handler runs over these C frames and may never finish. */
			struct unwind *suspended = heap_alloc_urgent(sizeof *suspended);

			if (!suspended)
				arch_resume(cursor.frame, handler,
				            (char *)unwind->exception + BARE_EXCEPTION);
			*suspended = *unwind;
			suspended->next_clause = index;
			arch_resume(cursor.frame, handler, suspended);
		}
	}
}

static _Noreturn void unwind_from(struct frame_cursor cursor, const struct unwind *unwind)
{
	const struct boundary *boundary = thread_current()->runtime.boundary;

	for (; !is_boundary(cursor, boundary); cursor = cursor_caller(cursor))
		enter_handler(cursor, tables_find_site(cursor.body, cursor.pc).clause, unwind);
	boundary_return(cursor, unwind->exception);
}

static struct frame_cursor cursor_at_exit(void)
{
	const struct exit_record *exit = &thread_current()->exit;

	return cursor_at(exit->frame, exit->pc);
}

void helper_resume_unwind(struct unwind *unwind)
{
	struct frame_cursor cursor = cursor_at_exit();

	if ((uintptr_t)unwind & BARE_EXCEPTION)
		rethrow_exception((struct object *)((char *)unwind - BARE_EXCEPTION));
	enter_handler(cursor, unwind->next_clause, unwind);
	unwind_from(cursor_caller(cursor), unwind);
}

static _Noreturn void raise_exception(struct object *exception, bool keeps_trace)
{
	struct frame_cursor cursor = cursor_at_exit();
	struct unwind unwind = {.exception = exception};
	struct pending_trace trace;

	if (thread_current()->runtime.abandonment)
		boundary_return(cursor, exception);
	trace.count = 0;
	trace.appends = keeps_trace;
	find_handler(cursor, &unwind, &trace);
	flush_trace(&trace, exception);
	unwind_from(cursor, &unwind);
}

static void count_exception(void)
{
	atomic_fetch_add_explicit(&runtime_counters.exceptions, 1, memory_order_relaxed);
}

void throw_exception(struct object *exception)
{
	count_exception();
	raise_exception(exception, false);
}

void rethrow_exception(struct object *exception)
{
	raise_exception(exception, true);
}

void helper_throw(struct object *exception)
{
	if (!exception)
		throw_system("NullReferenceException");
	throw_exception(wrapped_if_needed(exception));
}

void helper_rethrow(struct object *exception)
{
	count_exception();
	rethrow_exception(wrapped_if_needed(exception));
}
