/* Calling managed code from C, on an attached thread that is not in a blocking region. */
#pragma once

#include "jitcore/runtime/object.h"

/*
 * Calls exactly this method, and returns the exception that left it, or NULL. `self` is the object, or for
 * a value type's method a pointer to the value. Each of `arguments` points to a variable of its parameter's
 * type, and so does `result`, which may be NULL.
 */
struct object *invoke_catching(struct method *method, void *self, void *const *arguments, void *result);

/* The same, but the exception goes on to the managed caller. */
void invoke(struct method *method, void *self, void *const *arguments, void *result);

/* invoke() of the override of `declared` in the object's class, which may be a box. */
void invoke_virtual(struct method *declared, struct object *self, void *const *arguments, void *result);

/*
 * invoke() for a method whose arguments, `this` first, and whose result are pointers or integers no wider:
 * INVOKE(constructor, object, name, (void *)(intptr_t)flags). Pass one NULL for no arguments.
 */
#define INVOKE(method, ...) invoke_words(method, (void *const[]){__VA_ARGS__})
void *invoke_words(struct method *method, void *const *words);

/* Runs a C function that may throw, and returns its exception or NULL. */
struct object *invoke_protected(void (*function)(void *), void *argument);

/* Runs the class constructor unless it has run; throws TypeInitializationException. */
void class_initialize(struct type *type);

/* Once, before any class constructor runs. */
bool class_init_start(struct error *error);
