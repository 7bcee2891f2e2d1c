/* Between loaded types and members and the System.Reflection objects that stand for them. These throw. */
#pragma once

#include "jitcore/runtime/object.h"

/* NULL gives NULL. The same arguments give the same object. `reflected` is the owner if it is NULL. */
struct object *type_object(struct type *type);
struct object *method_object(struct method *method, struct type *reflected); /* NULL once collected */
struct object *field_object(struct field *field, struct type *reflected);
struct object *assembly_object(struct assembly *assembly);
struct object *module_object(struct assembly *assembly);

/* The DynamicMethod that made it, or NULL. Neither throws nor allocates. */
struct object *dynamic_method_owner(struct method *method);

struct type *type_of_object(struct object *type);
struct method *method_of_object(struct object *method); /* a DynamicMethod too */
struct field *field_of_object(struct object *field);
struct assembly *assembly_of_object(struct object *assembly);

/*
 * After a failure of this thread's to load something: if a referenced assembly was missing, asks the
 * program's AssemblyResolve handlers for it, and returns whether to try again.
 */
bool assembly_resolve_missing(const struct error *error);
