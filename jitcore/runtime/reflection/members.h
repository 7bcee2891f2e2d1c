/* Replacements for the methods by which RuntimeType lists its members. These throw. */
#pragma once

#include "jitcore/runtime/object.h"

enum list_kind { LIST_ALL, LIST_CASE_SENSITIVE, LIST_IGNORING_CASE };

struct array *members_methods(struct object *self, struct string *name, unsigned flags, enum list_kind kind);
struct array *members_constructors(struct object *self, unsigned flags);
struct array *members_fields(struct object *self, struct string *name, unsigned flags, enum list_kind kind);
struct array *members_properties(struct object *self, struct string *name, unsigned flags,
                                 enum list_kind kind);
struct array *members_events(struct object *self, struct string *name, unsigned flags, enum list_kind kind);
