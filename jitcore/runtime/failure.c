#include "jitcore/runtime/failure.h"

#include "jitcore/jitcore.h"
#include "jitcore/runtime/corlib.h"
#include "jitcore/runtime/invoke.h"
#include "jitcore/runtime/lifetime.h"
#include "jitcore/runtime/text.h"
#include "jitcore/runtime/thread.h"

#include <stdio.h>
#include <string.h>

static void fill_failure(struct jitcore_failure *failure, const char *type, const char *message,
                         const char *stack, const char *text)
{
	*failure =
	        (struct jitcore_failure){.type = "System.OutOfMemoryException", .message = "", .stack = ""};
	failure->text = failure->type;
	if (asprintf(&failure->storage, "%s%c%s%c%s%c%s", type, 0, message, 0, stack, 0, text) < 0) {
		failure->storage = NULL;
		return;
	}
	failure->type = failure->storage;
	failure->message = strchr(failure->type, 0) + 1;
	failure->stack = strchr(failure->message, 0) + 1;
	failure->text = strchr(failure->stack, 0) + 1;
}

static void fill_plain_failure(struct jitcore_failure *failure, const char *type, const char *message)
{
	char text[1024];

	snprintf(text, sizeof text, "%s: %s", type, message);
	fill_failure(failure, type, message, "", text);
}

void failure_from_error(const struct error *error, struct jitcore_failure *failure)
{
#define AS_NAME(name, space, exception) [ERROR_##name] = space "." exception,
	static const char *const names[] = {[ERROR_NONE] = "System.Exception", ERROR_KINDS(AS_NAME)};
#undef AS_NAME

	fill_plain_failure(failure, names[error->kind], error->message);
}

struct text_query {
	struct object *object;
	const char *owner, *method;
	const char *text;
};

static void run_text_query(void *argument)
{
	struct text_query *query = argument;
	struct string *text = NULL;

	if (!type_is_assignable(object_type(query->object), corlib_type("System", query->owner)))
		return;
	invoke_virtual(corlib_method("System", query->owner, query->method), query->object, NULL, &text);
	query->text = string_to_utf8(text);
}

/* NULL if the method gives null, throws, or is not the object's. */
static const char *ask_text(struct object *object, const char *owner, const char *method)
{
	struct text_query query = {object, owner, method, NULL};

	invoke_protected(run_text_query, &query);
	return query.text;
}

static void describe_exception(struct object *exception, struct jitcore_failure *failure)
{
	const char *message = ask_text(exception, "Exception", "get_Message");
	const char *stack = ask_text(exception, "Exception", "get_StackTrace");
	const char *text = ask_text(exception, "Object", "ToString");
	char type[512];

	type_format(object_type(exception), type, sizeof type);
	if (text)
		fill_failure(failure, type, message ? message : "", stack ? stack : "", text);
	else
		fill_plain_failure(failure, type, message ? message : "");
}

void failure_from_exception(struct object *exception, struct jitcore_failure *failure)
{
	struct per_thread *state = &thread_current()->runtime;

	if (state->abandonment == ABANDON_EXIT) {
		fill_failure(failure, "", FAILURE_EXITED, "", FAILURE_EXITED);
		failure->kind = JITCORE_EXITED;
		failure->exit_code = runtime_exit_code;
	} else if (state->abandonment == ABANDON_STACK_OVERFLOW) {
		fill_plain_failure(failure, "System.StackOverflowException", "The stack overflowed.");
		failure->kind = JITCORE_STACK_OVERFLOW;
	} else {
		heap_open_reserve();
		describe_exception(exception, failure);
		heap_close_reserve();
	}
	if (!state->boundary)
		state->abandonment = ABANDON_NONE;
}
