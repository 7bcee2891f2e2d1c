/* Managed objects and their classes at run time. Objects never move. */
#pragma once

#include "jitcore/base/low_memory.h"
#include "jitcore/compiler/target/arch.h"
#include "jitcore/types/types.h"

struct object {
	low_address vtable;
	_Atomic uint32_t lock; /* the monitor's; 0 in a new object */
};

struct string {
	struct object header;
	int32_t length;
	uint16_t chars[]; /* followed by a zero */
};

struct array_bound {
	int32_t length, lower;
};

struct array {
	struct object header;
	struct array_bound *bounds; /* one for each dimension; NULL in a vector */
	uintptr_t length;           /* all elements; at most INT32_MAX */
	_Alignas(8) uint8_t data[];
};

/* System.TypedReference */
struct typed_reference {
	struct type *type;
	void *variable;
	struct type *class; /* the same */
};

enum { VTABLE_ANCESTORS = 8 };

/* In low memory. Any type but an open one may have a vtable, as the handle that compiled code passes. */
struct vtable {
	struct dispatch_table *_Atomic dispatch; /* never NULL; replaced tables are not freed */
	struct type *type;
	uint32_t instance_size;      /* header included; of an array, one element's */
	_Atomic bool is_initialized; /* release order: the class constructor has run, or there is none */
	uint8_t free_list;           /* index in thread.free_lists that new objects may be taken from, or 0 */
	bool is_scanned;             /* instances may hold references */
	bool has_finalizer;
	union {
		low_address element;                /* an array's element's vtable */
		_Atomic low_address delegate_class; /* a delegate's stubs, once one has been made */
	};
	low_address ancestors[VTABLE_ANCESTORS]; /* by depth, itself included; 0 past its own depth */
	_Atomic low_address slots[];             /* entry cells */
};

/* Lays the type out. Runs no managed code. */
struct vtable *vtable_of(struct type *type, struct error *error);

static inline struct vtable *object_vtable(const struct object *object)
{
	return from_low(object->vtable);
}

static inline struct type *object_type(const struct object *object)
{
	return object_vtable(object)->type;
}

/* The first instance field, or a box's value. */
static inline void *object_data(struct object *object)
{
	return object + 1;
}

/* These run no managed code and do not throw, so the compiler's queries may call them. */
struct string *string_intern_utf16(const void *utf16, uint32_t length, struct error *error); /* permanent */
struct object *type_reflection_object(struct type *type, struct error *error);               /* permanent */
void *static_field_address(struct field *field, struct error *error); /* not for thread statics */
uintptr_t thread_static_number(struct field *field); /* an index in each thread's `statics`; never 0 */

/* A slot holds a shared stand-in until it is first called. */
static inline bool slot_is_filled(low_address slot)
{
	return ((const struct entry_cell *)from_low(slot))->kind != CELL_SLOT;
}

/* type_is_assignable(), but it throws where a shortage would make that say no. */
bool type_casts_to(struct type *from, struct type *to);
/* The same, remembered. */
bool vtable_is_assignable(struct vtable *from, const struct vtable *to);

/* Whether a variable of a laid-out type can keep an object alive. */
static inline bool variable_has_references(const struct type *type)
{
	return type->is_value_type ? type->has_references : type_is_reference(type);
}
