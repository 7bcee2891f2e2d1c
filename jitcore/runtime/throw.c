/* The exceptions that the runtime makes. */
#include "jitcore/runtime/throw.h"

#include "jitcore/compiler/helpers.h"
#include "jitcore/runtime/alloc.h"
#include "jitcore/runtime/boundary.h"
#include "jitcore/runtime/corlib.h"
#include "jitcore/runtime/invoke.h"
#include "jitcore/runtime/lifetime.h"
#include "jitcore/runtime/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { MOST_NESTED_FAILURES = 8 };

#define OUT_OF_MEMORY "Insufficient memory to continue the execution of the program."

/* A permanent OutOfMemoryException, which all threads throw when there is no room for another. */
static struct object *last_resort;

struct construction {
	const char *space, *name, *constructor, *first, *second;
	struct object *exception;
};

static void run_construction(void *argument)
{
	struct construction *job = argument;
	struct type *type = corlib_type(job->space, job->name);
	struct method *constructor = method_require(type, job->constructor);

	job->exception = object_new(type);
	INVOKE(constructor, job->exception, string_from_utf8(job->first), string_from_utf8(job->second));
}

/* Gives the exception asked for, or the one that making it threw. */
static struct object *construct(struct construction job)
{
	/* If a constructor cannot be compiled, neither can that of the exception that would say so. */
	static __thread unsigned depth;

	if (depth == MOST_NESTED_FAILURES)
		runtime_fatal(job.first ? job.first : job.name);
	depth++;
	struct object *failure = invoke_protected(run_construction, &job);
	depth--;
	return failure ? failure : job.exception;
}

struct object *exception_new(const char *space, const char *name, const char *message)
{
	struct object *exception =
	        construct((struct construction){.space = space, .name = name, .constructor = ".ctor()"});

	/* Set afterwards, since some classes take their one string for a parameter's or an object's name. */
	if (message && !strcmp(object_type(exception)->name, name))
		FIELD(exception, struct string *, "_message") = string_from_utf8(message);
	return exception;
}

struct object *exception_new_urgent(const char *name, const char *message)
{
	struct vtable *vtable = vtable_require(corlib_type("System", name));
	struct object *exception = heap_alloc_urgent(vtable->instance_size);
	size_t length = strlen(message);
	struct string *text = exception ? heap_alloc_urgent(sizeof *text + (length + 1) * 2) : NULL;

	if (!text)
		return last_resort;
	text->header.vtable = to_low(vtable_require(type_primitive(TYPE_STRING)));
	text->length = (int32_t)length;
	for (size_t i = 0; i < length; i++)
		text->chars[i] = (uint8_t)message[i];
	exception->vtable = to_low(vtable);
	FIELD(exception, struct string *, "_message") = text;
	return exception;
}

static bool make_last_resort(struct error *error)
{
	struct type *type = assembly_find_type(assembly_corlib(), "System", "OutOfMemoryException", error);
	const struct field *field = system_field("Exception", "_message", error);
	struct string *text = string_intern_utf16(u"" OUT_OF_MEMORY, strlen(OUT_OF_MEMORY), error);

	if (!type || !field || !text)
		return false;
	last_resort = low_alloc(LOW_ROOTS, type->vtable->instance_size);
	if (!last_resort)
		return error_set(error, ERROR_OUT_OF_MEMORY, "no room for the runtime's roots");
	last_resort->vtable = to_low(type->vtable);
	*(struct string **)((char *)object_data(last_resort) + field->offset) = text;
	return true;
}

bool exceptions_init(struct error *error)
{
	static const char *const needed[][2] = {
	        {"System", "OutOfMemoryException"},
	        {"System", "Exception"},
	        {"System", "String"},
	        {"System.Runtime.CompilerServices", "RuntimeWrappedException"}};

	for (size_t i = 0; i < sizeof needed / sizeof *needed; i++) {
		struct type *type = assembly_find_type(assembly_corlib(), needed[i][0], needed[i][1], error);

		if (!type || !vtable_of(type, error))
			return false;
		for (unsigned field = 0; field < type_field_count(type); field++)
			if (!type_field_at(type, field, error))
				return false;
	}
	return make_last_resort(error);
}

/* Only compared: it keeps nothing alive. */
static __thread const struct object *last_shortage __attribute__((tls_model("initial-exec")));

bool exception_is_shortage(struct object *exception)
{
	return exception == last_shortage &&
	       object_type(exception) == CORLIB_TYPE("System", "OutOfMemoryException");
}

static struct object *new_shortage(const char *message)
{
	struct object *exception = exception_new_urgent("OutOfMemoryException", message);

	last_shortage = exception;
	return exception;
}

void throw_shortage(void)
{
	throw_exception(new_shortage("The runtime ran out of memory or file descriptors."));
}

struct object *exception_from_error(const struct error *error)
{
#define AS_ROW(name, space, exception) [ERROR_##name] = {space, exception},
	static const struct {
		const char *space, *name;
	} classes[] = {[ERROR_NONE] = {"System", "ExecutionEngineException"}, ERROR_KINDS(AS_ROW)};
#undef AS_ROW

	if (error->kind == ERROR_OUT_OF_MEMORY)
		return new_shortage(error->message);
	return construct((struct construction){.space = classes[error->kind].space,
	                                       .name = classes[error->kind].name,
	                                       .constructor = ".ctor(String)",
	                                       .first = error->message});
}

void throw_error(const struct error *error)
{
	throw_exception(exception_from_error(error));
}

void throw_new(const char *space, const char *name, const char *format, ...)
{
	char message[1024];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof message, format, arguments);
	va_end(arguments);
	throw_exception(exception_new(space, name, message));
}

void throw_system(const char *name)
{
	throw_exception(exception_new("System", name, NULL));
}

static _Noreturn void throw_with(const char *name, const char *first, const char *second)
{
	const char *constructor = second ? ".ctor(String,String)" : ".ctor(String)";

	throw_exception(construct((struct construction){"System", name, constructor, first, second, NULL}));
}

void throw_argument(const char *parameter, const char *message)
{
	throw_with("ArgumentException", message, parameter);
}

void throw_argument_null(const char *parameter)
{
	throw_with("ArgumentNullException", parameter, NULL);
}

void throw_argument_out_of_range(const char *parameter)
{
	throw_with("ArgumentOutOfRangeException", parameter, NULL);
}

void throw_out_of_memory(void)
{
	throw_exception(exception_new_urgent("OutOfMemoryException", OUT_OF_MEMORY));
}

void helper_throw_error(const struct error *error)
{
	throw_error(error);
}

void helper_throw_index_out_of_range(void)
{
	throw_system("IndexOutOfRangeException");
}

void helper_throw_overflow(void)
{
	throw_system("OverflowException");
}

void helper_throw_divide_by_zero(void)
{
	throw_system("DivideByZeroException");
}

void helper_throw_not_finite(void)
{
	throw_system("OverflowException");
}

void helper_throw_array_type_mismatch(void)
{
	throw_system("ArrayTypeMismatchException");
}

void helper_throw_invalid_cast(void)
{
	throw_system("InvalidCastException");
}
