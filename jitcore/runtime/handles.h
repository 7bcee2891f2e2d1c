/* References to objects from memory that the collector does not scan. These are GCHandle's values too. */
#pragma once

#include "jitcore/runtime/object.h"

/* GCHandleType's values. */
enum handle_kind { HANDLE_WEAK, HANDLE_WEAK_TRACKING, HANDLE_STRONG, HANDLE_PINNED };

/* Never 0. Throws when memory runs out. */
uint32_t handle_new(struct object *object, enum handle_kind kind);
struct object *handle_target(uint32_t handle); /* NULL once collected, and for a handle not in use */
void handle_set_target(uint32_t handle, struct object *object);
void handle_free(uint32_t handle); /* any thread, attached or not */
enum handle_kind handle_kind(uint32_t handle);

/* A step of a collection (marking.h), for one of the weak kinds. */
void handles_clear_dead(enum handle_kind kind);
