/* Classes at run time: vtables, and the casts that compare them. */
#include "jitcore/compiler/helpers.h"
#include "jitcore/runtime/alloc.h"
#include "jitcore/runtime/dispatch.h"
#include "jitcore/runtime/ephemerons.h"
#include "jitcore/runtime/heap.h"
#include "jitcore/runtime/methods.h"
#include "jitcore/runtime/throw.h"

#include <stdatomic.h>
#include <string.h>

enum { MOST_SLOTS = 1 << 16 };

static const union {
	struct dispatch_table table;
	char room[sizeof(struct dispatch_table) + sizeof(struct dispatch_entry)];
} empty_dispatch;

/* The stand-ins of unfilled slots, by slot. Pages that no class reaches stay untouched. */
static _Atomic low_address slot_cells[MOST_SLOTS];

static bool fill_slots(struct vtable *vtable, unsigned count, struct error *error)
{
	for (unsigned slot = 0; slot < count; slot++) {
		low_address address = atomic_load_explicit(&slot_cells[slot], memory_order_acquire);

		if (!address) {
			struct entry_cell *cell = cell_new(CELL_SLOT, NULL, arch_resolve_thunk, error);

			if (!cell)
				return false;
			cell->slot = slot;
			address = to_low(cell);
			atomic_store_explicit(&slot_cells[slot], address, memory_order_release);
		}
		atomic_init(&vtable->slots[slot], address);
	}
	return true;
}

static bool declares_finalizer(struct type *type)
{
	if (!type->parent || type->is_value_type || type->is_delegate)
		return false;
	struct method *method = type_find_method(type, "Finalize", 0);
	return method && (method->attributes & (METHOD_ATTRIBUTE_VIRTUAL | METHOD_ATTRIBUTE_NEW_SLOT)) ==
	                         METHOD_ATTRIBUTE_VIRTUAL;
}

static bool describe_instances(struct vtable *vtable, struct type *type, struct error *error)
{
	if (type->kind == TYPE_SZARRAY || type->kind == TYPE_ARRAY) {
		struct vtable *element = vtable_of(type->element, error);

		vtable->element = to_low(element);
		vtable->instance_size = type->element->size;
		vtable->is_scanned =
		        variable_has_references(type->element) && !ephemerons_is_pair(type->element);
		vtable->is_initialized = true;
		return element != NULL;
	}
	bool has_members = !type->element && type->kind != TYPE_FNPTR;

	vtable->instance_size = sizeof(struct object) + type->data_size;
	vtable->is_scanned = type->has_references;
	vtable->is_initialized = !has_members || !type_class_constructor(type);
	vtable->has_finalizer |= has_members && declares_finalizer(type);
	if (!vtable->has_finalizer && type->kind != TYPE_STRING)
		vtable->free_list = heap_free_list(vtable->instance_size, vtable->is_scanned);
	return true;
}

static struct vtable *make_vtable(struct type *type, struct error *error)
{
	struct vtable *parent = NULL;

	if (!type_lay_out(type, error) || (type->parent && !(parent = vtable_of(type->parent, error))))
		return NULL;
	unsigned slot_count = type->is_interface ? 0 : type_slot_count(type);
	if (slot_count > MOST_SLOTS) {
		error_set(error, ERROR_TYPE_LOAD, "%s has more than %d virtual methods", type->name,
		          MOST_SLOTS);
		return NULL;
	}
	struct vtable *vtable = low_alloc(LOW_PLAIN, sizeof *vtable + slot_count * sizeof(low_address));
	if (!vtable) {
		error_set(error, ERROR_OUT_OF_MEMORY, "no room for the class %s", type->name);
		return NULL;
	}
	vtable->dispatch = (struct dispatch_table *)&empty_dispatch.table;
	vtable->type = type;
	if (parent) {
		memcpy(vtable->ancestors, parent->ancestors, sizeof vtable->ancestors);
		vtable->has_finalizer = parent->has_finalizer;
	}
	if (type->depth < VTABLE_ANCESTORS && !type->is_interface)
		vtable->ancestors[type->depth] = to_low(vtable);
	return describe_instances(vtable, type, error) && fill_slots(vtable, slot_count, error) ? vtable
	                                                                                        : NULL;
}

