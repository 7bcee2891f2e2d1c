/* Stack walks, the traces that exceptions carry, and System.Diagnostics' view of both. */
#include "jitcore/runtime/stack.h"

#include "jitcore/compiler/tables.h"
#include "jitcore/runtime/alloc.h"
#include "jitcore/runtime/boundary.h"
#include "jitcore/runtime/corlib.h"
#include "jitcore/runtime/icall.h"
#include "jitcore/runtime/invoke.h"
#include "jitcore/runtime/reflection/reflection.h"
#include "jitcore/runtime/thread.h"
#include "jitcore/runtime/throw.h"

#include <string.h>

enum { MOST_TRACE_FRAMES = 1000, SUFFICIENT_STACK = 128 << 10 };

void stack_walk(bool (*visit)(const struct stack_frame *frame, void *context), void *context)
{
	const struct thread *thread = thread_current();
	const struct exit_record *exit = &thread->exit;

	for (const struct boundary *boundary = thread->runtime.boundary; boundary;
	     boundary = boundary->outer) {
		/* A filter runs on its method's frame, so a walk from it needs nothing of the thrower's. */
		for (struct frame_cursor at = cursor_at(exit->frame, exit->pc); at.body;
		     at = cursor_caller(at)) {
			struct stack_frame frame = {at.body->cell->method,
			                            tables_find_site(at.body, at.pc).il_offset};

			if (stack_shows(frame.method) && frame.il_offset != REPLACED_IL_OFFSET &&
			    !visit(&frame, context))
				return;
		}
		while (boundary->filter_frame)
			boundary = boundary->outer;
		exit = &boundary->exit;
	}
}

struct frame_search {
	unsigned skip;
	struct stack_frame found;
};

static bool count_down(const struct stack_frame *frame, void *context)
{
	struct frame_search *search = context;

	if (search->skip--)
		return true;
	search->found = *frame;
	return false;
}

static struct stack_frame frame_at(unsigned skip)
{
	struct frame_search search = {.skip = skip};

	stack_walk(count_down, &search);
	return search.found;
}

struct method *stack_caller(unsigned skip)
{
	return frame_at(skip).method;
}

/* What Exception._stackTrace holds. To managed code it is a plain object. */
struct trace {
	struct object header;
	unsigned count;
	struct traced_frame {
		struct stack_frame frame;
		struct object *owner; /* keeps a DynamicMethod from being freed */
	} frames[];
};

static struct trace **trace_of(struct object *exception)
{
	return &FIELD(exception, struct trace *, "_stackTrace");
}

void exception_record_trace(struct object *exception, const struct stack_frame *frames, unsigned count,
                            bool appends)
{
	if (!vtable_is_assignable(object_vtable(exception),
	                          ONCE(vtable_require(corlib_type("System", "Exception")))))
		return;
	struct trace *old = appends ? *trace_of(exception) : NULL;
	unsigned kept = old ? old->count : 0;

	if (!appends)
		FIELD(exception, struct string *, "_stackTraceString") = NULL;
	if (appends && (!count || kept >= MOST_TRACE_FRAMES))
		return;
	struct trace *trace = heap_alloc_urgent(sizeof *trace + (kept + count) * sizeof *trace->frames);

	if (!trace) {
		*trace_of(exception) = old;
		return;
	}
	trace->header.vtable = to_low(vtable_require(type_primitive(TYPE_OBJECT)));
	if (kept)
		memcpy(trace->frames, old->frames, kept * sizeof *old->frames);
	trace->count = kept;
	for (unsigned i = 0; i < count; i++) {
		struct method *method = frames[i].method;
		struct object *owner = method->dynamic ? dynamic_method_owner(method) : NULL;

		if (owner || !method->dynamic || !method->dynamic->is_collectible)
			trace->frames[trace->count++] = (struct traced_frame){frames[i], owner};
	}
	*trace_of(exception) = trace;
}

static struct array *get_trace(struct object *exception, int32_t skip)
{
	struct type *frame_type = CORLIB_TYPE("System.Diagnostics", "StackFrame");
	const struct trace *trace = *trace_of(exception);
	int32_t count = trace && (int32_t)trace->count > skip ? (int32_t)trace->count - skip : 0;
	struct array *frames = vector_new(frame_type, count);

	for (int32_t i = 0; i < count; i++) {
		const struct stack_frame *traced = &trace->frames[skip + i].frame;
		struct object *frame = object_new(frame_type);

		FIELD(frame, struct object *, "methodBase") = method_object(traced->method, NULL);
		FIELD(frame, int32_t, "ilOffset") = traced->il_offset;
		ARRAY_AT(frames, struct object *, i) = frame;
	}
	return frames;
}

/* `skip` counts this call as a frame. Source positions are not known. */
static bool get_frame_info(int32_t skip, bool wants_file, struct object **method, int32_t *il_offset,
                           int32_t *native_offset)
{
	struct stack_frame frame = frame_at(skip > 0 ? (unsigned)skip - 1 : 0);

	(void)wants_file;
	if (!frame.method)
		return false;
	*method = method_object(frame.method, NULL);
	*il_offset = frame.il_offset;
	*native_offset = 0;
	return true;
}

static bool has_sufficient_stack(void)
{
	return (uint8_t *)__builtin_frame_address(0) > thread_current()->stack_low + SUFFICIENT_STACK;
}

static void run_class_constructor(struct type *type)
{
	if (!type->is_open)
		class_initialize(type);
}

const struct icall stack_icalls[] = {
        ICALL_TYPE("System.Diagnostics.StackTrace"),
        ICALL("get_trace", get_trace),
        ICALL_TYPE("System.Diagnostics.StackFrame"),
        ICALL("get_frame_info", get_frame_info),
        ICALL_TYPE("System.Runtime.CompilerServices.RuntimeHelpers"),
        ICALL("SufficientExecutionStack", has_sufficient_stack),
        ICALL("RunClassConstructor", run_class_constructor),
        ICALL_END,
};
