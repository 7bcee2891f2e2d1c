#include "jitcore/runtime/lifetime.h"

#include "jitcore/jitcore.h"
#include "jitcore/runtime/alloc.h"
#include "jitcore/runtime/boundary.h"
#include "jitcore/runtime/corlib.h"
#include "jitcore/runtime/delegates.h"
#include "jitcore/runtime/failure.h"
#include "jitcore/runtime/handles.h"
#include "jitcore/runtime/invoke.h"
#include "jitcore/runtime/open_streams.h"
#include "jitcore/runtime/text.h"
#include "jitcore/runtime/thread.h"
#include "jitcore/runtime/threading/threading.h"
#include "jitcore/runtime/throw.h"

#include <stdlib.h>

_Atomic int runtime_exit_code;
_Atomic bool runtime_is_shutting_down;
struct runtime_counters runtime_counters;

static struct jitcore_hooks hooks;
static struct assembly *_Atomic entry_assembly;
static _Atomic uint32_t command_line, domain; /* handles */

void runtime_set_hooks(const struct jitcore_hooks *given)
{
	hooks = *given;
}

void runtime_report_fatal(const char *message)
{
	if (hooks.fatal)
		hooks.fatal(hooks.context, message);
}

void runtime_fatal(const char *message)
{
	runtime_report_fatal(message);
	abort();
}

struct assembly *runtime_entry_assembly(void)
{
	return entry_assembly;
}

struct array *runtime_command_line(void)
{
	return (struct array *)handle_target(command_line);
}

struct object *runtime_domain(void)
{
	if (!domain) {
		struct object *made = object_new(CORLIB_TYPE("System", "AppDomain"));

		uint32_t none = 0, handle = handle_new(made, HANDLE_STRONG);
		if (!atomic_compare_exchange_strong(&domain, &none, handle))
			handle_free(handle);
	}
	return handle_target(domain);
}

/* A program that never asked for its domain has no handlers, and pays nothing for them. */
static void raise_process_exit(void *unused)
{
	struct object *sender = handle_target(domain);
	struct object *handler = sender ? __atomic_exchange_n(&FIELD(sender, struct object *, "ProcessExit"),
	                                                      NULL, __ATOMIC_SEQ_CST)
	                                : NULL;

	(void)unused;
	if (handler)
		INVOKE(delegate_invoke_method(object_type(handler)), handler, sender,
		       object_new(CORLIB_TYPE("System", "EventArgs")));
}

static void shut_down(void)
{
	struct object *exception = invoke_protected(raise_process_exit, NULL);

	if (exception && thread_current()->runtime.abandonment)
		rethrow_exception(exception);
	if (exception)
		runtime_report_unhandled(exception);
	open_streams_flush();
}

static void raise_unhandled(void *exception)
{
	struct object *sender = handle_target(domain);
	struct object *handler = sender ? FIELD(sender, struct object *, "UnhandledException") : NULL;

	if (!handler)
		return;
	struct object *arguments = object_new(CORLIB_TYPE("System", "UnhandledExceptionEventArgs"));
	INVOKE(CORLIB_METHOD("System", "UnhandledExceptionEventArgs", ".ctor"), arguments, exception,
	       (void *)1);
	INVOKE(delegate_invoke_method(object_type(handler)), handler, sender, arguments);
}

void runtime_exit(int exit_code)
{
	runtime_exit_code = exit_code;
	shut_down();
	if (hooks.exit) {
		runtime_is_shutting_down = true;
		thread_begin_blocking();
		hooks.exit(hooks.context, runtime_exit_code);
		thread_end_blocking();
		runtime_is_shutting_down = false;
	}
	struct object *exception = exception_new_urgent("SystemException", FAILURE_EXITED);
	thread_current()->runtime.abandonment = ABANDON_EXIT;
	rethrow_exception(exception);
}

void runtime_report_unhandled(struct object *exception)
{
	struct jitcore_failure failure;

	if (!thread_current()->runtime.abandonment)
		invoke_protected(raise_unhandled, exception);
	failure_from_exception(exception, &failure);
	if (failure.kind == JITCORE_EXCEPTION && hooks.unhandled_exception) {
		thread_begin_blocking();
		hooks.unhandled_exception(hooks.context, &failure);
		thread_end_blocking();
	}
	jitcore_failure_fini(&failure);
}

static struct array *make_strings(const char *first, int count, const char *const *rest)
{
	struct array *strings = vector_new(type_primitive(TYPE_STRING), count + (first != NULL));
	struct string **next = &ARRAY_AT(strings, struct string *, 0);

	if (first)
		*next++ = string_from_utf8(first);
	for (int i = 0; i < count; i++)
		*next++ = string_from_utf8(rest[i]);
	return strings;
}

int runtime_run_main(struct assembly *assembly, int count, const char *const *arguments)
{
	struct method *entry = MUST(assembly_entry_point(assembly, &error_));
	const struct signature *signature = MUST(method_signature(entry, &error_));
	struct array *strings = make_strings(NULL, count, arguments);
	enum type_kind result_kind = signature->result->kind;
	int32_t result = 0;

	if (signature->has_this || signature->count > 1 ||
	    (signature->count && signature->parameters[0] != object_type(&strings->header)) ||
	    (result_kind != TYPE_VOID && result_kind != TYPE_I4 && result_kind != TYPE_U4))
		throw_new("System", "BadImageFormatException", "The entry point %s has no valid signature.",
		          entry->name);
	entry_assembly = assembly;
	runtime_exit_code = 0;
	struct array *line = make_strings(assembly_path(assembly), count, arguments);
	handle_free(atomic_exchange(&command_line, handle_new(&line->header, HANDLE_STRONG)));

	struct object *exception = invoke_catching(entry, NULL, (void *[]){&strings}, &result);
	if (exception) {
		if (!thread_current()->runtime.abandonment)
			invoke_protected(raise_unhandled, exception);
		rethrow_exception(exception);
	}
	if (result_kind != TYPE_VOID)
		runtime_exit_code = result;
	threading_wait_for_foreground();
	shut_down();
	return runtime_exit_code;
}
