/* BeginInvoke and EndInvoke: a delegate's call as a work item of the thread pool. */
#include "jitcore/runtime/alloc.h"
#include "jitcore/runtime/corlib.h"
#include "jitcore/runtime/delegates.h"
#include "jitcore/runtime/icall.h"
#include "jitcore/runtime/invoke.h"
#include "jitcore/runtime/stubs.h"
#include "jitcore/runtime/threading/threading.h"
#include "jitcore/runtime/throw.h"

#include <string.h>

#define MESSAGING "System.Runtime.Remoting.Messaging"

/* Collected memory that the AsyncResult's `data` points to. */
struct async_call {
	const struct signature *signature;
	struct object *exception;
	void *result;
	void *arguments[]; /* each points to a copy, and the copy of a byref to another */
};

static void *copy_variable(struct type *type, const void *variable)
{
	void *copy = memcpy(scratch_new(type_laid_out(type)->size), variable, type_laid_out(type)->size);

	if (type->kind == TYPE_BYREF)
		*(void **)copy = copy_variable(type->element, *(void *const *)variable);
	return copy;
}

static void begin_invoke(void *context, void *const *arguments, void *result)
{
	struct method *invoke_method = delegate_invoke_method(context);
	const struct signature *signature = MUST(method_signature(invoke_method, &error_));
	struct async_call *call = scratch_new(sizeof *call + signature->count * sizeof(void *));
	struct object *item = object_new(CORLIB_TYPE(MESSAGING, "AsyncResult"));

	call->signature = signature;
	call->result = scratch_new(type_laid_out(signature->result)->size);
	for (unsigned i = 0; i < signature->count; i++)
		call->arguments[i] = copy_variable(signature->parameters[i], arguments[i + 1]);
	FIELD(item, struct async_call *, "data") = call;
	FIELD(item, struct object *, "async_delegate") = *(struct object **)arguments[0];
	FIELD(item, struct object *, "async_callback") = *(struct object **)arguments[signature->count + 1];
	FIELD(item, struct object *, "async_state") = *(struct object **)arguments[signature->count + 2];
	INVOKE(CORLIB_METHOD("System.Threading", "ThreadPool", "UnsafeQueueCustomWorkItem"), item, NULL);
	*(struct object **)result = item;
}

static struct object *run_item(struct object *item)
{
	struct async_call *call = FIELD(item, struct async_call *, "data");

	call->exception = delegate_invoke_catching(FIELD(item, struct object *, "async_delegate"),
	                                           call->arguments, call->result);
	monitor_enter(item);
	FIELD(item, bool, "completed") = true;
	struct object *event = FIELD(item, struct object *, "handle");
	monitor_exit(item);
	if (event)
		INVOKE(CORLIB_METHOD("System.Threading", "EventWaitHandle", "Set"), event);
	struct object *callback = FIELD(item, struct object *, "async_callback");
	if (callback)
		INVOKE(delegate_invoke_method(object_type(callback)), callback, item);
	return NULL;
}

static void end_invoke(void *context, void *const *arguments, void *result)
{
	const struct signature *own = context;
	struct object *item = *(struct object **)arguments[own->count];

	if (!item || object_type(item) != CORLIB_TYPE(MESSAGING, "AsyncResult") ||
	    object_type(FIELD(item, struct object *, "async_delegate")) !=
	            object_type(*(void **)arguments[0]))
		throw_new("System", "InvalidOperationException",
		          "The IAsyncResult is not from this delegate.");
	if (__atomic_exchange_n(&FIELD(item, bool, "endinvoke_called"), true, __ATOMIC_SEQ_CST))
		throw_new("System", "InvalidOperationException", "EndInvoke has already been called.");
	INVOKE(CORLIB_METHOD(MESSAGING, "AsyncResult", "EndInvoke"), item);

	const struct async_call *call = FIELD(item, struct async_call *, "data");
	if (call->exception)
		rethrow_exception(call->exception);
	for (unsigned i = 0, next = 1; i < call->signature->count && next < own->count; i++) {
		struct type *type = call->signature->parameters[i];

		if (type->kind == TYPE_BYREF)
			memcpy(*(void **)arguments[next++], *(void **)call->arguments[i],
			       type_laid_out(type->element)->size);
	}
	if (own->result->kind != TYPE_VOID)
		memcpy(result, call->result, type_laid_out(own->result)->size);
}

struct method *delegate_begin_invoke_stub(void *key, struct error *error)
{
	struct method *method = key;

	return stub_forward(method->owner, method->name, method_signature(method, error), begin_invoke,
	                    method->owner, error);
}

struct method *delegate_end_invoke_stub(void *key, struct error *error)
{
	struct method *method = key;
	const struct signature *signature = method_signature(method, error);

	return stub_forward(method->owner, method->name, signature, end_invoke, (void *)signature, error);
}

const struct icall async_delegate_icalls[] = {
        ICALL_TYPE(MESSAGING ".AsyncResult"),
        ICALL("Invoke", run_item),
        ICALL_END,
};
