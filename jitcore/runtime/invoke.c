#include "jitcore/runtime/invoke.h"

#include "jitcore/compiler/helpers.h"
#include "jitcore/runtime/boundary.h"
#include "jitcore/runtime/stubs.h"
#include "jitcore/runtime/thread.h"
#include "jitcore/runtime/throw.h"

#include <alloca.h>
#include <string.h>

void boundary_enter(struct boundary *boundary)
{
	struct thread *thread = thread_current();

	boundary->outer = thread->runtime.boundary;
	boundary->exit = thread->exit;
	thread->runtime.boundary = boundary;
}

void boundary_leave(struct boundary *boundary)
{
	struct thread *thread = thread_current();

	thread->exit = boundary->exit;
	thread->runtime.boundary = boundary->outer;
	if (thread->runtime.abandonment == ABANDON_STACK_OVERFLOW)
		faults_restore_signals();
}

static struct object *call_cell(struct entry_cell *cell, const uint8_t *reprs, const union scalar *arguments,
                                unsigned count, enum repr result_repr, union scalar *result)
{
	struct boundary boundary = {0};

	boundary_enter(&boundary);
	struct object *exception = arch_call(cell, reprs, arguments, count, result_repr, result);
	boundary_leave(&boundary);
	if (exception == &stack_overflow_marker)
		return exception_new_urgent("StackOverflowException", "The stack overflowed.");
	return exception;
}

struct object *invoke_protected(void (*function)(void *), void *argument)
{
	/* Through the exit thunk, so that a throw finds no managed frame and comes straight back. */
	struct entry_cell cell = {
	        .code = arch_exit_thunk, .function = (void (*)(void))function, .kind = CELL_NATIVE};
	union scalar unused;

	return call_cell(&cell, &(uint8_t){REPR_POINTER}, &(union scalar){.pointer = argument}, 1, REPR_VOID,
	                 &unused);
}

static enum repr repr_of(struct type *type)
{
	if (!type->is_value_type && type->kind != TYPE_VOID)
		return REPR_POINTER;
	MUST(type_lay_out(type, &error_));
	return type->repr;
}

/* A copy of a fixed size is one move, and the common sizes are worth that. */
static void copy_scalar(void *to, const void *from, enum repr repr)
{
	if (repr_size(repr) == sizeof(int64_t))
		memcpy(to, from, sizeof(int64_t));
	else if (repr_size(repr) == sizeof(int32_t))
		memcpy(to, from, sizeof(int32_t));
	else
		memcpy(to, from, repr_size(repr));
}

static union scalar load_scalar(enum repr repr, const void *variable)
{
	union scalar value = {.i64 = 0};

	copy_scalar(&value, variable, repr);
	if (repr == REPR_I8)
		value.i32 = (int32_t)(int8_t)value.i32;
	else if (repr == REPR_I16)
		value.i32 = (int16_t)value.i32;
	return value;
}

/* What calling the method from C needs first, since compiled callers see to it themselves. */
static struct entry_cell *prepare(struct method *method)
{
	struct type *owner = method->owner;

	faults_check_stack();
	if (!method->dynamic && !(owner->attributes & TYPE_ATTRIBUTE_BEFORE_FIELD_INIT) &&
	    (method->name[0] != '.' || strcmp(method->name, ".cctor") != 0) &&
	    (method->attributes & METHOD_ATTRIBUTE_STATIC || owner->is_value_type || method->name[0] == '.'))
		class_initialize(owner);
	return MUST(method_cell(method, &error_));
}

void invoke(struct method *method, void *self, void *const *arguments, void *result)
{
	const struct signature *signature = MUST(method_signature(method, &error_));
	struct entry_cell *cell = prepare(method);
	enum repr result_repr = repr_of(signature->result);
	union scalar *values = alloca((signature->count + 2) * sizeof *values), returned;
	uint8_t *reprs = memset(alloca(signature->count + 2), REPR_POINTER, signature->count + 2);
	unsigned count = 0;

	if (signature->has_this)
		values[count++].pointer = self;
	if (result_repr == REPR_STRUCT) {
		values[count++].pointer = result ? result : alloca(signature->result->size);
		result_repr = REPR_VOID;
	}
	for (unsigned i = 0; i < signature->count; i++, count++) {
		struct type *type = signature->parameters[i];
		enum repr repr = repr_of(type);

		if (repr == REPR_STRUCT) {
			values[count].pointer = memcpy(alloca(type->size), arguments[i], type->size);
		} else {
			values[count] = load_scalar(repr, arguments[i]);
			reprs[count] = repr;
		}
	}
	struct object *exception = call_cell(cell, reprs, values, count, result_repr, &returned);
	if (exception)
		rethrow_exception(exception);
	if (result)
		copy_scalar(result, &returned, result_repr);
}

struct invocation {
	struct method *method;
	void *self;
	void *const *arguments;
	void *result;
};

static void run_invocation(void *argument)
{
	const struct invocation *call = argument;

	invoke(call->method, call->self, call->arguments, call->result);
}

struct object *invoke_catching(struct method *method, void *self, void *const *arguments, void *result)
{
	return invoke_protected(run_invocation, &(struct invocation){method, self, arguments, result});
}

void invoke_virtual(struct method *declared, struct object *self, void *const *arguments, void *result)
{
	struct method *method = declared;

	if (declared->attributes & METHOD_ATTRIBUTE_VIRTUAL)
		method = stub_unwrap(helper_virtual_function(self, declared)->method);
	invoke(method, method->owner->is_value_type ? object_data(self) : self, arguments, result);
}

void *invoke_words(struct method *method, void *const *words)
{
	const struct signature *signature = MUST(method_signature(method, &error_));
	void **arguments = alloca((signature->count + 1) * sizeof *arguments), *result = NULL;

	/* Every supported CPU is little-endian, so a word's address is that of a narrower integer too. */
	for (unsigned i = 0; i < signature->count; i++)
		arguments[i] = (void *)&words[signature->has_this + i];
	invoke(method, signature->has_this ? words[0] : NULL, arguments, &result);
	return result;
}
