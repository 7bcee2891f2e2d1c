/* From C to managed code: delegates as function pointers. */
#include "jitcore/runtime/alloc.h"
#include "jitcore/runtime/corlib.h"
#include "jitcore/runtime/delegates.h"
#include "jitcore/runtime/finalizer.h"
#include "jitcore/runtime/handles.h"
#include "jitcore/runtime/interop/calls.h"
#include "jitcore/runtime/interop/convert.h"
#include "jitcore/runtime/invoke.h"
#include "jitcore/runtime/lifetime.h"
#include "jitcore/runtime/thread.h"
#include "jitcore/runtime/throw.h"

#include <alloca.h>
#include <string.h>

/* A root, freed with its delegate. */
struct callback {
	struct native_signature *signature;
	struct method *invoke;
	ffi_closure *closure;
	uint32_t delegate; /* a weak handle */
};

struct incoming_call {
	const struct callback *callback;
	void *result;
	void **values;
};

static void *new_variable(const struct native_type *type, void *room)
{
	return memset(room, 0, type->managed->size);
}

static void convert_argument(const struct incoming_call *call, unsigned index, void *variable)
{
	const struct native_signature *signature = call->callback->signature;
	const struct native_type *type = signature->parameters[index];
	uint32_t length = 0;

	if (type->kind != NATIVE_ARRAY || (unsigned)type->count_parameter >= signature->count) {
		convert_from_native(type, call->values[index], variable);
		return;
	}
	size_t size = signature->parameters[type->count_parameter]->size;
	memcpy(&length, call->values[type->count_parameter], size < sizeof length ? size : sizeof length);
	convert_array_from_native(type, *(void **)call->values[index], (intptr_t)length + type->count,
	                          variable);
}

/* libffi takes a narrow result as a whole register, which the caller has zeroed. */
static void extend_sign(const ffi_type *type, void *result)
{
	unsigned spare_bits = 8 * (sizeof(ffi_arg) - type->size);

	if (type->type == FFI_TYPE_SINT8 || type->type == FFI_TYPE_SINT16 || type->type == FFI_TYPE_SINT32)
		*(ffi_sarg *)result = (ffi_sarg)(*(ffi_arg *)result << spare_bits) >> spare_bits;
}

static void call_delegate(void *argument)
{
	const struct incoming_call *call = argument;
	const struct native_signature *signature = call->callback->signature;
	struct object *delegate = handle_target(call->callback->delegate);
	void **variables = alloca((signature->count + 1) * sizeof *variables);
	void *result = new_variable(signature->result, alloca(signature->result->managed->size + 1));

	if (!delegate)
		throw_new("System", "InvalidOperationException",
		          "C called a delegate that had been collected.");
	for (unsigned i = 0; i < signature->count; i++) {
		const struct native_type *type = signature->parameters[i];

		variables[i] = new_variable(type, alloca(type->managed->size));
		convert_argument(call, i, variables[i]);
	}
	invoke(call->callback->invoke, delegate, variables, result);
	for (unsigned i = 0; i < signature->count; i++)
		convert_back_to_native(signature->parameters[i], variables[i], call->values[i]);
	convert_to_native(signature->result, result, call->result, NATIVE_MALLOCED);
	extend_sign(signature->cif.rtype, call->result);
}

/* No exception passes C's frames. C gets zero, and the P/Invoke that led here throws when it returns. */
static void on_call(ffi_cif *cif, void *result, void **values, void *callback)
{
	struct thread_entry entry;
	struct error error;
	struct thread *thread = thread_enter(&entry, &error);
	const ffi_type *type = cif->rtype;

	if (!thread)
		runtime_fatal(error.message);
	if (type->type != FFI_TYPE_VOID)
		memset(result, 0,
		       type->type == FFI_TYPE_STRUCT || type->size > sizeof(ffi_arg) ? type->size
		                                                                     : sizeof(ffi_arg));
	if (!thread->runtime.callback_exception) {
		struct object *exception =
		        invoke_protected(call_delegate, &(struct incoming_call){callback, result, values});

		if (thread->runtime.native_calls)
			thread->runtime.callback_exception = exception;
		else if (exception)
			runtime_report_unhandled(exception);
	}
	thread_leave(&entry);
}

static void free_callback(void *argument)
{
	struct callback *callback = argument;

	if (callback->closure)
		ffi_closure_free(callback->closure);
	handle_free(callback->delegate);
	heap_root_free(callback);
}

void *delegate_to_native(struct object *delegate)
{
	void **place = &FIELD(delegate, void *, "delegate_trampoline");
	void *first = __atomic_load_n(place, __ATOMIC_ACQUIRE), *code;

	if (first)
		return first;
	struct method *method = delegate_invoke_method(object_type(delegate));
	struct native_signature *signature =
	        native_signature_new(MUST(method_signature(method, &error_)), method);
	struct callback *callback = heap_root_new(sizeof *callback);

	if (!callback)
		throw_out_of_memory();
	finalizer_on_collected(delegate, free_callback, callback);
	callback->signature = signature;
	callback->invoke = method;
	callback->delegate = handle_new(delegate, HANDLE_WEAK_TRACKING);
	callback->closure = ffi_closure_alloc(sizeof *callback->closure, &code);
	if (!callback->closure ||
	    ffi_prep_closure_loc(callback->closure, &signature->cif, on_call, callback, code) != FFI_OK)
		throw_out_of_memory();
	return __atomic_compare_exchange_n(place, &first, code, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)
	               ? code
	               : first;
}
