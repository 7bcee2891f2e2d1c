/* Delegates. These throw. */
#pragma once

#include "jitcore/runtime/object.h"

struct method *delegate_invoke_method(struct type *delegate_type);

/*
 * Open or closed, by how the method's parameter count compares with Invoke's. A virtual method is
 * dispatched. The caller has checked that the signatures agree.
 */
struct object *delegate_new(struct type *delegate_type, struct object *target, struct method *method);

/* invoke_catching() of a delegate's Invoke. */
struct object *delegate_invoke_catching(struct object *delegate, void *const *arguments, void *result);
