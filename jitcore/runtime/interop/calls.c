/* From managed code to C: P/Invokes, unmanaged `calli`, and delegates made from function pointers. */
#include "jitcore/runtime/interop/calls.h"

#include "jitcore/runtime/alloc.h"
#include "jitcore/runtime/corlib.h"
#include "jitcore/runtime/delegates.h"
#include "jitcore/runtime/interop/convert.h"
#include "jitcore/runtime/interop/direct.h"
#include "jitcore/runtime/interop/symbols.h"
#include "jitcore/runtime/invoke.h"
#include "jitcore/runtime/stubs.h"
#include "jitcore/runtime/thread.h"
#include "jitcore/runtime/throw.h"

#include <alloca.h>
#include <errno.h>
#include <string.h>

/* A root. What it lacks at first is worked out by the first call, which may throw. */
struct call_site {
	const struct signature *signature;
	struct method *method;
	struct native_signature *_Atomic native;
	void (*_Atomic function)(void);
};

struct native_signature *native_signature_new(const struct signature *signature, const struct method *method)
{
	struct native_signature *native = scratch_new(sizeof *native + signature->count * sizeof(void *));
	ffi_type **types = scratch_new(signature->count * sizeof *types);
	struct native_import import = {0};

	if (method)
		method_native_import(method, &import);
	bool is_wide = (import.flags & IMPORT_CHARSET) == IMPORT_UNICODE;

	native->count = signature->count;
	native->sets_last_error = import.flags & IMPORT_SETS_LAST_ERROR;
	native->result = native_type_of_parameter(signature->result, method, 0, is_wide);
	for (unsigned i = 0; i < signature->count; i++) {
		native->parameters[i] =
		        native_type_of_parameter(signature->parameters[i], method, i + 1, is_wide);
		native->has_handles |= native->parameters[i]->kind == NATIVE_HANDLE;
		types[i] = native_ffi_type(native->parameters[i]);
	}
	if (ffi_prep_cif(&native->cif, FFI_DEFAULT_ABI, signature->count, native_ffi_type(native->result),
	                 types) != FFI_OK)
		throw_new("System", "NotSupportedException", "C cannot be called with that signature.");
	return native;
}

struct call {
	struct native_signature *signature;
	void (*function)(void);
	void *const *arguments;
	void *result;
	unsigned handles_held; /* among this many leading arguments */
};

static struct object *safe_handle_at(const struct call *call, unsigned index)
{
	const struct native_type *type = call->signature->parameters[index];

	if (type->kind != NATIVE_HANDLE ||
	    !type_casts_to(type->managed, CORLIB_TYPE("System.Runtime.InteropServices", "SafeHandle")))
		return NULL;
	return *(struct object **)call->arguments[index] ?: (throw_argument_null("SafeHandle"), NULL);
}

void native_call_finish(void)
{
	struct per_thread *state = &thread_current()->runtime;

	thread_end_blocking();
	struct object *exception = state->callback_exception;

	state->native_calls--;
	state->callback_exception = NULL;
	if (exception)
		rethrow_exception(exception);
}

static void call_outside(const struct call *call, void **values, void *result)
{
	struct per_thread *state = &thread_current()->runtime;

	state->native_calls++;
	if (call->signature->sets_last_error)
		errno = 0;
	thread_begin_blocking();
	ffi_call(&call->signature->cif, call->function, result, values);
	if (call->signature->sets_last_error)
		state->last_error = errno;
	native_call_finish();
}

static void marshal_and_call(void *argument)
{
	struct call *call = argument;
	const struct native_signature *signature = call->signature;
	void **values = alloca((2 * signature->count + 1) * sizeof *values),
	     **passed = values + signature->count;
	void *result = alloca(native_room(signature->result));

	for (unsigned i = 0; i < signature->count; call->handles_held = ++i) {
		const struct native_type *type = signature->parameters[i];
		struct object *handle = safe_handle_at(call, i);

		passed[i] = values[i] = alloca(native_room(type));
		convert_to_native(type, call->arguments[i], values[i], NATIVE_BORROWED);
		if (handle)
			INVOKE(CORLIB_METHOD("System.Runtime.InteropServices", "SafeHandle",
			                     "DangerousAddRef"),
			       handle, &(bool){false});
	}
	/* libffi may change the list that it is given. */
	call_outside(call, passed, result);
	for (unsigned i = 0; i < signature->count; i++) {
		convert_back(signature->parameters[i], values[i], call->arguments[i]);
		if (signature->parameters[i]->kind == NATIVE_CUSTOM)
			convert_free(signature->parameters[i], values[i]);
	}
	convert_from_native(signature->result, result, call->result);
	if (convert_is_owned(signature->result))
		convert_free(signature->result, result);
}

