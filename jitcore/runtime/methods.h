/* From a method to something that can be called. Nothing here runs managed code or throws. */
#pragma once

#include "jitcore/code/cell.h"
#include "jitcore/types/types.h"

/*
 * The cell for direct calls. A value type's instance method takes a pointer to the value. It is a
 * CELL_NATIVE when the implementation is a C function.
 */
struct entry_cell *method_cell(struct method *method, struct error *error);

/* The cell to call with an object as `this`: for a value type's method, that of a stub that unboxes. */
struct entry_cell *method_object_cell(struct method *method, struct error *error);

/* A cell that calls whatever overrides or implements `declared` in the receiver's class. */
struct entry_cell *method_dispatch_cell(struct method *declared, struct error *error);

/* A static method that is the C function, for IL stubs to call. Permanent. */
struct method *method_from_function(const char *name, const struct signature *signature,
                                    void (*function)(void), struct error *error);

/* How a method runs: as a C function, or as the IL of `il`, which is the method itself or a stub for it. */
struct implementation {
	void (*function)(void);
	struct method *il;
};

/*
 * Internal calls, P/Invokes, the members of delegates and arrays, and synchronised methods get a function
 * or a stub with the same arguments. Asked again after a pitch, it gives the same answer.
 */
bool method_implementation(struct method *method, struct implementation *implementation, struct error *error);

/* For a string's or an array's constructor: a static method with its parameters that returns the object. */
struct method *method_factory(struct method *constructor, struct error *error);

/* For an unmanaged `calli`: a static method that takes the arguments, then the C function's address. */
struct method *method_native_caller(const struct signature *signature, struct error *error);

/* A stub that adds the header's size to `this` and calls a value type's method. */
struct method *method_unboxing_stub(struct method *method, struct error *error);

/*
 * Compiled code calls a delegate through the cell at `cell`, with the value at `receiver` as `this`.
 * Offsets from the start of the object.
 */
struct delegate_layout {
	uint32_t cell, receiver;
};
struct delegate_layout delegate_layout(void);
