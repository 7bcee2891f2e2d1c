#include "jitcore/jitcore.h"

#include "jitcore/pitch/pitch.h"
#include "jitcore/runtime/boundary.h"
#include "jitcore/runtime/corlib.h"
#include "jitcore/runtime/failure.h"
#include "jitcore/runtime/handles.h"
#include "jitcore/runtime/host_call.h"
#include "jitcore/runtime/interop/symbols.h"
#include "jitcore/runtime/invoke.h"
#include "jitcore/runtime/jit/compile.h"
#include "jitcore/runtime/jit/saved_profiles.h"
#include "jitcore/runtime/lifetime.h"
#include "jitcore/runtime/thread.h"
#include "jitcore/runtime/threading/threading.h"
#include "jitcore/runtime/throw.h"
#include "jitcore/settings.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum state { NOT_STARTED, STARTING, STARTED, FAILED, FORKED };

static _Atomic enum state state;

/* What is left when the class library has loaded cannot be undone, so it is tried only once. */
static bool start_floors(struct error *error)
{
	return low_memory_init(error) && code_init(arch_resolve_thunk, error) && heap_init(error) &&
	       jit_init(error) && exceptions_init(error) && class_init_start(error) && faults_init(error) &&
	       pitch_init(error) && threading_init(error);
}

bool jitcore_start(const struct jitcore_hooks *hooks, struct error *error)
{
	enum state expected = NOT_STARTED;

	if (!atomic_compare_exchange_strong(&state, &expected, STARTING))
		return error_set(error, ERROR_NOT_SUPPORTED, "the runtime starts only once in a process");
	if (hooks)
		runtime_set_hooks(hooks);
	if (!saved_profiles_init(error) || !types_init(jit_settings.class_library, error)) {
		state = NOT_STARTED;
		return false;
	}
	state = start_floors(error) ? STARTED : FAILED;
	return state == STARTED;
}

void jitcore_after_fork_in_child(void)
{
	if (state != NOT_STARTED)
		state = FORKED;
}

static bool check_started(struct error *error)
{
	if (state == FORKED)
		return error_set(error, ERROR_NOT_SUPPORTED, "the runtime cannot be used in a forked child");
	return state == STARTED || error_set(error, ERROR_NOT_SUPPORTED, "the runtime has not been started");
}

struct assembly *jitcore_load_file(const char *path, struct error *error)
{
	return check_started(error) ? assembly_load_file(path, error) : NULL;
}

struct assembly *jitcore_load_bytes(const void *bytes, size_t size, struct error *error)
{
	return check_started(error) ? assembly_load_bytes(bytes, size, error) : NULL;
}

const char *jitcore_assembly_name(const struct assembly *assembly)
{
	return assembly_simple_name(assembly);
}

bool jitcore_has_main(struct assembly *assembly, struct error *error)
{
	return check_started(error) && assembly_entry_point(assembly, error);
}

struct method *jitcore_find_method(struct assembly *assembly, const char *type, const char *name,
                                   struct error *error)
{
	char space[512];

	if (!check_started(error))
		return NULL;
	const char *dot = memrchr(type, '.', strcspn(type, "/"));
	snprintf(space, sizeof space, "%.*s", dot ? (int)(dot - type) : 0, type);
	struct type *owner = assembly_find_type(assembly, space, dot ? dot + 1 : type, error);

	return owner && type_load(owner, error) ? host_find_method(owner, name, error) : NULL;
}

/* Runs a function that may throw, from any thread in any mode. */
static bool run_managed(void (*function)(void *), void *argument, struct jitcore_failure *failure)
{
	struct thread_entry entry;
	struct error error;

	if (!check_started(&error) || !thread_enter(&entry, &error)) {
		failure_from_error(&error, failure);
		return false;
	}
	struct object *exception = invoke_protected(function, argument);
	if (exception)
		failure_from_exception(exception, failure);
	thread_leave(&entry);
	return !exception;
}

struct main_call {
	struct assembly *assembly;
	int count;
	const char *const *arguments;
	int *exit_code;
};

static void run_main(void *argument)
{
	const struct main_call *call = argument;

	*call->exit_code = runtime_run_main(call->assembly, call->count, call->arguments);
}

bool jitcore_run_main(struct assembly *assembly, int count, const char *const *arguments, int *exit_code,
                      struct jitcore_failure *failure)
{
	return run_managed(run_main, &(struct main_call){assembly, count, arguments, exit_code}, failure);
}

bool jitcore_call(struct method *method, const struct jitcore_value *arguments, unsigned count,
                  struct jitcore_value *result, struct jitcore_failure *failure)
{
	if (result)
		*result = (struct jitcore_value){.kind = JITCORE_VOID};
	return run_managed(host_call, &(struct host_call){method, arguments, count, result}, failure);
}

void jitcore_failure_fini(struct jitcore_failure *failure)
{
	free(failure->storage);
	*failure = (struct jitcore_failure){.type = "", .message = "", .stack = "", .text = ""};
}

void jitcore_value_fini(struct jitcore_value *value)
{
	if (value->kind == JITCORE_STRING)
		free((char *)value->string);
	else if (value->kind == JITCORE_BYTES)
		free((void *)value->bytes.data);
	else if (value->kind == JITCORE_OBJECT && state == STARTED)
		handle_free(value->object);
	*value = (struct jitcore_value){.kind = JITCORE_VOID};
}

bool jitcore_register_function(const char *name, void (*function)(void), struct error *error)
{
	return symbols_register(name, function, error);
}

void jitcore_read_counters(struct jitcore_counters *counters)
{
	*counters = (struct jitcore_counters){0};
	if (state != STARTED)
		return;
	heap_read_counters(counters);
	counters->collection_nanoseconds = suspend_stats(SUSPEND_COLLECTION).pause.sum_ns;
	counters->exceptions = runtime_counters.exceptions;
	counters->assemblies = assembly_count();
	counters->pool_threads = runtime_counters.pool_threads;
	counters->pool_completed_items = runtime_counters.pool_completed_items;
	counters->lock_contentions = runtime_counters.lock_contentions;
}