struct vtable *vtable_of(struct type *type, struct error *error)
{
	struct vtable *first = atomic_load_explicit(&type->vtable, memory_order_acquire);

	if (first)
		return first;
	if (type->is_open) {
		error_set(error, ERROR_TYPE_LOAD, "%s has generic parameters without arguments", type->name);
		return NULL;
	}
	struct vtable *vtable = UNLESS_SHORT(make_vtable(type, error), error);
	return !vtable || atomic_compare_exchange_strong(&type->vtable, &first, vtable) ? vtable : first;
}

struct type *type_laid_out(struct type *type)
{
	MUST(type_lay_out(type, &error_));
	return type;
}

struct vtable *vtable_require(struct type *type)
{
	return MUST(vtable_of(type, &error_));
}

bool type_casts_to(struct type *from, struct type *to)
{
	return SURELY(type_is_assignable(from, to));
}

static __attribute__((noinline)) bool remember_cast(struct vtable *from, const struct vtable *to)
{
	struct type *target = to->type->is_nullable ? to->type->arguments->types[0] : to->type;
	bool answer = type_casts_to(from->type, target);

	dispatch_insert(from, to_low(to), answer ? CAST_SUCCEEDS : CAST_FAILS);
	return answer;
}

bool vtable_is_assignable(struct vtable *from, const struct vtable *to)
{
	if (from == to)
		return true;
	low_address known = dispatch_find(from, to_low(to));

	return known == CAST_UNKNOWN ? remember_cast(from, to) : known == CAST_SUCCEEDS;
}

struct object *helper_is_instance(struct object *object, struct vtable *vtable)
{
	return object && vtable_is_assignable(object_vtable(object), vtable) ? object : NULL;
}

static _Noreturn __attribute__((cold, noinline)) void throw_bad_cast(const struct type *from,
                                                                     const struct type *to)
{
	char from_name[200], to_name[200];

	type_format(from, from_name, sizeof from_name);
	type_format(to, to_name, sizeof to_name);
	throw_new("System", "InvalidCastException", "Unable to cast object of type '%s' to type '%s'.",
	          from_name, to_name);
}

struct object *helper_cast(struct object *object, struct vtable *vtable)
{
	if (object && !vtable_is_assignable(object_vtable(object), vtable))
		throw_bad_cast(object_type(object), vtable->type);
	return object;
}

void helper_check_unbox(struct object *object, struct vtable *vtable)
{
	if (!object)
		throw_system("NullReferenceException");
	if (object_type(object)->underlying != vtable->type->underlying)
		helper_throw_invalid_cast();
}

void helper_store_element(struct array *array, intptr_t index, struct object *value)
{
	if (!array)
		throw_system("NullReferenceException");
	if ((uintptr_t)index >= array->length)
		helper_throw_index_out_of_range();
	if (value &&
	    !vtable_is_assignable(object_vtable(value), from_low(object_vtable(&array->header)->element)))
		helper_throw_array_type_mismatch();
	__atomic_store_n(&ARRAY_AT(array, struct object *, index), value, __ATOMIC_RELEASE);
}

struct entry_cell *helper_virtual_function(struct object *object, struct method *declared)
{
	if (!object)
		throw_system("NullReferenceException");
	/* Kept where a virtual call would look for it. */
	struct vtable *vtable = object_vtable(object);
	int slot = method_slot(declared);
	low_address key = slot < 0 ? to_low(MUST(method_dispatch_cell(declared, &error_))) : 0;
	low_address known = slot < 0 ? dispatch_find(vtable, key) : vtable->slots[slot];

	if (known && slot_is_filled(known))
		return from_low(known);
	struct method *method = MUST(type_resolve_virtual(vtable->type, declared, &error_));
	struct entry_cell *cell = MUST(method_object_cell(method, &error_));
	if (slot < 0)
		dispatch_insert(vtable, key, to_low(cell));
	else
		vtable->slots[slot] = to_low(cell);
	return cell;
}