static void call_native(struct call_site *site, void (*function)(void), void *const *arguments, void *result)
{
	if (!function)
		throw_system("NullReferenceException");
	if (!site->native)
		site->native = native_signature_new(site->signature, site->method);
	struct call call = {site->native, function, arguments, result, 0};

	if (!call.signature->has_handles) {
		marshal_and_call(&call);
		return;
	}
	struct object *exception = invoke_protected(marshal_and_call, &call);

	for (unsigned i = 0; i < call.handles_held; i++) {
		struct object *handle = safe_handle_at(&call, i);

		if (handle)
			INVOKE(CORLIB_METHOD("System.Runtime.InteropServices", "SafeHandle",
			                     "DangerousRelease"),
			       handle);
	}
	if (exception)
		rethrow_exception(exception);
}

/* A stub with the signature `outer`, which makes a native call with the signature `inner`. */
static struct method *make_stub(struct method *method, const struct signature *inner,
                                const struct signature *outer, forwarded_function *function,
                                struct error *error)
{
	if (!inner)
		return NULL;
	struct call_site *site = low_alloc(LOW_ROOTS, sizeof *site);
	if (!site) {
		error_set(error, ERROR_OUT_OF_MEMORY, "no room for a P/Invoke");
		return NULL;
	}
	site->signature = inner;
	site->method = method;
	return stub_forward(method ? method->owner : type_primitive(TYPE_OBJECT),
	                    method ? method->name : "Call", outer, function, site, error);
}

static void call_import(void *context, void *const *arguments, void *result)
{
	struct call_site *site = context;

	if (!site->function)
		site->function = symbols_bind(site->method);
	call_native(site, site->function, arguments, result);
}

struct method *pinvoke_stub(void *key, struct error *error)
{
	struct method *method = key;
	const struct signature *signature = method_signature(method, error);

	if (signature && signature->has_this) {
		error_set(error, ERROR_NOT_SUPPORTED, "%s must be static to be a C function", method->name);
		return NULL;
	}
	if (signature && direct_call_is_possible(method, signature))
		return direct_call_stub(method, signature, error);
	return make_stub(method, signature, signature, call_import, error);
}

static void call_last_argument(void *context, void *const *arguments, void *result)
{
	struct call_site *site = context;

	call_native(site, *(void (**)(void))arguments[site->signature->count], arguments, result);
}

struct method *native_caller_stub(void *key, struct error *error)
{
	const struct signature *signature = key;
	struct type **parameters = alloca((signature->count + 1) * sizeof *parameters);

	memcpy(parameters, signature->parameters, signature->count * sizeof *parameters);
	parameters[signature->count] = type_primitive(TYPE_I);
	return make_stub(NULL, signature,
	                 signature_intern(false, signature->result, parameters, signature->count + 1, error),
	                 call_last_argument, error);
}

/* `this` is the boxed address. */
static void call_target(void *context, void *const *arguments, void *result)
{
	call_native(context, *(void (**)(void))object_data(*(struct object **)arguments[0]), arguments + 1,
	            result);
}

static struct method *make_delegate_target(void *key, struct error *error)
{
	const struct signature *signature = method_signature(key, error);

	return make_stub(key, signature, signature, call_target, error);
}

struct object *delegate_from_native(void *function, struct type *delegate_type)
{
	if (!function)
		return NULL;
	struct method *invoke_method = delegate_invoke_method(delegate_type);
	struct method *stub = MUST(stub_for(make_delegate_target, invoke_method, &error_));
	struct object *delegate =
	        delegate_new(delegate_type, value_box(type_primitive(TYPE_I), &function), stub);

	FIELD(delegate, struct method *, "method") = invoke_method;
	FIELD(delegate, void *, "delegate_trampoline") = function;
	return delegate;
}
