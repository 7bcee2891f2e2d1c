/* What the runtime needs of reflection. */
#pragma once

#include "jitcore/runtime/object.h"

struct object *method_object(struct method *method, struct type *reflected);
struct method *method_of_object(struct object *object);
struct type *type_of_object(struct object *object);
void domain_initialize(struct object *domain);
struct object *dynamic_method_owner(struct method *method);
