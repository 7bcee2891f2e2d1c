/* Loading and calling managed code. */
#include <string.h>

#include "agent/runtime.h"
#include "agent/status.h"
#include "jitcore/jitcore.h"

/* The public value has the runtime's layout, which these pin. */
#define SAME_KIND(kind) _Static_assert((int)PITCHPIPE_##kind == (int)JITCORE_##kind, #kind)
SAME_KIND(VOID);
SAME_KIND(INTEGER);
SAME_KIND(REAL);
SAME_KIND(POINTER);
SAME_KIND(STRING);
SAME_KIND(BYTES);
SAME_KIND(OBJECT);
_Static_assert(sizeof(struct pitchpipe_value) == sizeof(struct jitcore_value), "value");
_Static_assert(offsetof(struct pitchpipe_value, bytes.size) == offsetof(struct jitcore_value, bytes.size),
               "value");

static enum pitchpipe_status require(const char *function, bool has_arguments)
{
	return has_arguments ? bridge_require_runtime() : status_null_argument(function);
}

static enum pitchpipe_status report_failure(struct jitcore_failure *failure)
{
	enum pitchpipe_status status;
	if (failure->kind == JITCORE_EXITED)
		status = status_fail(PITCHPIPE_ERROR_EXITED, "managed code called Environment.Exit(%d)",
		                     failure->exit_code);
	else if (failure->kind == JITCORE_STACK_OVERFLOW)
		status = status_fail(PITCHPIPE_ERROR_STACK_OVERFLOW,
		                     "managed code overflowed its thread's stack");
	else
		status = status_fail(PITCHPIPE_ERROR_EXCEPTION, "%s", failure->text);
	jitcore_failure_fini(failure);
	return status;
}

enum pitchpipe_status pitchpipe_load_file(const char *path, struct pitchpipe_assembly **assembly)
{
	enum pitchpipe_status status = require(__func__, path && assembly);
	if (status != PITCHPIPE_OK)
		return status;
	struct error error = {0};
	*assembly = (struct pitchpipe_assembly *)jitcore_load_file(path, &error);
	return *assembly ? PITCHPIPE_OK : bridge_fail(&error);
}

enum pitchpipe_status pitchpipe_load_memory(const void *bytes, size_t size,
                                            struct pitchpipe_assembly **assembly)
{
	enum pitchpipe_status status = require(__func__, bytes && assembly);
	if (status != PITCHPIPE_OK)
		return status;
	struct error error = {0};
	*assembly = (struct pitchpipe_assembly *)jitcore_load_bytes(bytes, size, &error);
	return *assembly ? PITCHPIPE_OK : bridge_fail(&error);
}

const char *pitchpipe_assembly_name(const struct pitchpipe_assembly *assembly)
{
	return assembly ? jitcore_assembly_name((const struct assembly *)assembly) : "";
}

enum pitchpipe_status pitchpipe_run_main(struct pitchpipe_assembly *assembly, int count,
                                         const char *const *arguments, int *exit_code)
{
	enum pitchpipe_status status = require(__func__, assembly && exit_code && (arguments || !count));
	if (status != PITCHPIPE_OK)
		return status;
	struct error error = {0};
	if (!jitcore_has_main((struct assembly *)assembly, &error))
		return bridge_fail(&error);
	struct jitcore_failure failure = {0};
	if (jitcore_run_main((struct assembly *)assembly, count, arguments, exit_code, &failure))
		return PITCHPIPE_OK;
	*exit_code = failure.exit_code;
	return report_failure(&failure);
}

enum pitchpipe_status pitchpipe_find_method(struct pitchpipe_assembly *assembly, const char *type,
                                            const char *name, struct pitchpipe_method **method)
{
	enum pitchpipe_status status = require(__func__, assembly && type && name && method);
	if (status != PITCHPIPE_OK)
		return status;
	struct error error = {0};
	*method = (struct pitchpipe_method *)jitcore_find_method((struct assembly *)assembly, type, name,
	                                                         &error);
	return *method ? PITCHPIPE_OK : bridge_fail(&error);
}

enum pitchpipe_status pitchpipe_call(struct pitchpipe_method *method, const struct pitchpipe_value *arguments,
                                     size_t count, struct pitchpipe_value *result)
{
	enum pitchpipe_status status = require(__func__, method && (arguments || !count));
	if (status == PITCHPIPE_OK && count > PITCHPIPE_ARGUMENTS_MAX)
		status = status_fail(PITCHPIPE_ERROR_ARGUMENT, "a call takes %d arguments at most",
		                     PITCHPIPE_ARGUMENTS_MAX);
	struct jitcore_value returned = {0};
	if (status == PITCHPIPE_OK) {
		struct jitcore_value copies[PITCHPIPE_ARGUMENTS_MAX];
		if (count)
			memcpy(copies, arguments, count * sizeof(*copies));
		struct jitcore_failure failure = {0};
		if (!jitcore_call((struct method *)method, copies, (unsigned)count, result ? &returned : NULL,
		                  &failure))
			status = report_failure(&failure);
	}
	if (result)
		memcpy(result, &returned, sizeof(*result));
	return status;
}

void pitchpipe_value_free(struct pitchpipe_value *result)
{
	if (!result)
		return;
	struct jitcore_value value;
	memcpy(&value, result, sizeof(value));
	/* A forked child has no handles to give back. */
	if (value.kind != JITCORE_OBJECT || bridge_has_runtime())
		jitcore_value_fini(&value);
	*result = (struct pitchpipe_value){0};
}

enum pitchpipe_status pitchpipe_register_function(const char *name, void (*function)(void))
{
	enum pitchpipe_status status = require(__func__, name && function);
	if (status != PITCHPIPE_OK)
		return status;
	struct error error = {0};
	return jitcore_register_function(name, function, &error) ? PITCHPIPE_OK : bridge_fail(&error);
}
