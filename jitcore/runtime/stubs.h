/* The IL stubs behind methods.h. Each is made once and kept. Nothing here throws. */
#pragma once

#include "jitcore/runtime/il_builder.h"
#include "jitcore/runtime/methods.h"

/* Makes the stub for `key`, a method, type or signature, or fails with NULL. It runs no managed code. */
typedef struct method *stub_maker(void *key, struct error *error);

/* What `make` gave for the key the first time. */
struct method *stub_for(stub_maker *make, void *key, struct error *error);

/* Gets pointers to the stub's arguments (with `this`) and to its result, as invoke() takes them. */
typedef void forwarded_function(void *context, void *const *arguments, void *result);

/* A stub that hands its arguments to a C function, whatever its signature. */
struct method *stub_forward(struct type *owner, const char *name, const struct signature *signature,
                            forwarded_function *function, void *context, struct error *error);

/* The method that an unboxing stub calls; any other method itself. */
struct method *stub_unwrap(struct method *method);

/* For the members that ECMA-335 leaves to the runtime. */
stub_maker array_accessor_stub, array_read_only_address_stub, array_factory_stub;
void (*delegate_constructor(void))(void);
stub_maker delegate_member_stub;
stub_maker delegate_begin_invoke_stub, delegate_end_invoke_stub;
stub_maker pinvoke_stub, native_caller_stub;
